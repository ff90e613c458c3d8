"""The instructions of each inner loop, counted in its SASS. This needs NVRTC and nvdisasm, and no GPU."""

import re
import subprocess
import tempfile
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.cuda import table
from dmp.kernels.cuda.variant import LaunchShape, Variant
from dmp.kernels.rules import Rules
from tests.cuda import nvrtc

ARCHITECTURE, _INSTRUCTION_BYTES = "sm_90", 16
MODES = [*(Rules(3, 1, precision=mode) for mode in ("fp64", "fp32", "mixed")), Rules(3, 1, normalize=False)]
KINDS = {
    "Arithmetic": r"[DFH](FMA|ADD|MUL)|MUFU",
    "Min, max, compare": r"[FH]MNMX|[DF]SETP|F?SEL",
    "Loads": r"LD[SG]",
    "Shuffles": r"SHFL",
}
# Turing marks it as uniform.
STAGED_LOAD = r"LDS(\.U)?\.128"


class Instruction(NamedTuple):
    """`successors` are the numbers of those that can run next, unless a rare path is called."""

    name: str
    successors: list[int]


def _instruction(number: int, predicate: str, name: str, operands: str) -> Instruction:
    if name == "BRA":
        target = int(operands.split()[-1], 16) // _INSTRUCTION_BYTES
        return Instruction(name, [target, number + 1] if predicate or "," in operands else [target])
    leaves = name.startswith(("CALL", "RET", "EXIT")) and not predicate
    return Instruction(name, [] if leaves else [number + 1])


def disassembled(cubin: bytes, kernel: str = "walk") -> list[Instruction]:
    with tempfile.TemporaryDirectory() as folder:
        path, tools = Path(folder, "dmp.cubin"), nvrtc.TOOLKIT / "bin"
        path.write_bytes(cubin)
        command = [str(tools / "cuobjdump"), "-sass", "-fun", kernel, str(path)]
        text = subprocess.check_output(command, text=True, env={"PATH": str(tools)})
    lines = re.findall(r"^\s+/\*\w+\*/\s+(@\S+ )?([\w.]+)([^;]*);", text, re.MULTILINE)
    return [_instruction(number, *line) for number, line in enumerate(lines)]


def usual_path(code: list[Instruction], marker: str) -> list[Instruction]:
    """The shortest way round any loop that holds `marker`: one turn of it in which no pair is open."""
    starts = (number for number, instruction in enumerate(code) if re.match(marker, instruction.name))
    return min(filter(None, (_shortest_cycle(code, start) for start in starts)), key=len)


def _shortest_cycle(code: list[Instruction], start: int) -> list[Instruction]:
    paths, seen = deque([[start]]), {start}
    while paths:
        path = paths.popleft()
        if start in code[path[-1]].successors:
            return [code[number] for number in path]
        for successor in set(code[path[-1]].successors) - seen:
            seen.add(successor)
            paths.append([*path, successor])
    return []


def mode_of(variant: Variant) -> str:
    carried = "half" if variant.half else variant.precision
    return "screened" if variant.screened else carried if variant.normalize else "raw"


def _rows() -> Iterator[list[object]]:
    for dimensions in (1, 4, 64):
        variants = [Variant.of(rules, dimensions, LaunchShape()) for rules in MODES]
        for variant in dict.fromkeys([variants[0], variants[0].with_screen(), *variants]):
            built = nvrtc.compiled(variant.source(), ARCHITECTURE)
            marker = STAGED_LOAD if variant.single else "MUFU.SQRT" if variant.normalize else "MUFU.RSQ64H"
            path = usual_path(disassembled(built.cubin), marker)
            pairs = variant.diagonals**2 if variant.single else variant.diagonals * variant.wires
            counts = [sum(bool(re.match(kind, step.name)) for step in path) for kind in KINDS.values()]
            shares = [f"{count / pairs:.1f}" for count in (len(path), *counts)]
            yield [dimensions, mode_of(variant), *shares, built.walk_registers]


def report() -> None:
    title = f"Instructions per pair and dimension, {ARCHITECTURE}"
    table.show(title, ["d", "Mode", "All", *KINDS, "Registers"], _rows())
