"""A span's walks, in passes of walks.cu. No result depends on how much memory the GPU has."""

from collections.abc import Hashable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dmp.kernels.block import Block
from dmp.kernels.cuda.backend import CudaStream, DeviceBuffer
from dmp.kernels.cuda.context import GpuContext
from dmp.kernels.cuda.layout import struct, struct_type
from dmp.kernels.cuda.trees.memory import COPY_BYTES, addresses, fetch, send, until_it_fits
from dmp.kernels.cuda.variant import source_of
from dmp.kernels.trees import lists, walks
from dmp.kernels.trees.walks import Seeds, WalkRows, WalkRules

# The diagonals of a walk are a warp. An sm_75 multiprocessor holds 16 blocks, with 128 registers a thread.
BAND, RESIDENT_BLOCKS = 32, 16
# A strip is so many reaches, or so many rows. Longer ones cut fewer walks, and make fewer blocks.
STRIP_REACHES, MIN_STRIP = 8, 128
# Each takes a walk one strip further. A match that is longer still has other seeds.
PASSES = 32

_SEED = struct_type((np.int64, "column"), (np.int32, "row direction"))
_ROWS = struct_type((np.uint64, "values means terms"), (np.int64, "first"), (np.int32, "count window"))
_WALKS = struct_type(
    (_ROWS, "rows"),
    (np.uint64, "keys partners seeds starts points valid origins next_seeds steps"),
    (np.int64, "length exclusion"),
    (np.int32, "neighbors strip reach known"),
)

_Seeds = NDArray[np.void]


@cache
def source() -> str:
    macros = {name: getattr(walks, name) for name in ("INVERSE", "DF", "DG", "TERMS", "CONTENTION", "LEG")}
    macros |= {"UNFILLED": lists.UNFILLED, "THREADS": BAND, "RESIDENT_BLOCKS": RESIDENT_BLOCKS}
    return source_of("trees/walks.cu", macros)


def walk(
    gpu: GpuContext, job: Hashable, rows: WalkRows, series: Block, rules: WalkRules, seeds: Seeds
) -> tuple[int, int]:
    """As `walks.walk`. `job` stands for the `series`, which the GPU caches if its budget allows.

    Otherwise each seed brings the stretch of it that it can reach.
    """
    first = np.zeros(len(seeds.row), _SEED)
    first["row"], first["column"] = seeds.row - rows.span.first, seeds.column

    def run(stream: CudaStream, halvings: int) -> tuple[int, int]:
        span, size = _DeviceSpan(gpu, stream, rows, series, rules), series.values.nbytes + series.valid.nbytes
        if not halvings and size <= gpu.budget:
            span.cached = gpu.cached((job, "partners"), lambda: _send_series(gpu, stream, series, size))
        counts = span.walk(first, len(first) >> halvings if halvings else None)
        # Only now, since work that begins again must find the lists as they were.
        rows.lists.key[:], rows.lists.partner[:] = span.lists()
        return counts

    if not len(first):
        return 0, 0
    return until_it_fits(gpu, run, len(first), f"a span of {len(rows.terms):,} rows")


class _DeviceSeries(NamedTuple):
    """The partners' points and valid windows, on the device."""

    buffers: dict[str, DeviceBuffer]
    size: int


def _send_series(gpu: GpuContext, stream: CudaStream, series: Block, size: int) -> _DeviceSeries:
    gpu.evict(gpu.budget - size)
    return _DeviceSeries({"points": send(stream, series.values), "valid": send(stream, series.valid)}, size)


class _DeviceSpan:
    """Rows and their lists, on the device."""

    def __init__(self, gpu: GpuContext, stream: CudaStream, rows: WalkRows, series: Block, rules: WalkRules):
        self.module, self.stream, self.series = gpu.module(source()), stream, series
        self.cached: _DeviceSeries | None = None
        self.shape = count, neighbors = rows.lists.key.shape
        self.strip, span = max(STRIP_REACHES * rules.reach, MIN_STRIP), rows.span
        self.stretch = min(self.strip + BAND + rules.window, len(series.values))
        arrays = {"values": span.values[: count + rules.window - 1], "means": span.mean[:count]}
        self.rows = {name: send(stream, array) for name, array in (arrays | {"terms": rows.terms}).items()}
        self.best = {"keys": send(stream, rows.lists.key), "partners": send(stream, rows.lists.partner)}
        self.fields = {
            "rows": struct(_ROWS, **addresses(self.rows), first=span.first, count=count, window=rules.window),
            **addresses(self.best),
            "exclusion": rules.zone.reach,
            "neighbors": neighbors,
            "strip": self.strip,
            "reach": rules.reach,
            "known": rules.known,
        }

    def walk(self, seeds: _Seeds, most: int | None) -> tuple[int, int]:
        """Seeds keep their order, so it makes no difference how many of them a launch takes."""
        size = 2**28 if self.cached else max(min(COPY_BYTES // (8 * self.stretch), most or COPY_BYTES), 1)
        walked = steps = 0
        for _ in range(PASSES):
            if not len(seeds):
                break
            seeds = seeds[np.argsort(seeds["row"], kind="stable")]
            launches = [self._launch(seeds[first : first + size]) for first in range(0, len(seeds), size)]
            seeds, taken = map(np.concatenate, zip(*launches, strict=True))
            walked, steps = walked + int(np.count_nonzero(taken)), steps + int(taken.sum())
        return walked, steps

    def lists(self) -> lists.NeighborLists:
        count = self.shape[0] * self.shape[1]
        keys = fetch(self.stream, self.best["keys"], count, np.float64)
        partners = fetch(self.stream, self.best["partners"], count, np.int64)
        return lists.NeighborLists(keys.reshape(self.shape), partners.reshape(self.shape))

    def _launch(self, seeds: _Seeds) -> tuple[_Seeds, NDArray[np.int32]]:
        """The seeds that these leave for the next pass, up to three each, and the steps of each."""
        stream, count = self.stream, len(seeds)
        starts = np.flatnonzero(np.diff(seeds["row"] // self.strip, prepend=-1, append=-1))
        buffers = {"seeds": send(stream, seeds), "starts": send(stream, starts.astype(np.int32))}
        buffers |= {"next_seeds": stream.allocate(3 * seeds.nbytes), "steps": stream.allocate(4 * count)}
        buffers |= self.cached.buffers if self.cached else self._stretches(seeds)
        length = len(self.series.values) if self.cached else self.stretch
        argument = struct(_WALKS, **self.fields, **addresses(buffers), length=length)
        stream.launch(self.module, "walk", len(starts) - 1, BAND, argument)
        next_seeds = fetch(stream, buffers["next_seeds"], 3 * count, _SEED)
        return next_seeds[next_seeds["row"] >= 0], fetch(stream, buffers["steps"], count, np.int32)

    def _stretches(self, seeds: _Seeds) -> dict[str, DeviceBuffer]:
        spare = len(self.series.values) - self.stretch
        origins = (seeds["column"] - seeds["row"] % self.strip - BAND // 2).clip(0, spare)
        arrays = {"points": self.series.values[:, 0], "valid": self.series.valid[:, 0]}
        parts = {name: sliding_window_view(each, len(each) - spare)[origins] for name, each in arrays.items()}
        return {name: send(self.stream, part) for name, part in (parts | {"origins": origins}).items()}
