"""NVRTC builds every kind of variant for three generations of card."""

import pytest

from benchmarks.cuda import instructions
from dmp.kernels.cuda.backend import PROBE
from dmp.kernels.cuda.variant import Shape, Variant
from dmp.kernels.rules import Rules
from tests.cuda import nvrtc

pytestmark = pytest.mark.usefixtures("cuda_compiler")

ARCHITECTURES = ["sm_75", "sm_80", "sm_90"]
RAW = {"normalize": False}
TYPES = [{"precision": "fp64"}, {"precision": "fp32"}, {"precision": "mixed"}, RAW]
# Each loop, in each type.
MAIN = [(dimensions, keywords) for dimensions in (1, 4, 64) for keywords in TYPES]
# Each of the remaining branches of the source.
OTHERS = [
    (1, {"precision": "fp16"}),
    (1, {"precision": "fp16c"}),
    (3, {"precision": "fp16", "worst_first": True}),
    (9, {"precision": "fp16c", "include": (1,)}),
    (300, {"precision": "fp32"}),
]


def compiled(dimensions, keywords, architecture):
    built = nvrtc.compiled(Variant.of(Rules(3, 1, **keywords), dimensions, Shape()).source(), architecture)
    assert "warning" not in built.log
    assert built.cubin.startswith(b"\x7fELF")
    return built


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(("dimensions", "keywords"), MAIN, ids=str)
def test_main_variants_spill_nothing(dimensions, keywords, architecture):
    assert compiled(dimensions, keywords, architecture).spilled_bytes == 0


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(("dimensions", "keywords"), OTHERS, ids=str)
def test_other_variants_compile(dimensions, keywords, architecture):
    compiled(dimensions, keywords, architecture)


def test_the_probe_of_a_card_compiles():
    assert "warning" not in nvrtc.compiled(PROBE, "sm_75").log


def test_a_spill_would_be_seen():
    source = Variant.of(Rules(3, 1, normalize=False), 4, Shape()).source()
    starved = source.replace("(THREADS, RESIDENT_BLOCKS)", "(THREADS, 16)")
    assert nvrtc.compiled(starved, "sm_90").spilled_bytes > 0


@pytest.mark.parametrize(("precision", "most"), [("fp64", 6.5), ("fp32", 6.5), ("mixed", 4)])
def test_the_hot_loop_stays_short(precision, most):
    variant = Variant.of(Rules(3, 1, precision=precision), 1, Shape())
    code = instructions.disassembled(compiled(1, {"precision": precision}, "sm_90").cubin)
    path, pairs = instructions.usual_path(code, "LDS.128"), variant.span**2
    assert sum("FMA" in step.name for step in path) >= 4 * variant.span * variant.packs
    assert len(path) / pairs < most
