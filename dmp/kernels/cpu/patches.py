"""The kernel for several dimensions: the (MP)^N of Raoofy's dissertation, a patch of pairs at a time.

Each dimension follows its own recurrence (see `metrics`). A pair's distances are then sorted, and the sum of
the first k + 1 is its key for subspace size k + 1.

A *walk* follows `LANES` neighbouring diagonals down a strip of rows, in *patches* of `LEG` steps.
A patch passes through three loops, each of which keeps its own state in registers: the recurrence
of one dimension after another; a sort across dimensions; and the running sums, which are offered
to the shortlists of each subspace size.
"""

from typing import NamedTuple

import numpy as np

from dmp.kernels.cpu.metrics import Metric
from dmp.kernels.cpu.network import SortingNetwork, sort_wires
from dmp.kernels.cpu.shape import LEG
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.region import Region
from dmp.kernels.rules import Floats, Integers, Reals
from dmp.kernels.simd import (
    any_below,
    at,
    at_least,
    at_most,
    fma,
    full,
    lanes,
    load,
    rounded_for,
    sqrt,
    store,
)
from dmp.kernels.vectors import REGISTER_BYTES, Vector
from dmp.kernels.windows import MARGIN

# Four registers of fp64: enough to hide the recurrence's latency, and to share each row's terms.
LANES = 2 * REGISTER_BYTES // 4


class Recurrence(NamedTuple):
    """The metric of every dimension, and the error at which it restarts.

    `carried` is `exact` or its copy in fp32, whose values are `scale` times as large. A flat window
    takes its `discount` off a key, in the float type of the sums.
    A key may err by `floor` units plus `slope` times itself.
    """

    exact: Metric
    carried: Metric
    scale: Floats
    row_discount: Reals
    column_discount: Reals
    floor: float
    slope: float


class PatchWorkspace(NamedTuple):
    """A walk's scratch arrays: each dimension's `value` and `error`, and a patch's distances and `sums`."""

    value: Reals
    error: Reals
    sums: Reals
    network: SortingNetwork


@kernel
def sweep(
    recurrence: Recurrence,
    work: PatchWorkspace,
    region: Region,
    top: int,
    height: int,
    walks: Integers,
    by_row: Shortlists,
    by_column: Shortlists,
) -> None:
    """Run the walks that start at these columns, down `height` rows from `top`.

    In an AB-join `by_column` has no entries, so that both kinds of join share one compilation.
    """
    row_stride, column_stride = recurrence.row_discount.shape[1], recurrence.column_discount.shape[1]
    wires = work.network.wires
    for column in walks:
        first, stop = max(0, 1 - LANES - column), min(height, region.columns - column)
        for step in range(first, stop, LEG):
            i, j, steps = top + step, column + step, min(LEG, stop - step)
            for wire, k in enumerate(work.network.dimensions):
                places = k * row_stride + MARGIN + i, k * column_stride + MARGIN + j
                _fill_wire(recurrence, work, wire, places, steps, step == first)
            sort_wires(work.network, steps * LANES)
            for lane in range(LANES):
                work.sums[lane] = 0 if region.lowest <= column + lane - top <= region.highest else np.inf
            for s in range(1, steps):
                store(work.sums, s * LANES, load(work.sums, 0, lanes(LANES)))
            for size, wire in enumerate(work.network.ranks):
                places = size * row_stride + MARGIN + i, size * column_stride + MARGIN + j
                for s in range(steps):
                    sums = load(work.sums, s * LANES, lanes(LANES))
                    sums = sums + load(wires, wire * wires.shape[1] + s * LANES, sums)
                    store(work.sums, s * LANES, sums)
                    by_row.offer_to_one(places[0] + s, sums, j + s)
                    if len(by_column.worst):
                        by_column.offer_to_each(places[1] + s, sums, i + s)


@inlined
def _fill_wire(
    recurrence: Recurrence, work: PatchWorkspace, wire: int, places: tuple[int, int], steps: int, fresh: bool
) -> None:
    """One dimension's distances over a patch: unchecked, and again with care if that proves too inexact."""
    metric, (i, j), wires = recurrence.carried, places, work.network.wires
    state, out = wire * LANES, wire * wires.shape[1]
    value, error = load(work.value, state, lanes(LANES)), load(work.error, state, lanes(LANES))
    scale = recurrence.scale[work.network.dimensions[wire]]
    if fresh:
        value, error = _restart(recurrence, work, scale, i, j)
    end_value, end_error, least_key = value, error, full(work.value, np.inf, value)
    for s in range(steps):
        key = metric.key(end_value, end_error, i + s, j + s)[0]
        least_key = at_most(key, least_key)
        store(wires, out + s * LANES, _distance(recurrence, wires, key, i + s, j + s))
        end_value, end_error = metric.step(end_value, end_error, i + s, j + s)
    end_error, key_error = metric.leg_error(error, end_error, i, j)
    if _too_inexact(recurrence, least_key, key_error):
        for s in range(steps):
            key, key_error = metric.key(value, error, i + s, j + s)
            if _too_inexact(recurrence, key, key_error):
                value, error = _restart(recurrence, work, scale, i + s, j + s)
                key = metric.key(value, error, i + s, j + s)[0]
            store(wires, out + s * LANES, _distance(recurrence, wires, key, i + s, j + s))
            value, error = metric.step(value, error, i + s, j + s)
        end_value, end_error = value, error
    store(work.value, state, end_value)
    store(work.error, state, end_error)


@inlined
def _restart(
    recurrence: Recurrence, work: PatchWorkspace, scale: float, i: int, j: int
) -> tuple[Vector, Vector]:
    value, error = recurrence.exact.direct(i, j, lanes(LANES))
    return rounded_for(work.value, value * scale), rounded_for(work.error, error * scale)


@inlined
def _too_inexact(recurrence: Recurrence, key: Vector, key_error: Vector) -> bool:
    allowed = fma(key, recurrence.slope, recurrence.carried.unit(key) * recurrence.floor)
    return bool(any_below(allowed, key_error))


@inlined
def _distance(recurrence: Recurrence, wires: Reals, key: Vector, i: int, j: int) -> Vector:
    """In units common to all dimensions; inf for a missing window."""
    key = rounded_for(wires, key)
    key = key - load(recurrence.column_discount, j, key) - at(recurrence.row_discount, i)
    return sqrt(at_most(at_least(key, 0), np.inf))
