"""A vector of LANES float32 values for use inside kernels, and the operations on it.

LLVM will not keep an array of accumulators in registers by itself, which costs the distance kernels
most of their speed. It splits this type into whatever registers the processor has.

Each operation is a numba intrinsic: it is given its arguments' types, and returns its signature and a function that
emits its code. A kernel calls it without the first argument, as in `load(tile, j)`.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

# Four accumulators of this width fill half of the vector registers.
LANES = 64 if binding.get_host_cpu_features().get("avx512f") else 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32 = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    """numba's type for a vector."""

    def __init__(self) -> None:
        super().__init__(name=f"Lanes{LANES}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    """Tells numba that a vector is one LLVM value."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _Lanes()


def operation(definition: Callable[..., Any]) -> Callable[..., Any]:
    """numba's `intrinsic`, with a type that mypy can follow."""
    return cast("Callable[..., Any]", intrinsic(definition))


def _call(builder: Any, name: str, *operands: Any) -> Any:
    """Emit a call of LLVM's own function `name` on vectors."""
    signature = ir.FunctionType(_VECTOR, [_VECTOR] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, operands)


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any, pointer_type: Any) -> Any:
    """Emit the address of element `index` of a contiguous array, counted as if it were flat."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointer_type)


def _row_pointer(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    """Emit the address of a row of LANES values."""
    first = builder.mul(row, row.type(LANES))
    return _pointer(context, builder, array_type, array, first, _VECTOR.as_pointer())


@operation
def load(_: Any, tile: Any, row: Any) -> Any:
    """Row `row` of a C-contiguous float32 array with LANES columns."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row_pointer(context, builder, tile, *args), align=4, typ=_VECTOR)

    return _lanes(tile, types.intp), generate


@operation
def store(_: Any, tile: Any, row: Any, value: Any) -> Any:
    """Write `value` to row `row` of a C-contiguous float32 array with LANES columns."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array, index, vector = args
        builder.store(vector, _row_pointer(context, builder, tile, array, index), align=4)
        return context.get_dummy_value()

    return types.none(tile, types.intp, _lanes), generate


@operation
def splat(_: Any, value: Any) -> Any:
    """A vector with `value`, as a float32, in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        in_first_lane = builder.insert_element(_VECTOR(ir.Undefined), args[0], _INT32(0))
        all_from_first_lane = ir.VectorType(_INT32, LANES)(None)
        return builder.shuffle_vector(in_first_lane, in_first_lane, all_from_first_lane)

    return _lanes(types.float32), generate


@operation
def subtract(_: Any, a: Any, b: Any) -> Any:
    """a − b, per lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fsub(*args)

    return _lanes(_lanes, _lanes), generate


@operation
def multiply_add(_: Any, a: Any, b: Any, addend: Any) -> Any:
    """a × b + addend, per lane, in one instruction if the processor has it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "fmuladd", *args)

    return _lanes(_lanes, _lanes, _lanes), generate


@operation
def multiply(_: Any, a: Any, b: Any) -> Any:
    """a × b, per lane. A product of zero is +0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "fmuladd", *args, _VECTOR(None))

    return _lanes(_lanes, _lanes), generate


@operation
def nearest_integer(_: Any, value: Any) -> Any:
    """Each lane rounded to a whole number, with ties to even."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "rint", *args)

    return _lanes(_lanes), generate


@operation
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a < b else otherwise`, per lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right, if_less, if_not = args
        return builder.select(builder.fcmp_ordered("<", left, right), if_less, if_not)

    return _lanes(_lanes, _lanes, _lanes, _lanes), generate


@operation
def minimum(_: Any, a: Any, b: Any) -> Any:
    """`a if a < b else b`, per lane. So it is `b` if either is NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = args
        return builder.select(builder.fcmp_ordered("<", left, right), left, right)

    return _lanes(_lanes, _lanes), generate


@operation
def maximum(_: Any, a: Any, b: Any) -> Any:
    """`a if b < a else b`, per lane. So it is `b` if either is NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = args
        return builder.select(builder.fcmp_ordered("<", right, left), left, right)

    return _lanes(_lanes, _lanes), generate


@operation
def all_less(_: Any, a: Any, b: Any) -> Any:
    """Whether a < b in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(LANES))
        return builder.icmp_signed("==", bits, bits.type(-1))

    return types.boolean(_lanes, _lanes), generate


@operation
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of a flat array's element. An index past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _pointer(context, builder, array, args[0], args[1], cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for_reading = _INT32(0)
        into_every_cache = _INT32(3)
        as_data = _INT32(1)
        builder.call(function, [address, for_reading, into_every_cache, as_data])
        return context.get_dummy_value()

    return types.none(array, types.intp), generate


@operation
def add_four(_: Any, totals: Any, at: Any, addends: Any, start: Any) -> Any:
    """totals[at : at + 4] += addends[start : start + 4], for flat int64 arrays: a short loop is mostly overhead."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        four = ir.VectorType(ir.IntType(64), 4)
        target = _pointer(context, builder, totals, args[0], args[1], four.as_pointer())
        source = _pointer(context, builder, addends, args[2], args[3], four.as_pointer())
        before = builder.load(target, align=8, typ=four)
        added = builder.load(source, align=8, typ=four)
        builder.store(builder.add(before, added), target, align=8)
        return context.get_dummy_value()

    return types.none(totals, types.intp, addends, types.intp), generate
