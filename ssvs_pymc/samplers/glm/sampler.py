"""Starting a posterior's chains, from an expansion that a pilot run finds."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from ssvs_pymc.common.arrays import Bools, Floats
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers.glm.chain import GlmChain, Setting
from ssvs_pymc.samplers.glm.expansions import expansion_at, expansion_over
from ssvs_pymc.samplers.glm.plateaus import boost, find_plateaus
from ssvs_pymc.samplers.glm.posterior import GlmPosterior
from ssvs_pymc.samplers.posterior import Sampler
from ssvs_pymc.samplers.surrogate.expansion import Expansion

MOST_CLIMBS = 8
MOST_REFITS = 3
GOOD_ACCEPTANCE = 0.9
WORK_A_REFIT = 60e6
CELLS_A_REFIT = 2**21  # of states by rows


class Pilot:
    """Its seed is fixed, so what it finds depends on the posterior alone."""

    def __init__(self, posterior: GlmPosterior, space: ModelSpace) -> None:
        self.posterior, self.space, self.observed = posterior, space, posterior.observed
        self.rng = np.random.default_rng(0)
        slab = posterior.design[:, : len(posterior.prior.slab)] * posterior.prior.slab
        self.plateaus = find_plateaus(posterior.reduction, slab, space.counted & ~space.forced_out)

    def _chain(self, expansion: Expansion, gamma: np.ndarray, coefficients: Floats) -> GlmChain:
        posterior, space = self.posterior, self.space
        setting = Setting(
            self.observed,
            posterior.surrogate(expansion),
            space,
            posterior.reduction.first_column,
            posterior.reduction.strength,
            boost(self.plateaus, space, int(space.size(gamma.astype(bool)))),
            gamma.copy(),
            coefficients,
        )
        return GlmChain(setting, posterior.finish, self.rng)

    def _climb(self) -> GlmChain:
        """Alternate a search under the expansion with a new expansion at the found model's mode."""
        posterior, gamma = self.posterior, self.space.smallest(self.rng)
        point, best = posterior.reduction.rough, -np.inf
        chain = self._chain(
            expansion_at(self.observed, point, self.plateaus), gamma, posterior.null
        )
        for climb in range(MOST_CLIMBS):
            chain.explore()
            gamma = chain.mover.current.gamma.astype(bool)
            point, coefficients, height = posterior.mode(gamma, self.rng)
            height += float(self.space.log_weight(gamma))
            if climb and not height > best + 3:
                break
            expansion, best = expansion_at(self.observed, point, self.plateaus), height
            chain = self._chain(expansion, gamma, coefficients)
        chain.return_home()
        return chain

    def run(self) -> Setting:
        chain = self._climb()
        for refit in range(MOST_REFITS + 1):
            for _ in chain.adapt():
                pass
            count = int(np.clip(CELLS_A_REFIT / self.observed.count, 32, 256))
            done = refit == MOST_REFITS or chain.mover.acceptance[0] > GOOD_ACCEPTANCE
            cycles = min(2 * chain.mover.moves_to_forget, WORK_A_REFIT / count / chain.cycle_cost)
            chain.cycles = max(int(cycles), 1)
            if done:
                break
            paths = [chain.run(part, chain.cycles) for part in chain.batches(count)]
            points = np.vstack([path.point[:, : self.observed.size] for path in paths])
            if len(np.unique(points[:, 0])) >= 8:
                expansion = expansion_over(self.observed, points, self.plateaus)
                chain = self._chain(
                    expansion, chain.mover.current.gamma, chain.mover.coefficients()
                )
        mover = chain.mover
        return replace(chain.setting, gamma=mover.current.gamma, coefficients=mover.coefficients())


class GlmSampler(Sampler[GlmPosterior]):
    _latest: Setting | None = None  # for the chains on one other space

    @cached_property
    def setting(self) -> Setting:
        return Pilot(self.posterior, self.posterior.space).run()

    def _chain(self, space: ModelSpace, start: Bools, rng: np.random.Generator) -> GlmChain:
        setting = self.setting if space is self.posterior.space else self._latest
        if setting is None or setting.space is not space:
            setting = self._latest = Pilot(self.posterior, space).run()
        return GlmChain(setting, self.posterior.finish, rng, start)

    def to_within(self, error: float) -> Self:
        other = copy.copy(self)
        other.posterior = copy.copy(self.posterior)
        other.posterior.aimed_error, other.posterior.evidences = error, {}
        return other
