"""The posterior under normal spikes and slabs that are not scaled by the noise."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ssvs_pymc.common.arrays import BLOCK_CELLS, Bools, Draws, Floats, Ints, spans
from ssvs_pymc.common.limits import require_memory
from ssvs_pymc.data.reduction import Reduction
from ssvs_pymc.kernels.collapsed import CONDITIONED, INTEGRATED, NO_SPIKES, Trace
from ssvs_pymc.kernels.lanes import in_lanes
from ssvs_pymc.kernels.odds import Slab, new_slab
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers import costs
from ssvs_pymc.samplers.gaussian.base import GaussianPosterior
from ssvs_pymc.samplers.gaussian.quadrature import Nodes, integrate

WIDEST_CONDITIONED = 0.5  # a spike's variance over the noise's, in data that are cheap to reweigh
MOST_CELLS_TO_REWEIGH = 1000

type LogDensity = Callable[[Ints, Floats], Floats]


class NormalPosterior(GaussianPosterior):
    """R = I. Rows are rotated to make the spikes independent noise, and each slab has unit sd."""

    prior: Scales

    def __init__(self, reduction: Reduction, space: ModelSpace, prior: Scales) -> None:
        super().__init__(reduction, space)
        self.prior = prior
        self.shape, self.rate, self.log_normaliser = self.noise_prior = prior.noise
        self.working, response, spike = self._rotated(prior.to_working(reduction.predictors))
        self.units = np.sqrt(prior.slab**2 - prior.spike**2)
        self.data = self._laid_out(self.working * self.units)
        self.response, self.spike = in_lanes(response), in_lanes(spike)
        self.spikes = self._treatment_of_spikes()

    def _rotated(self, data: Floats) -> tuple[Floats, Floats, Floats]:
        if self.prior.is_point_mass:
            return data, self.reduction.response, np.zeros(len(data))
        require_memory(
            8 * len(data) * (5 * data.shape[1] + 3 * len(data)),
            "A spike above 0",
            "Use PointMass().",
        )
        data = np.asarray(data)
        spikes = data * self.prior.spike
        if np.linalg.norm(spikes) < 100 * self.reduction.noise_sd:
            # Squaring is several times faster, and loses nothing that the noise would not hide.
            variances, axes = np.linalg.eigh(spikes @ spikes.T)
        else:
            axes, lengths, _ = np.linalg.svd(spikes, full_matrices=len(data) > data.shape[1])
            variances = np.pad(lengths**2, (0, len(data) - len(lengths)))
        return axes.T @ data, axes.T @ self.reduction.response, np.maximum(variances, 0)

    def log_variance_prior(self, size: Ints | slice, log_variance: Floats | float) -> Floats:
        """The prior density of the log of the noise variance."""
        decay = self.rate[size] * np.exp(-log_variance)
        return self.log_normaliser[size] - self.shape[size] * log_variance - decay

    def integrate(self, log_density: LogDensity, count: int) -> Nodes:
        """Over all log noise variances at which any model can have mass."""
        reduction, df = self.reduction, self.reduction.df + self.prior.nu.max()
        least = 2 * self.rate.min()
        if not (least and reduction.is_wide):
            least += reduction.least_squares.sd**2 * reduction.least_squares.df
        most = reduction.total_squares + 2 * self.rate.max() + self._prior_variance
        low = math.log(least / df) - min(4, 12 / math.sqrt(df))
        return integrate(log_density, count, low, math.log(most) + 50 / reduction.df, df)

    @cached_property
    def _prior_variance(self) -> float:
        """A bound on the variance that any model's coefficients give y in one direction."""
        return float(self.variance.sum() + self.spike.max())

    def evidence_cost(self, size: float) -> float:
        return costs.normal_evidence(len(self.data), self._columns_of(size))

    def _log_likelihood(self, gamma: Bools) -> LogDensity:
        """log p(y | gamma[model], v) as a function of the model and log v, less a constant."""
        members, bounds = self._members(gamma)

        def evaluate(model: Ints, log_variance: Floats) -> Floats:
            variances = np.exp(log_variance)
            log_det, squares, _ = self._fit(members, bounds[model], variances, ridged=True)
            outside = (self.reduction.df - len(self.response)) * log_variance
            return -0.5 * (log_det + outside + squares)

        return evaluate

    def nodes(self, gamma: Bools) -> Nodes:
        """Each model's posterior of the log noise variance, unnormalised, on a lattice."""
        likelihood, size = self._log_likelihood(gamma), self.space.size(gamma)
        return self.integrate(
            lambda model, at: likelihood(model, at) + self.log_variance_prior(size[model], at),
            len(gamma),
        )

    def _log_evidence(self, gamma: Bools) -> Floats:
        return self.nodes(gamma).log_integrals(len(gamma))

    def _treatment_of_spikes(self) -> int:
        if self.prior.is_point_mass:
            return NO_SPIKES
        rough = self.spike.max() > WIDEST_CONDITIONED * self.reduction.noise_sd**2
        cheap = math.prod(self.data.shape) <= MOST_CELLS_TO_REWEIGH
        return (
            INTEGRATED if self.prior.correlation is not None or (rough and cheap) else CONDITIONED
        )

    def slab(self) -> Slab:
        return new_slab(np.ones(1), zellner=False, df=self.reduction.df)

    def log_scale(self, log_variance: Floats, log_t: Floats) -> Floats:
        return log_variance

    def scalars(self, log_variance: Floats, log_t: Floats, rank: Ints) -> Draws:
        return {"sigma": np.exp(log_variance / 2)}

    def finish(self, trace: Trace, rng: np.random.Generator) -> Draws:
        sigma = np.exp(trace.log_variance / 2)
        u = trace.coefficients[:, : len(self.units)] * self.units
        if self.prior.is_point_mass:
            return self._with_slab(self.named(trace, self.prior.to_coefficients(u), rng), rng)
        # Matheron's rule: draw the spikes and the noise from their priors, then correct the spikes.
        rows = len(self.working)
        u += rng.standard_normal(u.shape) * self.prior.spike
        gap = self.response[:rows] - u @ self.working.T
        gap -= sigma[:, None] * rng.standard_normal(gap.shape)
        gap /= sigma[:, None] ** 2 + self.spike[:rows]
        u += (gap @ self.working) * self.prior.spike**2
        return self.named(trace, self.prior.to_coefficients(u), rng)


class CorrelatedPosterior(NormalPosterior):
    """A general R. No rotation serves every model, so each has its own."""

    def __init__(self, reduction: Reduction, space: ModelSpace, prior: Scales) -> None:
        assert prior.correlation is not None
        super().__init__(reduction, space, prior)
        self.root = np.linalg.cholesky(prior.correlation)

    @cached_property
    def _prior_variance(self) -> float:
        return float(
            (np.linalg.norm(self.working * self.prior.slab) * np.linalg.norm(self.root)) ** 2
        )

    def evidence_cost(self, size: float) -> float:
        return costs.correlated_evidence(*self.working.shape)

    def _log_likelihood(self, gamma: Bools) -> LogDensity:
        rows, columns = self.working.shape
        variances, squares = np.zeros((2, len(gamma), rows))
        for part in spans(len(gamma), 2 * BLOCK_CELLS // self.working.size):
            included = gamma[part][:, None, self.reduction.term_of_column]
            scaled = self.working * np.where(included, self.prior.slab, self.prior.spike)
            axes, lengths, _ = np.linalg.svd(scaled @ self.root, full_matrices=rows > columns)
            variances[part, : lengths.shape[1]] = lengths**2
            squares[part] = (self.response[:rows] @ axes) ** 2

        def evaluate(model: Ints, log_variance: Floats) -> Floats:
            spread = variances[model] + np.exp(log_variance)[:, None]
            inside = (np.log(spread) + squares[model] / spread).sum(axis=1)
            return -0.5 * (inside + (self.reduction.df - rows) * log_variance)

        return evaluate
