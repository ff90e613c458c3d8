"""The tree kernels: NVRTC builds them, and on the shim they agree with brute force under both sanitizers."""

import pickle

import numpy as np
import pytest

from benchmarks.cuda import trees as benchmark
from dmp.kernels.cuda.context import GpuContext
from dmp.kernels.cuda.trees import leaves, walks
from tests.cuda import nvrtc, test_oracle
from tests.cuda.cases import EXHAUSTIVE, edited, noise, walk
from tests.cuda.shim import Shim
from tests.cuda.test_compile import ARCHITECTURES
from tests.cuda.tree_cases import leaf_cases, scattered_case, walk_case, walk_cases, whole_case

SOURCES = {"walks": walks.source(), **{f"leaves of {n}": leaves.source(n) for n in (16, 32, 48, 64)}}
needs_shim = pytest.mark.usefixtures("host_compiler")


@pytest.fixture(scope="module")
def cases():
    return {case.name: case for case in (*leaf_cases(), *walk_cases())}


def can_race(case):
    """The other cases differ from these only in their numbers."""
    return case.name.startswith(("leaves", "scattered", "neighbors against", "every key", "a later span"))


def sanitized(sanitizer, cases, edit=("", "")):
    given = pickle.dumps(list(cases))
    return test_oracle.sanitized(sanitizer, edit=edit, module="tests.cuda.tree_sanitized", given=given)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", SOURCES)
def test_every_source_compiles_and_spills_nothing(cuda_compiler, name, architecture):
    built = nvrtc.compiled(SOURCES[name], architecture)
    assert "warning" not in built.log
    assert built.cubin.startswith(b"\x7fELF")
    assert built.spilled_bytes == 0


@needs_shim
@pytest.mark.parametrize("sanitizer", test_oracle.RUNTIMES)
def test_every_case_passes_and_nothing_is_reported(cases, sanitizer):
    chosen = [case for case in cases.values() if sanitizer == "address" or EXHAUSTIVE or can_race(case)]
    ended = sanitized(sanitizer, chosen)
    assert ended.returncode == 0, ended.stderr.decode()
    for case, result in zip(chosen, pickle.loads(ended.stdout), strict=True):
        print(case.name)  # The last line names the case that failed.
        case.check(result)


@needs_shim
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("sanitizer", "name", "edit", "report"),
    [
        ("address", "walk", ("t < range.stop", "t <= range.stop"), "heap-buffer-overflow"),
        ("thread", "scattered", ("__syncthreads();\n        if (wins)", "if (wins)"), "data race"),
    ],
    ids=["one point too many", "a missing barrier"],
)
def test_a_planted_fault_is_reported(cases, sanitizer, name, edit, report):
    ended = sanitized(sanitizer, [cases[name]], edit)
    assert ended.returncode != 0
    assert report in ended.stderr.decode()


@needs_shim
def test_the_oracle_sees_keys_that_rounding_has_spoilt(cases):
    trusting = GpuContext(Shim(edit=("MIN_VARIANCE_SHARE = 1.0 / 1024", "MIN_VARIANCE_SHARE = 0")))
    for name in ("spike", "quiet after loud", "every key of flats"):
        with pytest.raises(AssertionError, match="spoilt keys"):
            cases[name].check(cases[name].run(trusting))


@needs_shim
@pytest.mark.parametrize("seed", range(12))
def test_random_series_and_options(seed):
    random = np.random.default_rng(seed)
    series = walk(150, seed=seed) * 10.0 ** random.integers(-8, 9) + random.choice([0, 1e6])
    for value in random.choice([np.nan, np.inf, 0, 1e11, series[0]], 3):
        start = random.integers(150)
        series[start : start + random.choice([1, 30])] = value
    other = {"against": series[::-1][:90]} if seed % 2 else {"exclusion": int(random.integers(40))}
    case = whole_case("", series, int(random.integers(3, 40)), neighbors=int(random.integers(1, 40)), **other)
    case.check(case.run(GpuContext(Shim(seed=seed))))


@needs_shim
def test_near_ties_go_the_same_way_in_any_order(cases):
    series = np.arange(900) % 7 + np.repeat([0, 1e-9, 1e-5], 300) * noise(900)
    for case in (scattered_case("", series, 10, 300, neighbors=3), cases["leaves"]):
        shims = Shim(), Shim(seed=1, fill=0), Shim(seed=6, fill=0x3F)
        first, *others = (case.run(GpuContext(shim)) for shim in shims)
        for other in others:
            np.testing.assert_equal(other, first)


def with_poor_lists(case):
    """Each row has a partner, so that a better one is a gain."""
    case.rows.lists.key[:], case.rows.lists.partner[:] = 1.0, 10**6
    return case


@needs_shim
def test_one_seed_is_followed_through_every_strip_that_it_improves():
    series = edited(noise(2000), (np.s_[1100:1800], noise(2000)[100:800]))
    (_, partner), _ = with_poor_lists(walk_case("", series, 16, ([450], [1455]))).run(GpuContext(Shim()))
    np.testing.assert_array_equal(partner[100:785, 0], np.arange(1100, 1785))


@needs_shim
@pytest.mark.parametrize("off", [-70, 70])
def test_a_band_moves_to_where_its_edge_gains(off):
    wave = np.sin(np.arange(900) * np.pi / 400)
    case = walk_case("", wave[:300], 200, ([50], [350 + off]), against=np.r_[wave[500:800], wave[:600]])
    (_, partner), _ = with_poor_lists(case).run(GpuContext(Shim()))
    assert partner[50, 0] == 350


@needs_shim
def test_the_benchmark_runs_and_walks_gain_as_much_as_on_the_cpu():
    on_cpu, on_shim = benchmark.timings(GpuContext(Shim()), 3000, 64, 2)
    assert float(on_shim[-1]) <= 1.001 * float(on_cpu[-1])
