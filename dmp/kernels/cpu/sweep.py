"""The kernel for one dimension: rule pairs out with a cheap bound, and evaluate the few that remain in fp64.

    cov[i+1, j+1] = cov[i, j] + df[i]·dg[j] + dg[i]·df[j]        (or that of d²: see `metrics`)

A *walk* follows a band of neighbouring diagonals down several *strips* of rows that share their
columns. Its hot loop keeps a bound for each lane in registers, and asks only whether any could
beat its row's or its column's best so far. There is no argmin and no store in it.

A strip that cannot be ruled out is evaluated: its keys are worked out in fp64 and offered to the
shortlists, and its bounds are made tight again. That is also the error control. A bound that large
values have left loose stops ruling pairs out, and so gets a fresh start exactly where it needs one.
"""

from typing import NamedTuple

import numpy as np

from dmp.kernels.cpu.metrics import Metric
from dmp.kernels.cpu.screens import CorrelationScreen, DifferenceScreen
from dmp.kernels.cpu.shape import LEG, MAX_LANES, REGISTERS, STRIPS
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.region import Region
from dmp.kernels.rules import Integers, Reals
from dmp.kernels.simd import (
    any_below,
    any_negative,
    at,
    at_most,
    either_negative,
    first_of,
    fma,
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

ALL_REGISTERS = STRIPS * REGISTERS
# The strips' terms are interleaved in one table, so that a step reads one run of memory.
FIRST, SECOND, FACTOR, THRESHOLD, FIELDS = (field * STRIPS for field in range(5))
# Rough costs, to judge whether a screen lets too much through.
STEP_CYCLES, EVALUATE_CYCLES, POINT_CYCLES = 3 * ALL_REGISTERS, 150, 2 * REGISTERS


class RowStrips(NamedTuple):
    """`STRIPS` strips of `height` rows each, from row `top`. A key's error may reach `max_error` units."""

    region: Region
    top: int
    height: int
    max_error: float


class WalkWorkspace(NamedTuple):
    """A walk's scratch arrays. For each lane, `excluded` is 0, or NaN if its diagonal does not count.

    `value` and `error` are each strip's, as of the step at which it was last `evaluated`.
    """

    table: Reals
    row_slack: Reals
    row_points: Reals
    column_thresholds: Reals
    bounds: Reals
    excluded: Reals
    value: Reals
    error: Reals
    evaluated: Integers

    @classmethod
    def of(cls, screen: Screen, height: int, window: int) -> "WalkWorkspace":
        closed = np.full_like(screen.columns.factor, np.inf)
        table, slack, points, bounds = (
            aligned_zeros(size, closed.dtype.type)
            for size in (height * FIELDS, height * STRIPS, window * STRIPS, MAX_LANES * STRIPS)
        )
        excluded, value, error = aligned_zeros(3 * MAX_LANES * STRIPS, np.float64).reshape(3, -1)
        return cls(table, slack, points, closed, bounds, excluded, value, error, np.zeros(STRIPS, np.int64))


@kernel
def sweep(
    metric: Metric,
    screen: Screen,
    work: WalkWorkspace,
    strips: RowStrips,
    walks: Integers,
    by_row: Shortlists,
    by_column: Shortlists | None,
    budget: float,
) -> int:
    """Run the walks that start at these columns, and return how many were run.

    It stops once pairs that improved nothing have cost `budget` cycles more than the screen has saved.
    """
    _pack_rows(metric, screen, work, strips, by_row)
    region, lanes, hop = strips.region, lane_count(work.bounds, REGISTERS), screen.hop()
    first, last = strips.top + region.lowest, strips.top + STRIPS * strips.height + region.highest
    _set_column_thresholds(
        metric, screen, work, MARGIN + max(first, 0), MARGIN + min(last, region.columns), by_column
    )
    copied = -1
    for done in range(len(walks)):
        column = walks[done]
        step, stop = max(0, 1 - lanes - column) // hop * hop, min(strips.height, region.columns - column)
        if step != copied:
            _copy_row_points(screen, work, strips, metric.window, step)
            copied = step
        _start_walk(screen, work, strips, metric.window, column, step)
        budget += STEP_CYCLES * (stop - step) / min(hop, 2)
        while step < stop:
            j, steps = MARGIN + column + step, min(hop, stop - step)
            for strip in range(STRIPS):
                inside = strips.top + strip * strips.height + step < region.rows
                if inside and _is_open(screen, work, strip, step, j, by_column):
                    budget -= _evaluate(
                        metric, screen, work, strips, strip, step, steps, j, by_row, by_column
                    )
            step = _run(screen, work, MARGIN + column, step, stop, by_column)
        if budget < 0:
            return done + 1
    return len(walks)


@inlined
def _run(
    screen: Screen, work: WalkWorkspace, j: int, step: int, stop: int, by_column: Shortlists | None
) -> int:
    """The hot loop: advance to the next test that leaves a lane open, or to `stop`."""
    table, columns, hop = work.table, screen.columns, screen.hop()
    bounds = load(work.bounds, 0, ALL_REGISTERS)
    while step + hop < stop:
        if step % LEG == 0:
            row_slack = spread(work.row_slack, step * STRIPS, STRIPS, REGISTERS)
            bounds = screen.loosen(bounds, row_slack, load(columns.leg_slack, j + step, REGISTERS))
        leg_end = min(step | (LEG - 1), stop - hop - 1)
        while step <= leg_end:
            for _ in range(hop):
                bounds = screen.advance(
                    bounds,
                    spread(table, step * FIELDS + FIRST, STRIPS, REGISTERS),
                    spread(table, step * FIELDS + SECOND, STRIPS, REGISTERS),
                    load(columns.first, j + step, REGISTERS),
                    load(columns.second, j + step, REGISTERS),
                )
                step += 1
            thresholds = spread(table, step * FIELDS + THRESHOLD, STRIPS, REGISTERS)
            margins = fma(bounds, load(columns.factor, j + step, REGISTERS), thresholds)
            if by_column is not None:
                factors = spread(table, step * FIELDS + FACTOR, STRIPS, REGISTERS)
                column_margins = fma(bounds, factors, load(work.column_thresholds, j + step, REGISTERS))
                margins = either_negative(margins, column_margins)
            if any_negative(margins):
                store(work.bounds, 0, bounds)
                return step
    return stop


@inlined
def _is_open(
    screen: Screen, work: WalkWorkspace, strip: int, step: int, j: int, by_column: Shortlists | None
) -> bool:
    bounds = load(work.bounds, strip * lane_count(work.bounds, REGISTERS), REGISTERS)
    entry = step * FIELDS + strip
    margins = fma(bounds, load(screen.columns.factor, j, bounds), at(work.table, entry + THRESHOLD))
    if by_column is not None:
        column_margins = fma(bounds, at(work.table, entry + FACTOR), load(work.column_thresholds, j, bounds))
        margins = either_negative(margins, column_margins)
    return bool(any_negative(margins))


@inlined
def _evaluate(
    metric: Metric,
    screen: Screen,
    work: WalkWorkspace,
    strips: RowStrips,
    strip: int,
    step: int,
    steps: int,
    j: int,
    by_row: Shortlists,
    by_column: Shortlists | None,
) -> int:
    """Offer one strip's pairs, for so many steps, in fp64. Returns the cycles wasted, if none was taken."""
    i, slot = MARGIN + strips.top + strip * strips.height + step, strip * lane_count(work.bounds, REGISTERS)
    bound = load(work.bounds, slot, REGISTERS)
    excluded = load(work.excluded, slot, bound)
    value, error = load(work.value, slot, bound), load(work.error, slot, bound)
    behind, cycles, row_took, column_took = step - work.evaluated[strip], 0, False, False
    limit = strips.max_error
    for s in range(steps):
        value, error, points = _catch_up(metric, value, error, behind, i + s, j + s, excluded, limit)
        behind, cycles = 1, cycles + EVALUATE_CYCLES + POINT_CYCLES * points
        keys = at_most(metric.key(value, error, i + s, j + s)[0] + excluded, np.inf)
        row_took |= by_row.offer_to_one(i + s, keys, j + s - MARGIN)
        if by_column is not None:
            column_took |= by_column.offer_to_each(j + s, keys, i + s - MARGIN)
    work.evaluated[strip] = step + steps - 1
    store(work.value, slot, value)
    store(work.error, slot, error)
    store(work.bounds, slot, screen.tighten(bound, value, error, i, j) + rounded_for(work.bounds, excluded))
    if row_took:
        work.table[step * FIELDS + THRESHOLD + strip] = _row_threshold(metric, screen, by_row, i)
    if column_took:
        _set_column_thresholds(
            metric, screen, work, j, j + steps - 1 + lane_count(work.bounds, REGISTERS), by_column
        )
    return 0 if row_took or column_took else cycles


@inlined
def _catch_up(
    metric: Metric, value: Vector, error: Vector, behind: int, i: int, j: int, excluded: Vector, limit: float
) -> tuple[Vector, Vector, int]:
    """A value at (i, j) whose key is accurate enough, its error, and how many points it took."""
    # Good pairs come in runs, so the strip's last value is often only a few steps behind.
    if behind <= 1 + metric.window // 3:
        for back in range(behind, 0, -1):
            value, error = metric.step(value, error, i - back, j - back)
        keys, key_error = metric.key(value, error, i, j)
        if not any_below(metric.unit(keys) * limit, key_error + excluded):
            return value, error, behind
    value, error = metric.direct(i, j, value)
    return value, error, metric.window


@inlined
def _set_column_thresholds(
    metric: Metric, screen: Screen, work: WalkWorkspace, start: int, stop: int, by_column: Shortlists | None
) -> None:
    if by_column is not None:
        size = full(work.bounds, 0, REGISTERS)
        for j in range(start - screen.hop() + 1, stop, lane_count(work.bounds, size)):
            thresholds = screen.thresholds(by_column.worst, metric.columns, screen.columns, j, size)
            store(work.column_thresholds, j, thresholds)


@inlined
def _start_walk(
    screen: Screen, work: WalkWorkspace, strips: RowStrips, window: int, column: int, step: int
) -> None:
    """Bound the first pair of every lane by a dot product."""
    lanes = lane_count(work.bounds, REGISTERS)
    for strip in range(STRIPS):
        work.evaluated[strip] = -window
        first_diagonal = column - (strips.top + strip * strips.height)
        for lane in range(lanes):
            counts = strips.region.lowest <= first_diagonal + lane <= strips.region.highest
            work.excluded[strip * lanes + lane] = 0.0 if counts else np.nan
    columns, j = screen.columns, MARGIN + column + step
    sums, level = full(work.bounds, 0, ALL_REGISTERS), load(columns.level, j, REGISTERS)
    for t in range(window - screen.hop() + 1):
        row_points = spread(work.row_points, t * STRIPS, STRIPS, REGISTERS)
        sums = screen.add_point(sums, row_points, load(columns.points, j + t, REGISTERS), level)
    row_slack = spread(work.row_slack, step * STRIPS, STRIPS, REGISTERS)
    bounds = screen.start(sums, row_slack, load(columns.start_slack, j, REGISTERS))
    bounds = screen.loosen(bounds, row_slack, load(columns.leg_slack, j, REGISTERS))
    store(work.bounds, 0, bounds + rounded_for(work.bounds, load(work.excluded, 0, bounds)))


@inlined
def _row_threshold(metric: Metric, screen: Screen, by_row: Shortlists, i: int) -> Vector:
    return first_of(screen.thresholds(by_row.worst, metric.rows, screen.rows, i, full(by_row.worst, 0, 1)))


@inlined
def _pack_rows(
    metric: Metric, screen: Screen, work: WalkWorkspace, strips: RowStrips, by_row: Shortlists
) -> None:
    rows, table = screen.rows, work.table
    for strip in range(STRIPS):
        for step in range(strips.height):
            # Strips that run past the tile repeat a missing window.
            i = MARGIN + min(strips.top + strip * strips.height + step, strips.region.rows)
            entry = step * FIELDS + strip
            table[entry + FIRST], table[entry + SECOND] = at(rows.first, i), at(rows.second, i)
            table[entry + FACTOR] = at(rows.factor, i)
            table[entry + THRESHOLD] = _row_threshold(metric, screen, by_row, i)
            work.row_slack[step * STRIPS + strip] = at(rows.leg_slack, i)


@inlined
def _copy_row_points(screen: Screen, work: WalkWorkspace, strips: RowStrips, window: int, step: int) -> None:
    for strip in range(STRIPS):
        i = MARGIN + min(strips.top + strip * strips.height + step, strips.region.rows)
        for t in range(window - screen.hop() + 1):
            work.row_points[t * STRIPS + strip] = screen.row_point(i, t)
