"""What the Gaussian posteriors share."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from ssvs_pymc.arrays import Bools, Floats, Ints
from ssvs_pymc.chain import Draws, dispersed_starts, kernel_rules, new_selection
from ssvs_pymc.gaussian.chains import CollapsedChain, GaussianChain
from ssvs_pymc.kernels.collapsed import NO_SPIKES, Continuous, Trace
from ssvs_pymc.kernels.evidence import fit_models
from ssvs_pymc.kernels.jit import scalars
from ssvs_pymc.kernels.lanes import LANES, in_lanes, lane_zeros
from ssvs_pymc.kernels.noise import Noise
from ssvs_pymc.kernels.odds import Slab
from ssvs_pymc.kernels.selection import Rules, Selection
from ssvs_pymc.kernels.tableau import new_tableau
from ssvs_pymc.pacing import widest_move
from ssvs_pymc.posterior import Posterior
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.priors.zellner import ZellnerSlab
from ssvs_pymc.reduction import Reduction

STRONG_T = 4.0
MODELS_A_CALL = 2048
NO_MODEL = (
    "The terms that every model must hold are linearly dependent, and such a model has no weight "
    "under Zellner's slab. Force fewer terms in, or use GeorgeMcCulloch()."
)
NEEDS_A_SPIKE = (
    "collapsed=False needs the continuous spike of GeorgeMcCulloch: given the coefficients, an "
    "indicator with a point-mass spike can never change."
)


class GaussianPosterior(Posterior):
    """Subclasses pose a point-mass problem: `data` and `response` in lanes, with `spike` by row."""

    prior: Scales | ZellnerSlab
    data: Floats
    response: Floats
    spike: Floats

    def __init__(self, reduction: Reduction, space: ModelSpace) -> None:
        self.reduction, self.space = reduction, space

    @abstractmethod
    def _chain(
        self,
        space: ModelSpace,
        rules: Rules,
        s: Selection,
        rng: np.random.Generator,
        collapsed: bool,
    ) -> GaussianChain: ...

    @abstractmethod
    def _log_evidence(self, gamma: Bools) -> Floats: ...

    def _can_start_at(self, gamma: Bools) -> bool:
        return True

    @cached_property
    def _strong_terms(self) -> Bools:
        strong = np.zeros(len(self.space.terms), dtype=bool)
        if not self.reduction.is_wide:
            fit = self.reduction.least_squares
            clear = abs(fit.coefficients) > STRONG_T * fit.standard_errors
            strong[self.reduction.term_of_column[clear]] = True
        return strong

    def chain(
        self,
        rng: np.random.Generator,
        *,
        collapsed: bool = True,
        space: ModelSpace | None = None,
        start: Bools | None = None,
    ) -> GaussianChain:
        space = self.space if space is None else space
        if start is None:
            most = min(20, self.reduction.df / 2) if self.reduction.is_wide else 100
            starts = dispersed_starts(space, self._strong_terms, most, rng)
            start = next(filter(self._can_start_at, starts), None)
        elif not self._can_start_at(start):
            start = None
        if start is None:
            raise NoModelError(NO_MODEL)
        rules = kernel_rules(space, self.reduction.first_column)
        return self._chain(space, rules, new_selection(space, rules, start), rng, collapsed)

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

    @cached_property
    def _columns(self) -> Floats:
        return in_lanes(self.data[:, : len(self.reduction.columns)].T)

    def _members(self, gamma: Bools) -> tuple[Ints, Ints]:
        """Every model's columns end to end, and (model, 2) where each starts and stops."""
        model, members = np.nonzero(gamma[:, self.reduction.term_of_column])
        edges = np.searchsorted(model, np.arange(len(gamma) + 1))
        return np.ascontiguousarray(members), np.column_stack([edges[:-1], edges[1:]])

    def _fit(self, members: Ints, bounds: Ints, variances: Floats, ridged: bool) -> Floats:
        """(2, model): see `fit_models`."""
        most = int(np.diff(bounds).max(initial=0))
        work, out = lane_zeros(most + 1, len(self.response) + most), np.zeros((2, len(bounds)))
        problem = (self._columns, self.response, self.spike)
        fit_models(*problem, members, bounds, variances, ridged, work, *out)
        return out

    def _collapsed_chain(
        self,
        chain: CollapsedChain,
        slab: Slab,
        hyperprior: Floats,
        *,
        log_t: float = 0.0,
        spikes: int = NO_SPIKES,
        squared_data: Floats | None = None,
    ) -> CollapsedChain:
        tableau = new_tableau(self.data, widest_move(chain.rules))
        if chain.selection.gamma @ np.diff(chain.rules.first_column) > len(tableau.members):
            raise ValueError(f"A model may hold at most {len(tableau.members):,} columns.")
        tableau.response_covariance[:] = self.response[: len(self.data)] @ self.data
        log_variance = 2 * float(np.log(self.reduction.noise_sd))
        continuous = Continuous(
            coefficients=np.zeros(len(tableau.members)),
            residual=lane_zeros(len(self.data)),
            target=lane_zeros(len(self.data)),
            squared_data=lane_zeros(0, 0) if squared_data is None else squared_data,
            hyperprior=hyperprior,
            now=scalars(
                log_variance=log_variance, log_t=log_t, log_density=0.0, control=0.0, spikes=spikes
            ),
        )
        return chain.start(tableau, slab, continuous)

    def _noise(self, space: ModelSpace, shape: Floats, rate: Floats, normaliser: Floats) -> Noise:
        by_size = bool(np.ptp(shape) or np.ptp(rate))
        fixed = scalars(df=float(self.reduction.df), by_size=by_size)
        return Noise(self.response, self.spike, shape, rate, normaliser, space.log_size, fixed)

    def _named(
        self, trace: Trace, selectable: Floats, sigma: Floats, rng: np.random.Generator
    ) -> Draws:
        beta, intercept = self.reduction.complete(selectable, sigma, rng)
        return {
            "gamma": trace.gamma,
            "beta": beta,
            "intercept": intercept,
            "sigma": sigma,
            "inclusion_probability": trace.inclusion,
            "log_posterior": trace.log_posterior,
        }


class NoModelError(ValueError):
    """No model that the prior allows has any evidence."""
