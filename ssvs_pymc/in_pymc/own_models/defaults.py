"""The prior of a `spike_slab` block, which can be settled only once the model has a likelihood.

A slab must be on the scale of the effects. Where the effect shifts a continuous response, that is
the response's own scale; behind a link, it is 1.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.scalar as ps
from pymc.logprob.abstract import MeasurableOp
from pytensor.compile.ops import ViewOp
from pytensor.graph.traversal import toposort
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
from ssvs_pymc.data.scatter import scatter
from ssvs_pymc.in_pymc.own_models.predictors import Predictors
from ssvs_pymc.in_pymc.steps.factors import operation_of
from ssvs_pymc.in_pymc.steps.update import data_digest
from ssvs_pymc.priors.normal import CoefficientPrior, PointMass
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.space import ModelSpace

_REORDERING = Subtensor | AdvancedSubtensor | Join | Index
_KEEPING_UNITS = (
    ps.Add | ps.Sub | ps.Neg | ps.Identity | ps.Cast | ps.Switch | ps.Second
    | ViewOp | DimShuffle | Alloc | Reshape | SpecifyShape | XTypeCastOp | Transpose | _REORDERING
)  # fmt: skip


class Response(NamedTuple):
    """The observations that an effect reaches."""

    values: Floats
    same_units: bool
    same_rows: bool


def _keeps_units(node: Any) -> bool:
    operation = node.op.core_op if isinstance(node.op, XRV) else operation_of(node.outputs[0])
    if isinstance(operation, MeasurableOp):
        linked = getattr(operation, "name", None) in ("lognormal", "logit_normal")
        return node.outputs[-1].dtype.startswith("float") and not linked
    return isinstance(operation, _KEEPING_UNITS)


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
            return Response(values, observed in same_units, observed in same_rows)
    return None


def reduced(predictors: Predictors, X: Matrix, response: Response | None) -> Reduction:
    """X, with a response on the scale of the effect. Where rows pair up, it shows clear effects."""
    count, design = X.shape[0], predictors.design
    unit = response.values.std(ddof=1) if response and response.same_units else 1.0
    paired = response is not None and response.same_rows and response.values.shape == (count,)
    y = (
        response.values * (unit / response.values.std(ddof=1))
        if response and paired
        else np.zeros(count)
    )
    found = scatter(Rows(X, y, None, None, pd.RangeIndex(count)))
    if not paired:  # a response that no column explains
        factor = np.pad(found.factor, ((0, 1), (0, 0)))
        factor[-1, -1] = unit * np.sqrt(count - 1)
        found = replace(found, factor=factor)
    return Reduction(found, design.terms, np.zeros_like(design.constant), design.constant)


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
