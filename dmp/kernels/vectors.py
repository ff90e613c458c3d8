"""A vector type for Numba, in generic LLVM, and the means to define operations on it.

A vector is a fixed number of registers at the width of the CPU that compiles it, so arithmetic on
one is an unrolled loop. The operations are in `simd`.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

from dmp.kernels.rules import FloatType, Reals

# Vectors exist only inside compiled code, where Numba types them.
Vector: TypeAlias = Any

# What Numba compiles for. LLVM itself cannot list the features of every CPU, and then raises.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_NATIVE_BYTES = 64 if "+avx512f" in _FEATURES.split(",") else 32 if "+avx" in _FEATURES.split(",") else 16
# Any width is correct on any CPU. The tests set this to run the widths of other machines.
REGISTER_BYTES = int(os.environ.get("DMP_REGISTER_BYTES", _NATIVE_BYTES))
TARGET = (config.CPU_NAME or binding.get_host_cpu_name(), _FEATURES, REGISTER_BYTES)

I32, I64 = ir.IntType(32), ir.IntType(64)


def aligned_zeros(size: int, dtype: FloatType) -> Reals:
    """An array that starts on a cache line, since a vector that straddles two costs double."""
    itemsize = np.dtype(dtype).itemsize
    spare = np.zeros(size + 64 // itemsize, dtype)
    return spare[-spare.ctypes.data % 64 // itemsize :][:size]


class VectorType(types.Type):  # type: ignore[misc]
    """Numba's type for some registers of floats. Integers of that size can be selected and stored in it."""

    def __init__(self, bits: int, registers: int) -> None:
        assert registers > 0, "too few lanes for one of this CPU's registers"
        self.bits, self.registers = bits, registers
        self.width = REGISTER_BYTES * 8 // bits
        self.scalar = types.float64 if bits == 64 else types.float32
        self.register = ir.VectorType(ir.DoubleType() if bits == 64 else ir.FloatType(), self.width)
        super().__init__(f"Vector({registers} x {self.width} x {self.scalar})")

    def like(self, array: Any) -> "VectorType":
        """As many lanes, of the array's elements."""
        return VectorType(array.dtype.bitwidth, self.registers * array.dtype.bitwidth // self.bits)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, ir.ArrayType(kind.register, kind.registers))


class Emitter:
    """The arguments of one call, and the LLVM idioms that operations share."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> None:
        self.context, self.builder, self.kinds, self.values = context, builder, signature.args, values

    def registers(self, argument: int, like: VectorType | None = None) -> list[Any]:
        """An argument as the registers of `like`: a scalar fills every lane, and a shorter vector repeats."""
        kind, value = self.kinds[argument], self.values[argument]
        like = like or kind
        if not isinstance(kind, VectorType):
            scalar = self.context.cast(self.builder, value, kind, like.scalar)
            return [self.fill(like, scalar)] * like.registers
        assert kind.bits == like.bits, "convert a vector before mixing it with another float type"
        return [self.builder.extract_value(value, r % kind.registers) for r in range(like.registers)]

    def converted(self, argument: int, to: VectorType) -> list[Any]:
        registers, bits = self.registers(argument), self.kinds[argument].bits
        if to.bits == bits:
            return registers
        assert to.bits < bits, "vectors only narrow"
        both = ir.VectorType(ir.FloatType(), to.width)
        pairs = zip(registers[::2], registers[1::2], strict=True)
        return [self.builder.fptrunc(self.shuffle(low, high, range(to.width)), both) for low, high in pairs]

    def fill(self, kind: VectorType, scalar: Any) -> Any:
        scalar = self.builder.bitcast(scalar, kind.register.element)
        first = self.builder.insert_element(kind.register(ir.Undefined), scalar, I32(0))
        return self.shuffle(first, first, [0] * kind.width)

    def address(self, position: Any, offset: int = 0) -> Any:
        """Of an element of the first argument."""
        data = self.context.make_array(self.kinds[0])(self.context, self.builder, self.values[0]).data
        return self.builder.gep(data, [self.builder.add(position, I64(offset))])

    def load(self, kind: VectorType, position: Any) -> list[Any]:
        return [self.builder.load(place, align=4) for place in self._places(kind, position)]

    def store(self, kind: VectorType, position: Any, registers: Sequence[Any]) -> None:
        for register, place in zip(registers, self._places(kind, position), strict=True):
            self.builder.store(register, place, align=4)

    def _places(self, kind: VectorType, position: Any) -> list[Any]:
        addresses = (self.address(position, r * kind.width) for r in range(kind.registers))
        return [self.builder.bitcast(address, kind.register.as_pointer()) for address in addresses]

    def call(self, name: str, *operands: Any) -> Any:
        register = operands[0].type
        name = f"llvm.{name}.v{register.count}{register.element.intrinsic_name}"
        prototype = ir.FunctionType(register, [register] * len(operands))
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, prototype, name), operands
        )

    def shuffle(self, a: Any, b: Any, lanes: Sequence[int]) -> Any:
        return self.builder.shuffle_vector(a, b, ir.VectorType(I32, len(lanes))(list(lanes)))

    def as_integers(self, register: Any) -> Any:
        count = register.type.count
        return self.builder.bitcast(register, ir.VectorType(ir.IntType(REGISTER_BYTES * 8 // count), count))

    def below(self, a: Any, b: Any) -> Any:
        return self.builder.fcmp_ordered("<", a, b)

    def bit_mask(self, flags: Sequence[Any]) -> Any:
        """One bit for each lane of these comparisons, 64 at most."""
        mask, width = I64(0), flags[0].type.count
        for r, register in enumerate(flags):
            bits = self.builder.zext(self.builder.bitcast(register, ir.IntType(width)), I64)
            mask = self.builder.or_(mask, self.builder.shl(bits, I64(r * width)))
        return mask


def operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation by a function of its argument types that returns `emits` or `lanewise`."""
    defined: Callable[..., Any] = intrinsic(prefer_literal=True)(typer)
    return defined


def emits(signature: Any, emit: Callable[[Emitter], Any]) -> Any:
    """Pair a signature with its code. A list of registers becomes a vector."""

    def generate(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        result = emit(Emitter(context, builder, signature, values))
        if signature.return_type == types.void:
            return context.get_dummy_value()
        return cgutils.pack_array(builder, result) if isinstance(result, list) else result

    return signature, generate


def longest(*operands: Any) -> VectorType:
    return max((o for o in operands if isinstance(o, VectorType)), key=lambda vector: vector.registers)


def lanewise(operands: Sequence[Any], emit: Callable[..., Any]) -> Any:
    """Apply `emit` to one register of each operand at a time."""
    kind = longest(*operands)

    def each(e: Emitter) -> list[Any]:
        columns = (e.registers(n, kind) for n in range(len(operands)))
        return [emit(e, *registers) for registers in zip(*columns, strict=True)]

    return emits(kind(*operands), each)
