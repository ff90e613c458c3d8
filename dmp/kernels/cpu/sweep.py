"""The one-dimensional kernel: rule pairs out in vectors, and settle the few that remain in fp64.

A *walk* follows a run of neighbouring diagonals down several *bands* of rows that share their
columns. Its hot loop holds a bound for each lane in registers, and asks only whether any could
beat its row's or its column's best so far. There is no argmin and no store in it. A lane that
could is *settled*: its key is worked out in fp64, offered to both shortlists, and its bound is
made tight again. That is also the error control: a bound that a loud stretch has left loose stops
ruling pairs out, so it gets settled from a fresh dot product, exactly where that is needed.
"""

from typing import NamedTuple

import numpy as np

from dmp.kernels.cpu.metrics import Metric, Reals, Stream
from dmp.kernels.cpu.region import Region
from dmp.kernels.cpu.shape import BANDS, LEG, MARGIN, REGISTERS
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.simd import (
    Vector,
    any_negative,
    either_negative,
    fma,
    full,
    lane_count,
    load,
    lowest_lane,
    negative_lanes,
    spread,
    store,
)

ALL_REGISTERS = BANDS * REGISTERS
# The bands' terms are interleaved, so that a step reads one run of memory.
FIRST, SECOND, FACTOR, BAR, FIELDS = (field * BANDS for field in range(5))
# Rough cycles, for judging whether a screen lets too much through.
SETTLE_CYCLES, STEP_CYCLES = 40, 2 * ALL_REGISTERS


class Screen(NamedTuple):
    """A tile in one float type, with the memory that a walk works in."""

    rows: Stream
    columns: Stream
    shrink: float
    table: Reals
    slack: Reals
    row_points: Reals
    bounds: Reals
    column_bars: Reals


class Settled(NamedTuple):
    """For each lane of the walk, the last step at which its value was known in fp64."""

    step: Integers
    value: Floats
    error: Floats


class Group(NamedTuple):
    """`BANDS` bands of `height` rows, from row `top`. A key must improve by `tolerance` to count."""

    region: Region
    top: int
    height: int
    tolerance: float
    trust: float


@kernel
def sweep(
    metric: Metric,
    screen: Screen,
    settled: Settled,
    group: Group,
    walks: Integers,
    by_row: Shortlists,
    by_column: Shortlists | None,
    patience: float,
) -> int:
    """Run the walks that start at these columns, and return how many were run.

    It stops early when it has spent more than `patience` cycles, beyond the time of the walks
    themselves, on pairs that improved nothing.
    """
    _pack_rows(metric, screen, group, by_row)
    lanes = lane_count(screen.bounds, REGISTERS)
    if by_column is not None:
        region, bottom = group.region, group.top + BANDS * group.height
        for j in range(max(group.top + region.lowest, 0), min(bottom + region.highest, region.columns)):
            screen.column_bars[MARGIN + j] = _bar(metric, metric.columns, screen.columns, by_column, MARGIN + j, group)
    copied = -1
    for done in range(len(walks)):
        column = walks[done]
        step, stop = max(0, 1 - lanes - column), min(group.height, group.region.columns - column)
        if step != copied:
            _copy_row_points(metric, screen, group, step)
            copied = step
        _start(metric, screen, settled, group, column, step)
        patience += STEP_CYCLES * (stop - step)
        while step < stop:
            patience -= _settle_step(metric, screen, settled, group, column, step, by_row, by_column)
            step = _run(metric, screen, MARGIN + column, step, stop, by_column)
        if patience < 0:
            return done + 1
    return len(walks)


@inlined
def _run(metric: Metric, screen: Screen, j: int, step: int, stop: int, by_column: Shortlists | None) -> int:
    """The hot loop: advance to the next step with a lane that cannot be ruled out."""
    table, columns = screen.table, screen.columns
    bounds = load(screen.bounds, 0, ALL_REGISTERS)
    while True:
        bounds = metric.advance(
            bounds,
            spread(table, step * FIELDS + FIRST, BANDS, REGISTERS),
            spread(table, step * FIELDS + SECOND, BANDS, REGISTERS),
            load(columns.first, j + step, REGISTERS),
            load(columns.second, j + step, REGISTERS),
            screen.shrink,
        )
        step += 1
        if step == stop:
            return step
        if step % LEG == 0:
            bounds = _loosen(metric, screen, bounds, j, step)
        margins = fma(bounds, load(columns.factor, j + step, REGISTERS), spread(table, step * FIELDS + BAR, BANDS, REGISTERS))
        if by_column is not None:
            factors = spread(table, step * FIELDS + FACTOR, BANDS, REGISTERS)
            margins = either_negative(margins, fma(bounds, factors, load(screen.column_bars, j + step, REGISTERS)))
        if any_negative(margins):
            store(screen.bounds, 0, bounds)
            return step


@inlined
def _loosen(metric: Metric, screen: Screen, bounds: Vector, j: int, step: int) -> Vector:
    row_slack = spread(screen.slack, step * BANDS, BANDS, REGISTERS)
    return metric.loosen(bounds, row_slack, load(screen.columns.leg_slack, j + step, REGISTERS))


@inlined
def _start(metric: Metric, screen: Screen, settled: Settled, group: Group, column: int, step: int) -> None:
    columns, j = screen.columns, MARGIN + column + step
    sums, level = full(screen.bounds, 0, ALL_REGISTERS), load(columns.level, j, REGISTERS)
    for t in range(metric.window):
        row_points = spread(screen.row_points, t * BANDS, BANDS, REGISTERS)
        sums = metric.start(sums, row_points, load(columns.points, j + t, REGISTERS), level)
    row_slack = spread(screen.slack, step * BANDS, BANDS, REGISTERS)
    bounds = metric.started(sums, row_slack, columns, load(columns.start_slack, j, REGISTERS))
    store(screen.bounds, 0, _loosen(metric, screen, bounds, MARGIN + column, step))
    lanes = lane_count(screen.bounds, REGISTERS)
    for slot in range(BANDS * lanes):
        settled.step[slot] = -metric.window
        if not _counts(group, column, slot // lanes, slot % lanes):
            screen.bounds[slot] = metric.no_bound()


@inlined
def _counts(group: Group, column: int, band: int, lane: int) -> bool:
    return group.region.lowest <= column + lane - (group.top + band * group.height) <= group.region.highest


@inlined
def _settle_step(
    metric: Metric,
    screen: Screen,
    settled: Settled,
    group: Group,
    column: int,
    step: int,
    by_row: Shortlists,
    by_column: Shortlists | None,
) -> int:
    """Settle the lanes that one step cannot rule out. Returns the cycles wasted."""
    lanes, wasted = lane_count(screen.bounds, REGISTERS), 0
    first = MARGIN + column + step
    for band in range(BANDS):
        i, entry = MARGIN + group.top + band * group.height + step, step * FIELDS + band
        bounds = load(screen.bounds, band * lanes, REGISTERS)
        margins = fma(bounds, load(screen.columns.factor, first, REGISTERS), screen.table[entry + BAR])
        if by_column is not None:
            column_margins = fma(bounds, screen.table[entry + FACTOR], load(screen.column_bars, first, REGISTERS))
            margins = either_negative(margins, column_margins)
        open_lanes = negative_lanes(margins)
        while open_lanes:
            lane = lowest_lane(open_lanes)
            open_lanes &= open_lanes - 1
            j, slot = first + lane, band * lanes + lane
            if np.isnan(screen.rows.factor[i] + screen.columns.factor[j]) or not _counts(group, column, band, lane):
                continue
            key, cycles = _settle(metric, settled, slot, step, i, j, group.trust)
            screen.bounds[slot] = metric.bound(settled.value[slot], settled.error[slot], screen.rows, screen.columns, i, j)
            if key < metric.to_beat(by_row.worst(i), group.tolerance):
                by_row.insert(i, key, j - MARGIN)
                screen.table[entry + BAR] = _bar(metric, metric.rows, screen.rows, by_row, i, group)
                cycles = 0
            if by_column is not None:
                if key < metric.to_beat(by_column.worst(j), group.tolerance):
                    by_column.insert(j, key, i - MARGIN)
                    screen.column_bars[j] = _bar(metric, metric.columns, screen.columns, by_column, j, group)
                    cycles = 0
            wasted += cycles
    return wasted


@inlined
def _settle(metric: Metric, settled: Settled, slot: int, step: int, i: int, j: int, trust: float) -> tuple[float, int]:
    """One lane's key, and its cost. Good pairs come in runs, so the lane's last value is often a step away."""
    behind = step - settled.step[slot]
    value, error = settled.value[slot], settled.error[slot]
    key, doubt, cycles = 0.0, np.inf, SETTLE_CYCLES
    if behind <= 1 + metric.window // 16:
        for back in range(behind, 0, -1):
            value, error = metric.step(value, error, i - back, j - back)
        key, doubt = metric.key(value, error, i, j)
    if doubt > trust:
        value, error = metric.direct(i, j)
        key, cycles = metric.key(value, error, i, j)[0], cycles + metric.window // 4
    settled.step[slot], settled.value[slot], settled.error[slot] = step, value, error
    return key, cycles


@inlined
def _bar(metric: Metric, terms: tuple, stream: Stream, best: Shortlists, position: int, group: Group) -> float:
    key = metric.to_beat(best.worst(position), group.tolerance)
    closed = key <= 0 or np.isnan(stream.factor[position])
    return np.inf if closed else metric.bar(key, terms, stream, position)


@inlined
def _pack_rows(metric: Metric, screen: Screen, group: Group, by_row: Shortlists) -> None:
    rows = screen.rows
    for band in range(BANDS):
        for step in range(group.height):
            i, entry = MARGIN + min(group.top + band * group.height + step, group.region.rows), step * FIELDS + band
            screen.table[entry + FIRST], screen.table[entry + SECOND] = rows.first[i], rows.second[i]
            screen.table[entry + FACTOR] = rows.factor[i]
            screen.table[entry + BAR] = _bar(metric, metric.rows, rows, by_row, i, group)
            screen.slack[step * BANDS + band] = rows.leg_slack[i]


@inlined
def _copy_row_points(metric: Metric, screen: Screen, group: Group, step: int) -> None:
    for band in range(BANDS):
        i = MARGIN + min(group.top + band * group.height + step, group.region.rows)
        for t in range(metric.window):
            screen.row_points[t * BANDS + band] = metric.row_point(screen.rows, i, t)
