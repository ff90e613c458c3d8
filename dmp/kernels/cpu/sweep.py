"""The one-dimensional kernel: rule pairs out with a cheap bound, and settle the few that remain in fp64.

A *walk* follows a run of neighbouring diagonals down several *bands* of rows that share their
columns. Its hot loop keeps a bound for each lane in registers, and asks only whether any could
beat its row's or its column's best so far. There is no argmin and no store in it.

A band that cannot be ruled out is *settled*: its keys are worked out in fp64 and offered to the
shortlists, and its bounds are made tight again. That is also the error control. A bound that a loud
stretch has left loose stops ruling pairs out, and so gets a fresh start exactly where it needs one.
"""

import numpy as np

from dmp.kernels.cpu.metrics import Metric
from dmp.kernels.cpu.shape import BANDS, LEG, REGISTERS
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.cpu.workspace import (
    ALL_REGISTERS,
    BAR,
    FACTOR,
    FIELDS,
    FIRST,
    SECOND,
    Group,
    Screen,
    Workspace,
    copy_row_points,
    pack_rows,
    row_bar,
    set_column_bars,
    start_walk,
)
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Integers
from dmp.kernels.simd import (
    any_below,
    any_negative,
    at,
    at_most,
    either_negative,
    fma,
    lane_count,
    load,
    rounded_for,
    spread,
    store,
)
from dmp.kernels.vectors import Vector
from dmp.kernels.windows import MARGIN

# Rough costs, to judge whether a screen lets too much through.
STEP_CYCLES, SETTLE_CYCLES, POINT_CYCLES = 3 * ALL_REGISTERS, 150, 2 * REGISTERS


@kernel
def sweep(
    metric: Metric,
    screen: Screen,
    work: Workspace,
    group: Group,
    walks: Integers,
    by_row: Shortlists,
    by_column: Shortlists | None,
    patience: float,
) -> int:
    """Run the walks that start at these columns, and return how many were run.

    It stops once pairs that improved nothing have cost `patience` cycles more than the screen has saved.
    """
    pack_rows(metric, screen, work, group, by_row)
    region, lanes, hop = group.region, lane_count(work.bounds, REGISTERS), screen.hop()
    first, last = group.top + region.lowest, group.top + BANDS * group.height + region.highest
    set_column_bars(
        metric, screen, work, MARGIN + max(first, 0), MARGIN + min(last, region.columns), by_column
    )
    copied = -1
    for done in range(len(walks)):
        column = walks[done]
        step, stop = max(0, 1 - lanes - column) // hop * hop, min(group.height, region.columns - column)
        if step != copied:
            copy_row_points(screen, work, group, metric.window, step)
            copied = step
        start_walk(screen, work, group, metric.window, column, step)
        patience += STEP_CYCLES * (stop - step) / min(hop, 2)
        while step < stop:
            j, steps = MARGIN + column + step, min(hop, stop - step)
            for band in range(BANDS):
                inside = group.top + band * group.height + step < region.rows
                if inside and _is_open(screen, work, band, step, j, by_column):
                    patience -= _settle(metric, screen, work, group, band, step, steps, j, by_row, by_column)
            step = _run(screen, work, MARGIN + column, step, stop, by_column)
        if patience < 0:
            return done + 1
    return len(walks)


@inlined
def _run(screen: Screen, work: Workspace, j: int, step: int, stop: int, by_column: Shortlists | None) -> int:
    """The hot loop: advance to the next test that leaves a lane open, or to `stop`."""
    table, columns, hop = work.table, screen.columns, screen.hop()
    bounds = load(work.bounds, 0, ALL_REGISTERS)
    while step + hop < stop:
        if step % LEG == 0:
            row_slack = spread(work.row_slack, step * BANDS, BANDS, REGISTERS)
            bounds = screen.loosen(bounds, row_slack, load(columns.leg_slack, j + step, REGISTERS))
        leg_end = min(step | (LEG - 1), stop - hop - 1)
        while step <= leg_end:
            for _ in range(hop):
                bounds = screen.advance(
                    bounds,
                    spread(table, step * FIELDS + FIRST, BANDS, REGISTERS),
                    spread(table, step * FIELDS + SECOND, BANDS, REGISTERS),
                    load(columns.first, j + step, REGISTERS),
                    load(columns.second, j + step, REGISTERS),
                )
                step += 1
            bars = spread(table, step * FIELDS + BAR, BANDS, REGISTERS)
            margins = fma(bounds, load(columns.factor, j + step, REGISTERS), bars)
            if by_column is not None:
                factors = spread(table, step * FIELDS + FACTOR, BANDS, REGISTERS)
                column_margins = fma(bounds, factors, load(work.column_bars, j + step, REGISTERS))
                margins = either_negative(margins, column_margins)
            if any_negative(margins):
                store(work.bounds, 0, bounds)
                return step
    return stop


@inlined
def _is_open(
    screen: Screen, work: Workspace, band: int, step: int, j: int, by_column: Shortlists | None
) -> bool:
    bounds = load(work.bounds, band * lane_count(work.bounds, REGISTERS), REGISTERS)
    entry = step * FIELDS + band
    margins = fma(bounds, load(screen.columns.factor, j, bounds), at(work.table, entry + BAR))
    if by_column is not None:
        column_margins = fma(bounds, at(work.table, entry + FACTOR), load(work.column_bars, j, bounds))
        margins = either_negative(margins, column_margins)
    return bool(any_negative(margins))


@inlined
def _settle(
    metric: Metric,
    screen: Screen,
    work: Workspace,
    group: Group,
    band: int,
    step: int,
    steps: int,
    j: int,
    by_row: Shortlists,
    by_column: Shortlists | None,
) -> int:
    """Offer one band's pairs, for so many steps, in fp64. Returns the cycles wasted, if none was taken."""
    i, slot = MARGIN + group.top + band * group.height + step, band * lane_count(work.bounds, REGISTERS)
    bound = load(work.bounds, slot, REGISTERS)
    excluded = load(work.excluded, slot, bound)
    value, error = load(work.value, slot, bound), load(work.error, slot, bound)
    behind, cycles, row_took, column_took = step - work.settled[band], 0, False, False
    for s in range(steps):
        value, error, points = _catch_up(metric, value, error, behind, i + s, j + s, excluded, group.trust)
        behind, cycles = 1, cycles + SETTLE_CYCLES + POINT_CYCLES * points
        keys = at_most(metric.key(value, error, i + s, j + s)[0] + excluded, np.inf)
        row_took |= by_row.offer_to_one(i + s, keys, j + s - MARGIN)
        if by_column is not None:
            column_took |= by_column.offer_to_each(j + s, keys, i + s - MARGIN)
    work.settled[band] = step + steps - 1
    store(work.value, slot, value)
    store(work.error, slot, error)
    store(work.bounds, slot, screen.tighten(bound, value, error, i, j) + rounded_for(work.bounds, excluded))
    if row_took:
        work.table[step * FIELDS + BAR + band] = row_bar(metric, screen, by_row, i)
    if column_took:
        set_column_bars(
            metric, screen, work, j, j + steps - 1 + lane_count(work.bounds, REGISTERS), by_column
        )
    return 0 if row_took or column_took else cycles


@inlined
def _catch_up(
    metric: Metric, value: Vector, error: Vector, behind: int, i: int, j: int, excluded: Vector, trust: float
) -> tuple[Vector, Vector, int]:
    """A value at (i, j) whose key can be trusted, its error, and how many points it took."""
    # Good pairs come in runs, so the band's last value is often only a few steps behind.
    if behind <= 1 + metric.window // 3:
        for back in range(behind, 0, -1):
            value, error = metric.step(value, error, i - back, j - back)
        keys, doubt = metric.key(value, error, i, j)
        if not any_below(metric.unit(keys) * trust, doubt + excluded):
            return value, error, behind
    value, error = metric.direct(i, j, value)
    return value, error, metric.window
