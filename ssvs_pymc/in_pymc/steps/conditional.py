"""The rest of a model's log density, as a function of one block's coefficients."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import NullType, grad
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors

from ssvs_pymc.common.arrays import Draws, Floats
from ssvs_pymc.in_pymc.declaration.custom import Tensor
from ssvs_pymc.in_pymc.steps.companions import companions
from ssvs_pymc.in_pymc.steps.slab_block import SlabBlock, SlabUnits
from ssvs_pymc.in_pymc.steps.update import arguments, compiled


def _differentiable(density: Tensor, value: Tensor) -> bool:
    try:
        gradient = grad(density, value, disconnected_inputs="ignore", null_gradients="return")
    except NotImplementedError:
        return False
    return not isinstance(gradient.type, NullType)


class Conditional:
    """Every term but the block's own prior, at a position z = (x, companions).

    x holds the coefficients, in `SlabUnits`. The `companions` follow it, flattened.
    """

    def __init__(
        self, block: SlabBlock, coordinates: SlabUnits, model: pm.Model, point: Draws, options: Any
    ) -> None:
        own = [model[block.gamma], model[block.carrier]]
        terms = [term for term in model.basic_RVs + model.potentials if term not in own]
        direct = set(ancestors(terms, blockers=[model[block.name]]))
        if block.carrier != block.name and own[1] in direct:
            raise ValueError(
                f"The model uses {block.carrier!r}, which is mere noise while a term is out. "
                f"Use {block.name!r} instead."
            )
        density = model.logp(terms)
        gamma, carrier = (model.rvs_to_values[variable] for variable in own)
        if not _differentiable(density, carrier):
            raise ValueError(
                f"BinaryGibbs needs the gradient of the model in {block.name!r}, and an operation "
                "on the way has none. Give that operation a gradient, or name other steps."
            )
        used = set(ancestors([density]))
        self.companions = [
            value
            for value in map(model.rvs_to_values.get, companions(model[block.name], model))
            if isinstance(value, pt.TensorVariable)
            and value in used
            and _differentiable(density, value)
        ]
        self.shapes = [point[value.name].shape for value in self.companions]
        self.count = len(coordinates.columns)
        self.ends = self.count + np.cumsum([0, *map(np.prod, self.shapes)], dtype=int)
        self.others = [v for v in model.value_vars if v not in {gamma, carrier, *self.companions}]

        z = pt.tensor("z", shape=(self.ends[-1],), dtype="float64")
        indicators = pt.tensor("indicators", shape=gamma.type.shape, dtype="int8")
        moving = [coordinates.symbolic(z[: self.count]), *self._parts(z)]

        def at(included: Tensor) -> Tensor:
            swaps = zip([gamma, carrier, *self.companions], [included, *moving], strict=True)
            typed = {old: old.type.filter_variable(new.astype(old.dtype)) for old, new in swaps}
            return graph_replace(density, typed, strict=False)

        # With every term switched on, the gradient reaches the coefficients that are 0 now too.
        all_on = at(pt.ones_like(indicators))
        outputs = [at(indicators) if own[0] in direct else all_on]
        outputs.append(grad(all_on, z, disconnected_inputs="ignore"))
        self.function = compiled([z, indicators, *self.others], outputs, options)

    def _parts(self, z: Tensor) -> list[Tensor]:
        spans = zip(self.ends[:-1], self.ends[1:], self.shapes, strict=True)
        return [z[start:end].reshape(shape) for start, end, shape in spans]

    def position(self, x: Floats, point: Draws) -> Floats:
        return np.concatenate([x, *(np.ravel(point[value.name]) for value in self.companions)])

    def companions_at(self, z: Floats) -> Draws:
        parts = zip(self.companions, self._parts(z), strict=True)
        return {value.name: part.astype(value.dtype) for value, part in parts}

    def given(self, point: Draws) -> list[np.ndarray]:
        """The arguments of `function` that follow z and the indicators."""
        return arguments(self.others, point)
