"""The usual chain: gamma jumps with the coefficients integrated out."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.common.arrays import Bools, Draws, Floats
from ssvs_pymc.common.limits import too_many_members
from ssvs_pymc.kernels.collapsed import CONDITIONED, INTEGRATED, Continuous, Trace, run_collapsed
from ssvs_pymc.kernels.jit import scalars
from ssvs_pymc.kernels.jump import Search, new_walk
from ssvs_pymc.kernels.lanes import in_lanes, lane_zeros
from ssvs_pymc.kernels.tableau import new_tableau
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers.chain import WORK_A_CALL
from ssvs_pymc.samplers.control_variates import ControlVariates
from ssvs_pymc.samplers.gaussian.base import GaussianPosterior
from ssvs_pymc.samplers.gaussian.chain import GaussianChain
from ssvs_pymc.samplers.pacing import Pacing, widest_move
from ssvs_pymc.samplers.posterior import Sampler

JUMP_TO_REFRESH = 1.5  # the work on gamma in a cycle, over that on everything else
ZELLNER_JUMP_TO_REFRESH = 12  # where the noise is integrated out, and a refresh gains little
MOST_CELLS_TO_INTEGRATE = 100_000


class CollapsedChain(GaussianChain[GaussianPosterior]):
    controls: ControlVariates | None = None

    def on(self, data: Floats) -> Self:
        """Give the chain its columns: all of the posterior's, or room for some."""
        posterior, spikes = self.posterior, self.posterior.spikes
        # The spike of a strong term that finds no room leans towards its effect and pins the model.
        if spikes == CONDITIONED and data is posterior.data and self.space.log_size[-1] == -np.inf:
            spikes = INTEGRATED if data.size <= MOST_CELLS_TO_INTEGRATE else spikes
        self.tableau = tableau = new_tableau(data, widest_move(self.rules))
        if self._columns(self.selection.gamma) > len(tableau.members):
            raise ValueError(too_many_members(len(tableau.members)))
        tableau.now.overlaps = posterior.overlapping.any()
        tableau.response_covariance[:] = posterior.response[: len(data)] @ data
        self.continuous = Continuous(
            coefficients=np.zeros(len(tableau.members)),
            residual=lane_zeros(len(data)),
            target=lane_zeros(len(data)),
            squared_data=in_lanes(data**2) if spikes == INTEGRATED else lane_zeros(0, 0),
            hyperprior=posterior.hyperprior,
            now=scalars(
                log_variance=2 * float(np.log(posterior.reduction.noise_sd)),
                log_t=posterior.log_t,
                log_density=0.0,
                control=0.0,
                posed_variance=1.0,
                spikes=spikes,
            ),
        )
        self.slab, self.walk = posterior.slab(), new_walk(len(tableau.pivot), len(tableau.square))
        self.pacing = Pacing(tableau, self.rules, self.walk, self.selection, spikes == INTEGRATED)
        self._cycle_cost = 1.0
        return self

    @property
    def cycle_cost(self) -> float:
        return self._cycle_cost

    def _fill(self, trace: Trace, moving: bool, cycles: int) -> None:
        search = Search(self.tableau, self.slab, self.rules, self.selection, self.walk)
        run_collapsed(search, self.noise, self.continuous, moving, cycles, trace, self.rng)
        if self.tableau.now.overflowed:
            raise ValueError(too_many_members(len(self.tableau.members)))

    def run(self, count: int, cycles: int) -> Trace:
        trace, duration = super().run(count, cycles), cycles * self.walk.pace.duration
        if self.controls and count:
            self.controls.correct(trace.gamma, trace.inclusion, trace.controls, duration)
        return trace

    def given(self, gamma: NDArray, log_variance: Floats) -> Draws:
        if len(gamma) and self.continuous.now.spikes == CONDITIONED:
            super().given(gamma[:1], log_variance[:1])  # finds a typical noise variance
            self._reweigh(self.continuous.now.log_variance)
        return super().given(gamma, log_variance)

    def take_over(self, other: "CollapsedChain") -> None:
        """Go on from another chain's tuning and continuous state, on the same rows."""
        self._cycle_cost, self.tableau.weights[:] = other.cycle_cost, other.tableau.weights
        self.walk, self.continuous = (
            self.walk._replace(pace=other.walk.pace),
            other.continuous._replace(coefficients=self.continuous.coefficients),
        )

    def _columns(self, gamma: NDArray[np.int8]) -> float:
        return float(np.mean(gamma @ np.diff(self.rules.first_column)))

    def _reweigh(self, log_variance: float) -> None:
        """Fix the rows' weights at those of this noise variance."""
        if self.continuous.now.spikes == CONDITIONED:
            tableau = self.tableau
            tableau.weights[:] = 1 / (1 + self.noise.spike * np.exp(-log_variance))
            weights, data = tableau.weights[: len(tableau.data)], tableau.data
            np.einsum("i,ij,ij->j", weights, data, data, out=tableau.variance)
            self.forget_gram()

    def forget_gram(self) -> None:
        tableau = self.tableau
        tableau.gram_line[:], tableau.gram_column[:], tableau.now.gram_rows = -1, -1, 0

    def settle(self) -> Iterator[None]:
        pacing, columns = self.pacing, self._columns(self.selection.gamma)
        for _ in range(2):
            self._reweigh(self.continuous.now.log_variance)
            pacing.explore(int(10 + (pacing.events_to_explore + 2 * columns) / 20))
            columns = self._columns(self.run(10, 1).gamma[-3:])
            yield
        for window in range(4):
            refresh = pacing.costs.collapsed_refresh(columns, not self.slab.now.zellner)
            ratio = ZELLNER_JUMP_TO_REFRESH if self.slab.now.zellner else JUMP_TO_REFRESH
            self._cycle_cost = refresh + pacing.adapt(columns, ratio * refresh, final=window == 3)
            if window < 3:
                cycles = int(np.clip(WORK_A_CALL / self._cycle_cost, 2, 16 * 2**window))
                trace = self.run(cycles, 1)
                columns = self._columns(trace.gamma)
                self._reweigh(float(trace.log_variance.mean()))
            yield
        self.controls = ControlVariates()


class CollapsedSampler(Sampler[GaussianPosterior]):
    def _chain(self, space: ModelSpace, start: Bools, rng: np.random.Generator) -> CollapsedChain:
        posterior, data = self.posterior, self.posterior.data
        chain = CollapsedChain(posterior, space, posterior.rules(space), start, rng)
        return chain.on(data if isinstance(data, np.ndarray) else in_lanes(np.asarray(data)))
