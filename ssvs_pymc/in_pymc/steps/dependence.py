"""Which indicators each element of each tensor in a graph depends on.

The answer is read from the operations, never from trial values, so it holds at every point.
"""

from collections.abc import Sequence

import numpy as np
import pymc as pm
from pytensor.graph.basic import Apply
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.basic import Alloc, ARange, Join, MakeVector, Nonzero
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.extra_ops import Repeat, Unique
from pytensor.tensor.math import Dot
from pytensor.tensor.reshape import JoinDims, SplitDims
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape
from pytensor.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedSubtensor,
    IncSubtensor,
    Subtensor,
)

from ssvs_pymc.common.arrays import Draws, Ints
from ssvs_pymc.in_pymc.declaration.custom import Tensor

# For a tensor of shape s, an array that broadcasts to (*s, width) and lists each element's
# indicators, padded with -1. None stands for "too many to list, or unknown".
type Reach = Ints | None

MOST_LISTED = 16
_REARRANGING = (
    DimShuffle, Alloc, Reshape, JoinDims, SplitDims, SpecifyShape, Subtensor, AdvancedSubtensor,
)  # fmt: skip


def is_product(node: Apply) -> bool:
    """Whether the node multiplies two matrices."""
    return isinstance(getattr(node.op, "core_op", node.op), Dot) and node.outputs[0].ndim == 2


def reduced_axes(node: Apply) -> tuple[int, ...]:
    return tuple(range(node.inputs[0].ndim) if node.op.axis is None else node.op.axis)


def _moved_inputs(node: Apply) -> int:
    """How many leading inputs the node just copies elements from. The others say where to."""
    if isinstance(node.op, Join | MakeVector):
        return len(node.inputs)
    if isinstance(node.op, IncSubtensor):
        return 2
    if isinstance(node.op, AdvancedIncSubtensor):
        return 2 * node.op.set_instead_of_inc  # an increment may add many elements into one
    return int(isinstance(node.op, _REARRANGING))


def _sets_shape(node: Apply, varying: list[Tensor]) -> bool:
    """Whether the values of these inputs can decide the shape of the result."""
    if isinstance(node.op, AdvancedSubtensor):
        return any(own.dtype == "bool" or not own.ndim for own in varying if own in node.inputs[1:])
    if isinstance(node.op, _REARRANGING):
        return any(own in node.inputs[1:] for own in varying)
    return isinstance(node.op, Nonzero | ARange | Repeat | Unique)


class Dependence:
    """Numbers the elements of `indicators` in order, and follows them to `outputs`."""

    def __init__(
        self, outputs: Sequence[Tensor], indicators: list[Tensor], inputs: list[Tensor], at: Draws
    ) -> None:
        self.count = sum(at[value.name].size for value in indicators)
        self.nodes: list[Apply] = []
        self._varying, reached = set(inputs), set(indicators)
        ragged: set[Tensor] = set()  # tensors whose very shape may depend on a value
        for node in toposort(outputs):
            if isinstance(node.op, Shape | Shape_i) and node.inputs[0] not in ragged:
                continue
            if varying := [own for own in node.inputs if own in self._varying]:
                self._varying.update(node.outputs)
                if not ragged.isdisjoint(varying) or _sets_shape(node, varying):
                    ragged.update(node.outputs)
            if not reached.isdisjoint(node.inputs):
                reached.update(node.outputs)
                self.nodes.append(node)
        tensors = [*outputs, *(own for node in self.nodes for own in node.inputs + node.outputs)]
        tensors = [own for own in dict.fromkeys(tensors) if hasattr(own.type, "dtype")]
        evaluate = pm.compile(inputs, tensors, mode="FAST_COMPILE", on_unused_input="ignore")
        with np.errstate(all="ignore"):
            self._at = dict(zip(tensors, evaluate(*(at[v.name] for v in inputs)), strict=True))

        self.reach: dict[Tensor, Reach] = {}
        first = 0
        for value in indicators:
            own = at[value.name]
            self.reach[value] = np.arange(first, first + own.size).reshape(*own.shape, 1)
            first += own.size
        for node in self.nodes:
            reach = self._follow(node) if ragged.isdisjoint(node.outputs) else None
            self.reach.update(dict.fromkeys(node.outputs, reach))

    def shape(self, tensor: Tensor) -> tuple[int, ...]:
        return np.shape(self._at[tensor])

    def listed(self, tensor: Tensor) -> Reach:
        """(element, width) the tensor's reach, with a row for every element."""
        if (reach := self.reach[tensor]) is None:
            return None
        width = reach.shape[-1]
        return np.broadcast_to(reach, (*self.shape(tensor), width)).reshape(-1, width)

    def is_separate(self, tensor: Tensor) -> bool:
        """Whether the tensor depends on indicators, but no element on two."""
        reach = self.reach.get(tensor)
        return reach is not None and reach.shape[-1] == 1

    def _follow(self, node: Apply) -> Reach:
        known = {own: reach for own in node.inputs if (reach := self.reach.get(own)) is not None}
        if any(own in self.reach and own not in known for own in node.inputs):
            return None
        lists = list(known.values())
        if isinstance(node.op, Elemwise):
            return self._union(lists)
        if isinstance(node.op, CheckAndRaise) and list(known) == node.inputs[:1]:
            return lists[0]
        if isinstance(node.op, CAReduce):
            return self._reduce(lists[0], reduced_axes(node))
        if is_product(node):
            parts = [
                (self._reduce(known[factor], (axis,)), axis)
                for factor, axis in zip(node.inputs, (1, 0), strict=True)
                if factor in known
            ]
            spread = [np.expand_dims(part, axis) for part, axis in parts if part is not None]
            return self._union(spread) if len(spread) == len(parts) else None
        moved = _moved_inputs(node)
        if moved and self._varying.isdisjoint(node.inputs[moved:]):
            return self._union(
                [self._move(node, moved, at) for at in range(moved) if node.inputs[at] in known]
            )
        if isinstance(node.op, AdvancedSubtensor) and self._is_look_up(node):
            trailing = node.inputs[0].ndim - len(node.op.idx_list)
            return self._union([reach[(..., *[None] * trailing, slice(None))] for reach in lists])
        return None

    def _is_look_up(self, node: Apply) -> bool:
        """Whether it is ``table[z]``, as in a mixture."""
        table, *indices = node.inputs
        leading = node.op.idx_list == tuple(range(len(indices)))
        return leading and table not in self.reach and all(own.dtype != "bool" for own in indices)

    def _move(self, node: Apply, moved: int, which: int) -> Ints:
        """Run the operation on the positions of one input's elements, and on zeros for the rest."""
        labels = [np.zeros(self.shape(own), dtype=np.int64) for own in node.inputs[:moved]]
        labels[which].flat = 1 + np.arange(labels[which].size)
        typed = [own.type.clone(dtype="int64")() for own in node.inputs[:moved]]
        operation = MakeVector("int64") if isinstance(node.op, MakeVector) else node.op
        result: list[list[Ints]] = [[np.empty(0, dtype=np.int64)]]
        settings = [self._at[own] for own in node.inputs[moved:]]
        operation.perform(
            operation.make_node(*typed, *node.inputs[moved:]), labels + settings, result
        )
        rows = self.listed(node.inputs[which])
        assert rows is not None
        return np.pad(rows, ((1, 0), (0, 0)), constant_values=-1)[result[0][0]]

    def _reduce(self, reach: Ints, axes: tuple[int, ...]) -> Reach:
        kept = reach.ndim - 1 - len(axes)
        gathered = np.moveaxis(reach, axes, range(kept, reach.ndim - 1))
        return self._distinct(gathered.reshape(*gathered.shape[:kept], -1))

    def _union(self, lists: list[Ints]) -> Reach:
        if all(reach is lists[0] for reach in lists):
            return lists[0]
        shape = np.broadcast_shapes(*(reach.shape[:-1] for reach in lists))
        spread = [np.broadcast_to(reach, (*shape, reach.shape[-1])) for reach in lists]
        return self._distinct(np.concatenate(spread, axis=-1))

    def _distinct(self, lists: Ints) -> Reach:
        lists = np.sort(lists, axis=-1)
        lists[..., 1:][lists[..., 1:] == lists[..., :-1]] = -1
        width = (lists >= 0).sum(axis=-1).max(initial=1)
        if width > max(min(MOST_LISTED, self.count // 2), 1):
            return None
        return np.sort(lists, axis=-1)[..., -width:]
