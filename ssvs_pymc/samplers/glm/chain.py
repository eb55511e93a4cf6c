"""A chain under one of the built-in likelihoods, on a fixed surrogate."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ssvs_pymc.common.arrays import Bools, Draws, Floats, Ints
from ssvs_pymc.kernels.glm import Path, Truth, run_glm
from ssvs_pymc.kernels.lanes import lane_zeros
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers.chain import LEAST_WORK_A_DRAW, MOST_WORK_A_DRAW, Chain, kernel_rules
from ssvs_pymc.samplers.glm.laplace import LOG_TWO_PI
from ssvs_pymc.samplers.glm.observed import Observed
from ssvs_pymc.samplers.surrogate.expansion import Surrogate
from ssvs_pymc.samplers.surrogate.mover import Mover

COOLING_STEPS = 12
HOPELESS = 25.0  # nats below a good state, beyond what chance explains
WINDOWS = 4
WORK_A_WINDOW = 40e6
FEWEST_MOVES_A_WINDOW = 20


@dataclass(frozen=True, eq=False)
class Setting:
    """What the chains on one space of models share.

    Attributes
    ----------
    boost : (term,) how far the surrogate's log odds of inclusion are known to fall short.
    gamma, coefficients : a good state.
    """

    observed: Observed
    surrogate: Surrogate
    space: ModelSpace
    first_column: Ints
    strength: Floats
    boost: Floats
    gamma: NDArray
    coefficients: Floats

    def log_posterior(self, gamma: NDArray, slab: Floats, log_likelihood: Floats) -> Floats:
        """Of kernel states, whose log likelihood lacks the boost. The spikes' prior is left out."""
        columns = gamma @ np.diff(self.first_column)
        log_prior = self.space.log_weight(gamma) - (np.sum(slab**2, -1) + columns * LOG_TWO_PI) / 2
        return log_likelihood + gamma @ self.boost + log_prior


class GlmChain(Chain):
    def __init__(
        self,
        setting: Setting,
        finish: Callable[[Setting, Path, np.random.Generator], Draws],
        rng: np.random.Generator,
        start: Bools | None = None,
    ) -> None:
        self.setting, self.finish, self.rng = setting, finish, rng
        space = replace(setting.space, log_odds=setting.space.log_odds + setting.boost)
        rules = kernel_rules(space, setting.first_column, setting.strength)
        self.mover = Mover(setting.surrogate, space, rules, rng)
        self._rows, self._cycle_cost = setting.observed.new_rows(), setting.observed.cost
        self.return_home()
        self._home_height = self._height
        if start is not None:
            flat = np.arange(len(setting.coefficients)) >= setting.surrogate.columns
            self._place(start, setting.coefficients * flat)

    @property
    def cycle_cost(self) -> float:
        return self._cycle_cost

    def return_home(self) -> None:
        self._place(self.setting.gamma, self.setting.coefficients)

    @property
    def _height(self) -> float:
        state = self.mover.current
        return float(self.setting.log_posterior(state.gamma, state.slab, state.now.log_likelihood))

    def _place(self, gamma: NDArray, coefficients: Floats) -> None:
        self.mover.place(gamma, coefficients, self.setting.observed)
        self.mover.current.now.log_likelihood -= self.setting.boost @ gamma

    def run(self, count: int, cycles: int = 1) -> Path:
        setting, state = self.setting, self.mover.current
        path = Path(
            gamma=np.zeros((count, len(state.gamma)), dtype=np.int8),
            slab=lane_zeros(count, len(state.slab)),
            spikes=lane_zeros(count, len(state.spikes)),
            point=lane_zeros(count, len(state.point)),
            log_likelihood=np.zeros(count),
            inclusion=np.zeros((count, len(state.gamma))),
        )
        truth = Truth(setting.observed.observations, self._rows, setting.boost)
        run_glm(truth, self.mover.state, cycles, path, self.rng)
        self.mover.check()
        return path

    def search(self, count: int) -> tuple[NDArray[np.int8], Floats]:
        path = self.run(count, self.cycles)
        return path.gamma, path.inclusion

    def advance(self, count: int) -> Draws:
        return self.finish(self.setting, self.run(count, self.cycles), self.rng)

    def explore(self) -> None:
        """Follow the surrogate from the start, without asking the true likelihood.

        It is heated as an unknown noise variance would be. Else precise data draw in every term
        that helps at all, until the true ones have nothing left to add.
        """
        mover = self.mover
        mover.tethering.now.forced = True
        mover.use_only(0)
        mover.pacing.explore(int(10 + mover.pacing.events_to_explore / COOLING_STEPS))
        heat = np.inf
        for _ in range(COOLING_STEPS):
            heat = mover.tethering.now.heat = max(min(mover.misfit, heat), 1.0)
            self.run(1)
        mover.tethering.now.heat = 1.0
        for _ in range(2):
            self._cycle_cost = mover.adapt(self.setting.observed.cost, final=False)
            mover.use_only(0)
            self.run(1)
        mover.tethering.now.forced = False
        mover.forget()

    def adapt(self) -> Iterator[None]:
        """Settle the pace and the tethers."""
        mover = self.mover
        for window in range(WINDOWS):
            wanted = 32 * 2**window * min(mover.moves_to_forget, 8) if window else 64
            count = int(np.clip(WORK_A_WINDOW / self._cycle_cost, FEWEST_MOVES_A_WINDOW, wanted))
            for part in self.batches(count):
                self.run(part)
                yield
            self._cycle_cost = mover.adapt(self.setting.observed.cost, window == WINDOWS - 1)

    def settle(self) -> Iterator[None]:
        self.explore()
        yield
        yield from self.adapt()
        # A dispersed start can end in a trap of no posterior mass, which is not worth a chain.
        if self._height < self._home_height - HOPELESS - 3 * math.sqrt(
            len(self.mover.current.fitted)
        ):
            self.return_home()
            self.mover.forget()
            yield from self.adapt()

    def tune(self, draws: int, least_work: float = LEAST_WORK_A_DRAW) -> Iterator[None]:
        """The coefficients must mix too, also where every inclusion is certain."""
        yield from super().tune(draws, least_work)
        affordable = MOST_WORK_A_DRAW / self.cycle_cost
        self.cycles = max(self.cycles, math.floor(min(self.mover.moves_to_forget, affordable)))
