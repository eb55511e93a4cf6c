"""The chain for a general R, and for the scheme of George and McCulloch (1993)."""

import math
from collections.abc import Iterator

import numpy as np

from ssvs_pymc.common.arrays import Bools, Draws
from ssvs_pymc.kernels.collapsed import Trace
from ssvs_pymc.kernels.dense import Dense, run_dense
from ssvs_pymc.kernels.jit import scalars
from ssvs_pymc.kernels.lanes import in_lanes, lane_zeros
from ssvs_pymc.priors.scales import require_few_columns
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers import costs
from ssvs_pymc.samplers.chain import WORK_A_CALL
from ssvs_pymc.samplers.gaussian.chain import GaussianChain
from ssvs_pymc.samplers.gaussian.normal import NormalPosterior
from ssvs_pymc.samplers.posterior import Sampler


class DenseChain(GaussianChain[NormalPosterior]):
    dense: Dense

    @property
    def cycle_cost(self) -> float:
        return costs.dense_cycle(len(self.dense.gram), self.dense.now.collapsed)

    def _fill(self, trace: Trace, moving: bool, cycles: int) -> None:
        run_dense(
            self.dense, self.noise, self.rules, self.selection, moving, cycles, trace, self.rng
        )

    def settle(self) -> Iterator[None]:
        for count in self.batches(math.ceil(min(50, 20 * WORK_A_CALL / self.cycle_cost))):
            self.run(count, 1)
            yield

    def _finish(self, trace: Trace) -> Draws:
        prior = self.posterior.prior
        working = trace.coefficients[:, : len(prior.spike)] * prior.spike
        return self.posterior.named(trace, prior.to_coefficients(working), self.rng)


class DenseSampler(Sampler[NormalPosterior]):
    def __init__(self, posterior: NormalPosterior, collapsed: bool) -> None:
        self.posterior, self.collapsed = posterior, collapsed

    def _chain(self, space: ModelSpace, start: Bools, rng: np.random.Generator) -> DenseChain:
        posterior = self.posterior
        chain = DenseChain(posterior, space, posterior.rules(space), start, rng)
        prior, columns = posterior.prior, len(posterior.units)
        require_few_columns(columns, "collapsed=False")
        data = posterior.working * prior.spike
        precision = (
            np.eye(columns) if prior.correlation is None else np.linalg.inv(prior.correlation)
        )
        log_variance = 2 * math.log(posterior.reduction.noise_sd)
        chain.dense = Dense(
            data=in_lanes(data.T),
            gram=in_lanes(data.T @ data),
            response_covariance=in_lanes(posterior.response[: len(data)] @ data),
            inverse_correlation=in_lanes(precision),
            inverse_c=in_lanes(prior.spike / prior.slab),
            inverse_scale=lane_zeros(columns),
            covariance=lane_zeros(columns, columns),
            saved=lane_zeros(columns, columns),
            coefficients=lane_zeros(columns),
            vector=lane_zeros(columns),
            other_vector=lane_zeros(columns),
            residual=lane_zeros(len(data)),
            now=scalars(log_variance=log_variance, log_density=0.0, collapsed=self.collapsed),
        )
        return chain
