"""The compiled chain of a `Regression`, one draw a step."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors

from ssvs_pymc.chain import DEFAULT_TUNE, Draws
from ssvs_pymc.posterior import Posterior
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.steps.slab_block import MOST_COLUMNS, SlabBlock
from ssvs_pymc.steps.update import Update
from ssvs_pymc.trees import STATISTICS

# pm.sample spends tens of microseconds on each draw, so a draw should be worth more than that.
WORK_A_DRAW = 200e3


@dataclass(frozen=True, eq=False)
class RegressionBlock:
    """The free variables of `Regression.model`, which one chain updates together."""

    model: pm.Model
    variables: tuple[Any, ...]
    posterior: Posterior
    observed: tuple[Any, ...]

    @classmethod
    def attach(cls, model: pm.Model, posterior: Posterior) -> None:
        block = cls(model, tuple(model.free_RVs), posterior, tuple(model.observed_RVs))
        for variable in model.free_RVs:
            variable.tag.ssvs_block = block
        # For when a user adds to the model. Under other priors gamma is swept like any Bernoulli.
        settled: Any = getattr(posterior, "prior", None), getattr(posterior, "reduction", None)
        independent = isinstance(settled[0], Scales) and settled[0].correlation is None
        if independent and len(posterior.space.terms.columns) <= MOST_COLUMNS:
            carrier = "beta_slab" if settled[0].is_point_mass else "beta"
            SlabBlock("beta", "gamma", carrier, posterior.space, lambda _: settled).attach(model)

    @classmethod
    def of(cls, variable: Any) -> "RegressionBlock | None":
        """The variable's block, if the block's posterior is still the model's.

        `pm.do` and the like copy tags onto new variables, and a user can add to the model.
        """
        block = getattr(variable.tag, "ssvs_block", None)
        if block is None or variable not in block.variables:
            return None
        own = {*block.variables, *block.observed}
        added = [term for term in block.model.basic_RVs + block.model.potentials if term not in own]
        return block if own.isdisjoint(ancestors(added)) else None


class RegressionUpdate(Update):
    """Draws are made a batch ahead: no other step can change what they are conditioned on."""

    tune_steps = 0

    def __init__(self, block: RegressionBlock, model: pm.Model, collapsed: bool) -> None:
        self.posterior, self.collapsed = block.posterior, collapsed
        self.values = [model.rvs_to_values[variable] for variable in block.variables]
        self.names = {rv.name: model.rvs_to_values[rv].name for rv in block.variables}
        terms = len(self.posterior.space.terms)
        self.statistics = {"inclusion_probability": (terms,), "log_posterior": ()}
        # Refuses a bad setting, and compiles, before any worker process starts.
        self.posterior.chain(np.random.default_rng(0), collapsed=collapsed).advance(0)

    def start(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        self.rng, self._length = rng, tune + draws
        self._draws: Iterator[Draws] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_draws": None}

    def _run(self, gamma: np.ndarray) -> Iterator[Draws]:
        space, start = self.posterior.space, gamma.astype(bool)
        # PyMC starts every chain at the smallest model, unless the user gave initvals.
        chosen = space.log_weight(start) > -np.inf and (start != space.forced_in).any()
        chain = self.posterior.chain(
            self.rng, collapsed=self.collapsed, start=start if chosen else None
        )
        for _ in chain.tune(DEFAULT_TUNE // 4, WORK_A_DRAW):
            pass
        while True:
            for count in chain.batches(max(self._length, 1)):
                batch = chain.advance(count)
                for name, stored in self.names.items():
                    if stored != name:
                        batch[stored] = np.log(batch[name])
                for draw in range(count):
                    yield {name: values[draw, ...] for name, values in batch.items()}

    def step(self, point: Draws) -> tuple[Draws, Draws]:
        if self._draws is None:
            self._draws = self._run(point["gamma"])
        draw = next(self._draws)
        changed = {name: draw[name] for name in self.names.values()}
        return changed, {name: draw[name] for name in STATISTICS}
