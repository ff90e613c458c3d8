"""All that a page keeps of a profile and its series. Its size is bounded, and it takes one pass over each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dmp.kernels.rules import Floats, Integers
from dmp.plot.extremes import Extremes, Trace
from dmp.plot.pooling import PooledMatrix
from dmp.plot.subject import Mark, Subject
from dmp.plot.timeline import Timeline

# A bin is two points, of 32 bytes each in a page. A line has several bins to a pixel, to allow a zoom.
BINS_PER_LINE, BINS_PER_PAGE = 2**13, 3 * 2**13
# For the surroundings of all marked windows together.
DETAIL_BINS = 2**14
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
    """`profiles` go by subspace size, and `heat` has a column for each size in `bands`."""

    rows: range
    spans: dict[str, range]
    lanes: dict[Lane, Trace]
    profiles: dict[int, Trace]
    heat: Extremes
    bands: Integers
    arcs: Arcs
    timelines: dict[str, Timeline]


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

    def bins_for(name: str, span: range, columns: int) -> list[Extremes]:
        """The whole span, and in finer bins what surrounds each mark in it."""
        around = [
            range(max(row - 2 * window, span.start), min(row + 3 * window, span.stop))
            for where, row in marked
            if where == name and row in span
        ]
        return [
            Extremes(span, min(BINS_PER_LINE, BINS_PER_PAGE // lines), columns),
            *(Extremes(near, max(DETAIL_BINS // (lines * len(marked)), 1), columns) for near in around),
        ]

    lanes: dict[Lane, Trace] = {}
    for name, span in spans.items():
        binned = bins_for(name, span, len(columns))
        for chunk in subject.chunks(span, subject.dimensions):
            _add(binned, chunk.start, subject.points(name, chunk)[:, columns])
        lanes |= {Lane(name, column): _trace(binned, k) for k, column in enumerate(columns)}

    binned, arcs = bins_for("series", rows, len(sizes)), []
    bands = np.unique(np.linspace(1, subject.dimensions, HEAT_BANDS).round().astype(np.int64))
    heat, sampled = Extremes(rows, HEAT_BINS, len(bands)), _spread(rows, ARCS)
    for chunk in subject.chunks(rows, subject.dimensions * subject.rules.neighbors):
        distance, index = subject.nearest(chunk)
        if subject.dimensions > 1:
            heat.add(chunk.start, distance[:, bands - 1])
        _add(binned, chunk.start, distance[:, [size - 1 for size in sizes]])
        distance, index = distance[:, sizes[-1] - 1], index[:, sizes[-1] - 1]
        at = sampled[(chunk.start <= sampled) & (sampled < chunk.stop)] - chunk.start
        at = at[index[at] >= 0]
        arcs.append(Arcs(chunk.start + at, index[at]))
        if pool:
            pool.add_nearest(chunk, distance, index)
    profiles = {size: _trace(binned, k) for k, size in enumerate(sizes)}

    timelines = {}
    for name, span in spans.items():
        drawn = [trace.at for lane, trace in lanes.items() if lane.name == name]
        drawn += [trace.at for trace in profiles.values() if name == "series"]
        ends = [
            end for where, row in marked if where == name for end in (row, row + window - 1) if end in span
        ]
        timelines[name] = Timeline(subject, name, np.unique(np.concatenate([*drawn, [*ends, *_ends(span)]])))
    all_arcs = Arcs(*map(np.concatenate, zip(*arcs, strict=True)))
    return Digest(rows, spans, lanes, profiles, heat, bands, all_arcs, timelines)


def _add(binned: Sequence[Extremes], start: int, values: Floats) -> None:
    for extremes in binned:
        extremes.add(start, values)


def _trace(binned: Sequence[Extremes], column: int) -> Trace:
    return Trace.through(*(extremes.trace(column) for extremes in binned))


def _ends(span: range) -> tuple[int, int]:
    return span[0], span[-1]


def _spread(rows: range, count: int) -> Integers:
    return np.unique(np.linspace(*_ends(rows), count).round().astype(np.int64))
