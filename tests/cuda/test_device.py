"""What a device keeps, what it does when full, and what it refuses."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from dmp.kernels.cuda import Gpu, NoDeviceError, device_count, refusal
from dmp.kernels.cuda.backend import CupyBackend
from dmp.kernels.cuda.variant import LEG
from dmp.kernels.cuda.walks import launches, walks_of
from dmp.kernels.region import Region
from dmp.kernels.rules import HALF_PRECISIONS, Rules
from tests.cuda.cases import walk
from tests.cuda.joins import gathered, rules_of, tiles_of
from tests.cuda.shim import Shim
from tests.oracle import Oracle
from tests.support import wait_until

SERIES, RULES = walk(415), rules_of(16)
TILES = tiles_of(SERIES, 16, 100)  # Ten, of four blocks.


@pytest.fixture
def shim(host_compiler):
    return Shim()


def assert_right(results, series=SERIES):
    Oracle(series, 16).check(*gathered(TILES, results), rows=range(0, 400, 3))


def test_a_block_is_described_once_for_a_job(shim):
    device = Gpu(shim)
    assert_right(device.join_tiles(TILES[:3], RULES, "one") + device.join_tiles(TILES[3:], RULES, "one"))
    assert shim.launches["describe_windows"] == 4
    other = walk(415, seed=1)
    assert_right(device.join_tiles(tiles_of(other, 16, 100), RULES, "another"), other)


def test_a_tile_waits_for_a_block_that_another_stream_describes(host_compiler):
    assert_right(Gpu(Shim(seed=1)).join_tiles(TILES, RULES, "job"))


def test_blocks_stay_within_the_budget_and_the_oldest_goes_first(shim):
    Gpu(probe := Shim()).join_tiles(TILES[:1], RULES, "job")
    device = Gpu(shim, budget=2 * probe.peak)  # Two blocks fit, and three do not.
    for block in (0, 4, 0, 7, 0):
        device.join_tiles([TILES[block]], RULES, "job")
        assert 0 < shim.used <= 2 * probe.peak
    assert shim.launches["describe_windows"] == 3


def test_with_no_budget_a_block_lasts_as_long_as_its_tiles(shim):
    device = Gpu(shim, budget=0)
    assert_right(device.join_tiles(TILES, RULES, "job"))
    assert shim.used == 0


@pytest.mark.parametrize("tiles_that_fit", [1, 1.3, 1.6, 2.1])
def test_a_full_device_takes_fewer_tiles_at_a_time(shim, tiles_that_fit):
    Gpu(shim).join_tiles(TILES[1:2], RULES, "job")
    small = Shim(memory=int(tiles_that_fit * shim.peak))
    assert_right(Gpu(small, budget=2**30).join_tiles(TILES, RULES, "job"))


@pytest.mark.parametrize("tiles_that_fit", [1, 1.5, 2.5])
def test_a_launch_that_finds_no_memory_waits_for_other_tiles(shim, tiles_that_fit):
    Gpu(shim).join_tiles(TILES[1:2], RULES, "job")
    small = Shim(memory=int((tiles_that_fit + 2) * shim.peak), reserve=2 * shim.peak)
    assert_right(Gpu(small, budget=2**30).join_tiles(TILES, RULES, "job"))


@pytest.mark.parametrize("tiles_that_fit", [1, 1.2, 1.7])
def test_a_copy_that_cannot_be_pinned_waits_for_other_tiles(shim, tiles_that_fit):
    Gpu(shim).join_tiles(TILES[1:2], RULES, "job")
    small = Shim(pinned=int(tiles_that_fit * shim.pinned_peak))
    assert_right(Gpu(small).join_tiles(TILES, RULES, "job"))


def test_kept_blocks_make_way_for_a_module(shim):
    device = Gpu(shim)
    device.join_tiles(tiles_of(walk(3000), 16, 1000), rules_of(16, normalize=False), "earlier")
    shim.reserve = shim.free_memory() + 1
    assert_right(device.join_tiles(TILES, RULES, "job"))


def test_an_idle_device_gives_its_memory_back_and_can_go_on(shim):
    device = Gpu(shim, idle_seconds=0.01)
    for _ in range(2):
        assert_right(device.join_tiles(TILES, RULES, "job"))
        wait_until(lambda: shim.free_memory() == shim.memory)
    assert shim.launches["describe_windows"] == 8


def test_a_tile_that_cannot_fit_raises_and_the_device_goes_on(shim):
    Gpu(shim).join_tiles(TILES[1:2], RULES, "job")
    small = Shim(memory=shim.peak)
    device = Gpu(small)
    with pytest.raises(MemoryError, match="one tile of 19,985 rows"):
        device.join_tiles([TILES[0], *tiles_of(walk(20_000), 16, 2**15)], RULES, "job")
    assert_right(device.join_tiles(TILES, RULES, "job"))


def test_threads_can_share_a_device(device):
    job = object()
    with ThreadPoolExecutor(3) as pool:
        assert_right(list(pool.map(lambda tile: device.join_tiles([tile], RULES, job)[0], TILES)))


@pytest.mark.parametrize(("lowest", "highest"), [(-299, 199), (5, 199), (-40, 17), (150, 149), (199, 199)])
def test_walks_cover_each_pair_once(lowest, highest):
    walks, width = walks_of(Region(300, 200, lowest, highest), 2 * LEG, 48), 48
    visits, lags = np.zeros((300, 200), int), np.arange(200) - np.arange(300)[:, None]
    for batch in launches(len(walks), strips=2):
        for top, stop, diagonal in walks[batch]:
            assert top % LEG == 0
            rows = np.s_[top : -(-stop // LEG) * LEG]
            visits[rows] += (diagonal <= lags[rows]) & (lags[rows] < diagonal + width)
    assert (visits[(lowest <= lags) & (lags <= highest)] == 1).all()
    assert not visits[lags < lowest].any()


@pytest.mark.parametrize("precision", HALF_PRECISIONS)
def test_raw_distance_in_half_precision_is_refused_by_name(device, precision):
    with pytest.raises(ValueError, match=f"precision='{precision}'.*normalize"):
        device.join_tiles(TILES, rules_of(16, normalize=False, precision=precision), "job")


def test_only_a_huge_tile_is_refused():
    assert refusal(Rules(2**18, 1, neighbors=128), 1, 2**21) is None
    assert refusal(Rules(2**10, 1), 1024, 2**14) is None
    assert "smaller tile" in refusal(RULES, 1, 2**21 + 1)
    assert "1024 dimensions" in refusal(RULES, 1024, 2**20)


def cupy_that_counts(count):
    runtime = SimpleNamespace(getDeviceCount=count, driverGetVersion=int, runtimeGetVersion=lambda: 13000)
    return SimpleNamespace(cuda=SimpleNamespace(runtime=runtime))


def cupy_with_card(major, minor):
    cupy = cupy_that_counts(lambda: 1)
    vars(cupy.cuda.runtime).update(
        getDeviceProperties=lambda _: {"name": b"Card", "major": major, "minor": minor},
        cudaDevAttrSingleToDoublePrecisionPerfRatio=87,
        deviceGetAttribute=lambda *_: 2,
    )
    return cupy


@pytest.mark.parametrize(
    ("capability", "message"), [((7, 0), "install the extra gpu-cu12"), ((6, 1), "older than 7.0")]
)
def test_a_card_that_is_too_old_is_named(monkeypatch, capability, message):
    monkeypatch.setitem(sys.modules, "cupy", cupy_with_card(*capability))
    with pytest.raises(NoDeviceError, match=message):
        Gpu()


def no_driver():
    raise RuntimeError("cudaErrorInsufficientDriver")


@pytest.mark.parametrize(
    ("cupy", "message"),
    [
        (None, r"needs CuPy.*pip install '\.\[gpu\]' in a clone"),
        (cupy_that_counts(no_driver), "driver.*cudaErrorInsufficientDriver"),
        (cupy_that_counts(lambda: 0), "no GPU 0"),
    ],
)
def test_what_is_missing_is_named(monkeypatch, cupy, message):
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    assert device_count() == 0
    with pytest.raises(NoDeviceError, match=message):
        Gpu()


@pytest.mark.parametrize(("status", "raised"), [(2, MemoryError), (700, RuntimeError)])
def test_of_cuda_errors_only_a_lack_of_memory_is_a_memory_error(monkeypatch, status, raised):
    cupy = MagicMock(cuda=MagicMock(["Device", "MemoryPool", "PinnedMemoryPool", "Stream", "runtime"]))
    cupy.cuda.Device, cupy.cuda.Stream = MagicMock(), MagicMock()
    cupy.cuda.runtime = cupy_with_card(9, 0).cuda.runtime
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    backend, error = CupyBackend(), RuntimeError()
    error.status, module, stream = status, cupy.RawModule(), backend.stream()
    module.compile.side_effect = module.get_function().side_effect = error
    cupy.cuda.PinnedMemoryPool().malloc.side_effect = error
    for call in (
        lambda: backend.compile("", ()),
        lambda: stream.launch(module, "walk", 1, 32, None),
        lambda: stream.upload(np.zeros(1), None),
        lambda: stream.download(None, 8),
    ):
        with pytest.raises(raised):
            call()


def test_the_benchmark_needs_no_dask_and_names_what_it_lacks(pytestconfig):
    absent = ["cupy", "dask", "distributed", "zarr", "xarray", "pandas", "pytest"]
    script = f"""import runpy, sys
sys.modules |= dict.fromkeys({absent})
runpy.run_path("benchmarks/gpu.py", run_name="__main__")"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=pytestconfig.rootpath, capture_output=True, text=True
    )
    assert (run.returncode, run.stderr.count("\n")) == (2, 1), run.stderr
    assert "needs CuPy" in run.stderr


def test_the_benchmark_does_not_hide_the_package_that_cupy_imports(pytestconfig, tmp_path):
    (tmp_path / "cuda").mkdir()  # A namespace package, as NVIDIA's is.
    (tmp_path / "cuda" / "pathfinder.py").touch()
    (tmp_path / "cupy.py").write_text("from cuda import pathfinder\nraise ImportError('found pathfinder')")
    run = subprocess.run(
        [sys.executable, "benchmarks/gpu.py"],
        cwd=pytestconfig.rootpath,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert "(found pathfinder)" in run.stderr
