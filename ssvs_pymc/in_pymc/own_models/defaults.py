"""The prior of a `spike_slab` block, which can be settled only once the model has a likelihood.

A slab must be on the scale of the effects. Where the effect shifts a continuous response, that is
the response's own scale. Behind a link that `Regression` has too, the scales are learned as there,
and behind any other the response counts as having an sd of 1.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.scalar as ps
from pymc.logprob.abstract import MeasurableOp
from pytensor.compile.ops import ViewOp
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.basic import Alloc, Join
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.shape import Reshape, Shape, SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor
from pytensor.xtensor.basic import XTypeCastOp
from pytensor.xtensor.indexing import Index
from pytensor.xtensor.shape import Transpose
from pytensor.xtensor.vectorization import XRV

from ssvs_pymc.common.arrays import Floats
from ssvs_pymc.data.reduction import Reduction
from ssvs_pymc.data.rows import Matrix, Rows
from ssvs_pymc.data.scatter import Scatter, scatter
from ssvs_pymc.in_pymc.declaration.custom import Tensor
from ssvs_pymc.in_pymc.own_models.predictors import Predictors
from ssvs_pymc.in_pymc.steps.factors import operation_of
from ssvs_pymc.in_pymc.steps.update import data_digest
from ssvs_pymc.likelihoods import LIKELIHOODS
from ssvs_pymc.likelihoods.base import GlmLikelihood
from ssvs_pymc.priors.normal import CoefficientPrior, PointMass
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.samplers.glm.reduction import LinkReduction

_REORDERING = Subtensor | AdvancedSubtensor | Join | Index
_KEEPING_UNITS = (
    ps.Add | ps.Sub | ps.Neg | ps.Identity | ps.Cast | ps.Switch | ps.Second
    | ViewOp | DimShuffle | Alloc | Reshape | SpecifyShape | XTypeCastOp | Transpose | _REORDERING
)  # fmt: skip


class Response(NamedTuple):
    """The observations that an effect reaches.

    Attributes
    ----------
    likelihood, trials : as `Regression` would have them, if the distribution and link are its own.
    alone : whether the model has no other vector of parameters, which could pass for small effects.
    """

    values: Floats
    same_units: bool
    same_rows: bool
    likelihood: GlmLikelihood | None
    trials: Floats | None
    alone: bool


def _keeps_units(node: Any) -> bool:
    operation = node.op.core_op if isinstance(node.op, XRV) else operation_of(node.outputs[0])
    if isinstance(operation, MeasurableOp):
        linked = getattr(operation, "name", None) in ("lognormal", "logit_normal")
        return node.outputs[-1].dtype.startswith("float") and not linked
    return isinstance(operation, _KEEPING_UNITS)


def _block_of(variable: Tensor) -> str | None:
    return getattr(getattr(variable.tag, "ssvs_slab", None), "name", None)


def _known_likelihood(
    observed: Tensor, between: list[Tensor], model: pm.Model
) -> tuple[GlmLikelihood | None, Floats | None]:
    """From the distribution, and the operations `between` the effect and it. With any trials."""
    distribution, trials = getattr(observed.owner.op, "name", None), None
    if distribution == "binomial":
        count = observed.owner.op.dist_params(observed.owner)[0]
        if any(own in model.free_RVs for own in ancestors([count])):
            return None, None
        trials = np.asarray(count.eval(mode="FAST_COMPILE"), dtype=float)
    operations = [operation_of(own) for own in between]
    for own in LIKELIHOODS.values():
        if isinstance(own, GlmLikelihood) and own.is_declared_by(distribution, operations):
            return own, trials
    return None, None


def response_of(name: str, model: pm.Model) -> Response | None:
    """Of the named block: the first response in the effect's units, or else the first reached."""
    nodes = list(toposort(model.observed_RVs))
    reached = {
        own
        for node in nodes
        for own in node.outputs
        if getattr(own.tag, "ssvs_effect", None) == name
    }
    same_units, same_rows = set(reached), set(reached)
    for node in nodes:
        if isinstance(node.op, Shape):
            continue
        for tensors, passes in (
            (reached, True),
            (same_units, not same_units.isdisjoint(node.inputs) and _keeps_units(node)),
            (same_rows, not isinstance(node.op, _REORDERING)),
        ):
            if passes and not tensors.isdisjoint(node.inputs):
                tensors.update(node.outputs)
    for observed in sorted(
        reached.intersection(model.observed_RVs),
        key=lambda own: (own not in same_units, model.observed_RVs.index(own)),
    ):
        values = np.asarray(model.rvs_to_values[observed].eval(mode="FAST_COMPILE"), dtype=float)
        if np.isfinite(values).all() and np.ptp(values) > 0:
            between = [own for own in ancestors([observed]) if own in reached]
            others = [own for own in ancestors([observed]) if own in model.free_RVs]
            alone = all(not own.ndim or _block_of(own) == name for own in others)
            known = _known_likelihood(observed, between, model)
            return Response(values, observed in same_units, observed in same_rows, *known, alone)
    return None


def _on_its_scale(X: Matrix, response: Response | None, paired: bool) -> Scatter:
    count = X.shape[0]
    unit = response.values.std(ddof=1) if response and response.same_units else 1.0
    if response and paired:
        y = response.values * (unit / response.values.std(ddof=1))
        return scatter(Rows(X, y, None, None, pd.RangeIndex(count)))
    found = scatter(Rows(X, np.zeros(count), None, None, pd.RangeIndex(count)))
    factor = np.pad(found.factor, ((0, 1), (0, 0)))  # a response that no column explains
    factor[-1, -1] = unit * np.sqrt(count - 1)
    return replace(found, factor=factor)


def reduced(predictors: Predictors, X: Matrix, response: Response | None) -> Reduction:
    """X, with a response on the scale of the effect. Where rows pair up, the prior can learn."""
    count, design = X.shape[0], predictors.design
    terms = design.terms, np.zeros_like(design.constant), design.constant
    paired = response is not None and response.same_rows and response.values.shape == (count,)
    reduction: Reduction
    if response and paired and response.likelihood:
        trials = response.trials
        extra = {} if trials is None else {"trials": np.broadcast_to(trials, count).copy()}
        rows = Rows(X, response.values, None, None, pd.RangeIndex(count), extra)
        reduction = LinkReduction(rows, *terms, response.likelihood)
    else:
        reduction = Reduction(_on_its_scale(X, response, paired), *terms)
    reduction.is_whole_model = response is not None and paired and response.alone
    return reduction


@dataclass(eq=False)
class LatePrior:
    """Settles a prior against the data that the model holds when it is asked.

    With `once`, the first answer stands: a step for the slab's scale has it compiled in.
    """

    name: str
    predictors: Predictors
    prior: CoefficientPrior
    space: ModelSpace
    model: pm.Model
    once: bool
    _seen: Any = None
    _final: bool = False

    def settled(self) -> tuple[Scales, Reduction]:
        seen = data_digest(self.model), len(self.model.observed_RVs)
        if seen != self._seen and not self._final:
            response = response_of(self.name, self.model)
            reduction = reduced(self.predictors, self.predictors.now(), response)
            self._settled = self.prior.resolve(reduction, self.space), reduction
            self._seen, self._final = seen, self.once and response is not None
        return self._settled

    def settled_for(self, model: pm.Model) -> tuple[Scales, Reduction]:
        """For sampling `model`, which may be a copy of the one that the block was declared in."""
        if model is not self.model and response_of(self.name, self.model) is None:
            response = response_of(self.name, model)
            if response and response.same_units and self.prior == PointMass():
                raise ValueError(
                    f"The default prior of {self.name!r} takes its scale from the response, which "
                    "was observed only in a copy of the model. Pass observed= in the model itself, "
                    "or give spike_slab a prior=ssvs.PointMass(scale=...)."
                )
        return self.settled()
