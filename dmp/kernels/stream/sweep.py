"""New rows against every earlier window, with each diagonal taken up where the last append left it.

A tile starts every diagonal with a dot product, which a few rows cannot repay. Here the metric's value
and its error bound are carried from append to append, in *strips* of `LANES` neighbouring diagonals. A
strip stays in registers for all the new rows, and each pair is offered to both of its windows.

A diagonal is never restarted on a schedule. Its error bound only grows, and a dot product replaces it
when it is too large for a key that matters. So the promise holds however long the stream runs.
"""

from typing import NamedTuple

import numpy as np

from dmp.kernels.cpu.metrics import Metric
from dmp.kernels.cpu.network import sort_wires
from dmp.kernels.cpu.shape import LEG
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Flags, Floats, Integers, Reals
from dmp.kernels.simd import any_below, at, at_least, at_most, fma, full, load, sqrt, store
from dmp.kernels.vectors import REGISTER_BYTES, Vector
from dmp.kernels.windows import MARGIN

# Values and errors take half of AVX2's registers, and four chains hide the recurrence's latency.
REGISTERS = 4
LANES = REGISTERS * REGISTER_BYTES // 8
# A leg's error is bounded as if it were a whole one, so a very short leg is run a step at a time.
MIN_LEG = 4
# Rows that are sorted together, in several dimensions: few enough for their distances to stay in the cache.
PATCH = 16
# The error of a value that was never computed. It is finite, so that a flat window's inverse of 0 clears it.
UNKNOWN = 1e300


class Diagonals(NamedTuple):
    """`carried` is shaped (strip, dimension, value or error, lane). A strip's first lane has its largest lag.

    Lags from `nearest` to `farthest` count. `blinds` is `LANES` infinities and then as many zeros.
    A key may err by `floor` units plus `slope` times itself. `nearer` is the sign of a value's change that
    brings a pair nearer. `offered` flags each run of `LANES` places in which a column has taken a partner.
    """

    carried: Reals
    discount: Floats
    most_discount: Floats
    blinds: Floats
    offered: Flags
    nearest: int
    farthest: int
    floor: float
    slope: float
    nearer: float


class Sorting(NamedTuple):
    """A wire of distances for each of `dimensions`. The first `fixed` stay put. `ranks` orders their sum."""

    wires: Floats
    dimensions: Integers
    fixed: int
    merges: Integers
    ranks: Integers


@kernel
def sweep_one(
    metric: Metric, diagonals: Diagonals, start: int, stop: int, by_row: Shortlists, by_column: Shortlists
) -> None:
    """The rows at places `start` to `stop`, in one dimension. Few legs have a pair that could win."""
    carried = diagonals.carried
    for strip in _strips(diagonals, stop):
        lag, state = _lag(diagonals, strip), 2 * LANES * strip
        value, error = load(carried, state, REGISTERS), load(carried, state + LANES, REGISTERS)
        for top in range(max(start, MARGIN + lag - LANES + 1), stop, LEG):
            end = min(top + LEG, stop)
            if end - top >= MIN_LEG:
                leg = _try_leg(metric, diagonals, value, error, top, end, lag, by_row, start, by_column)
                if leg[0]:
                    _, value, error = leg
                    continue
            for i in range(top, end):
                value, error = _step(metric, diagonals, value, error, i, lag, by_row, i - start, by_column)
        store(carried, state, value)
        store(carried, state + LANES, error)


@inlined
def _try_leg(
    metric: Metric,
    diagonals: Diagonals,
    value: Vector,
    error: Vector,
    top: int,
    end: int,
    lag: int,
    by_row: Shortlists,
    start: int,
    by_column: Shortlists,
) -> tuple[bool, Vector, Vector]:
    """The hot loop, which has no test in it. Returns whether no pair could win, and the state after it."""
    grown, margin = error, full(by_row.worst, UNKNOWN / 2, value)
    for i in range(top, end):
        value, grown = metric.step(value, grown, i - 1, i - lag - 1)
        bars = at_least(load(by_column.worst, i - lag, value), at(by_row.worst, i - start))
        margin = at_most(metric.key(value, grown, i, i - lag)[0] - bars, margin)
    error, doubt = metric.leg_error(error, grown, top - 1, top - lag - 1)
    discount = at(diagonals.most_discount, top) + at(diagonals.most_discount, top - lag)
    return not any_below(margin, doubt + discount), value, error


@inlined
def _step(
    metric: Metric,
    diagonals: Diagonals,
    value: Vector,
    error: Vector,
    i: int,
    lag: int,
    by_row: Shortlists,
    row: int,
    by_column: Shortlists,
) -> tuple[Vector, Vector]:
    j = i - lag
    value, error = metric.step(value, error, i - 1, j - 1)
    least = metric.key(fma(error, diagonals.nearer, value), error, i, j)[0]
    bars = at_least(load(by_column.worst, j, value), at(by_row.worst, row))
    if any_below(least, bars + (at(diagonals.most_discount, j) + at(diagonals.discount, i))):
        value, error, keys = _trusted(metric, diagonals, value, error, i, j)
        keys = at_most(keys - load(diagonals.discount, j, keys) - at(diagonals.discount, i), np.inf)
        _offer(diagonals, keys + _blind(diagonals, lag), i, j, by_row, row, by_column, j)
    return value, error


@kernel
def sweep_many(
    metric: Metric,
    diagonals: Diagonals,
    start: int,
    stop: int,
    by_row: Shortlists,
    by_column: Shortlists,
    sorting: Sorting,
) -> None:
    """Likewise in several, where a key is the sum of the roots of the dimensions' keys."""
    wires, stride = sorting.wires, diagonals.discount.shape[1]
    for strip in _strips(diagonals, stop):
        lag = _lag(diagonals, strip)
        for top in range(max(start, MARGIN + lag - LANES + 1), stop, PATCH):
            steps = min(PATCH, stop - top)
            for wire, k in enumerate(sorting.dimensions):
                state = 2 * LANES * (strip * len(sorting.dimensions) + k)
                _fill_wire(metric, diagonals, state, k * stride + top, lag, steps, wires[wire])
            sort_wires(wires, sorting.fixed, steps * LANES, sorting.merges)
            for i in range(top, top + steps):
                j, sums = i - lag, _blind(diagonals, lag)
                for size, wire in enumerate(sorting.ranks):
                    sums = sums + load(wires, wire * wires.shape[1] + (i - top) * LANES, sums)
                    row, column = (i - start) * len(sorting.ranks) + size, size * stride + j
                    _offer(diagonals, sums, i, j, by_row, row, by_column, column)


@inlined
def _fill_wire(
    metric: Metric, diagonals: Diagonals, state: int, top: int, lag: int, steps: int, wire: Floats
) -> None:
    carried, discount = diagonals.carried, diagonals.discount
    value, error = load(carried, state, REGISTERS), load(carried, state + LANES, REGISTERS)
    for i in range(top, top + steps):
        value, error = metric.step(value, error, i - 1, i - lag - 1)
        value, error, keys = _trusted(metric, diagonals, value, error, i, i - lag)
        keys = keys - load(discount, i - lag, keys) - at(discount, i)
        store(wire, (i - top) * LANES, sqrt(at_most(at_least(keys, 0), np.inf)))
    store(carried, state, value)
    store(carried, state + LANES, error)


@inlined
def _strips(diagonals: Diagonals, stop: int) -> range:
    """The oldest windows come first, so that of two equal partners the earlier is kept."""
    return range((min(stop - 1 - MARGIN, diagonals.farthest) - diagonals.nearest) // LANES, -1, -1)


@inlined
def _lag(diagonals: Diagonals, strip: int) -> int:
    return diagonals.nearest + (strip + 1) * LANES - 1


@inlined
def _blind(diagonals: Diagonals, lag: int) -> Vector:
    """inf in the lanes that look too far back, and otherwise 0."""
    return load(diagonals.blinds, LANES - max(lag - diagonals.farthest, 0), REGISTERS)


@inlined
def _trusted(
    metric: Metric, diagonals: Diagonals, value: Vector, error: Vector, i: int, j: int
) -> tuple[Vector, Vector, Vector]:
    """The value, its error and its key, from a dot product if the carried ones are in doubt."""
    keys, doubt = metric.key(value, error, i, j)
    allowed = fma(keys, diagonals.slope, metric.unit(keys) * diagonals.floor)
    # A loud stretch's rounding, seen from a faint one, can overflow the key along with its doubt.
    if any_below(at_most(allowed, UNKNOWN / 2), doubt):
        value, error = metric.direct(i, j, value)
        keys = metric.key(value, error, i, j)[0]
    return value, error, keys


@inlined
def _offer(
    diagonals: Diagonals,
    keys: Vector,
    i: int,
    j: int,
    by_row: Shortlists,
    row: int,
    by_column: Shortlists,
    column: int,
) -> None:
    by_row.offer_to_one(row, keys, j - MARGIN)
    if by_column.offer_to_each(column, keys, i - MARGIN):
        diagonals.offered[j // LANES] = diagonals.offered[(j + LANES - 1) // LANES] = True
