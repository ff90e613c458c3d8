"""Pairs per second on a GPU: from blocks on the host to partials on the host, with compiling left out."""

import contextlib
import importlib
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, get_args

import numpy as np

from benchmarks.cuda import table
from dmp.kernels.cuda import Gpu
from dmp.kernels.cuda.backend import CupyBackend
from dmp.kernels.cuda.variant import LaunchShape
from dmp.kernels.rules import Floats, Precision
from tests.cuda.joins import gathered, rules_of, tiles_of
from tests.oracle import Oracle


class Work(NamedTuple):
    """The series is doubled until its join takes `enough_seconds`, so that a slow GPU finishes in time."""

    dimensions: int
    window: int
    longest: int
    enough_seconds: float


WORKS = [Work(1, 256, 2**22, 2.0), Work(4, 64, 2**19, 0.5), Work(64, 64, 2**16, 0.5)]
SWEPT: list[tuple[Work, Precision]] = [
    (Work(1, 256, 2**20, 0.2), "fp64"),
    (Work(1, 256, 2**20, 0.2), "fp32"),
    (Work(64, 64, 2**15, 0.2), "fp32"),
]
# The multiplications and additions of a pair in one dimension, each of which takes the turn of an FMA: by
# whether there is one dimension, and whether it is normalised. Sorts, sums and roots are not counted.
OPERATIONS = {
    (True, True): 4,  # Two for the recurrence, and one for each test.
    (True, False): 8,  # Four for the recurrence, two for its error, and one for each test.
    (False, True): 5,  # Two for the recurrence, and three for the key.
    (False, False): 8,  # Four for the recurrence, two for its error, and two for the key.
}
MODES: list[tuple[Precision, bool]] = [*((mode, True) for mode in get_args(Precision)), ("fp64", False)]
SHAPES = [LaunchShape(threads, packs) for threads, packs in [(128, 8), (96, 8), (64, 8), (128, 4), (256, 4)]]

_CHAINS, _STEPS = 8, 4096
_PEAK = """
#include <cuda_fp16.h>
extern "C" __global__ void chains(NUMBER* out, const NUMBER* in) {
    const NUMBER factor = in[0], term = in[1];
    NUMBER x[CHAINS];
    for (int n = 0; n < CHAINS; ++n) x[n] = in[(threadIdx.x + n) % 32];
#pragma unroll 32
    for (int step = 0; step < STEPS; ++step) {
        for (int n = 0; n < CHAINS; ++n) x[n] = FUSED(x[n], factor, term);
    }
    for (int n = 1; n < CHAINS; ++n) x[0] = FUSED(x[n], factor, x[0]);
    out[blockIdx.x * blockDim.x + threadIdx.x] = x[0];
}
"""
_PEAK_TYPES = {"fp64": ("double", "fma", 1), "fp32": ("float", "fmaf", 1), "half": ("__half2", "__hfma2", 2)}


def seconds(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def fma_peak(backend: CupyBackend, precision: Precision) -> float:
    """Measured multiply-adds per second, of a kernel that does nothing else."""
    cupy, blocks, threads = backend.cupy, 2**14, 256
    kind, fma, packed = _PEAK_TYPES.get(precision, _PEAK_TYPES["half"])
    macros = (f"-DNUMBER={kind}", f"-DFUSED={fma}", f"-DCHAINS={_CHAINS}", f"-DSTEPS={_STEPS}")
    kernel = cupy.RawKernel(_PEAK, "chains", options=macros)
    out, given = cupy.empty(blocks * threads), cupy.asarray(np.zeros(32))

    def run() -> None:
        kernel((blocks,), (threads,), (out, given))
        cupy.cuda.runtime.deviceSynchronize()

    return blocks * threads * _CHAINS * _STEPS * packed / min(seconds(run) for _ in range(5))


def walk(length: int, dimensions: int) -> Floats:
    return np.random.default_rng(0).normal(size=(length, dimensions)).cumsum(axis=0)


def pairs_of(length: int, window: int) -> int:
    return math.comb(length - window + 1 - math.ceil(window / 4), 2)


def timed_join(device: Gpu, series: Floats, window: int, precision: Precision, normalize: bool) -> float:
    """Seconds for a self-join, in groups of tiles as a worker takes them."""
    tiles = tiles_of(series, window, 2**17 if series.shape[1] == 1 else 2**14)
    rules, job = rules_of(window, precision=precision, normalize=normalize), object()
    return sum(
        seconds(partial(device.join_tiles, tiles[n : n + 32], rules, job)) for n in range(0, len(tiles), 32)
    )


def rate(device: Gpu, work: Work, precision: Precision, normalize: bool = True) -> tuple[int, float]:
    """The length that was timed, and its pairs per second."""
    length = work.longest // 16
    timed_join(device, walk(length, work.dimensions), work.window, precision, normalize)
    while True:
        taken = timed_join(device, walk(length, work.dimensions), work.window, precision, normalize)
        if taken > work.enough_seconds or length >= work.longest:
            return length, pairs_of(length, work.window) / taken
        length *= 2


def rate_at(device: Gpu, series: Floats, window: int, precision: Precision) -> float:
    """Pairs per second in the better of two runs, since the first also compiles and allocates."""
    taken = min(timed_join(device, series, window, precision, True) for _ in range(2))
    return pairs_of(len(series), window) / taken


def _modes(backend: CupyBackend) -> Iterator[list[object]]:
    device, peaks = Gpu(backend), {mode: fma_peak(backend, mode) for mode in get_args(Precision)}
    for work in WORKS:
        for precision, normalize in MODES:
            length, pairs = rate(device, work, precision, normalize)
            operations = OPERATIONS[work.dimensions == 1, normalize] * work.dimensions
            share = f"{operations * pairs / peaks[precision]:.0%}"
            mode = precision if normalize else "raw"
            yield [work.dimensions, length, work.window, mode, f"{pairs:.2e}", share]


def _shapes(backend: CupyBackend) -> Iterator[list[object]]:
    """Every shape joins the same series, since the rate depends on the length."""
    device = Gpu(backend)
    joins = [
        (walk(rate(device, work, precision)[0], work.dimensions), work.window, precision)
        for work, precision in SWEPT
    ]
    for shape in SHAPES:
        device = Gpu(backend, shape=shape)
        yield [*shape, *(f"{rate_at(device, *join):.2e}" for join in joins)]


def _peer_joins() -> Iterator[tuple[str, int, Precision, Callable[[Floats, int], object]]]:
    """The name, length, precision and self-join of each peer that is installed."""
    with contextlib.suppress(ImportError):
        # It launches a kernel for every row, so even a fast GPU cannot make a long series quick.
        yield "stumpy.gpu_stump", 2**17, "fp64", importlib.import_module("stumpy").gpu_stump
    with contextlib.suppress(ImportError):
        if (scamp := importlib.import_module("pyscamp")).gpu_supported():
            yield "pyscamp", 2**19, "fp64", partial(scamp.selfjoin, precision="double")
            yield "pyscamp", 2**19, "fp32", partial(scamp.selfjoin, precision="single")


def _peers(backend: CupyBackend) -> Iterator[list[object]]:
    device, window, peers = Gpu(backend), 256, list(_peer_joins())
    for name, length, precision, join in peers:
        series = walk(length, 1)
        try:
            join(series[: 2**12, 0], window)
            theirs = f"{pairs_of(length, window) / seconds(partial(join, series[:, 0], window)):.2e}"
        except Exception as error:  # A peer can be installed and have no CUDA of its own.
            theirs = f"failed: {type(error).__name__}"
        yield [name, length, precision, theirs, f"{rate_at(device, series, window, precision):.2e}"]
    if not peers:
        yield ["none is installed with GPU support", "", "", "", ""]


def check_full_tiles(device: Gpu) -> None:
    """Small cases leave a GPU nearly idle. These fill it, twice, and must repeat their bits."""
    for length, dimensions, tile in [(2**18, 1, 2**17), (2**13, 16, 2**12)]:
        series = walk(length, dimensions)
        tiles = tiles_of(series, 64, tile)
        first, again = (gathered(tiles, device.join_tiles(tiles, rules_of(64), object())) for _ in range(2))
        Oracle(series, 64).check(*first, rows=range(0, length - 64, length // 16))
        assert np.array_equal(first, again), "two runs of one join differ"


def report(backend: CupyBackend) -> None:
    check_full_tiles(Gpu(backend))
    table.show(
        "Self-join of a random walk", ["d", "n", "m", "Mode", "Pairs/s", "Share of FMA peak"], _modes(backend)
    )
    header = ["Threads", "Packs", "d = 1, fp64", "d = 1, fp32", "d = 64, fp32"]
    table.show("Pairs/s by launch shape", header, _shapes(backend))
    table.show("Peers, m = 256", ["Tool", "n", "Mode", "Its pairs/s", "dmp's"], _peers(backend))
