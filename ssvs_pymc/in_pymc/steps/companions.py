"""Which of a model's variables should move along with a block's coefficients."""

from collections.abc import Iterator

import pymc as pm
import pytensor.scalar as ps
from pymc.distributions.transforms import Ordered, ZeroSumTransform
from pytensor.graph.traversal import ancestors, toposort

from ssvs_pymc.in_pymc.declaration.custom import Tensor
from ssvs_pymc.in_pymc.steps.factors import operation_of


def _sources(tensor: Tensor, free: list[Tensor]) -> set[Tensor]:
    return set(ancestors([tensor], blockers=free)).intersection(free)


def _levels(beta: Tensor, model: pm.Model) -> Iterator[Tensor]:
    """Variables that are added to the effect, as intercepts are, or multiply its exponential."""
    after = {beta}
    exponentials: set[Tensor] = set()
    scales: set[Tensor] = set()  # those that multiply another variable, as in sd * offsets
    for node in toposort(model.basic_RVs + model.potentials):
        operation = operation_of(node.outputs[0])
        product = isinstance(operation, ps.Mul | ps.TrueDiv)
        if product or isinstance(operation, ps.Add | ps.Sub):
            sources = [_sources(own, model.free_RVs) for own in node.inputs if own not in after]
            if not exponentials.isdisjoint(node.inputs) and product:
                exponentials.update(node.outputs)
                yield from set().union(*sources)
            elif not after.isdisjoint(node.inputs) and not product:
                yield from set().union(*sources) - scales
            elif product and sum(map(bool, sources)) > 1:
                scales.update(*sources)
        if not after.isdisjoint(node.inputs):
            after.update(node.outputs)
            if isinstance(operation, ps.Exp):
                exponentials.update(node.outputs)


def companions(beta: Tensor, model: pm.Model) -> list[Tensor]:
    """Continuous variables, but for scales and shapes, the block's own, and other blocks'.

    How a scale trades off against the coefficients changes from draw to draw, so a fixed rule for
    moving it only gets proposals rejected.
    """
    levels, own = set(_levels(beta, model)), set(ancestors([beta]))
    return [
        variable
        for variable in model.free_RVs
        if variable.dtype.startswith("float")
        and variable not in own
        and not hasattr(variable.tag, "ssvs_slab")
        if variable in levels
        or isinstance(model.rvs_to_transforms[variable], Ordered | ZeroSumTransform | None)
    ]
