"""The builds of the CUDA source: which one serves a join, and its text."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self, get_args

from dmp.kernels import recurrence
from dmp.kernels.rules import HALF_PRECISIONS, Precision, Rules
from dmp.kernels.tolerances import FLAT_NORM, KEY_ERROR, PROMISE, STEP_ERROR

# Rounding is accounted for in legs of so many steps. A longer one restarts further from a large value.
LEG = 32
# The steps between two loads of shared memory, of which fp64 then takes 43 of a block's 48 KiB.
STAGE = 128
# A search for flat windows skips this many at a time: a power of two, near the root of a block's rows.
CHUNK = 256
# What a word can spare for the partner and still keep the fp64 promise.
PARTNER_BITS = 21
# Entries are counted in 32 bits, with room for margins and for dimensions rounded up to a power of two.
_MAX_VALUES = 2**29
# More dimensions to a thread would spill registers in fp64, so lanes share them until a warp runs out.
_WIRES, _WARP = 8, 32
# Of a multiprocessor.
_REGISTERS = 2**16
# Shared memory for a block of several dimensions. Four such blocks fit on a multiprocessor of an A100.
_MAX_STAGED_BYTES = 2**15
# The constants that every source shares with the CPU's kernels.
_SHARED = {"FLAT_NORM": FLAT_NORM, "KEY_ERROR": KEY_ERROR, "PROMISE": PROMISE, "STEP_ERROR": STEP_ERROR} | {
    name: getattr(recurrence, name) for name in ("FLAT_KEY", "NORM_WEIGHT", "DF_WEIGHT", "DG_WEIGHT")
}

# Nothing is fused unless the source says so. An approximate root in fp32 is one instruction.
OPTIONS = ("--std=c++17", "--fmad=false", "--prec-sqrt=false")


class LaunchShape(NamedTuple):
    """A thread block's `threads`, in whole warps, and in one dimension the `packs` of diagonals of each."""

    threads: int = 128
    packs: int = 8


def refusal(rules: Rules, dimensions: int, side: int) -> str | None:
    """Why a GPU cannot run this join in tiles of `side` rows, or None if it can."""
    if rules.precision in HALF_PRECISIONS and not rules.normalize:
        return f"precision={rules.precision!r} cannot hold raw distances: use normalize=True, or 'fp64'"
    if side > 2**PARTNER_BITS:
        return f"a tile on a GPU has at most {2**PARTNER_BITS} rows, not {side}: give a smaller tile"
    if (side + rules.window) * dimensions > _MAX_VALUES:
        return f"tile={side} and window={rules.window} are too large for a GPU in {dimensions} dimensions"
    return None


class Variant(NamedTuple):
    """One build: all that is fixed when the source is compiled. Every other option is a value at run time.

    `precision` is that of the main loop, which is "fp16" in all three half modes.
    A `screened` variant keeps the fp64 promise, with a main loop in fp32.
    """

    precision: Precision
    normalize: bool
    wires: int
    lanes: int
    shape: LaunchShape
    screened: bool = False

    @classmethod
    def of(cls, rules: Rules, dimensions: int, shape: LaunchShape) -> Self:
        padded = 1 << (dimensions - 1).bit_length()
        lanes = min(max(padded // _WIRES, 1), _WARP)
        carried = "fp16" if rules.precision in HALF_PRECISIONS else rules.precision
        return cls(
            # Raw points keep their level, which can take all the digits of fp32.
            precision=carried if rules.normalize else "fp64",
            normalize=rules.normalize,
            wires=dimensions if lanes == 1 else padded // lanes,
            lanes=lanes,
            shape=shape,
        )

    def with_screen(self) -> Self:
        """The screened variant that can take this one's place, or else this one."""
        has_one = self.precision == "fp64" and self.single and self.normalize
        return self._replace(precision="fp32", screened=True) if has_one else self

    @property
    def exact_keys(self) -> bool:
        return self.precision == "fp64" or self.screened

    @property
    def takes_ceilings(self) -> bool:
        return self.exact_keys and self.single

    @property
    def single(self) -> bool:
        return self.wires == 1

    @property
    def half(self) -> bool:
        return self.precision == "fp16"

    @property
    def staged(self) -> bool:
        """Whether the walk reads its terms from shared memory."""
        if self.single:
            return True
        terms_and_thresholds = (32 if self.precision == "fp64" else 16) + 4 * self.diagonals
        size = self.wires * (self.width + 2 * LEG) * terms_and_thresholds
        return self.normalize and self.lanes == 1 and size <= _MAX_STAGED_BYTES

    @property
    def packs(self) -> int:
        return self.shape.packs if self.single else 1

    @property
    def diagonals(self) -> int:
        """The diagonals of a thread."""
        return self.packs * (2 if self.half else 1)

    @property
    def width(self) -> int:
        """The diagonals of a walk."""
        return self.shape.threads // self.lanes * self.diagonals

    @property
    def margin(self) -> int:
        """The furthest that a walk reads past either end of a block."""
        return self.width + (STAGE if self.single else 0) + 2 * (LEG + self.diagonals)

    @property
    def registers(self) -> int:
        """What a thread needs so as not to spill. Fewer would let more threads hide each other's latency."""
        if self.wires > _WIRES or (self.wires == _WIRES and not self.normalize):
            return 255
        return 168 if self.precision == "fp64" or self.wires == _WIRES else 128

    def source(self) -> str:
        name = "screened.cu" if self.screened else "single.cu" if self.single else "multi.cu"
        return source_of(name, self.macros())

    def macros(self) -> dict[str, int]:
        return {
            "SCREENED": self.screened,
            "PRECISION": get_args(Precision).index(self.precision),
            "NORMALIZE": self.normalize,
            "SINGLE": self.single,
            "STAGED": self.staged,
            "WIRES": self.wires,
            "LANES": self.lanes,
            "THREADS": self.shape.threads,
            "RESIDENT_BLOCKS": max(_REGISTERS // (self.registers * self.shape.threads), 1),
            "PACKS": self.packs,
            "MARGIN": self.margin,
            "LEG": LEG,
            "STAGE": STAGE,
            "CHUNK": CHUNK,
            "PARTNER_BITS": PARTNER_BITS,
        }


def source_of(name: str, macros: Mapping[str, float]) -> str:
    """One text with no includes of ours, since CuPy's cache would not notice an edit to those."""
    defined = "".join(f"#define {macro} {+value}\n" for macro, value in {**_SHARED, **macros}.items())
    return defined + _expanded(name, set())


def _expanded(name: str, seen: set[str]) -> str:
    if name in seen:
        return ""
    seen.add(name)
    text = (Path(__file__).parent / name).read_text("utf-8")
    # CuPy writes the source to a file in the locale's encoding. Only comments go beyond ASCII.
    text = text.encode("ascii", "replace").decode()
    return re.sub(r'^#include "(.+)"$', lambda match: _expanded(match[1], seen), text, flags=re.MULTILINE)
