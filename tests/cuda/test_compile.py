"""NVRTC builds each variant for one of three generations of GPU in turn, and the main ones for the newest."""

import re
from typing import get_args

import pytest

from benchmarks.cuda import instructions, speed
from dmp.kernels.cuda import cores
from dmp.kernels.cuda.backend import PROBE
from dmp.kernels.cuda.variant import LaunchShape, Variant, refusal
from dmp.kernels.rules import MAX_DIMENSIONS, Precision, Rules
from tests.cuda import nvrtc
from tests.cuda.cases import EXHAUSTIVE, VARIANT_CASES, variant_of

pytestmark = pytest.mark.usefixtures("cuda_compiler")

ARCHITECTURES = ["sm_75", "sm_80", "sm_90"]
MODES = [
    Rules(3, 1, precision=mode, normalize=flag) for mode in get_args(Precision) for flag in (True, False)
]


def variants(counts):
    """All that a join can ask for in these numbers of dimensions."""
    plain = {
        Variant.of(rules, d, LaunchShape()) for rules in MODES for d in counts if not refusal(rules, d, 1)
    }
    return plain | {variant.with_screen() for variant in plain}


EVERY = variants(range(1, MAX_DIMENSIONS + 1))
# Each loop, in each type: one dimension, a few in shared memory, and many across lanes.
MAIN = variants([1, 4, 64])


SCREENED = Variant.of(Rules(3, 1), 1, LaunchShape()).with_screen()


def name(variant):
    return f"{instructions.mode_of(variant)}, {variant.wires * variant.lanes}d"


BUILDS = [
    pytest.param(variant, architecture, id=f"{name(variant)}, {architecture}")
    for number, variant in enumerate(sorted(EVERY))
    for turn, architecture in enumerate(ARCHITECTURES)
    if EXHAUSTIVE or (variant in MAIN and architecture == "sm_90") or turn == number % len(ARCHITECTURES)
]


@pytest.mark.parametrize(("variant", "architecture"), BUILDS)
def test_every_variant_compiles_and_main_ones_spill_nothing(variant, architecture):
    optimized = EXHAUSTIVE or (variant in MAIN and architecture == "sm_90")
    built = nvrtc.compiled(variant.source(), architecture, optimized=optimized)
    assert "warning" not in built.log
    assert built.cubin.startswith(b"\x7fELF")
    if optimized and variant.wires <= 8:
        assert built.spilled_bytes == 0


def test_the_benchmark_has_a_case_for_every_variant():
    assert {variant_of(case, mode) for case in VARIANT_CASES for mode in case.precisions} == EVERY


def test_the_probe_of_a_card_compiles():
    assert "warning" not in nvrtc.compiled(PROBE, "sm_75").log


def test_a_spill_would_be_seen():
    source = Variant.of(Rules(3, 1, normalize=False), 4, LaunchShape()).source()
    starved = source.replace("(THREADS, RESIDENT_BLOCKS)", "(THREADS, 16)")
    assert nvrtc.compiled(starved, "sm_90").spilled_bytes > 0


@pytest.mark.parametrize(("precision", "most"), [("fp64", 6.5), ("fp32", 6.5), ("mixed", 4)])
def test_the_hot_loop_stays_short(precision, most):
    variant = Variant.of(Rules(3, 1, precision=precision), 1, LaunchShape())
    code = instructions.disassembled(nvrtc.compiled(variant.source(), "sm_90", optimized=True).cubin)
    path, pairs = instructions.usual_path(code, instructions.STAGED_LOAD), variant.diagonals**2
    assert sum("FMA" in step.name for step in path) >= 4 * variant.diagonals * variant.packs
    assert len(path) / pairs < most


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_86", "sm_89"])
def test_the_screened_loop_is_short_and_has_no_fp64(architecture):
    built = nvrtc.compiled(SCREENED.source(), architecture)
    path = instructions.usual_path(instructions.disassembled(built.cubin), instructions.STAGED_LOAD)
    assert sum(step.name.startswith("FFMA") for step in path) == 4 * 64
    assert not [step.name for step in path if re.match(r"D[A-Z]+|.*F64", step.name)]
    assert len(path) / 64 < 6
    assert built.spilled_bytes == 0


@pytest.mark.parametrize("variant", sorted(MAIN), ids=name)
def test_only_a_list_of_several_neighbours_waits_for_an_atomic(variant):
    code = instructions.disassembled(nvrtc.compiled(variant.source(), "sm_90", optimized=True).cubin)
    assert any(step.name.startswith("RED") for step in code)
    assert [step.name[:5] for step in code if step.name.startswith("ATOM")] == ["ATOMG"]


@pytest.mark.parametrize("variant", [SCREENED, Variant.of(Rules(3, 1), 1, LaunchShape())], ids=name)
def test_the_bound_on_cores_compiles(variant):
    built = nvrtc.compiled(cores.source(variant), "sm_89")
    assert ("warning" not in built.log, built.spilled_bytes) == (True, 0)


@pytest.mark.parametrize("precision", ["fp64", "fp32", "fp16"])
def test_the_kernel_of_a_cards_peak_compiles_to_its_multiplications(precision):
    source = speed.peak_source(Variant.of(Rules(3, 1, precision=precision), 1, LaunchShape()))
    code = instructions.disassembled(nvrtc.compiled(source, "sm_89").cubin, "chains")
    assert sum("FMA" in step.name for step in code) >= 256
