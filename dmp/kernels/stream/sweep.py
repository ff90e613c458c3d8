"""The kernel of a short append: new rows against every earlier window, by the recurrence of a tile.

    cov[i+1, j+1] = cov[i, j] + df[i]·dg[j] + dg[i]·df[j]        (or that of d²: see `cpu.metrics`)

A tile starts every diagonal with a dot product, which a few rows cannot repay. Here the metric's value
and its error bound are carried from append to append, in *bands* of `LANES` neighbouring diagonals. A
band stays in registers for all the new rows, and each pair is offered to both of its windows.

A diagonal is never restarted on a schedule. Its error bound only grows, and a dot product replaces it
when it is too large for a key that matters. So the promise holds however long the stream runs.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.cpu.metrics import Metric
from dmp.kernels.cpu.network import SortingNetwork, sort_wires
from dmp.kernels.cpu.shape import LEG
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Flags, Floats, Reals, Rules
from dmp.kernels.simd import any_below, at, at_least, at_most, fma, full, load, sqrt, store
from dmp.kernels.tolerances import key_tolerance
from dmp.kernels.vectors import REGISTER_BYTES, Vector, aligned_zeros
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
    """Each diagonal's value and error so far, `carried` as (band, dimension, value or error, lane).

    Lags from `nearest` to `farthest` count, and a band's first lane has its largest. `lane_masks` is `LANES`
    infinities and then as many zeros. `floor` and `slope` are the `key_tolerance`. `nearer` is the sign of a
    change that brings a pair nearer. `offered` flags each run of `LANES` columns that has taken a partner.
    """

    carried: Reals
    discount: Floats
    leg_discount: Floats
    lane_masks: Floats
    offered: Flags
    nearest: int
    farthest: int
    floor: float
    slope: float
    nearer: float

    @classmethod
    def of(cls, discount: Floats, leg_discount: Floats, rules: Rules) -> Self:
        assert rules.exclusion is not None
        dimensions, places = discount.shape
        farthest = places if rules.history is None else min(rules.history, places)
        shape = farthest // LANES + 1, dimensions, 2, LANES
        carried = aligned_zeros(math.prod(shape), np.float64).reshape(shape)
        carried[:, :, 1] = UNKNOWN
        masks, offered = np.repeat([np.inf, 0], LANES), np.zeros(places // LANES + 1, bool)
        limits = rules.exclusion + 1, farthest, *key_tolerance(rules.normalize, dimensions)
        return cls(carried, discount, leg_discount, masks, offered, *limits, 1.0 if rules.normalize else -1.0)


class NewRows(NamedTuple):
    """The rows at places `start` to `stop`, with their shortlists and those of every column."""

    start: int
    stop: int
    by_row: Shortlists
    by_column: Shortlists


@kernel
def sweep_one(metric: Metric, diagonals: Diagonals, new: NewRows) -> None:
    """In one dimension, where few legs have a pair that could win."""
    carried = diagonals.carried
    for band in _bands(diagonals, new.stop):
        lag, state = _lag(diagonals, band), 2 * LANES * band
        value, error = load(carried, state, REGISTERS), load(carried, state + LANES, REGISTERS)
        for top in range(max(new.start, MARGIN + lag - LANES + 1), new.stop, LEG):
            end = min(top + LEG, new.stop)
            if end - top >= MIN_LEG:
                leg = _try_leg(metric, diagonals, new, value, error, range(top, end), lag)
                if leg[0]:
                    _, value, error = leg
                    continue
            for i in range(top, end):
                value, error = _step(metric, diagonals, new, value, error, i, i - lag)
        store(carried, state, value)
        store(carried, state + LANES, error)


@inlined
def _try_leg(
    metric: Metric, diagonals: Diagonals, new: NewRows, value: Vector, error: Vector, rows: range, lag: int
) -> tuple[bool, Vector, Vector]:
    """The hot loop, which has no test in it. Returns whether no pair could win, and the state after it."""
    top, grown, margin = rows.start, error, full(new.by_row.worst, UNKNOWN / 2, value)
    for i in rows:
        value, grown = metric.step(value, grown, i - 1, i - lag - 1)
        margin = at_most(metric.key(value, grown, i, i - lag)[0] - _thresholds(new, i, i - lag), margin)
    error, key_error = metric.leg_error(error, grown, top - 1, top - lag - 1)
    discount = at(diagonals.leg_discount, top) + at(diagonals.leg_discount, top - lag)
    return not any_below(margin, key_error + discount), value, error


@inlined
def _thresholds(new: NewRows, i: int, j: int) -> Vector:
    return at_least(load(new.by_column.worst, j, REGISTERS), at(new.by_row.worst, i - new.start))


@inlined
def _step(
    metric: Metric, diagonals: Diagonals, new: NewRows, value: Vector, error: Vector, i: int, j: int
) -> tuple[Vector, Vector]:
    value, error = metric.step(value, error, i - 1, j - 1)
    least = metric.key(fma(error, diagonals.nearer, value), error, i, j)[0]
    if any_below(least, _thresholds(new, i, j) + (at(diagonals.leg_discount, j) + at(diagonals.discount, i))):
        value, error, keys = _accurate(metric, diagonals, value, error, i, j)
        keys = at_most(keys - load(diagonals.discount, j, keys) - at(diagonals.discount, i), np.inf)
        _offer(diagonals, new, keys + _lane_mask(diagonals, i - j), i, j, i - new.start, j)
    return value, error


@kernel
def sweep_many(metric: Metric, diagonals: Diagonals, new: NewRows, network: SortingNetwork) -> None:
    """In several dimensions, where a key is the sum of the roots of the dimensions' keys."""
    wires, stride, dimensions = network.wires, diagonals.discount.shape[1], len(network.dimensions)
    for band in _bands(diagonals, new.stop):
        lag = _lag(diagonals, band)
        for top in range(max(new.start, MARGIN + lag - LANES + 1), new.stop, PATCH):
            steps = min(PATCH, new.stop - top)
            for wire, k in enumerate(network.dimensions):
                state = 2 * LANES * (band * dimensions + k)
                _fill_wire(metric, diagonals, state, k * stride + top, lag, steps, wires[wire])
            sort_wires(network, steps * LANES)
            for i in range(top, top + steps):
                j, sums = i - lag, _lane_mask(diagonals, lag)
                for size, wire in enumerate(network.ranks):
                    sums = sums + load(wires, wire * wires.shape[1] + (i - top) * LANES, sums)
                    _offer(diagonals, new, sums, i, j, (i - new.start) * dimensions + size, size * stride + j)


@inlined
def _fill_wire(
    metric: Metric, diagonals: Diagonals, state: int, top: int, lag: int, steps: int, wire: Reals
) -> None:
    carried, discount = diagonals.carried, diagonals.discount
    value, error = load(carried, state, REGISTERS), load(carried, state + LANES, REGISTERS)
    for i in range(top, top + steps):
        value, error = metric.step(value, error, i - 1, i - lag - 1)
        value, error, keys = _accurate(metric, diagonals, value, error, i, i - lag)
        keys = keys - load(discount, i - lag, keys) - at(discount, i)
        store(wire, (i - top) * LANES, sqrt(at_most(at_least(keys, 0), np.inf)))
    store(carried, state, value)
    store(carried, state + LANES, error)


@inlined
def _bands(diagonals: Diagonals, stop: int) -> range:
    """The oldest windows come first, so that of two equal partners the earlier is kept."""
    return range((min(stop - 1 - MARGIN, diagonals.farthest) - diagonals.nearest) // LANES, -1, -1)


@inlined
def _lag(diagonals: Diagonals, band: int) -> int:
    return diagonals.nearest + (band + 1) * LANES - 1


@inlined
def _lane_mask(diagonals: Diagonals, lag: int) -> Vector:
    """inf in the lanes that look too far back, and otherwise 0."""
    return load(diagonals.lane_masks, LANES - max(lag - diagonals.farthest, 0), REGISTERS)


@inlined
def _accurate(
    metric: Metric, diagonals: Diagonals, value: Vector, error: Vector, i: int, j: int
) -> tuple[Vector, Vector, Vector]:
    """The value, its error and its key, from a dot product if the carried ones are too inexact."""
    keys, key_error = metric.key(value, error, i, j)
    allowed = fma(keys, diagonals.slope, metric.unit(keys) * diagonals.floor)
    # The rounding of huge values, divided by tiny norms, can overflow the key along with its error.
    if any_below(at_most(allowed, UNKNOWN / 2), key_error):
        value, error = metric.direct(i, j, value)
        keys = metric.key(value, error, i, j)[0]
    return value, error, keys


@inlined
def _offer(diagonals: Diagonals, new: NewRows, keys: Vector, i: int, j: int, row: int, column: int) -> None:
    new.by_row.offer_to_one(row, keys, j - MARGIN)
    if new.by_column.offer_to_each(column, keys, i - MARGIN):
        diagonals.offered[j // LANES] = diagonals.offered[(j + LANES - 1) // LANES] = True
