"""`BinaryGibbs`: the package's step of `pm.sample`."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any, Self

import numpy as np
import pymc as pm
from pymc.step_methods import STEP_METHODS, BlockedStep
from pymc.step_methods.compound import Competence, StepMethodState
from pymc.step_methods.state import dataclass_state
from pymc.util import get_random_generator, get_value_vars_from_user_vars

from ssvs_pymc.common.arrays import Draws
from ssvs_pymc.common.messages import listed
from ssvs_pymc.in_pymc.declaration.custom import Tensor
from ssvs_pymc.in_pymc.steps.extended import ExtendedUpdate
from ssvs_pymc.in_pymc.steps.regression import RegressionBlock, RegressionUpdate
from ssvs_pymc.in_pymc.steps.reporting import report_indicators
from ssvs_pymc.in_pymc.steps.slab import SlabUpdate
from ssvs_pymc.in_pymc.steps.slab_block import SlabBlock
from ssvs_pymc.in_pymc.steps.sweep import Sweep
from ssvs_pymc.in_pymc.steps.update import Saved, Update, data_digest
from ssvs_pymc.samplers.gaussian.zellner import ZellnerPosterior


def _is_own(variable: Tensor) -> bool:
    """Whether this package declared the variable, and can sample it in the model as it is now."""
    indicator = hasattr(variable.tag, "ssvs_block") and variable.dtype == "int8"
    return bool(indicator or RegressionBlock.of(variable) or SlabBlock.of(variable))


def _takes(variable: Tensor) -> bool:
    return _is_own(variable) or isinstance(variable.owner.op, pm.Bernoulli)


@dataclass_state
class BinaryGibbsState(StepMethodState):
    digest_of_data: list[bytes] = field(metadata={"frozen": True})
    update_states: list[Saved]


class BinaryGibbs(BlockedStep):
    """Gibbs sampling of binary variables, and of the coefficients that they switch on and off.

    `pm.sample` picks this step by itself for `Regression.model` and for `spike_slab`, and for
    nothing else. There it moves indicators and coefficients together, and tunes itself.

    Given any other Bernoulli variables, it draws every element from its exact conditional in one
    compiled sweep. For a variable ``z`` the sampler statistic ``z_probability`` holds those
    conditional probabilities, whose mean estimates P(z = 1) better than the mean of ``z`` does.

    Parameters
    ----------
    vars : the variables to sample; by default, all in `model` that this step can take.
    collapsed : False gives the scheme of George and McCulloch (1993), which draws gamma given the
        coefficients and sticks when the spike is narrow.
    blocked : has no effect. Variables take turns anyway, but for those that can only move together.

    Examples
    --------
    >>> with pm.Model():
    ...     z = pm.Bernoulli("z", 0.5, shape=2)
    ...     _ = pm.Normal("y", 10 * z, observed=[0, 10])
    ...     idata = pm.sample(step=[BinaryGibbs([z])], cores=1, quiet=True)
    >>> idata["posterior"]["z"].mean(["chain", "draw"]).to_numpy()
    array([0., 1.])
    """

    name = "binary_gibbs"
    _state_class = BinaryGibbsState

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Unblocked, PyMC would make a step for each variable, and each would move the whole block.
        return super().__new__(cls, *args, **kwargs | {"blocked": True})

    def __init__(
        self,
        vars: Sequence[Any] | None = None,
        *,
        collapsed: bool = True,
        model: pm.Model | None = None,
        rng: Any = None,
        initial_point: Draws | None = None,
        compile_kwargs: dict[str, Any] | None = None,
        blocked: bool = True,
    ) -> None:
        self.model = model = pm.modelcontext(model)
        self.collapsed, self.options = collapsed, compile_kwargs or {}
        if vars is None:
            chosen = [own for own in model.free_RVs if _takes(own)] or model.free_RVs
        else:
            values = get_value_vars_from_user_vars(vars, model)
            chosen = [model.values_to_rvs[value] for value in dict.fromkeys(values)]
        if foreign := [own.name for own in chosen if not _takes(own)]:
            raise ValueError(
                f"BinaryGibbs cannot sample {listed(foreign)}: it takes Bernoulli variables, and "
                "those that spike_slab or a Regression declares. Leave the others out, and "
                "pm.sample will choose their steps."
            )
        self.chosen = chosen
        self._arrange(initial_point)
        self.vars = [value for update in self.updates for value in update.values]
        wishes = {update.tune_steps for update in self.updates}
        self.default_tune_steps = wishes.pop() if len(wishes) == 1 else None
        shapes = self._shapes()
        self.stats_dtypes_shapes = {name: (np.float64, list(own)) for name, own in shapes.items()}
        # The default trace reads only these, and so needs the shapes within the dtypes.
        self.stats_dtypes = [{name: np.dtype((float, own)) for name, own in shapes.items()}]
        for update in self.updates:
            report_indicators(model, update.indicators)
        self.setup_chain(get_random_generator(rng), 0, 1000)

    @staticmethod
    def competence(var: Any, has_grad: bool) -> Competence:
        return Competence.IDEAL if _is_own(var) else Competence.INCOMPATIBLE

    def _arrange(self, point: Draws | None) -> None:
        model, self._digest = self.model, data_digest(self.model)
        blocks = dict.fromkeys(RegressionBlock.of(own) or SlabBlock.of(own) for own in self.chosen)
        self.updates: list[Update] = []
        for block in blocks:
            if isinstance(block, RegressionBlock):
                self.updates.append(RegressionUpdate(block, model, self.collapsed))
            elif block and model[block.carrier] in model.free_RVs:
                self._require_joint_moves(block)
                point = point or model.initial_point(0)
                self.updates.append(SlabUpdate(block, model, point, self.options))
        for extended in dict.fromkeys(filter(None, map(RegressionBlock.extended, self.chosen))):
            if self.collapsed and isinstance(
                posterior := extended.problem.posterior, ZellnerPosterior
            ):
                self.updates.append(ExtendedUpdate(extended, posterior, self.options))
        taken = {value for update in self.updates for value in update.values}
        rest = [value for own in self.chosen if (value := model.rvs_to_values[own]) not in taken]
        # Given the other arrays, each is simpler. Scalars share a sweep, to compile only once.
        groups = [[own] for own in rest if own.ndim] + [[own for own in rest if not own.ndim]]
        for group in filter(None, groups):
            point = point or model.initial_point(0)
            self.updates.append(Sweep(model, group, point, self.options))

    def _require_joint_moves(self, block: SlabBlock) -> None:
        if self.model[block.gamma] not in self.model.free_RVs:
            raise ValueError(
                f"{block.gamma!r} is observed, which leaves BinaryGibbs nothing to select. "
                "Fix it with pm.do instead."
            )
        if not self.collapsed:
            raise ValueError(
                "collapsed=False is for a Regression's model as it was declared. For the like on "
                f"{block.name!r}, name pm.BinaryGibbsMetropolis and pm.NUTS as the steps."
            )

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: shape for own in self.updates for name, shape in own.statistics.items()}

    def _follow_data(self) -> None:
        if data_digest(self.model) != self._digest:  # data can decide what depends on what
            self._arrange(None)
            self.setup_chain(self.rng, 0, 1000)
        if any(list(own) != self.stats_dtypes_shapes[n][1] for n, own in self._shapes().items()):
            raise ValueError(
                f"The new data change the shape of {listed(own.name for own in self.chosen)}. "
                "Make the BinaryGibbs step after calling pm.set_data."
            )

    @property
    def digest_of_data(self) -> list[bytes]:
        """A sampling state fits only the data that it was taken on."""
        self._follow_data()
        return self._digest

    @property
    def update_states(self) -> list[Saved]:
        return [update.save() for update in self.updates]

    @update_states.setter
    def update_states(self, states: list[Saved]) -> None:
        for update, saved in zip(self.updates, states, strict=True):
            update.restore(saved, self.rng)

    def __getstate__(self) -> dict[str, Any]:
        self._follow_data()  # a spawned worker can't derive the density of a CustomDist
        return dict(vars(self))

    def setup_chain(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self._follow_data()
        for update in self.updates:
            update.start(self.rng, tune, draws)

    def step(self, point: Draws) -> tuple[Draws, list[Draws]]:
        statistics: Draws = {}
        for update in self.updates:
            changed, own = update.step(point)
            point = {**point, **changed}
            statistics |= own
        return point, [statistics]


STEP_METHODS.insert(0, BinaryGibbs)
