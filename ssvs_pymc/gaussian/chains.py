"""The chains of a Gaussian posterior: they own the kernels' state and tune it."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.arrays import Floats
from ssvs_pymc.chain import WORK_A_CALL, Chain, Draws
from ssvs_pymc.control_variates import ControlVariates
from ssvs_pymc.kernels.collapsed import INTEGRATED, Continuous, Trace, run_collapsed
from ssvs_pymc.kernels.dense import Dense, run_dense
from ssvs_pymc.kernels.jump import new_walk
from ssvs_pymc.kernels.lanes import lane_zeros
from ssvs_pymc.kernels.noise import Noise
from ssvs_pymc.kernels.odds import Slab
from ssvs_pymc.kernels.selection import Rules, Selection
from ssvs_pymc.kernels.tableau import Tableau
from ssvs_pymc.limits import too_many_members
from ssvs_pymc.pacing import Pacing

JUMP_TO_REFRESH = 1.5  # the work on gamma in a cycle, over that on everything else
ZELLNER_JUMP_TO_REFRESH = 12  # where the noise is integrated out, and a refresh gains little
CYCLES_TO_FORGET = 12  # after which the continuous parameters no longer depend on their start


class GaussianChain(Chain):
    def __init__(
        self,
        noise: Noise,
        rules: Rules,
        selection: Selection,
        finish: Callable[[Trace, np.random.Generator], Draws],
        rng: np.random.Generator,
    ) -> None:
        self.noise, self.rules, self.selection = noise, rules, selection
        self.finish, self.rng = finish, rng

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
        return self.finish(self.run(count, self.cycles), self.rng)

    def given(self, gamma: NDArray, log_variance: Floats) -> Draws:
        """Draw everything else for each of these models, starting at these noise variances."""
        trace = self._new_trace(len(gamma))
        trace.gamma[:], trace.inclusion[:], trace.log_variance[:] = gamma, gamma, log_variance
        self._fill(trace, False, CYCLES_TO_FORGET)
        return self.finish(trace, self.rng)


class CollapsedChain(GaussianChain):
    controls: ControlVariates | None = None

    def start(self, tableau: Tableau, slab: Slab, continuous: Continuous) -> "CollapsedChain":
        self.tableau, self.slab, self.continuous = tableau, slab, continuous
        self.walk = new_walk(len(tableau.pivot), len(tableau.square))
        reweighted = continuous.now.spikes == INTEGRATED
        self.pacing = Pacing(tableau, self.rules, self.walk, self.selection, reweighted)
        self._cycle_cost = 1.0
        return self

    @property
    def cycle_cost(self) -> float:
        return self._cycle_cost

    def _fill(self, trace: Trace, moving: bool, cycles: int) -> None:
        state = (self.tableau, self.slab, self.noise, self.rules, self.selection, self.walk)
        run_collapsed(*state, self.continuous, moving, cycles, trace, self.rng)
        if self.tableau.now.overflowed:
            raise ValueError(too_many_members(len(self.tableau.members)))

    def run(self, count: int, cycles: int) -> Trace:
        trace, duration = super().run(count, cycles), cycles * self.walk.pace.duration
        if self.controls and count:
            self.controls.correct(trace.gamma, trace.inclusion, trace.controls, duration)
        return trace

    def take_over(self, other: "CollapsedChain") -> None:
        """Go on from another chain's tuning and continuous state, on the same rows."""
        self._cycle_cost = other.cycle_cost
        self.walk, self.continuous = (
            self.walk._replace(pace=other.walk.pace),
            other.continuous._replace(coefficients=self.continuous.coefficients),
        )

    def _columns(self, gamma: NDArray[np.int8]) -> float:
        return float(np.mean(gamma @ np.diff(self.rules.first_column)))

    def _refresh_cost(self, columns: float) -> float:
        pacing, rows = self.pacing, len(self.tableau.data)
        cost = 400 + 4 * len(self.selection.gamma) + pacing.previews_cost(columns)
        cost += columns * pacing.toggle_cost(columns / 2) + columns**2 * (2 + columns / 30)
        if not self.slab.now.zellner:
            cost += rows * (12 + 0.6 * columns) + pacing.gram_row_cost
        if self.continuous.now.spikes == INTEGRATED:
            cost += min(2 * columns + 10, len(self.tableau.pivot)) * pacing.gram_row_cost
        return cost

    def settle(self) -> Iterator[None]:
        pacing, columns = self.pacing, self._columns(self.selection.gamma)
        # Terms that help only together are found once each has been tried, in about 2p moves.
        events = min(12 * len(self.rules.movable), 4 * WORK_A_CALL / pacing.event_cost(0))
        for _ in range(2):
            pacing.explore(int(10 + (events + 2 * columns) / 20))
            columns = self._columns(self.run(10, 1).gamma[-3:])
            yield
        for window in range(4):
            refresh = self._refresh_cost(columns)
            ratio = ZELLNER_JUMP_TO_REFRESH if self.slab.now.zellner else JUMP_TO_REFRESH
            self._cycle_cost = refresh + pacing.adapt(columns, ratio * refresh, final=window == 3)
            if window < 3:
                cycles = int(np.clip(WORK_A_CALL / self._cycle_cost, 2, 16 * 2**window))
                columns = self._columns(self.run(cycles, 1).gamma)
            yield
        self.controls = ControlVariates()


class DenseChain(GaussianChain):
    def start(self, dense: Dense) -> "DenseChain":
        self.dense = dense
        return self

    @property
    def cycle_cost(self) -> float:
        columns = len(self.dense.gram)
        passes = 4 if self.dense.now.collapsed else 1
        return 500 + passes * columns * (40 + 3 * columns + columns**2 / 8)

    def _fill(self, trace: Trace, moving: bool, cycles: int) -> None:
        run_dense(
            self.dense, self.noise, self.rules, self.selection, moving, cycles, trace, self.rng
        )

    def settle(self) -> Iterator[None]:
        for count in self.batches(math.ceil(min(50, 20 * WORK_A_CALL / self.cycle_cost))):
            self.run(count, 1)
            yield
