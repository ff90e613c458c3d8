"""Operations on vectors, for use inside kernels.

Operands broadcast: a scalar fills every lane, and a shorter vector repeats. Positions are flat
offsets into C-contiguous arrays, and are not checked. A `size` is a constant number of registers,
or a vector to match lane for lane. Comparisons with NaN are false.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import lower_builtin

from dmp.kernels.vectors import I32, I64, Emitter, VectorType, emits, lanewise, longest, operation


def _sized(array: Any, size: Any) -> VectorType:
    if isinstance(size, VectorType):
        return size.like(array)
    return VectorType(array.dtype.bitwidth, size.literal_value)


@operation
def lanes(_: Any, count: Any) -> Any:
    """A `size` of so many lanes, for any float type of which they fill whole registers."""
    kind = VectorType(64, count.literal_value // VectorType(64, 1).width)
    return emits(kind(count), lambda e: [kind.register(None)] * kind.registers)


@operation
def lane_count(_: Any, array: Any, size: Any) -> Any:
    kind = _sized(array, size)
    return emits(types.intp(array, size), lambda e: I64(kind.width * kind.registers))


@operation
def full(_: Any, array: Any, scalar: Any, size: Any) -> Any:
    """A vector of the array's type, with `scalar` in every lane."""
    kind = _sized(array, size)
    return emits(kind(array, array.dtype, size), lambda e: [e.fill(kind, e.values[1])] * kind.registers)


@operation
def load(_: Any, array: Any, position: Any, size: Any) -> Any:
    kind = _sized(array, size)
    return emits(kind(array, types.intp, size), lambda e: e.load(kind, e.values[1]))


@operation
def at(_: Any, array: Any, position: Any) -> Any:
    """One element, without the cost of allowing for a negative index."""

    def emit(e: Emitter) -> Any:
        return e.context.unpack_value(e.builder, array.dtype, e.address(e.values[1]))

    return emits(array.dtype(array, types.intp), emit)


def _spread(signature: tuple[Any, ...], stride: Callable[[Emitter], Any]) -> Any:
    count, registers = (size.literal_value for size in signature[-2:])
    kind = VectorType(signature[0].dtype.bitwidth, count * registers)

    def emit(e: Emitter) -> list[Any]:
        places = (e.builder.add(e.values[1], e.builder.mul(stride(e), I64(n))) for n in range(count))
        filled = [e.fill(kind, e.builder.load(e.address(place))) for place in places]
        return [register for register in filled for _ in range(registers)]

    return emits(kind(*signature), emit)


@operation
def spread(_: Any, array: Any, position: Any, count: Any, registers: Any) -> Any:
    """`count` consecutive elements, each filling `registers` registers."""
    return _spread((array, types.intp, count, registers), lambda e: I64(1))


@operation
def spread_strided(_: Any, array: Any, position: Any, stride: Any, count: Any, registers: Any) -> Any:
    return _spread((array, types.intp, types.intp, count, registers), lambda e: e.values[2])


@operation
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Ask for an element's cache line, to be read soon."""

    def emit(e: Emitter) -> None:
        address = e.builder.bitcast(e.address(e.values[1]), cgutils.voidptr_t)
        prototype = ir.FunctionType(ir.VoidType(), [address.type, I32, I32, I32])
        function = cgutils.get_or_insert_function(e.builder.module, prototype, "llvm.prefetch.p0")
        e.builder.call(function, [address, I32(0), I32(3), I32(1)])

    return emits(types.void(array, types.intp), emit)


@operation
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    """Write the lanes, rounded to the array's type."""
    kind = vector.like(array)
    return emits(
        types.void(array, types.intp, vector), lambda e: e.store(kind, e.values[1], e.converted(2, kind))
    )


@operation
def rounded_for(_: Any, array: Any, vector: Any) -> Any:
    kind = vector.like(array)
    return emits(kind(array, vector), lambda e: e.converted(1, kind))


@operation
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once where the CPU can."""
    return lanewise((a, b, c), lambda e, *operands: e.call("fmuladd", *operands))


@operation
def fnma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """c - a·b, likewise."""
    return lanewise((a, b, c), lambda e, x, y, z: e.call("fmuladd", e.builder.fneg(x), y, z))


@operation
def sqrt(_: Any, a: Any) -> Any:
    return lanewise((a,), lambda e, x: e.call("sqrt", x))


@operation
def where_below(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return lanewise(
        (a, b, then, otherwise), lambda e, x, y, *choices: e.builder.select(e.below(x, y), *choices)
    )


@operation
def at_most(_: Any, a: Any, limit: Any) -> Any:
    """The smaller; `limit` where `a` is NaN."""
    return lanewise((a, limit), lambda e, x, y: e.builder.select(e.below(x, y), x, y))


@operation
def at_least(_: Any, a: Any, limit: Any) -> Any:
    """The larger; `a` where either is NaN."""
    return lanewise((a, limit), lambda e, x, y: e.builder.select(e.below(x, y), y, x))


@operation
def either_negative(_: Any, a: Any, b: Any) -> Any:
    """Lanes whose sign bit is set if either operand's is. Their other bits mean nothing."""
    return lanewise(
        (a, b), lambda e, x, y: e.builder.bitcast(e.builder.or_(*map(e.as_integers, (x, y))), x.type)
    )


@operation
def keep_first(_: Any, vector: Any, count: Any) -> Any:
    """The vector with all but its first `count` lanes zeroed, whatever they held."""

    def emit(e: Emitter) -> list[Any]:
        limit, zero, kept = e.registers(1, vector)[0], vector.register(None), []
        for r, register in enumerate(e.registers(0)):
            numbers = vector.register([float(r * vector.width + lane) for lane in range(vector.width)])
            kept.append(e.builder.select(e.below(numbers, limit), register, zero))
        return kept

    return emits(vector(vector, types.intp), emit)


def _fold(vector: VectorType, combine: Callable[[Emitter, Any, Any], Any]) -> Any:
    def emit(e: Emitter) -> Any:
        left = reduce(lambda a, b: combine(e, a, b), e.registers(0))
        while (half := left.type.count // 2) > 0:
            left = combine(
                e, e.shuffle(left, left, range(half)), e.shuffle(left, left, range(half, 2 * half))
            )
        return e.builder.extract_element(left, I32(0))

    return emits(vector.scalar(vector), emit)


@operation
def first_of(_: Any, vector: Any) -> Any:
    return _fold(vector, lambda e, a, b: a)


@operation
def total(_: Any, vector: Any) -> Any:
    """The sum of all lanes, in a fixed order."""
    return _fold(vector, lambda e, a, b: e.builder.fadd(a, b))


@operation
def least(_: Any, vector: Any) -> Any:
    """The smallest lane, of a vector with no NaN."""
    return _fold(vector, lambda e, a, b: e.builder.select(e.below(a, b), a, b))


@operation
def raised_to_parts(_: Any, known: Any, vector: Any) -> Any:
    """Lane by lane, the largest of `known` and each part of a longer vector. NaN raises nothing."""

    def emit(e: Emitter) -> list[Any]:
        parts = ([own, *e.registers(1)[at :: known.registers]] for at, own in enumerate(e.registers(0)))
        return [reduce(lambda a, b: e.builder.select(e.below(a, b), b, a), part) for part in parts]

    return emits(known(known, vector), emit)


@operation
def any_negative(_: Any, vector: Any) -> Any:
    """Whether any lane has its sign bit set. This leaves the multipliers free, as a comparison would not."""

    def emit(e: Emitter) -> Any:
        bits = reduce(e.builder.or_, map(e.as_integers, e.registers(0)))
        return e.builder.icmp_unsigned(
            "!=", e.bit_mask([e.builder.icmp_signed("<", bits, bits.type(None))]), I64(0)
        )

    return emits(types.boolean(vector), emit)


@operation
def any_below(_: Any, a: Any, b: Any) -> Any:
    def emit(e: Emitter) -> Any:
        flags = map(e.below, e.registers(0, longest(a, b)), e.registers(1, longest(a, b)))
        return e.builder.icmp_unsigned("!=", e.bit_mask([reduce(e.builder.or_, flags)]), I64(0))

    return emits(types.boolean(a, b), emit)


@operation
def lanes_below(_: Any, a: Any, b: Any) -> Any:
    """A bit for each lane where a < b."""
    kind = longest(a, b)
    return emits(
        types.int64(a, b), lambda e: e.bit_mask([*map(e.below, e.registers(0, kind), e.registers(1, kind))])
    )


@operation
def first_lane(_: Any, mask: Any) -> Any:
    return emits(types.int64(types.int64), lambda e: e.builder.cttz(e.values[0], ir.IntType(1)(1)))


def _define_operator(python_operator: Any, instruction: str) -> None:
    def define(a: Any, b: Any) -> Any:
        return lanewise((a, b), lambda e, x, y: getattr(e.builder, instruction)(x, y))

    @templates.infer_global(python_operator)
    class Typing(templates.AbstractTemplate):  # type: ignore[misc]
        def generic(self, operands: Any, _: Any) -> Any:
            return define(*operands)[0] if any(isinstance(o, VectorType) for o in operands) else None

    for kinds in ((VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)):
        lower_builtin(python_operator, *kinds)(lambda *call: define(*call[2].args)[1](*call))


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
