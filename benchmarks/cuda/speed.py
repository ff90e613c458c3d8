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
from dmp.kernels.cuda.backend import Backend
from dmp.kernels.cuda.layout import struct, struct_type
from dmp.kernels.cuda.screening import LEAST_FP64_RATIO
from dmp.kernels.cuda.variant import OPTIONS, LaunchShape, Variant, source_of
from dmp.kernels.rules import Floats, Precision
from dmp.kernels.tolerances import within_limit
from tests.cuda.joins import block_of, gathered, rules_of, tiles_of
from tests.oracle import Oracle


class Work(NamedTuple):
    """The series is doubled until its join takes `enough_seconds`, so that a slow GPU finishes in time."""

    dimensions: int
    window: int
    longest: int
    enough_seconds: float

    def shrunk(self, factor: int) -> "Work":
        longest = max(self.longest // factor, 4 * self.window)
        return self._replace(longest=longest, enough_seconds=self.enough_seconds / factor)


class Mode(NamedTuple):
    name: str
    precision: Precision
    normalize: bool = True
    screens: bool = False


FP64, SCREENED, FP32 = Mode("fp64", "fp64"), Mode("screened", "fp64", screens=True), Mode("fp32", "fp32")
MODES = [FP64, SCREENED, *(Mode(name, name) for name in get_args(Precision)[1:]), Mode("raw", "fp64", False)]
WORKS = [Work(1, 256, 2**22, 2.0), Work(4, 64, 2**19, 0.5), Work(64, 64, 2**16, 0.5)]
LONG_WINDOWS = [Work(1, 2**12, 2**21, 1.0), Work(1, 2**14, 2**21, 1.0)]
SWEPT = [
    (Work(1, 256, 2**20, 0.2), FP64),
    (Work(1, 256, 2**20, 0.2), SCREENED),
    (Work(64, 64, 2**15, 0.2), FP32),
]
# One tile of a search for motifs, and the ceiling that it has, as a correlation.
BOUNDED, LEAST_CORRELATION = [Work(1, 256, 2**20, 0), Work(1, 1000, 2**20, 0)], 0.995
# The multiplications and additions of a pair in one dimension, each of which takes the turn of an FMA: by
# whether there is one dimension, and whether it is normalised. Sorts, sums and roots are not counted.
OPERATIONS = {
    (True, True): 4,  # Two for the recurrence, and one for each test.
    (True, False): 8,  # Four for the recurrence, two for its error, and one for each test.
    (False, True): 5,  # Two for the recurrence, and three for the key.
    (False, False): 8,  # Four for the recurrence, two for its error, and two for the key.
}
SHAPES = [LaunchShape(threads, packs) for threads, packs in [(128, 8), (96, 8), (64, 8), (128, 4), (256, 4)]]

_CHAINS, _STEPS, _THREADS = 8, 4096, 256
_PEAK = """
struct Numbers {
    Pack* at;
};
KERNEL chains(ARGUMENT Numbers numbers) {
    const Pack factor = numbers.at[0], term = numbers.at[1];
    Pack x[CHAINS];
    for (int n = 0; n < CHAINS; ++n) x[n] = numbers.at[(threadIdx.x + n) % 32];
#pragma unroll 32
    for (int step = 0; step < STEPS; ++step) {
        for (int n = 0; n < CHAINS; ++n) x[n] = fused(x[n], factor, term);
    }
    for (int n = 1; n < CHAINS; ++n) x[0] = fused(x[n], factor, x[0]);
    numbers.at[32 + thread_number()] = x[0];
}
"""


def seconds(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def peak_source(variant: Variant) -> str:
    macros = variant.macros() | {
        "THREADS": _THREADS,
        "RESIDENT_BLOCKS": 1,
        "CHAINS": _CHAINS,
        "STEPS": _STEPS,
    }
    return source_of("precision.cuh", macros) + _PEAK


def fma_peak(backend: Backend, mode: Mode, shrink: int) -> float:
    """Measured multiply-adds per second in the mode's main loop, of a kernel that does nothing else."""
    variant, blocks = Variant.of(rules_of(3, precision=mode.precision), 1, LaunchShape()), 2**14 // shrink
    module = backend.compile(peak_source(variant.with_screen() if mode.screens else variant), OPTIONS)
    stream = backend.stream()
    stream.upload(np.zeros(32), numbers := stream.allocate(8 * (32 + blocks * _THREADS)))

    def run() -> None:
        stream.launch(
            module, "chains", blocks, _THREADS, struct(struct_type((np.uint64, "at")), at=numbers.ptr)
        )
        stream.synchronize()

    return blocks * _THREADS * _CHAINS * _STEPS * (1 + variant.half) / min(seconds(run) for _ in range(5))


def walk(length: int, dimensions: int) -> Floats:
    return np.random.default_rng(0).normal(size=(length, dimensions)).cumsum(axis=0)


def pairs_of(length: int, window: int) -> int:
    return math.comb(length - window + 1 - math.ceil(window / 4), 2)


def timed_join(device: Gpu, series: Floats, window: int, mode: Mode) -> float:
    """Seconds for a self-join, in groups of tiles as a worker takes them."""
    tiles = tiles_of(series, window, 2**17 if series.shape[1] == 1 else 2**14)
    rules, job = rules_of(window, precision=mode.precision, normalize=mode.normalize), object()
    groups = (tiles[n : n + 16] for n in range(0, len(tiles), 16))
    return sum(seconds(partial(device.join_tiles, group, rules, job, carries=True)) for group in groups)


def rate(backend: Backend, work: Work, mode: Mode) -> tuple[int, float]:
    """The length that was timed, and its pairs per second."""
    device, length = Gpu(backend, screens=mode.screens), max(work.longest // 16, 2 * work.window)
    timed_join(device, walk(length, work.dimensions), work.window, mode)
    while True:
        taken = timed_join(device, walk(length, work.dimensions), work.window, mode)
        if taken > work.enough_seconds or length >= work.longest:
            device.release()
            return length, pairs_of(length, work.window) / taken
        length *= 2


def rate_at(
    backend: Backend, series: Floats, window: int, mode: Mode, shape: LaunchShape | None = None
) -> float:
    """Pairs per second in the better of two runs, since the first also compiles and allocates."""
    device = Gpu(backend, shape=shape, screens=mode.screens)
    taken = min(timed_join(device, series, window, mode) for _ in range(2))
    device.release()
    return pairs_of(len(series), window) / taken


def _modes(backend: Backend, shrink: int) -> Iterator[list[object]]:
    peaks = {mode: fma_peak(backend, mode, shrink) for mode in MODES}
    works = [(work, mode) for work in WORKS for mode in MODES if work.dimensions == 1 or not mode.screens]
    works += [
        (work._replace(window=work.window // min(shrink, 16)), mode)
        for work in LONG_WINDOWS
        for mode in MODES[:2]
    ]
    for work, mode in works:
        length, pairs = rate(backend, work.shrunk(shrink), mode)
        share = OPERATIONS[work.dimensions == 1, mode.normalize] * work.dimensions * pairs / peaks[mode]
        yield [work.dimensions, length, work.window, mode.name, f"{pairs:.2e}", f"{share:.0%}"]


def _shapes(backend: Backend, shrink: int) -> Iterator[list[object]]:
    """Every shape joins the same series, since the rate depends on the length."""
    joins = [
        (walk(rate(backend, work.shrunk(shrink), mode)[0], work.dimensions), work.window, mode)
        for work, mode in SWEPT
    ]
    for shape in SHAPES:
        yield [*shape, *(f"{rate_at(backend, *join, shape):.2e}" for join in joins)]


def _with_repeat(length: int, window: int) -> Floats:
    series = walk(length, 1)
    series[-window:] = series[:window] + 0.01 * walk(window, 1)[::-1]
    return series


def _bounded(backend: Backend, shrink: int) -> Iterator[list[object]]:
    """The three must find the same rows."""
    for work in BOUNDED:
        length, rules = work.shrunk(shrink).longest, rules_of(work.window, exclusion=work.window)
        limit = math.sqrt(2 * work.window * (1 - LEAST_CORRELATION))
        block, taken, near = (
            within_limit(block_of(_with_repeat(length, work.window), work.window), limit, rules),
            [],
            set(),
        )
        for prunes in (False, True, None):
            device = Gpu(backend, prunes=prunes, budget=0)
            run = partial(device.join_tiles, [(block, block)], rules, "bounded")
            near.add(tuple(np.flatnonzero(run()[0][0].distance <= limit)))
            taken.append(f"{seconds(run):.3f}")
            device.release()
        assert len(near) == 1, "the bound on cores and the walks differ"
        assert all(near), "the planted repeat was not found"
        yield [length, work.window, len(near.pop()), *taken]


def _peer_joins() -> Iterator[tuple[str, int, Mode, Callable[[Floats, int], object]]]:
    """The name, length, mode and self-join of each peer that is installed."""
    with contextlib.suppress(ImportError):
        # It launches a kernel for every row, so even a fast GPU cannot make a long series quick.
        yield "stumpy.gpu_stump", 2**17, FP64, importlib.import_module("stumpy").gpu_stump
    with contextlib.suppress(ImportError):
        if (scamp := importlib.import_module("pyscamp")).gpu_supported():
            yield "pyscamp", 2**19, FP64, partial(scamp.selfjoin, precision="double")
            yield "pyscamp", 2**19, FP32, partial(scamp.selfjoin, precision="single")


def _peers(backend: Backend, shrink: int) -> Iterator[list[object]]:
    window, peers = 256, list(_peer_joins())
    for name, length, mode, join in peers:
        series = walk(length := length // shrink, 1)
        try:
            join(series[: 2**12, 0], window)
            theirs = f"{pairs_of(length, window) / seconds(partial(join, series[:, 0], window)):.2e}"
        except Exception as error:  # A peer can be installed and have no CUDA of its own.
            theirs = f"failed: {type(error).__name__}"
        ours = SCREENED if mode == FP64 and backend.fp64_ratio >= LEAST_FP64_RATIO else mode
        yield [name, length, ours.name, theirs, f"{rate_at(backend, series, window, ours):.2e}"]
    if not peers:
        yield ["none is installed with GPU support", "", "", "", ""]


def check_full_tiles(backend: Backend, shrink: int) -> None:
    """Small cases leave a GPU nearly idle. These fill it, and carried thresholds must change no bit."""
    for length, dimensions, screens in [(2**18, 1, False), (2**18, 1, True), (2**13, 16, False)]:
        series, device = walk(length := max(length // shrink, 256), dimensions), Gpu(backend, screens=screens)
        tiles = tiles_of(series, 64, length // 2)
        first, again = (
            gathered(tiles, device.join_tiles(tiles, rules_of(64), object(), carries))
            for carries in (False, True)
        )
        device.release()
        Oracle(series, 64).check(*first, rows=range(0, length - 64, length // 16))
        assert np.array_equal(first, again), "two runs of one join differ"


def report(backend: Backend, shrink: int) -> None:
    """Lengths are divided by `shrink`."""
    check_full_tiles(backend, shrink)
    header = ["d", "n", "m", "Mode", "Pairs/s", "Share of FMA peak"]
    table.show("Self-join of a random walk", header, _modes(backend, shrink))
    header = ["Threads", "Packs", *(f"d = {work.dimensions}, {mode.name}" for work, mode in SWEPT)]
    table.show("Pairs/s by launch shape", header, _shapes(backend, shrink))
    header = ["n", "m", "Rows within it", "Walks", "Bound on cores", "As chosen"]
    table.show(
        f"Seconds for a tile under a ceiling at correlation {LEAST_CORRELATION}",
        header,
        _bounded(backend, shrink),
    )
    table.show("Peers, m = 256", ["Tool", "n", "Mode", "Its pairs/s", "dmp's"], _peers(backend, shrink))
