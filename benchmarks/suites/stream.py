"""Streams on one core. A long history is joined once, and is kept in build/ for later runs."""

import shutil
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import dmp
from benchmarks import agreement
from benchmarks.cases import FOLDER, WINDOW, Case, real
from benchmarks.report import Row
from benchmarks.timing import timed
from benchmarks.workloads import Settings, Workload, walk
from dmp.engines.exact.sizes import tile_side
from dmp.kernels import cpu
from dmp.kernels.block import Block
from dmp.kernels.rules import Floats, Rules

PAGE = "streams.md"

HISTORIES = FOLDER.parent / "build" / "histories"
SERIES = {"walk": ("Random walk", walk), "ecg": real("long/ecg_7m.npy")}
LONG, SHORT = 2**14, 256


def joined(name: str, series: Floats) -> Path:
    """A store of the series' join. One that is found complete takes no time."""
    kept = HISTORIES / f"{name}-{len(series)}.zarr"
    dmp.join(series, WINDOW, store=kept, overwrite=True, progress=False)
    return kept


@contextmanager
def grown(name: str, history: Floats) -> Iterator[dmp.Stream]:
    kept = joined(name, history)
    with (
        TemporaryDirectory(dir=HISTORIES) as folder,
        dmp.Stream(WINDOW, store=shutil.copytree(kept, Path(folder, "stream"))) as stream,
    ):
        yield stream


def append(stream: dmp.Stream, series: Floats, count: int) -> float:
    """The seconds that the series' next points take. One point is passed as a number."""
    segment = series[stream.points] if count == 1 else series[stream.points : stream.points + count]
    return timed(lambda: stream.append(segment))[0]


def verified(title: str, stream: dmp.Stream, series: Floats) -> str:
    """Brute force on the last rows, and on the older ones that they changed most recently."""
    profile, workload = stream.profile, Workload(title, series[: stream.points], WINDOW)
    changed = np.argsort(profile.index[: -2 * WINDOW])[-2:]
    agreement.verify(workload, profile, [*changed, profile.rows - 2, profile.rows - 1])
    return "brute force agrees"


def batch_rate(series: Floats, rows: int, turn: int) -> float:
    """Pairs a second in one whole tile of the batch join of so many rows."""
    side = min(tile_side(rows, WINDOW, 1, 1), rows // 2)
    starts = side * (turn % (rows // side - 1)), side * (rows // side - 1)
    blocks = (Block.of(start, series[start : start + side + WINDOW - 1, None], WINDOW) for start in starts)
    return side**2 / timed(partial(cpu.join_tile, *blocks, Rules(WINDOW, WINDOW // 4)))[0]


def three_joins(history: Floats, segment: Floats) -> float:
    """StreaMP's scheme: the segment, with the points that its first windows share, three times over."""
    import pyscamp

    segment, options = np.concatenate([history[1 - WINDOW :], segment]), {"threads": 1, "precision": "double"}
    joins = (
        partial(pyscamp.selfjoin, segment),
        partial(pyscamp.abjoin, history, segment),
        partial(pyscamp.abjoin, segment, history),
    )
    return sum(timed(partial(join, WINDOW, **options))[0] for join in joins)


def long_segments(name: str, settings: Settings) -> list[Row]:
    (title, source), points, count = (
        SERIES[name],
        settings.length(2**20, WINDOW),
        settings.length(LONG, WINDOW),
    )
    series = source(points + 3 * count)
    batch_rate(series, min(points, 2**15), 0)
    with grown(name, series[:points]) as stream:
        pairs = (points + 1.5 * count) * count
        turns = [
            (
                append(stream, series, count),
                batch_rate(series, points, 5 * turn),
                three_joins(series[:points], series[points : points + count]),
            )
            for turn in range(3)
        ]
        answers = verified(title, stream, series)
    (seconds, _, theirs), (_, batch, _) = np.min(turns, axis=0).tolist(), np.max(turns, axis=0).tolist()
    work = f"{title}, segments of {count:,} on {points:,}, with a store"
    ours = f"{seconds:.3g} s, {pairs / seconds / 1e9:.3g} Gpairs/s"
    share = 100 * pairs / seconds / batch
    return [
        Row(work, ours, f"batch kernel {batch / 1e9:.3g} Gpairs/s", share, "%", 85, answers=answers),
        Row(work, ours, f"three joins on pyscamp {theirs:.3g} s", theirs / seconds, at_least=4),
    ]


def stumpi(profile: dmp.Profile, history: Floats) -> Any:
    """It is given the history's profile, which it would take hours to compute, and no left neighbours."""
    import stumpy

    known = np.column_stack([profile.distance, profile.index, *np.full((2, profile.rows), -1)])
    return stumpy.stumpi(history, WINDOW, egress=False, mp=known)


def against_stumpi(name: str, points: int, count: int, target: float, settings: Settings) -> Row:
    """Medians, for each point, of turns that alternate. A long history is opened from its store."""
    (title, source), points = SERIES[name], settings.length(points, WINDOW)
    series = source(points + 2**12)
    with grown(name, series[:points]) if count > 1 else dmp.Stream(WINDOW) as stream:
        stream.append(series[:points], start=0)
        peer, arriving = stumpi(stream.profile, series[:points]), iter(series[points:])
        ours, theirs = [], []
        for _ in range(6):
            ours += [append(stream, series, count) / count for _ in range(max(200 // count, 1))]
            theirs += [timed(lambda: peer.update(next(arriving)))[0] for _ in range(max(200 // count, 8))]
        answers = verified(title, stream, series)
    what = f"segments of {count} on {points:,}, with a store" if count > 1 else f"single points on {points:,}"
    mine, peers = median(ours), median(theirs)
    figures = f"{mine * 1e3:.3g} ms a point", f"`stumpi` {peers * 1e3:.3g} ms", peers / mine
    return Row(f"{title}, {what}", *figures, at_least=target, answers=answers)


def short_segments(points: int, count: int, target: float, settings: Settings) -> list[Row]:
    return [against_stumpi(name, points, count, target, settings) for name in SERIES]


def endless(settings: Settings) -> list[Row]:
    """Two streams, one ten times as long. Memory is the peak of what each holds in its last 2¹⁸ points."""
    history, count, tail = (settings.length(length, WINDOW) for length in (2**16, LONG, 2**18))
    lengths = settings.length(10**6, WINDOW), settings.length(10**7, WINDOW)
    series, streams, peaks = walk(lengths[1] + 9 * count), [], []
    dmp.Stream(WINDOW, history=history).append(series[: 2 * history])
    for length in lengths:
        tracemalloc.start()
        streams.append(stream := dmp.Stream(WINDOW, history=history))
        for stop in (length - tail, length):
            tracemalloc.reset_peak()
            while stream.points < stop:
                append(stream, series, count)
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    turns = [[append(stream, series, count) / count * 1e6 for stream in streams] for _ in range(7)]
    early, late = np.median(turns, axis=0).tolist()
    work, before = f"Random walk, `history={history}`, after {lengths[1]:,} points", f"after {lengths[0]:,}"
    return [
        Row(
            f"{work}: time", f"{late:.3g} µs a point", f"{before}, {early:.3g} µs", late / early, at_most=1.2
        ),
        Row(
            f"{work}: memory",
            f"{peaks[1]:.3g} MB",
            f"{before}, {peaks[0]:.3g} MB",
            peaks[1] / peaks[0],
            at_most=1.2,
        ),
    ]


def sustained(settings: Settings) -> list[Row]:
    """The rate of points that a stream with a store keeps up with, as in StreaMP's figure."""
    rows = []
    for power in (14, 16, 18, 20):
        points = settings.length(2**power, WINDOW)
        series = walk(points + 2 * LONG)
        with grown("walk", series[:points]) as stream:
            short = median(append(stream, series, SHORT) for _ in range(5))
            long = append(stream, series, LONG)
        for count, seconds in ((SHORT, short), (LONG, long)):
            work = f"History of {points:,}, segments of {count:,}"
            rows.append(Row(work, f"{seconds:.3g} s a segment", "", count / seconds / 1e3, " kHz"))
    return rows


CASES = {
    "stream-walk": Case("stream-targets", partial(long_segments, "walk")),
    "stream-ecg": Case("stream-targets", partial(long_segments, "ecg")),
    "stream-short": Case("stream-targets", partial(short_segments, 2**20, SHORT, 30)),
    "stream-single": Case("stream-targets", partial(short_segments, 2**16, 1, 5)),
    "stream-endless": Case("stream-targets", endless),
    "stream-rates": Case("stream-rates", sustained),
}
