"""The kernel for several dimensions: the (MP)^N of Raoofy's dissertation, a patch of pairs at a time.

A *walk* follows `LANES` neighbouring diagonals down a band of rows, in *patches* of `STEPS` steps.
A patch passes through three loops, each of which keeps its own state in registers: the recurrence
of one dimension after another; a sort across dimensions; and the running sums, which are offered
to the shortlists of each subspace size.
"""

from typing import NamedTuple

import numpy as np

from dmp.kernels.cpu.metrics import Metric
from dmp.kernels.cpu.network import sort_wires
from dmp.kernels.cpu.region import Region
from dmp.kernels.cpu.shape import MARGIN
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Floats, Integers, Reals
from dmp.kernels.simd import any_below, at, at_least, at_most, fma, lanes, load, rounded_for, sqrt, store
from dmp.kernels.vectors import REGISTER_BYTES

# In fp64, a value and an error for each lane fill half of AVX2's registers.
LANES = 2 * REGISTER_BYTES // 4
# More steps spread the cost of turning to another dimension; fewer keep the patch in the cache.
STEPS = 32


class Recurrence(NamedTuple):
    """Every dimension's terms, one after another, `row_stride` and `column_stride` apart.

    `carried` is `exact` or its copy in fp32, whose values are `scale` times as large. A flat window
    takes its `discount` off a key. A key may err by `floor` units plus `slope` times itself.
    """

    exact: Metric
    carried: Metric
    scale: Floats
    row_stride: int
    column_stride: int
    row_discount: Reals
    column_discount: Reals
    floor: float
    slope: float


class Workspace(NamedTuple):
    """`wires` has a row of distances for each dimension. The first `fixed` are not sorted; `order` reads them."""

    value: Reals
    error: Reals
    wires: Reals
    sums: Reals
    fixed: int
    merges: Integers
    order: Integers


@kernel
def sweep(
    recurrence: Recurrence,
    work: Workspace,
    region: Region,
    top: int,
    height: int,
    walks: Integers,
    by_row: Shortlists,
    by_column: Shortlists,
) -> None:
    """Run the walks that start at these columns, down `height` rows from `top`."""
    for column in walks:
        first, stop = max(0, 1 - LANES - column), min(height, region.columns - column)
        for step in range(first, stop, STEPS):
            i, j, steps = MARGIN + top + step, MARGIN + column + step, min(STEPS, stop - step)
            for dimension in range(len(work.order)):
                _fill_wire(recurrence, work, dimension, i, j, steps, step == first)
            sort_wires(work.wires, work.fixed, steps * LANES, work.merges)
            for lane in range(LANES):
                work.sums[lane] = 0 if region.lowest <= column + lane - top <= region.highest else np.inf
            for place in range(LANES, steps * LANES, LANES):
                store(work.sums, place, load(work.sums, 0, lanes(LANES)))
            for size in range(len(work.order)):
                row, first_column = size * recurrence.row_stride + i, size * recurrence.column_stride + j
                wire = work.order[size] * work.wires.shape[1]
                for s in range(steps):
                    sums = load(work.sums, s * LANES, lanes(LANES)) + load(
                        work.wires, wire + s * LANES, lanes(LANES)
                    )
                    store(work.sums, s * LANES, sums)
                    by_row.offer_to_one(row + s, sums, j + s - MARGIN)
                    by_column.offer_to_each(first_column + s, sums, i + s - MARGIN)


@inlined
def _fill_wire(
    recurrence: Recurrence, work: Workspace, dimension: int, i: int, j: int, steps: int, fresh: bool
) -> None:
    """One dimension's distances over a patch, in units common to all dimensions."""
    i, j = i + dimension * recurrence.row_stride, j + dimension * recurrence.column_stride
    metric, state, wire = recurrence.carried, dimension * LANES, dimension * work.wires.shape[1]
    value, error = load(work.value, state, lanes(LANES)), load(work.error, state, lanes(LANES))
    for s in range(steps):
        key, doubt, unit = metric.key(value, error, i + s, j + s)
        if fresh or any_below(fma(key, recurrence.slope, unit * recurrence.floor), doubt):
            exact_value, exact_error = recurrence.exact.direct(i + s, j + s, value)
            value = rounded_for(work.value, exact_value * recurrence.scale[dimension])
            error = rounded_for(work.error, exact_error * recurrence.scale[dimension])
            key, fresh = metric.key(value, error, i + s, j + s)[0], False
        key = key - load(recurrence.column_discount, j + s, key) - at(recurrence.row_discount, i + s)
        store(work.wires, wire + s * LANES, sqrt(at_most(at_least(rounded_for(work.wires, key), 0), np.inf)))
        value, error = metric.step(value, error, i + s, j + s)
    store(work.value, state, value)
    store(work.error, state, error)
