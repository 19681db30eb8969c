"""A vector of LANES float32 values for use inside kernels.

LLVM will not keep an array of accumulators in registers by itself, which costs the distance kernels
most of their speed. It splits this type into whatever registers the processor has.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

# Four accumulators of this width fill half of the vector registers.
LANES = 64 if binding.get_host_cpu_features().get("avx512f") else 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name=f"Lanes{LANES}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _Lanes()


def _call(builder: Any, name: str, *operands: Any) -> Any:
    signature = ir.FunctionType(_VECTOR, [_VECTOR] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, operands)


def _row_pointer(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    first = builder.gep(data, [builder.mul(row, row.type(LANES))])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _load(_: Any, tile: Any, row: Any) -> Any:
    """Row `row` of a C-contiguous float32 array with LANES columns."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row_pointer(context, builder, tile, *args), align=4, typ=_VECTOR)

    return _lanes(tile, types.intp), generate


def _store(_: Any, tile: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _row_pointer(context, builder, tile, *args[:2]), align=4)
        return context.get_dummy_value()

    return types.none(tile, types.intp, _lanes), generate


def _splat(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        index = ir.IntType(32)
        first = builder.insert_element(_VECTOR(ir.Undefined), args[0], index(0))
        return builder.shuffle_vector(first, first, ir.VectorType(index, LANES)(None))

    return _lanes(types.float32), generate


def _subtract(_: Any, a: Any, b: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda context, builder, signature, args: builder.fsub(*args)


def _multiply_add(_: Any, a: Any, b: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "fmuladd", *args)

    return _lanes(_lanes, _lanes, _lanes), generate


def _nearest_integer(_: Any, value: Any) -> Any:
    return _lanes(_lanes), lambda context, builder, signature, args: _call(builder, "rint", *args)


def _where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return _lanes(_lanes, _lanes, _lanes, _lanes), generate


def _all_less(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(LANES))
        return builder.icmp_signed("==", bits, bits.type(-1))

    return types.boolean(_lanes, _lanes), generate


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of a flat array's element. An index past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        flag = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])
        return context.get_dummy_value()

    return types.none(array, types.intp), generate


def _add_four(_: Any, totals: Any, at: Any, addends: Any, start: Any) -> Any:
    """totals[at : at + 4] += addends[start : start + 4], for flat int64 arrays: a short loop is mostly overhead."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        four = ir.VectorType(ir.IntType(64), 4)
        target, source = (
            builder.bitcast(builder.gep(context.make_array(kind)(context, builder, array).data, [i]), four.as_pointer())
            for kind, array, i in ((totals, *args[:2]), (addends, *args[2:]))
        )
        total = builder.add(builder.load(target, align=8, typ=four), builder.load(source, align=8, typ=four))
        builder.store(total, target, align=8)
        return context.get_dummy_value()

    return types.none(totals, types.intp, addends, types.intp), generate


add_four: Callable[..., Any] = intrinsic(_add_four)
prefetch: Callable[..., Any] = intrinsic(_prefetch)
load: Callable[..., Any] = intrinsic(_load)
store: Callable[..., Any] = intrinsic(_store)
splat: Callable[..., Any] = intrinsic(_splat)
subtract: Callable[..., Any] = intrinsic(_subtract)
multiply_add: Callable[..., Any] = intrinsic(_multiply_add)
nearest_integer: Callable[..., Any] = intrinsic(_nearest_integer)
where_less: Callable[..., Any] = intrinsic(_where_less)
all_less: Callable[..., Any] = intrinsic(_all_less)
