"""The instructions of each inner loop, counted in its SASS. This needs NVRTC and nvdisasm, and no GPU."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.cuda import table
from dmp.kernels.cuda.variant import Shape, Variant
from dmp.kernels.rules import Precision, Rules
from tests.cuda import nvrtc

ARCHITECTURE = "sm_90"
MODES: list[tuple[Precision, bool]] = [("fp64", True), ("fp32", True), ("mixed", True), ("fp64", False)]
KINDS = {
    "Arithmetic": r"[DFH](FMA|ADD|MUL)|MUFU",
    "Min, max, compare": r"[FH]MNMX|[DF]SETP|F?SEL",
    "Loads": r"LD[SG]",
    "Shuffles": r"SHFL",
}


class Instruction(NamedTuple):
    address: int
    name: str
    target: int | None


def disassembled(cubin: bytes) -> list[Instruction]:
    with tempfile.TemporaryDirectory() as folder:
        path, tools = Path(folder, "dmp.cubin"), nvrtc.TOOLKIT / "bin"
        path.write_bytes(cubin)
        command = [str(tools / "cuobjdump"), "-sass", "-fun", "walk", str(path)]
        text = subprocess.check_output(command, text=True, env={"PATH": str(tools)})
    lines = re.findall(r"^\s+/\*(\w+)\*/\s+(?:@\S+ )?([\w.]+)([^;]*);", text, re.MULTILINE)
    return [
        Instruction(int(address, 16), name, int(rest.split()[-1], 16) if name == "BRA" else None)
        for address, name, rest in lines
    ]


def usual_path(code: list[Instruction], marker: str) -> list[Instruction]:
    """The shortest loop that holds `marker`, less what it branches around in order to skip a call."""
    loops = [
        [inner for inner in code if last.target <= inner.address <= last.address]
        for last in code
        if last.target is not None and last.target < last.address
    ]
    loop = min((body for body in loops if any(inner.name.startswith(marker) for inner in body)), key=len)
    calls = [inner.address for inner in loop if inner.name.startswith("CALL")]
    path, resume = [], 0
    for instruction in loop:
        if instruction.address >= resume:
            path.append(instruction)
            if any(instruction.address < call < (instruction.target or 0) for call in calls):
                resume = instruction.target or 0
    return path


def _rows() -> Iterator[list[object]]:
    for dimensions in (1, 4, 64):
        for precision, normalize in MODES:
            variant = Variant.of(Rules(3, 1, normalize=normalize, precision=precision), dimensions, Shape())
            built = nvrtc.compiled(variant.source(), ARCHITECTURE)
            marker = "LDS.128" if variant.single else "MUFU.SQRT" if normalize else "MUFU.RSQ64H"
            path = usual_path(disassembled(built.cubin), marker)
            pairs = variant.span**2 if variant.single else variant.span * variant.wires
            counts = [sum(bool(re.match(kind, step.name)) for step in path) for kind in KINDS.values()]
            shares = [f"{count / pairs:.1f}" for count in (len(path), *counts)]
            mode = {"mixed": "half"}.get(precision, precision) if normalize else "raw"
            yield [dimensions, mode, *shares, built.walk_registers]


def report() -> None:
    title = f"Instructions per pair and dimension, {ARCHITECTURE}"
    table.show(title, ["d", "Mode", "All", *KINDS, "Registers"], _rows())
