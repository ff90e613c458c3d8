"""What a walk of one dimension works in, and how that is filled. `sweep` explains the words."""

from typing import NamedTuple

import numpy as np

from dmp.kernels.cpu.metrics import Metric
from dmp.kernels.cpu.screens import CorrelationScreen, DifferenceScreen
from dmp.kernels.cpu.shape import BANDS, MAX_LANES, REGISTERS
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.jit import inlined
from dmp.kernels.region import Region
from dmp.kernels.rules import Integers, Reals
from dmp.kernels.simd import (
    at,
    first_of,
    full,
    lane_count,
    load,
    rounded_for,
    spread,
    store,
)
from dmp.kernels.vectors import Vector, aligned_zeros
from dmp.kernels.windows import MARGIN

Screen = CorrelationScreen | DifferenceScreen

ALL_REGISTERS = BANDS * REGISTERS
# The bands' terms are interleaved in one table, so that a step reads one run of memory.
FIRST, SECOND, FACTOR, BAR, FIELDS = (field * BANDS for field in range(5))


class Group(NamedTuple):
    """`BANDS` bands of `height` rows each, from row `top`. A key's error may reach `trust` units."""

    region: Region
    top: int
    height: int
    trust: float


class Workspace(NamedTuple):
    """What a walk works in. For each lane, `excluded` is 0, or NaN if its diagonal does not count.

    `value` and `error` are each band's, as of the step at which it was last `settled`.
    """

    table: Reals
    row_slack: Reals
    row_points: Reals
    column_bars: Reals
    bounds: Reals
    excluded: Reals
    value: Reals
    error: Reals
    settled: Integers

    @classmethod
    def of(cls, screen: Screen, height: int, window: int) -> "Workspace":
        closed = np.full_like(screen.columns.factor, np.inf)
        table, slack, points, bounds = (
            aligned_zeros(size, closed.dtype.type)
            for size in (height * FIELDS, height * BANDS, window * BANDS, MAX_LANES * BANDS)
        )
        excluded, value, error = aligned_zeros(3 * MAX_LANES * BANDS, np.float64).reshape(3, -1)
        return cls(table, slack, points, closed, bounds, excluded, value, error, np.zeros(BANDS, np.int64))


@inlined
def set_column_bars(
    metric: Metric, screen: Screen, work: Workspace, start: int, stop: int, by_column: Shortlists | None
) -> None:
    if by_column is not None:
        size = full(work.bounds, 0, REGISTERS)
        for j in range(start - screen.hop() + 1, stop, lane_count(work.bounds, size)):
            store(work.column_bars, j, screen.bars(by_column.worst, metric.columns, screen.columns, j, size))


@inlined
def start_walk(screen: Screen, work: Workspace, group: Group, window: int, column: int, step: int) -> None:
    """Bound the first pair of every lane by a dot product."""
    lanes = lane_count(work.bounds, REGISTERS)
    for band in range(BANDS):
        work.settled[band] = -window
        first_diagonal = column - (group.top + band * group.height)
        for lane in range(lanes):
            counts = group.region.lowest <= first_diagonal + lane <= group.region.highest
            work.excluded[band * lanes + lane] = 0.0 if counts else np.nan
    columns, j = screen.columns, MARGIN + column + step
    sums, level = full(work.bounds, 0, ALL_REGISTERS), load(columns.level, j, REGISTERS)
    for t in range(window - screen.hop() + 1):
        row_points = spread(work.row_points, t * BANDS, BANDS, REGISTERS)
        sums = screen.add_point(sums, row_points, load(columns.points, j + t, REGISTERS), level)
    row_slack = spread(work.row_slack, step * BANDS, BANDS, REGISTERS)
    bounds = screen.start(sums, row_slack, load(columns.start_slack, j, REGISTERS))
    bounds = screen.loosen(bounds, row_slack, load(columns.leg_slack, j, REGISTERS))
    store(work.bounds, 0, bounds + rounded_for(work.bounds, load(work.excluded, 0, bounds)))


@inlined
def row_bar(metric: Metric, screen: Screen, by_row: Shortlists, i: int) -> Vector:
    return first_of(screen.bars(by_row.worst, metric.rows, screen.rows, i, full(by_row.worst, 0, 1)))


@inlined
def pack_rows(metric: Metric, screen: Screen, work: Workspace, group: Group, by_row: Shortlists) -> None:
    rows, table = screen.rows, work.table
    for band in range(BANDS):
        for step in range(group.height):
            # Bands that run past the tile repeat a missing window.
            i = MARGIN + min(group.top + band * group.height + step, group.region.rows)
            entry = step * FIELDS + band
            table[entry + FIRST], table[entry + SECOND] = at(rows.first, i), at(rows.second, i)
            table[entry + FACTOR] = at(rows.factor, i)
            table[entry + BAR] = row_bar(metric, screen, by_row, i)
            work.row_slack[step * BANDS + band] = at(rows.leg_slack, i)


@inlined
def copy_row_points(screen: Screen, work: Workspace, group: Group, window: int, step: int) -> None:
    for band in range(BANDS):
        i = MARGIN + min(group.top + band * group.height + step, group.region.rows)
        for t in range(window - screen.hop() + 1):
            work.row_points[t * BANDS + band] = screen.row_point(i, t)
