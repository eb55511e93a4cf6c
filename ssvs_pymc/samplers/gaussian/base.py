"""What the Gaussian posteriors share."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from ssvs_pymc.common.arrays import Bools, Draws, Floats, Ints, spans
from ssvs_pymc.data.columns import Columns, LazyColumns, column_norms
from ssvs_pymc.data.reduction import Reduction
from ssvs_pymc.kernels import jit
from ssvs_pymc.kernels.collapsed import NO_SPIKES, Trace
from ssvs_pymc.kernels.evidence import fit_models
from ssvs_pymc.kernels.lanes import in_lanes, lane_zeros
from ssvs_pymc.kernels.noise import Noise
from ssvs_pymc.kernels.odds import Slab
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers.posterior import Posterior

MODELS_A_CALL = 2048


class GaussianPosterior(Posterior):
    """Subclasses pose a point-mass problem: `data` and `response` in lanes, with `spike` by row."""

    data: Columns
    response: Floats
    spike: Floats
    units: Floats  # (column,) of the kernel's coefficients
    noise_prior: Floats = np.zeros((3, 1))  # as `Scales.noise`
    spikes = NO_SPIKES  # what the kernel does with them
    hyperprior, log_t = np.zeros(0), 0.0  # of Zellner's slab

    def __init__(self, reduction: Reduction, space: ModelSpace) -> None:
        self.reduction, self.space = reduction, space

    @abstractmethod
    def slab(self) -> Slab: ...

    def noise(self, space: ModelSpace) -> Noise:
        shape, rate, normaliser = self.noise_prior
        fixed = jit.scalars(
            df=float(self.reduction.df), by_size=bool(np.ptp(shape) or np.ptp(rate))
        )
        return Noise(self.response, self.spike, shape, rate, normaliser, space.log_size, fixed)

    @abstractmethod
    def scalars(self, log_variance: Floats, log_t: Floats, rank: Ints) -> Draws:
        """sigma, and any g, from what the kernel recorded."""

    @abstractmethod
    def finish(self, trace: Trace, rng: np.random.Generator) -> Draws:
        """The model's variables, from what the collapsed kernel recorded."""

    @abstractmethod
    def log_scale(self, log_variance: Floats, log_t: Floats) -> Floats:
        """What the odds of gamma are conditioned on: see `kernels.odds.Slab`."""

    @abstractmethod
    def _log_evidence(self, gamma: Bools) -> Floats: ...

    @cached_property
    def variance(self) -> Floats:
        return in_lanes(column_norms(self.data) ** 2)

    @cached_property
    def overlapping(self) -> Bools:
        """(column,) those that the others may determine. A slab with a ridge has none."""
        return np.zeros(len(self.reduction.columns), dtype=bool)

    def log_evidence(self, gamma: Bools) -> Floats:
        found = [self._log_evidence(gamma[part]) for part in spans(len(gamma), MODELS_A_CALL)]
        return np.concatenate([np.zeros(0), *found]) + self.reduction.log_constant

    def _columns_of(self, size: float) -> float:
        """Of a model of so many terms, with the response."""
        return 1 + size * len(self.reduction.columns) / self.space.counted.sum()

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
        fit_models(*members, bounds, self.response, self.spike, variances, ridged, work, out)
        return out

    def named(self, trace: Trace, selectable: Floats, rng: np.random.Generator) -> Draws:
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
