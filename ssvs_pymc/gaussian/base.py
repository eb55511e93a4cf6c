"""What the Gaussian posteriors share."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from ssvs_pymc.arrays import Bools, Floats, Ints
from ssvs_pymc.chain import Chain, Draws, dispersed_starts, kernel_rules, new_selection
from ssvs_pymc.columns import Columns, LazyColumns, column_norms
from ssvs_pymc.gaussian.chains import CollapsedChain, GaussianChain
from ssvs_pymc.gaussian.focus import MOST_MEMBERS, FocusedChain, Scanner
from ssvs_pymc.gaussian.pilot import learn_chances
from ssvs_pymc.kernels import jit
from ssvs_pymc.kernels.collapsed import CONDITIONED, INTEGRATED, NO_SPIKES, Continuous, Trace
from ssvs_pymc.kernels.evidence import fit_models
from ssvs_pymc.kernels.lanes import LANES, in_lanes, lane_zeros
from ssvs_pymc.kernels.noise import Noise
from ssvs_pymc.kernels.odds import Slab
from ssvs_pymc.kernels.selection import Rules, Selection
from ssvs_pymc.kernels.tableau import new_tableau
from ssvs_pymc.limits import too_many_members
from ssvs_pymc.pacing import widest_move
from ssvs_pymc.posterior import Posterior
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.priors.zellner import ZellnerSlab
from ssvs_pymc.reduction import Reduction

MOST_CELLS_TO_INTEGRATE = 100_000
FEWEST_FOCUSED_COLUMNS = 500
MODELS_A_CALL = 2048
NO_MODEL = (
    "The terms that every model must hold have more columns than the rows allow, and such a model "
    "has no weight under Zellner's slab. Force fewer terms in, or use GeorgeMcCulloch()."
)
NEEDS_A_SPIKE = (
    "collapsed=False needs the continuous spike of GeorgeMcCulloch: given the coefficients, an "
    "indicator with a point-mass spike can never change."
)


class GaussianPosterior(Posterior):
    """Subclasses pose a point-mass problem: `data` and `response` in lanes, with `spike` by row."""

    prior: Scales | ZellnerSlab
    data: Columns
    response: Floats
    spike: Floats
    units: Floats  # (column,) of the kernel's coefficients
    spikes = NO_SPIKES  # what the kernel does with them
    hyperprior, log_t = np.zeros(0), 0.0  # of Zellner's slab

    def __init__(self, reduction: Reduction, space: ModelSpace) -> None:
        self.reduction, self.space = reduction, space

    @abstractmethod
    def slab(self) -> Slab: ...

    @abstractmethod
    def noise(self, space: ModelSpace) -> Noise: ...

    @abstractmethod
    def scalars(self, log_variance: Floats, log_t: Floats, rank: Ints) -> Draws:
        """sigma, and any g, from what the kernel recorded."""

    @abstractmethod
    def finish(self, trace: Trace, rng: np.random.Generator) -> Draws:
        """The model's variables, from what the collapsed kernel recorded."""

    @abstractmethod
    def conditioned(
        self,
        log_variance: Floats,
        log_t: Floats,
        coefficients: Floats,
        columns: Floats,
        rng: np.random.Generator,
    ) -> tuple[Floats, Floats]:
        """For each draw, the slab's log scale; and the response to regress, once or by draw.

        `coefficients @ columns.T` is each draw's fit without the spikes.
        """

    @abstractmethod
    def _log_evidence(self, gamma: Bools) -> Floats: ...

    def _can_start_at(self, gamma: Bools) -> bool:
        return True

    def _start(self, space: ModelSpace, rng: np.random.Generator) -> Bools:
        most = min(20, self.reduction.df / 2) if self.reduction.is_wide else 100
        for start in dispersed_starts(space, self.reduction.strength, most, rng):
            if self._can_start_at(start):
                return start
        raise NoModelError(NO_MODEL)

    def chain(
        self,
        rng: np.random.Generator,
        *,
        collapsed: bool = True,
        space: ModelSpace | None = None,
        start: Bools | None = None,
        compact: bool = False,
    ) -> Chain:
        """`compact` needs `can_be_compact`; see `FocusedChain`."""
        if start is None or not self._can_start_at(start):
            start = self._start(space or self.space, rng)
        if collapsed and self.is_focused:
            focus = self.focus if space is None else self._learn_focus(space, rng, walkers=1)
            return FocusedChain(*focus, start, rng, compact)
        return self.whole_chain(space or self.space, start, rng, collapsed)

    def whole_chain(
        self, space: ModelSpace, start: Bools, rng: np.random.Generator, collapsed: bool
    ) -> GaussianChain:
        """A chain that has every column in view."""
        if not collapsed:
            raise ValueError(NEEDS_A_SPIKE)
        rules = kernel_rules(space, self.reduction.first_column, self.reduction.strength)
        data = self.data if isinstance(self.data, np.ndarray) else in_lanes(np.asarray(self.data))
        return self.collapsed_chain(space, rules, new_selection(space, rules, start), rng, data)

    @cached_property
    def is_focused(self) -> bool:
        """Whether the data are wide enough, and the terms plain enough, for a `FocusedChain`."""
        reduction, columns = self.reduction, len(self.reduction.columns)
        plain = self.space.heredity is None and columns == self.space.counted.sum()
        wide = reduction.is_lazy or (reduction.is_wide and columns > FEWEST_FOCUSED_COLUMNS)
        sparse = self.space.inclusion.sum() < MOST_MEMBERS / 2 or reduction.is_lazy
        return bool(plain and wide and sparse and self.spikes != INTEGRATED)

    @property
    def can_be_compact(self) -> bool:
        return self.is_focused and self.spikes == NO_SPIKES

    def _learn_focus(
        self, space: ModelSpace, rng: np.random.Generator, walkers: int
    ) -> tuple[Scanner, Floats]:
        scanner, starts = Scanner(self, space), [self._start(space, rng) for _ in range(walkers)]
        return scanner, learn_chances(scanner, starts, rng)

    @cached_property
    def focus(self) -> tuple[Scanner, Floats]:
        """Shared by all chains. It affects only their speed, so one seed serves every run."""
        return self._learn_focus(self.space, np.random.default_rng(0), walkers=2)

    @cached_property
    def variance(self) -> Floats:
        return in_lanes(column_norms(self.data) ** 2)

    @cached_property
    def overlapping(self) -> Bools:
        """(column,) those that the others may determine. A slab with a ridge has none."""
        return np.zeros(len(self.reduction.columns), dtype=bool)

    def sample_models(self, space: ModelSpace, draws: int, rng: np.random.Generator) -> Bools:
        try:
            return super().sample_models(space, draws, rng)
        except NoModelError:
            return np.tile(space.smallest(rng), (2, draws, 1))

    def log_evidence(self, gamma: Bools) -> Floats:
        parts = np.split(gamma, range(MODELS_A_CALL, len(gamma), MODELS_A_CALL))
        found = [self._log_evidence(part) for part in parts if len(part)]
        return np.concatenate([np.zeros(0), *found]) + self.reduction.log_constant

    def _fit_cost(self, size: float) -> float:
        columns = 1 + size * len(self.reduction.columns) / self.space.counted.sum()
        return 100 + columns**2 * (3 + 0.3 * (len(self.response) + columns) / LANES)

    def _laid_out(self, data: Columns) -> Columns:
        return data if isinstance(data, LazyColumns) else in_lanes(data)

    def _members(self, gamma: Bools) -> tuple[tuple[Floats, Ints], Ints]:
        """The columns in use with each model's places among them; and (model, 2) their bounds."""
        model, members = np.nonzero(gamma[:, self.reduction.term_of_column])
        edges = np.searchsorted(model, np.arange(len(gamma) + 1))
        used, places = np.unique(members, return_inverse=True)
        bounds = np.column_stack([edges[:-1], edges[1:]])
        return (in_lanes(self.data[:, used].T), places), bounds

    def _fit(
        self, members: tuple[Floats, Ints], bounds: Ints, variances: Floats, ridged: bool
    ) -> Floats:
        """(3, model): see `fit_models`."""
        most = int(np.diff(bounds).max(initial=0))
        work, out = lane_zeros(most + 1, len(self.response) + most), np.zeros((3, len(bounds)))
        fit_models(*members, bounds, self.response, self.spike, variances, ridged, work, *out)
        return out

    def collapsed_chain(
        self, space: ModelSpace, rules: Rules, s: Selection, rng: np.random.Generator, data: Floats
    ) -> CollapsedChain:
        tableau, spikes = new_tableau(data, widest_move(rules)), self.spikes
        # The spike of a strong term that finds no room leans towards its effect and pins the model.
        if spikes == CONDITIONED and data is self.data and space.log_size[-1] == -np.inf:
            spikes = INTEGRATED if data.size <= MOST_CELLS_TO_INTEGRATE else spikes
        if s.gamma @ np.diff(rules.first_column) > len(tableau.members):
            raise ValueError(too_many_members(len(tableau.members)))
        tableau.now.overlaps = self.overlapping.any()
        tableau.response_covariance[:] = self.response[: len(data)] @ data
        log_variance = 2 * float(np.log(self.reduction.noise_sd))
        continuous = Continuous(
            coefficients=np.zeros(len(tableau.members)),
            residual=lane_zeros(len(data)),
            target=lane_zeros(len(data)),
            squared_data=in_lanes(data**2) if spikes == INTEGRATED else lane_zeros(0, 0),
            hyperprior=self.hyperprior,
            now=jit.scalars(
                log_variance=log_variance,
                log_t=self.log_t,
                log_density=0.0,
                control=0.0,
                spikes=spikes,
            ),
        )
        chain = CollapsedChain(self.noise(space), rules, s, self.finish, rng)
        return chain.start(tableau, self.slab(), continuous)

    def _noise(self, space: ModelSpace, shape: Floats, rate: Floats, normaliser: Floats) -> Noise:
        by_size = bool(np.ptp(shape) or np.ptp(rate))
        fixed = jit.scalars(df=float(self.reduction.df), by_size=by_size)
        return Noise(self.response, self.spike, shape, rate, normaliser, space.log_size, fixed)

    def _named(self, trace: Trace, selectable: Floats, rng: np.random.Generator) -> Draws:
        scalars = self.scalars(trace.log_variance, trace.log_t, trace.rank)
        beta, intercept = self.reduction.complete(selectable, scalars["sigma"], rng)
        return {
            "gamma": trace.gamma,
            "beta": beta,
            "intercept": intercept,
            **scalars,
            "inclusion_probability": trace.inclusion,
            "log_posterior": trace.log_posterior,
        }


class NoModelError(ValueError):
    """No model that the prior allows has any evidence."""
