"""Switch off subnormal numbers for a while, on which an x86 processor can be a hundred times slower.

A query could otherwise aim them at one person's row, and so make that row take longer than its work allows for.
"""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .jit import kernel
from .simd import operation

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_FLUSH_TO_ZERO = 0x8040  # In the MXCSR register: one bit for results, and one for operands.


@operation
def _exchange_register(_: Any, kept: Any, added: Any) -> Any:
    """Set the floating-point control register to (MXCSR & kept) | added, and return its value before."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kept_bits, added_bits = args
        slot = cgutils.alloca_once(builder, ir.IntType(32))  # The register is read and set only through memory.
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])

        def call(name: str) -> None:
            function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.x86.sse.{name}")
            builder.call(function, [builder.bitcast(slot, cgutils.voidptr_t)])

        call("stmxcsr")
        before = builder.load(slot)
        after = builder.or_(builder.and_(before, kept_bits), added_bits)
        builder.store(after, slot)
        call("ldmxcsr")
        return before

    return types.int32(types.int32, types.int32), generate


@kernel
def _set_flush_bits(bits: int) -> int:
    """Replace the two flush bits by `bits`, and return what they were."""
    before: int = _exchange_register(~_FLUSH_TO_ZERO, bits)
    return before & _FLUSH_TO_ZERO


@contextmanager
def subnormals_as_zero() -> Iterator[None]:
    """Treat subnormal numbers as zero in this thread, on x86. Other processors take them at full speed."""
    if not _IS_X86:
        yield
        return
    before = _set_flush_bits(_FLUSH_TO_ZERO)
    try:
        yield
    finally:
        _set_flush_bits(before)
