"""Switch off subnormal numbers for a while, on which an x86 processor can be a hundred times slower.

A query could otherwise aim them at one person's row, and so make that row take longer than its work allows for.
"""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import kernel

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_FLUSH_TO_ZERO = 0x8040  # In the MXCSR register: one bit for results, and one for operands.


def _exchange_register(_: Any, kept: Any, added: Any) -> Any:
    """MXCSR = MXCSR & kept | added. Returns its value before."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(32)
        slot = cgutils.alloca_once(builder, word)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])

        def call(name: str) -> None:
            function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.x86.sse.{name}")
            builder.call(function, [builder.bitcast(slot, cgutils.voidptr_t)])

        call("stmxcsr")
        before = builder.load(slot)
        builder.store(builder.or_(builder.and_(before, args[0]), args[1]), slot)
        call("ldmxcsr")
        return before

    return types.int32(types.int32, types.int32), generate


_exchange: Callable[..., int] = intrinsic(_exchange_register)


@kernel
def _set_flush_bits(bits: int) -> int:
    return _exchange(~_FLUSH_TO_ZERO, bits) & _FLUSH_TO_ZERO


@contextmanager
def subnormals_as_zero() -> Iterator[None]:
    """In this thread only. Other processors take subnormals at full speed, and are left alone."""
    if not _IS_X86:
        yield
        return
    before = _set_flush_bits(_FLUSH_TO_ZERO)
    try:
        yield
    finally:
        _set_flush_bits(before)
