"""All that a page keeps of a profile and its series. Its size is bounded, and it takes one pass over each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dmp.kernels.rules import Floats, Integers
from dmp.plot.detail import MAX_VALUES
from dmp.plot.extremes import Extremes, Trace, trace_of
from dmp.plot.pooling import PooledMatrix
from dmp.plot.subject import Mark, Subject
from dmp.plot.timeline import Timeline

# A bin is two points. A line has several bins to a pixel, to allow a zoom.
BINS_PER_LINE, BINS_PER_PAGE = 2**13, 3 * 2**13
# The bins for the surroundings of all marked windows together, and the points for the windows themselves.
DETAIL_BINS, MARKED_POINTS = 2**14, 2**18
HEAT_BINS, HEAT_BANDS = 1024, 64
ARCS = 600


class Lane(NamedTuple):
    """One dimension of one input."""

    name: str
    dimension: int


class Arcs(NamedTuple):
    row: Integers
    neighbor: Integers


@dataclass(frozen=True)
class Digest:
    """`profiles` go by subspace size, and `heat` has a column for each size in `bands`.

    `wholes` has all the points of each lane and each profile, unless they are too many for any page.
    """

    rows: range
    spans: dict[str, range]
    lanes: dict[Lane, Trace]
    profiles: dict[int, Trace]
    heat: Extremes
    bands: Integers
    arcs: Arcs
    timelines: dict[str, Timeline]
    wholes: dict[Lane | int, Trace]


def digest(
    subject: Subject,
    rows: range,
    columns: Sequence[int],
    sizes: Sequence[int],
    marks: Sequence[Mark],
    pool: PooledMatrix | None,
) -> Digest:
    """Read `columns` of the inputs and `sizes` of the profile. The arcs and the pool get the last size."""
    metadata, window = subject.layout.metadata, subject.rules.window
    spans = {name: range(metadata.points) for name, metadata in metadata.items()}
    spans["series"] = range(rows.start, rows.stop + window - 1)
    marked = [place for mark in marks for place in subject.placed(mark)]
    lines = len(spans) * len(columns) + len(sizes)

    keeps_all = sum(map(len, spans.values())) * len(columns) + len(rows) * len(sizes) <= MAX_VALUES
    wholes: dict[Lane | int, Trace] = {}

    def bins_for(name: str, span: range, columns: int) -> list[Extremes]:
        """The whole span; in finer bins, what surrounds each mark in it; and each marked window itself."""
        starts, share = (
            [row for where, row in marked if where == name and row in span],
            lines * len(marked) or 1,
        )
        around, own = (
            [range(max(row - margin, span.start), min(row + window + margin, span.stop)) for row in starts]
            for margin in (2 * window, 0)
        )
        points = MARKED_POINTS // share
        return [
            Extremes(span, min(BINS_PER_LINE, BINS_PER_PAGE // lines), columns),
            *(Extremes(near, max(DETAIL_BINS // share, 1), columns) for near in around),
            *(Extremes(each, window if window <= points else max(points // 2, 1), columns) for each in own),
        ]

    def keep(keys: Sequence[Lane | int], start: int, chunks: list[Floats]) -> None:
        for key, values in zip(keys, np.concatenate(chunks).T if chunks else (), strict=False):
            wholes[key] = trace_of(values, start, len(values))

    lanes: dict[Lane, Trace] = {}
    for name, span in spans.items():
        binned, kept = bins_for(name, span, len(columns)), []
        for chunk in subject.chunks(span, subject.dimensions):
            _add(binned, chunk.start, points := subject.points(name, chunk)[:, columns])
            kept += [points] * keeps_all
        lanes |= {Lane(name, column): _trace(binned, k) for k, column in enumerate(columns)}
        keep([Lane(name, column) for column in columns], span.start, kept)

    binned, arcs = bins_for("series", rows, len(sizes)), []
    kept = []
    bands = np.unique(np.linspace(1, subject.dimensions, HEAT_BANDS).round().astype(np.int64))
    heat, sampled = Extremes(rows, HEAT_BINS, len(bands)), _spread(rows, ARCS)
    for chunk in subject.chunks(rows, subject.dimensions * subject.rules.neighbors):
        distance, index = subject.nearest(chunk)
        if subject.dimensions > 1:
            heat.add(chunk.start, distance[:, bands - 1])
        _add(binned, chunk.start, chosen := distance[:, [size - 1 for size in sizes]])
        kept += [chosen] * keeps_all
        distance, index = distance[:, sizes[-1] - 1], index[:, sizes[-1] - 1]
        at = sampled[(chunk.start <= sampled) & (sampled < chunk.stop)] - chunk.start
        at = at[index[at] >= 0]
        arcs.append(Arcs(chunk.start + at, index[at]))
        if pool:
            pool.add_nearest(chunk, distance, index)
    profiles = {size: _trace(binned, k) for k, size in enumerate(sizes)}
    keep(sizes, rows.start, kept)

    timelines = {}
    for name, span in spans.items():
        drawn = [trace.at for lane, trace in lanes.items() if lane.name == name]
        drawn += [trace.at for trace in profiles.values() if name == "series"]
        ends = [
            end for where, row in marked if where == name for end in (row, row + window - 1) if end in span
        ]
        at = (
            np.arange(span.start, span.stop)
            if keeps_all
            else np.unique(np.concatenate([*drawn, [*ends, *_ends(span)]]))
        )
        timelines[name] = Timeline(subject, name, at)
    all_arcs = Arcs(*map(np.concatenate, zip(*arcs, strict=True)))
    return Digest(rows, spans, lanes, profiles, heat, bands, all_arcs, timelines, wholes)


def _add(binned: Sequence[Extremes], start: int, values: Floats) -> None:
    for extremes in binned:
        extremes.add(start, values)


def _trace(binned: Sequence[Extremes], column: int) -> Trace:
    return Trace.through(*(extremes.trace(column) for extremes in binned))


def _ends(span: range) -> tuple[int, int]:
    return span[0], span[-1]


def _spread(rows: range, count: int) -> Integers:
    return np.unique(np.linspace(*_ends(rows), count).round().astype(np.int64))
