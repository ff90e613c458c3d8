"""Vector operations that only trees need, beside those of `simd`."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from dmp.kernels.vectors import I32, I64, Emitter, VectorType, emits, lanewise, operation


@operation
def divide(_: Any, a: Any, b: Any) -> Any:
    return lanewise((a, b), lambda e, x, y: e.builder.fdiv(x, y))


@operation
def spread_strided(_: Any, array: Any, position: Any, stride: Any, count: Any, registers: Any) -> Any:
    """`count` elements that are `stride` apart, each filling `registers` registers."""
    kind = VectorType(array.dtype.bitwidth, count.literal_value * registers.literal_value)

    def emit(e: Emitter) -> list[Any]:
        offsets = (e.builder.mul(e.values[2], I64(n)) for n in range(count.literal_value))
        elements = (e.builder.load(e.address(e.builder.add(e.values[1], offset))) for offset in offsets)
        filled = [e.fill(kind, element) for element in elements]
        return [register for register in filled for _ in range(registers.literal_value)]

    return emits(kind(array, types.intp, types.intp, count, registers), emit)


@operation
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Ask for an element's cache line, to be read soon."""

    def emit(e: Emitter) -> None:
        address = e.builder.bitcast(e.address(e.values[1]), cgutils.voidptr_t)
        prototype = ir.FunctionType(ir.VoidType(), [address.type, I32, I32, I32])
        function = cgutils.get_or_insert_function(e.builder.module, prototype, "llvm.prefetch.p0")
        e.builder.call(function, [address, I32(0), I32(3), I32(1)])

    return emits(types.void(array, types.intp), emit)
