"""A model's log density, taken apart into as many summands as can be told apart."""

from collections.abc import Iterator

import numpy as np
import pymc as pm
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.basic import Alloc, MakeVector, ScalarFromTensor
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.math import All, Sum
from pytensor.xtensor.vectorization import XElemwise

from ssvs_pymc.in_pymc.declaration.custom import Tensor


def operation_of(tensor: Tensor) -> object:
    """What made the tensor; for an elementwise operation, the scalar one."""
    operation = tensor.owner.op if tensor.owner else None
    return operation.scalar_op if isinstance(operation, Elemwise | XElemwise) else operation


def _requirements(condition: Tensor) -> Iterator[Tensor]:
    if isinstance(operation_of(condition), ScalarFromTensor | All | MakeVector):
        for part in condition.owner.inputs:
            yield from _requirements(part)
    else:
        yield pt.switch(condition, 0.0, -np.inf)


def _unchecked(density: Tensor, checks: list[Tensor]) -> Tensor:
    """Move parameter checks to `checks`, element by element. As one test they tie all together."""
    operation = operation_of(density)
    if isinstance(operation, CheckParameterValue):
        for condition in density.owner.inputs[1:]:
            checks.extend(_requirements(condition))
        return _unchecked(density.owner.inputs[0], checks)
    if isinstance(operation, Alloc | Sum | ps.Add):
        parts = [_unchecked(part, checks) for part in density.owner.inputs]
        return density if parts == density.owner.inputs else density.owner.op(*parts)
    return density


def _summands(density: Tensor, indicators: list[Tensor]) -> list[Tensor]:
    """Tensors whose elements add up to those of `density`, but for what no indicator changes."""
    if set(indicators).isdisjoint(ancestors([density])):
        return []
    operation = operation_of(density)
    scalar = not density.ndim and isinstance(operation, ps.Add | ps.Sub | ps.Neg | ps.Mul)
    if not (scalar or isinstance(operation, Sum)):
        return [density]
    operands = density.owner.inputs
    parts = [_summands(operand, indicators) for operand in operands]
    if isinstance(operation, ps.Sub | ps.Neg):
        parts[-1] = [-part.astype("float64") for part in parts[-1]]
    if isinstance(operation, ps.Mul):
        weights = [operand for operand, own in zip(operands, parts, strict=True) if not own]
        if len(weights) < len(operands) - 1:
            return [density]
        parts = [[pt.mul(part, *weights) for part in own] for own in parts]
    return [part for own in parts for part in own]


def factors(model: pm.Model, indicators: list[Tensor]) -> list[Tensor]:
    """The elements of these tensors add up to the log density, as a function of `indicators`."""
    checks: list[Tensor] = []
    densities = [pt.as_tensor(own, allow_xtensor_conversion=True) for own in model.logp(sum=False)]
    densities = rewrite_graph(densities, include=("lower_xtensor",))
    densities = [_unchecked(density, checks) for density in densities]
    return [part for density in densities + checks for part in _summands(density, indicators)]
