"""`BinaryGibbs`: the kernels as a step of `pm.sample`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pymc.step_methods import STEP_METHODS, BlockedStep
from pymc.step_methods.compound import Competence, StepMethodState
from pymc.util import get_random_generator, get_value_vars_from_user_vars
from pytensor.graph.traversal import ancestors

from ssvs_pymc.chain import DEFAULT_TUNE, Draws
from ssvs_pymc.messages import listed
from ssvs_pymc.posterior import Posterior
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


class BinaryGibbs(BlockedStep):
    """Samples the indicators of a spike-and-slab model, with the coefficients integrated out.

    `pm.sample` picks this step by itself for `Regression.model`. The step then also draws the
    coefficients and the noise, since a collapsed update of gamma is valid only with them. It tunes
    itself, and reports each draw's Rao-Blackwellised `inclusion_probability`.

    Parameters
    ----------
    vars : the variables to sample; by default, those of the regression in `model`.
    collapsed : False gives the scheme of George and McCulloch (1993), which draws gamma given the
        coefficients and sticks when the spike is narrow.
    """

    name = "binary_gibbs"
    default_tune_steps = 0
    _state_class = StepMethodState

    def __init__(
        self,
        vars: Sequence[Any] | None = None,
        *,
        collapsed: bool = True,
        model: pm.Model | None = None,
        rng: Any = None,
        initial_point: Any = None,
        compile_kwargs: Any = None,
        blocked: bool = True,
    ) -> None:
        model = pm.modelcontext(model)
        values = model.value_vars if vars is None else get_value_vars_from_user_vars(vars, model)
        blocks = {value.name: RegressionBlock.of(model.values_to_rvs[value]) for value in values}
        if foreign := [name for name, block in blocks.items() if block is None]:
            raise ValueError(
                f"BinaryGibbs cannot sample {listed(foreign)}: it takes the variables of a "
                "Regression's model, to which nothing that depends on them has been added."
            )
        (block,) = set(blocks.values())
        assert block is not None
        self.posterior, self.collapsed = block.posterior, collapsed
        self.vars = [model.rvs_to_values[variable] for variable in block.variables]
        self.names = {
            rv.name: value.name for rv, value in zip(block.variables, self.vars, strict=True)
        }
        self.setup_chain(get_random_generator(rng), 0, 1000)
        # Refuses a bad setting, and compiles, before any worker process starts.
        self.posterior.chain(np.random.default_rng(0), collapsed=collapsed).advance(0)

        terms = len(self.posterior.space.terms)
        self.stats_dtypes_shapes = {
            "inclusion_probability": (np.dtype((float, (terms,))), [terms]),
            "log_posterior": (float, []),
        }
        self.stats_dtypes = [{name: kind for name, (kind, _) in self.stats_dtypes_shapes.items()}]

    @staticmethod
    def competence(var: Any, has_grad: bool) -> Competence:
        return Competence.IDEAL if RegressionBlock.of(var) else Competence.INCOMPATIBLE

    def setup_chain(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self._length = tune + draws
        self._draws: Iterator[Draws] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_draws": None}

    def _run(self, gamma: np.ndarray) -> Iterator[Draws]:
        """Draws are made a batch ahead: no other step can change what they are conditioned on."""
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

    def step(self, point: Draws) -> tuple[Draws, list[Draws]]:
        if self._draws is None:
            self._draws = self._run(point["gamma"])
        draw = next(self._draws)
        updated = {**point, **{name: draw[name] for name in self.names.values()}}
        return updated, [{name: draw[name] for name in STATISTICS}]


STEP_METHODS.insert(0, BinaryGibbs)
