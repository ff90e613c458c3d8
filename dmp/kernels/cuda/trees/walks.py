"""A span's walks, in passes of walks.cu. No result depends on how much memory the card has."""

from collections.abc import Hashable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dmp.kernels.cuda.backend import Buffer, Stream
from dmp.kernels.cuda.card import Card
from dmp.kernels.cuda.layout import struct, struct_type
from dmp.kernels.cuda.trees.memory import COPY_BYTES, addresses, fetch, send, until_it_fits
from dmp.kernels.cuda.variant import source_of
from dmp.kernels.rules import Floats
from dmp.kernels.trees import lists, walks
from dmp.kernels.trees.walks import Course, Rows, Seeds

# The diagonals of a walk are a warp. An sm_75 multiprocessor holds 16 blocks, with 128 registers a thread.
BAND, RESIDENT_BLOCKS = 32, 16
# A segment is so many reaches, or so many rows. Longer ones cut fewer walks, and make fewer blocks.
SEGMENT_REACHES, MIN_SEGMENT = 8, 128
# Each takes a walk one segment further. A match that is longer still has other seeds.
PASSES = 32

_SEED = struct_type((np.int64, "column"), (np.int32, "row way"))
_ROWS = struct_type((np.uint64, "values means terms"), (np.int64, "first"), (np.int32, "count window"))
_WALKS = struct_type(
    (_ROWS, "rows"),
    (np.uint64, "keys partners seeds starts points origins onward steps"),
    (np.int64, "length exclusion"),
    (np.int32, "neighbors segment reach known"),
)
_ONWARD = 3

_Seeds = NDArray[np.void]


@cache
def source() -> str:
    macros = {name: getattr(walks, name) for name in ("INVERSE", "DF", "DG", "TERMS", "CONTENTION", "LEG")}
    macros |= {"TOLERANCE": lists.TOLERANCE, "UNFILLED": lists.UNFILLED}
    return source_of("trees/walks.cu", macros | {"THREADS": BAND, "RESIDENT_BLOCKS": RESIDENT_BLOCKS})


def walk(
    card: Card, job: Hashable, rows: Rows, partners: Floats, course: Course, seeds: Seeds
) -> tuple[int, int]:
    """As `walks.walk`. `job` stands for the values of `partners`, which the card keeps if its budget allows.

    Otherwise each seed brings the stretch of them that it can reach.
    """
    first = np.zeros(len(seeds.row), _SEED)
    first["row"], first["column"] = seeds.row - rows.first, seeds.column

    def run(stream: Stream, halvings: int) -> tuple[int, int]:
        span = _Span(card, stream, rows, partners, course)
        if not halvings and partners.nbytes <= card.budget:
            span.series = card.kept((job, "partners"), lambda: _keep(card, stream, partners))
        counts = span.walk(first, len(first) >> halvings if halvings else None)
        # Only now, since work that begins again must find the lists as they were.
        rows.lists.key[:], rows.lists.partner[:] = span.lists()
        return counts

    if not len(first):
        return 0, 0
    return until_it_fits(card, run, len(first), f"a span of {len(rows.terms):,} rows")


class _Series(NamedTuple):
    buffer: Buffer
    size: int


def _keep(card: Card, stream: Stream, partners: Floats) -> _Series:
    card.evict(card.budget - partners.nbytes)
    return _Series(send(stream, partners), partners.nbytes)


class _Span:
    """Rows and their lists, on the device."""

    def __init__(self, card: Card, stream: Stream, rows: Rows, partners: Floats, course: Course) -> None:
        self.module, self.stream, self.partners = card.module(source()), stream, partners
        self.series: _Series | None = None
        self.shape = count, neighbors = rows.lists.key.shape
        self.segment = max(SEGMENT_REACHES * course.reach, MIN_SEGMENT)
        self.stretch = min(self.segment + BAND + course.window, len(partners))
        arrays = {"values": rows.values[: count + course.window - 1], "means": rows.mean[:count]}
        self.rows = {name: send(stream, array) for name, array in (arrays | {"terms": rows.terms}).items()}
        self.best = {"keys": send(stream, rows.lists.key), "partners": send(stream, rows.lists.partner)}
        self.fields = {
            "rows": struct(
                _ROWS, **addresses(self.rows), first=rows.first, count=count, window=course.window
            ),
            **addresses(self.best),
            "exclusion": course.exclusion,
            "neighbors": neighbors,
            "segment": self.segment,
            "reach": course.reach,
            "known": course.known,
        }

    def walk(self, seeds: _Seeds, most: int | None) -> tuple[int, int]:
        """Seeds keep their order, so it makes no difference how many of them a launch takes."""
        size = 2**28 if self.series else max(min(COPY_BYTES // (8 * self.stretch), most or COPY_BYTES), 1)
        walked = steps = 0
        for _ in range(PASSES):
            if not len(seeds):
                break
            seeds = seeds[np.argsort(seeds["row"], kind="stable")]
            launches = [self._launch(seeds[first : first + size]) for first in range(0, len(seeds), size)]
            seeds, taken = map(np.concatenate, zip(*launches, strict=True))
            walked, steps = walked + int(np.count_nonzero(taken)), steps + int(taken.sum())
        return walked, steps

    def lists(self) -> lists.Lists:
        count = self.shape[0] * self.shape[1]
        keys = fetch(self.stream, self.best["keys"], count, np.float64)
        partners = fetch(self.stream, self.best["partners"], count, np.int64)
        return lists.Lists(keys.reshape(self.shape), partners.reshape(self.shape))

    def _launch(self, seeds: _Seeds) -> tuple[_Seeds, NDArray[np.int32]]:
        """The seeds that these leave for the next pass, and the steps of each."""
        stream, count = self.stream, len(seeds)
        starts = np.flatnonzero(np.diff(seeds["row"] // self.segment, prepend=-1, append=-1))
        buffers = {"seeds": send(stream, seeds), "starts": send(stream, starts.astype(np.int32))}
        buffers |= {"onward": stream.allocate(_ONWARD * seeds.nbytes), "steps": stream.allocate(4 * count)}
        buffers |= {"points": self.series.buffer} if self.series else self._stretches(seeds)
        length = len(self.partners) if self.series else self.stretch
        argument = struct(_WALKS, **self.fields, **addresses(buffers), length=length)
        stream.launch(self.module, "walk", len(starts) - 1, BAND, argument)
        onward = fetch(stream, buffers["onward"], _ONWARD * count, _SEED)
        return onward[onward["row"] >= 0], fetch(stream, buffers["steps"], count, np.int32)

    def _stretches(self, seeds: _Seeds) -> dict[str, Buffer]:
        windows = sliding_window_view(self.partners, self.stretch)
        origins = (seeds["column"] - seeds["row"] % self.segment - BAND // 2).clip(0, len(windows) - 1)
        return {"points": send(self.stream, windows[origins]), "origins": send(self.stream, origins)}
