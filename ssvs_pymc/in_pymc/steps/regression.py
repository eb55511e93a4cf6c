"""The compiled chain of a `Regression`, one draw a step."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors

from ssvs_pymc.common.arrays import Bools, Draws
from ssvs_pymc.in_pymc.declaration.regression import declare
from ssvs_pymc.in_pymc.steps.slab_block import MOST_COLUMNS, SlabBlock
from ssvs_pymc.in_pymc.steps.update import Saved, Update
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.problem import Problem
from ssvs_pymc.samplers.chain import DEFAULT_TUNE, STATISTICS

# pm.sample spends tens of microseconds on each draw, so a draw should be worth more than that.
WORK_A_DRAW = 200e3


@dataclass(frozen=True, eq=False)
class RegressionBlock:
    """The free variables of `Regression.model`, which one chain updates together."""

    model: pm.Model
    variables: tuple[Any, ...]
    problem: Problem
    observed: tuple[Any, ...]

    @classmethod
    def declared(cls, problem: Problem) -> "RegressionBlock":
        """In a new model, whose variables remember their block."""
        model, prior = declare(problem), problem.posterior.prior
        block = cls(model, tuple(model.free_RVs), problem, tuple(model.observed_RVs))
        for variable in model.free_RVs:
            variable.tag.ssvs_block = block
        model.regression = problem
        # For when a user adds to the model. Under other priors gamma is swept like any Bernoulli.
        few = len(problem.design.terms.columns) <= MOST_COLUMNS
        if few and isinstance(prior, Scales) and prior.correlation is None:
            carrier = "beta_slab" if prior.is_point_mass else "beta"
            settled = prior, problem.reduction
            SlabBlock("beta", "gamma", carrier, problem.space, lambda _: settled).attach(model)
        return block

    @classmethod
    def of(cls, variable: Any) -> "RegressionBlock | None":
        """The variable's block, if the block's posterior is still the model's.

        `pm.do` and the like copy tags onto new variables, and a user can add to the model.
        """
        block = getattr(variable.tag, "ssvs_block", None)
        if block is None or variable not in block.variables:
            return None
        own = {*block.variables, *block.observed}
        return block if own.isdisjoint(ancestors(block.added_terms())) else None

    @classmethod
    def extended(cls, variable: Any) -> "RegressionBlock | None":
        """The variable's block, if terms that a user added have changed its posterior."""
        block = getattr(variable.tag, "ssvs_block", None)
        return block if block and variable in block.variables and not cls.of(variable) else None

    def added_terms(self) -> list[Any]:
        own = {*self.variables, *self.observed}
        return [term for term in self.model.basic_RVs + self.model.potentials if term not in own]

    def as_values(self, draws: Draws) -> Draws:
        """A chain's draws as PyMC's points hold them: positive variables by their logarithms."""
        values = {}
        for variable in self.variables:
            value, drawn = self.model.rvs_to_values[variable], draws[variable.name]
            values[value.name] = drawn if value.name == variable.name else np.log(drawn)
        return values


class RegressionUpdate(Update):
    """Draws are made a batch ahead: no other step can change what they are conditioned on."""

    tune_steps = 0

    def __init__(self, block: RegressionBlock, model: pm.Model, collapsed: bool) -> None:
        self.block, self.sampler = block, block.problem.sampler_for(collapsed)
        self.values = [model.rvs_to_values[variable] for variable in block.variables]
        terms = len(self.block.problem.space.terms)
        self.statistics = {"inclusion_probability": (terms,), "log_posterior": ()}
        self.indicators = {"inclusion_probability": "gamma"}
        # Compiles, before any worker process starts.
        self.sampler.chain(np.random.default_rng(0)).advance(0)

    def start(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        # The chain has a generator of its own, so that its seed alone decides every draw.
        seed = int(rng.integers(2**63))
        self.restore({"seed": seed, "length": tune + draws, "first": None, "steps": 0}, rng)

    def save(self) -> Saved:
        return {"seed": self.seed, "length": self.length, "first": self.first, "steps": self.steps}

    def restore(self, saved: Saved, rng: np.random.Generator) -> None:
        """The kernels' state is ahead of the draws, so the next step replays the chain instead."""
        self.seed, self.length = saved["seed"], saved["length"]
        self.first, self.steps = saved["first"], saved["steps"]
        self._draws: Iterator[Draws] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_draws": None}

    def _run(self, start: Bools) -> Iterator[Draws]:
        space = self.block.problem.space
        # PyMC starts every chain at the smallest model, unless the user gave initvals.
        chosen = space.log_weight(start) > -np.inf and (start != space.forced_in).any()
        rng = np.random.default_rng(self.seed)
        chain = self.sampler.chain(rng, start=start if chosen else None)
        for _ in chain.tune(DEFAULT_TUNE // 4, WORK_A_DRAW):
            pass
        while True:
            for count in chain.batches(max(self.length, 1)):
                batch = chain.advance(count)
                batch |= self.block.as_values(batch)
                for draw in range(count):
                    yield {name: values[draw, ...] for name, values in batch.items()}

    def step(self, point: Draws) -> tuple[Draws, Draws]:
        if self.first is None:
            self.first = point["gamma"].astype(bool)
        if self._draws is None:
            self._draws = islice(self._run(self.first), self.steps, None)
        draw = next(self._draws)
        self.steps += 1
        changed = {value.name: draw[value.name] for value in self.values}
        return changed, {name: draw[name] for name in STATISTICS}
