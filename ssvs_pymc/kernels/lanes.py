"""Eight doubles side by side, as a numba type.

Rows of 15 to 50 numbers are too short for LLVM's loop vectoriser, and it cannot vectorise `exp` or
`log` at all. A kernel that works on `Lanes` is vector code by construction; LLVM splits it to suit
the processor. Arithmetic, comparisons and the functions here broadcast scalars.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ssvs_pymc.common.arrays import Floats

LANES = 8
EXP_RANGE = 600.0  # `exp` is 0 below minus this and flat above it, so sums of odds stay finite

type Lanes = Any

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)


class _Vector(types.Type):
    def __init__(self, name: str, bits: int) -> None:
        super().__init__(name)
        self.bits = bits


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        layout = _DOUBLES if vector.bits == 64 else ir.VectorType(ir.IntType(1), LANES)
        super().__init__(manager, vector, layout)


_lanes, _mask = _Vector("Lanes", 64), _Vector("LaneMask", 1)


def whole_lanes(count: int) -> int:
    return -(-count // LANES) * LANES


def lane_zeros(*shape: int) -> Floats:
    """Zeros whose rows are padded to whole lanes and start on a cache line."""
    shape = (*shape[:-1], whole_lanes(shape[-1]))
    memory = np.zeros(math.prod(shape) + LANES)
    skip = -memory.ctypes.data // memory.itemsize % LANES
    return memory[skip : skip + math.prod(shape)].reshape(shape)


def in_lanes(values: Floats, padding: float = 0.0) -> Floats:
    """A copy of `values`, laid out as `lane_zeros` does."""
    padded = lane_zeros(*values.shape)
    padded[..., : values.shape[-1]] = values
    padded[..., values.shape[-1] :] = padding
    return padded


def _constant(value: float, layout: ir.VectorType = _DOUBLES) -> ir.Constant:
    return ir.Constant(layout, [value] * LANES)


def _call(builder: Any, name: str, *args: Any, returns: Any = _DOUBLES, flags: Any = ()) -> Any:
    signature = ir.FunctionType(returns, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, args, fastmath=flags)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, _Vector):
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_constant(0.0), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _constant(0, ir.VectorType(ir.IntType(32), LANES)))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair) for pair in pairs))

    return lower


def _extend(function: Any, emit: Callable[..., Any], result: Any = _lanes, arity: int = 2) -> None:
    """Teach an operator or builtin to take lanes."""

    def binary(left: Any, right: Any) -> Any:
        return result if _lanes in (left, right) else None

    def unary(value: Any) -> Any:
        return result if value == _lanes else None

    type_callable(function)(lambda _: binary if arity == 2 else unary)
    mixed = [(_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)]
    for kinds in mixed if arity == 2 else [(_Vector,)]:
        lower_builtin(function, *kinds)(_lowering(emit))


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _smaller(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    """Estrin's scheme: a short dependency chain matters more here than the operation count."""
    parts = [_constant(coefficient) for coefficient in coefficients]
    while len(parts) > 1:
        pairs = zip(parts[0::2], parts[1::2], strict=False)
        odd_one = parts[-1:] if len(parts) % 2 else []
        parts = [_call(builder, "fmuladd", high, x, low) for low, high in pairs] + odd_one
        x = builder.fmul(x, x)
    return parts[0]


def _exp(builder: Any, x: Any) -> Any:
    clipped = _smaller(builder, _larger(builder, x, _constant(-EXP_RANGE)), _constant(EXP_RANGE))
    # Adding 1.5 * 2**52 rounds to a whole number and leaves it in the low bits.
    rounder = _constant(1.5 * 2**52)
    shifted = _call(builder, "fmuladd", clipped, _constant(1 / math.log(2)), rounder)
    rest = _call(
        builder, "fmuladd", builder.fsub(shifted, rounder), _constant(-math.log(2)), clipped
    )
    series = _polynomial(builder, rest, [1 / math.factorial(power) for power in range(12)])
    exponent = builder.shl(builder.bitcast(shifted, _INTEGERS), _constant(52, _INTEGERS))
    scaled = builder.bitcast(builder.add(builder.bitcast(series, _INTEGERS), exponent), _DOUBLES)
    in_range = builder.fcmp_ordered(">", x, _constant(-EXP_RANGE))
    return builder.select(in_range, scaled, _constant(0.0))


def _log(builder: Any, x: Any) -> Any:
    """For positive normal numbers: x = 2**e * m with m near 1, then the series of artanh."""
    bits = builder.bitcast(x, _INTEGERS)
    root_half = _constant(int(np.float64(math.sqrt(0.5)).view(np.int64)), _INTEGERS)
    exponent = builder.ashr(builder.sub(bits, root_half), _constant(52, _INTEGERS))
    mantissa = builder.bitcast(
        builder.sub(bits, builder.shl(exponent, _constant(52, _INTEGERS))), _DOUBLES
    )
    one = _constant(1.0)
    ratio = builder.fdiv(builder.fsub(mantissa, one), builder.fadd(mantissa, one))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2 / odd for odd in range(1, 20, 2)])
    # Through 32 bits, because only AVX-512 converts 64-bit integers in vectors.
    narrow = builder.trunc(exponent, ir.VectorType(ir.IntType(32), LANES))
    whole = builder.fmul(builder.sitofp(narrow, _DOUBLES), _constant(math.log(2)))
    return _call(builder, "fmuladd", ratio, series, whole)


_FUSE = ("contract",)
_extend(operator.add, lambda builder, *pair: builder.fadd(*pair, flags=_FUSE))
_extend(operator.iadd, lambda builder, *pair: builder.fadd(*pair, flags=_FUSE))
_extend(operator.sub, lambda builder, *pair: builder.fsub(*pair, flags=_FUSE))
_extend(operator.mul, lambda builder, *pair: builder.fmul(*pair, flags=_FUSE))
_extend(operator.truediv, lambda builder, *pair: builder.fdiv(*pair))
_extend(operator.gt, lambda builder, *pair: builder.fcmp_ordered(">", *pair), _mask)
_extend(max, _larger)
_extend(min, _smaller)
_extend(abs, lambda builder, x: _call(builder, "fabs", x), arity=1)
_extend(math.exp, _exp, arity=1)
_extend(math.log, _log, arity=1)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """The same number in every lane."""
    return _lanes(value), _lowering(lambda builder, lanes: lanes)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return _lanes(mask, chosen, otherwise), _lowering(lambda builder, *args: builder.select(*args))


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        double = ir.DoubleType()
        return _call(
            builder, "vector.reduce.fadd", double(-0.0), x, returns=double, flags=("reassoc",)
        )

    return types.float64(lanes), _lowering(emit)


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        return _call(builder, "vector.reduce.fmax", x, returns=ir.DoubleType(), flags=("nnan",))

    return types.float64(lanes), _lowering(emit)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    assert kind.dtype == types.float64
    assert kind.layout == "C"
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The lanes that start at a flat offset into a contiguous array."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, *args)
        return builder.load(builder.bitcast(address, _DOUBLES.as_pointer()), align=8)

    return _lanes(array, types.intp), lower


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, *args[:2])
        builder.store(args[2], builder.bitcast(address, _DOUBLES.as_pointer()), align=8)

    return types.none(array, types.intp, lanes), lower


@intrinsic
def interpolate(_: Any, table: Any, position: Any) -> Any:
    """Linear interpolation in a contiguous table, at fractional flat positions within it."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        below = builder.fptosi(args[1], ir.VectorType(ir.IntType(32), LANES))
        ends = [_constant(0.0), _constant(0.0)]
        for lane in map(ir.IntType(32), range(LANES)):
            address = _address(
                context, builder, table, args[0], builder.extract_element(below, lane)
            )
            for side in (0, 1):
                value = builder.load(builder.gep(address, [ir.IntType(32)(side)]))
                ends[side] = builder.insert_element(ends[side], value, lane)
        fraction = builder.fsub(args[1], builder.sitofp(below, _DOUBLES))
        return _call(builder, "fmuladd", fraction, builder.fsub(ends[1], ends[0]), ends[0])

    return _lanes(table, position), lower
