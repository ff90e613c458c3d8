"""Explicit vectors for Numba, in generic LLVM, at the width of the CPU that compiles them.

A vector is a fixed number of registers, so arithmetic on it is an unrolled loop. Operands
broadcast: a scalar fills every lane, and a shorter vector repeats. Positions are flat offsets
into C-contiguous arrays, and are not checked.
"""

import operator
import os
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

# Vectors exist only inside compiled code, where Numba types them.
Vector: TypeAlias = Any
Intrinsic: TypeAlias = Callable[..., Any]

_FEATURES = config.CPU_FEATURES if config.CPU_FEATURES is not None else binding.get_host_cpu_features().flatten()
_NATIVE_BYTES = 64 if "+avx512f" in _FEATURES.split(",") else 32 if "+avx" in _FEATURES.split(",") else 16
# Any width is correct on any CPU. The tests set this to run the widths of other machines.
REGISTER_BYTES = int(os.environ.get("DMP_REGISTER_BYTES", _NATIVE_BYTES))
TARGET = (config.CPU_NAME or binding.get_host_cpu_name(), _FEATURES, REGISTER_BYTES)

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, registers: int) -> None:
        self.dtype, self.registers = dtype, registers
        self.width = REGISTER_BYTES * 8 // dtype.bitwidth
        self.register = ir.VectorType(ir.DoubleType() if dtype.bitwidth == 64 else ir.FloatType(), self.width)
        self.bits = ir.VectorType(ir.IntType(dtype.bitwidth), self.width)
        super().__init__(f"Vector({registers} x {self.width} x {dtype})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, ir.ArrayType(kind.register, kind.registers))


class _Emitter:
    """The arguments of one intrinsic call, and the LLVM idioms that the intrinsics share."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> None:
        self.context, self.builder, self.kinds, self.values = context, builder, signature.args, values

    def fill(self, register: Any, scalar: Any) -> Any:
        first = self.builder.insert_element(register(ir.Undefined), scalar, _I32(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(_I32, register.count)(None))

    def registers(self, argument: int, like: _VectorType | None = None) -> list[Any]:
        """The registers of an argument, broadcast to `like`."""
        kind, value = self.kinds[argument], self.values[argument]
        like = like or kind
        if isinstance(kind, _VectorType):
            return [self.builder.extract_value(value, r % kind.registers) for r in range(like.registers)]
        return [self.fill(like.register, self.context.cast(self.builder, value, kind, like.dtype))] * like.registers

    def address(self, offset: int) -> Any:
        """Of `array[position + offset]`, these being the first two arguments."""
        data = self.context.make_array(self.kinds[0])(self.context, self.builder, self.values[0]).data
        return self.builder.gep(data, [self.builder.add(self.values[1], _I64(offset))])

    def register_addresses(self, kind: _VectorType) -> list[Any]:
        pointer = kind.register.as_pointer()
        return [self.builder.bitcast(self.address(r * kind.width), pointer) for r in range(kind.registers)]

    def call(self, name: str, *operands: Any) -> Any:
        register = operands[0].type
        name = f"llvm.{name}.v{register.count}{register.element.intrinsic_name}"
        prototype = ir.FunctionType(register, [register] * len(operands))
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, prototype, name), operands)

    def shuffle(self, a: Any, b: Any, lanes: Sequence[int]) -> Any:
        return self.builder.shuffle_vector(a, b, ir.VectorType(_I32, len(lanes))(list(lanes)))

    def bits(self, register: Any) -> Any:
        count = register.type.count
        return self.builder.bitcast(register, ir.VectorType(ir.IntType(REGISTER_BYTES * 8 // count), count))

    def signs(self, bits: Any) -> Any:
        negative = self.builder.icmp_signed("<", bits, bits.type(None))
        return self.builder.zext(self.builder.bitcast(negative, ir.IntType(bits.type.count)), _I64)


def _intrinsic(typer: Callable[..., Any]) -> Intrinsic:
    defined: Intrinsic = intrinsic(prefer_literal=True)(typer)
    return defined


def _emits(signature: Any, emit: Callable[[_Emitter], Any]) -> Any:
    """Pair a signature with its code. A list of registers is returned as a vector."""

    def generate(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        result = emit(_Emitter(context, builder, signature, values))
        if signature.return_type == types.void:
            return context.get_dummy_value()
        return cgutils.pack_array(builder, result) if isinstance(result, list) else result

    return signature, generate


def _lanewise(operands: Sequence[Any], emit: Callable[..., Any]) -> Any:
    kind = max((o for o in operands if isinstance(o, _VectorType)), key=lambda vector: vector.registers)

    def each(e: _Emitter) -> list[Any]:
        return [emit(e, *group) for group in zip(*(e.registers(n, kind) for n in range(len(operands))), strict=True)]

    return _emits(kind(*operands), each)


def _binary(emit: Callable[[_Emitter, Any, Any], Any]) -> Intrinsic:
    return _intrinsic(lambda _, a, b: _lanewise((a, b), emit))


@_intrinsic
def lane_count(_: Any, array: Any, registers: Any) -> Any:
    """How many of the array's elements fill so many registers: a constant."""
    count = _VectorType(array.dtype, 1).width * registers.literal_value
    return _emits(types.intp(array, registers), lambda e: _I64(count))


@_intrinsic
def full(_: Any, array: Any, scalar: Any, registers: Any) -> Any:
    """A vector of the array's type, with `scalar` in every lane."""
    kind = _VectorType(array.dtype, registers.literal_value)
    return _emits(kind(array, scalar, registers), lambda e: e.registers(1, kind))


@_intrinsic
def load(_: Any, array: Any, position: Any, registers: Any) -> Any:
    kind = _VectorType(array.dtype, registers.literal_value)
    return _emits(
        kind(array, types.intp, registers),
        lambda e: [e.builder.load(at, align=4, typ=kind.register) for at in e.register_addresses(kind)],
    )


@_intrinsic
def spread(_: Any, array: Any, position: Any, count: Any, registers: Any) -> Any:
    """`count` consecutive elements, each filling `registers` registers."""
    kind = _VectorType(array.dtype, count.literal_value * registers.literal_value)

    def emit(e: _Emitter) -> list[Any]:
        filled = [e.fill(kind.register, e.builder.load(e.address(n))) for n in range(count.literal_value)]
        return [register for register in filled for _ in range(registers.literal_value)]

    return _emits(kind(array, types.intp, count, registers), emit)


@_intrinsic
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    def emit(e: _Emitter) -> None:
        for register, at in zip(e.registers(2), e.register_addresses(vector), strict=True):
            e.builder.store(register, at, align=4)

    return _emits(types.void(array, types.intp, vector), emit)


@_intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once where the CPU can."""
    return _lanewise((a, b, c), lambda e, *operands: e.call("fmuladd", *operands))


@_intrinsic
def negative(_: Any, a: Any) -> Any:
    return _lanewise((a,), lambda e, x: e.builder.fneg(x))


@_intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return _lanewise((a,), lambda e, x: e.call("sqrt", x))


@_intrinsic
def keep_first(_: Any, vector: Any, count: Any) -> Any:
    """The vector with all but its first `count` lanes zeroed, whatever they held."""

    def emit(e: _Emitter) -> list[Any]:
        kept = []
        for r, (register, limit) in enumerate(zip(e.registers(0), e.registers(1, vector), strict=True)):
            lanes = vector.register([float(r * vector.width + lane) for lane in range(vector.width)])
            kept.append(e.builder.select(e.builder.fcmp_ordered("<", lanes, limit), register, vector.register(None)))
        return kept

    return _emits(vector(vector, types.intp), emit)


@_intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of all lanes, in a fixed order."""

    def emit(e: _Emitter) -> Any:
        sums = reduce(e.builder.fadd, e.registers(0))
        while (half := sums.type.count // 2) > 0:
            sums = e.builder.fadd(e.shuffle(sums, sums, range(half)), e.shuffle(sums, sums, range(half, 2 * half)))
        return e.builder.extract_element(sums, _I32(0))

    return _emits(vector.dtype(vector), emit)


@_intrinsic
def any_negative(_: Any, vector: Any) -> Any:
    """Whether any lane has its sign bit set."""

    def emit(e: _Emitter) -> Any:
        return e.builder.icmp_unsigned("!=", e.signs(reduce(e.builder.or_, map(e.bits, e.registers(0)))), _I64(0))

    return _emits(types.boolean(vector), emit)


@_intrinsic
def negative_lanes(_: Any, vector: Any) -> Any:
    """The sign bits of up to 64 lanes."""

    def emit(e: _Emitter) -> Any:
        masks = [e.builder.shl(e.signs(e.bits(x)), _I64(r * vector.width)) for r, x in enumerate(e.registers(0))]
        return reduce(e.builder.or_, masks)

    return _emits(types.int64(vector), emit)


@_intrinsic
def lowest_lane(_: Any, mask: Any) -> Any:
    return _emits(types.int64(types.int64), lambda e: e.builder.cttz(e.values[0], ir.IntType(1)(1)))


either_negative = _binary(lambda e, a, b: e.builder.bitcast(e.builder.or_(e.bits(a), e.bits(b)), a.type))


def _overload_operator(python_operator: Any, instruction: str) -> None:
    operation = _binary(lambda e, a, b: getattr(e.builder, instruction)(a, b))

    @overload(python_operator, inline="always")  # type: ignore[untyped-decorator]
    def apply(a, b):  # type: ignore[no-untyped-def]
        if isinstance(a, _VectorType) or isinstance(b, _VectorType):
            return lambda a, b: operation(a, b)


_overload_operator(operator.add, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
