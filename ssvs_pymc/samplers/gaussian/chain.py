"""What the chains of a Gaussian posterior share."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.common.arrays import Bools, Draws, Floats
from ssvs_pymc.kernels.collapsed import Trace
from ssvs_pymc.kernels.lanes import lane_zeros
from ssvs_pymc.kernels.selection import Rules
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers.chain import Chain, new_selection
from ssvs_pymc.samplers.gaussian.base import GaussianPosterior

CYCLES_TO_FORGET = 12  # after which the continuous parameters no longer depend on their start


class GaussianChain[P: GaussianPosterior](Chain):
    def __init__(
        self, posterior: P, space: ModelSpace, rules: Rules, start: Bools, rng: np.random.Generator
    ) -> None:
        self.posterior, self.space, self.rules, self.rng = posterior, space, rules, rng
        self.noise, self.selection = posterior.noise(space), new_selection(space, rules, start)

    def _finish(self, trace: Trace) -> Draws:
        return self.posterior.finish(trace, self.rng)

    @abstractmethod
    def _fill(self, trace: Trace, moving: bool, cycles: int) -> None: ...

    def _new_trace(self, count: int) -> Trace:
        terms = len(self.selection.gamma)
        return Trace(
            np.zeros((count, terms), dtype=np.int8),
            np.zeros((count, terms)),
            np.zeros((count, 2 * terms + 1)),
            lane_zeros(count, len(self.rules.term_of_column)),
            log_variance=np.zeros(count),
            log_t=np.zeros(count),
            log_posterior=np.zeros(count),
            rank=np.zeros(count, dtype=np.int64),
        )

    def run(self, count: int, cycles: int) -> Trace:
        trace = self._new_trace(count)
        self._fill(trace, True, cycles)
        trace.inclusion[:, ~self.rules.free] = self.selection.gamma[~self.rules.free]
        np.minimum(trace.inclusion, 1.0, out=trace.inclusion)  # sums of waits can round above it
        return trace

    def search(self, count: int) -> tuple[NDArray[np.int8], Floats]:
        return self.run(count, self.cycles)[:2]

    def advance(self, count: int) -> Draws:
        return self._finish(self.run(count, self.cycles))

    def given(self, gamma: NDArray, log_variance: Floats) -> Draws:
        """Draw everything else for each of these models, starting at these noise variances."""
        trace = self._new_trace(len(gamma))
        trace.gamma[:], trace.inclusion[:], trace.log_variance[:] = gamma, gamma, log_variance
        self._fill(trace, False, CYCLES_TO_FORGET)
        return self._finish(trace)
