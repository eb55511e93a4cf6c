"""A chain under one of the built-in likelihoods, on a fixed surrogate."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.arrays import Bools, Floats, Ints
from ssvs_pymc.chain import (
    LEAST_WORK_A_DRAW,
    MOST_WORK_A_DRAW,
    WORK_A_CALL,
    Chain,
    Draws,
    kernel_rules,
)
from ssvs_pymc.glm.observed import Observed
from ssvs_pymc.kernels.glm import Path, run_glm
from ssvs_pymc.kernels.lanes import lane_zeros
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.surrogate import Mover, Surrogate

WINDOWS = 4
WORK_A_WINDOW = 40e6
FEWEST_MOVES_A_WINDOW = 20


@dataclass(frozen=True, eq=False)
class Setting:
    """What the chains on one space of models share.

    Attributes
    ----------
    tilt : (term,) how far the surrogate's log odds of inclusion are known to fall short.
    flat : a likely value of the flat coefficients, when all others are 0.
    """

    observed: Observed
    surrogate: Surrogate
    space: ModelSpace
    first_column: Ints
    tilt: Floats
    flat: Floats


class GlmChain(Chain):
    def __init__(
        self,
        setting: Setting,
        start: Bools,
        finish: Callable[[Setting, Path, np.random.Generator], Draws],
        rng: np.random.Generator,
    ) -> None:
        self.setting, self.finish, self.rng = setting, finish, rng
        space = replace(setting.space, log_odds=setting.space.log_odds + setting.tilt)
        self.mover = Mover(setting.surrogate, space, kernel_rules(space, setting.first_column), rng)
        self._rows, self._cycle_cost = setting.observed.new_rows(), setting.observed.cost
        self.place(start, np.append(np.zeros(setting.surrogate.columns), setting.flat))

    @property
    def cycle_cost(self) -> float:
        return self._cycle_cost

    def place(self, gamma: NDArray, coefficients: Floats) -> None:
        self.mover.place(gamma, coefficients, self.setting.observed)
        self.mover.current.now.log_likelihood -= self.setting.tilt @ gamma

    def run(self, count: int, cycles: int = 1) -> Path:
        setting, state = self.setting, self.mover.current
        path = Path(
            gamma=np.zeros((count, len(state.gamma)), dtype=np.int8),
            slab=lane_zeros(count, len(state.slab)),
            spikes=lane_zeros(count, len(state.spikes)),
            point=lane_zeros(count, len(state.point)),
            log_likelihood=np.zeros(count),
            inclusion=np.zeros((count, len(state.gamma))),
            excess=np.zeros(count),
        )
        data = setting.observed.data
        run_glm(data, self._rows, setting.tilt, cycles, path, *self.mover.kernel_state)
        self.mover.check()
        return path

    def search(self, count: int) -> tuple[NDArray[np.int8], Floats]:
        path = self.run(count, self.cycles)
        return path.gamma, path.inclusion

    def advance(self, count: int) -> Draws:
        return self.finish(self.setting, self.run(count, self.cycles), self.rng)

    def explore(self) -> None:
        """Follow the surrogate away from the start, without asking the true likelihood."""
        mover = self.mover
        mover.ladder.now.forced = True
        mover.use_only(0)
        events = min(12 * len(mover.rules.movable), 4 * WORK_A_CALL / mover.pacing.event_cost(0))
        mover.pacing.explore(int(10 + events / 2))
        self.run(2)
        for _ in range(2):
            self._cycle_cost = mover.adapt(self.setting.observed.cost, final=False)
            mover.use_only(0)
            self.run(1)
        mover.ladder.now.forced = False
        mover.forget()

    def adapt(self) -> Iterator[None]:
        """Settle the pace and the tethers."""
        mover, excesses = self.mover, []
        for window in range(WINDOWS):
            wanted = 32 * 2**window * min(mover.moves_to_forget, 8) if window else 64
            count = int(np.clip(WORK_A_WINDOW / self._cycle_cost, FEWEST_MOVES_A_WINDOW, wanted))
            for part in self.batches(count):
                excesses.append(self.run(part).excess if window else self.run(part).excess[:0])
                yield
            self._cycle_cost = mover.adapt(self.setting.observed.cost, window == WINDOWS - 1)
        seen = np.concatenate(excesses)
        mover.refine(seen[~np.isnan(seen)])

    def settle(self) -> Iterator[None]:
        self.explore()
        yield
        yield from self.adapt()

    def tune(self, draws: int, least_work: float = LEAST_WORK_A_DRAW) -> Iterator[None]:
        """The coefficients must mix too, also where every inclusion is certain."""
        yield from super().tune(draws, least_work)
        affordable = MOST_WORK_A_DRAW / self.cycle_cost
        self.cycles = max(self.cycles, math.floor(min(self.mover.moves_to_forget, affordable)))
