"""The kernel that finds the near pairs of cores, and offers the pairs of windows that they stand for.

Each test is dearer than the last, and takes what that left: boxes around leaves of cores, a matrix product
of their first features, all the features, the cores' points, and then each pair of windows.
"""

from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.cpu.cores import FEW_FEATURES, MANY_FEATURES, UNBOUNDED, Cores
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.distance import UNROLL, squared_difference, within
from dmp.kernels.features import LINE
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.product import LANES, REGISTERS, ROWS, Floats32, as_panels, padded, product
from dmp.kernels.region import Region
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.simd import (
    any_negative,
    at,
    at_least,
    first_lane,
    fma,
    full,
    lane_count,
    lanes,
    lanes_below,
    load,
    spread,
    store,
    total,
)
from dmp.kernels.tolerances import FLAT_NORM
from dmp.kernels.vectors import Vector, aligned_zeros
from dmp.kernels.windows import MARGIN

# The features that boxes are drawn around.
COARSE = LINE - 1
# For each of its terms, a sum in float32 errs by well under this share of their sizes.
_ROUNDING = 2.0**-22
# In pairs of the sweep: a leaf against a box, and the tests of a pair of cores.
BOX_WORK, COARSE_WORK, FINE_WORK, CORE_WORK = 500.0, 5.0, 80.0, 400.0
# Each point of a pair of cores, and each pair of their windows.
POINT_WORK, WINDOW_WORK = 2.0, 40.0


class Leaves(NamedTuple):
    """The cores of one side in leaves of `LANES`, with each leaf's box shaped (feature, leaf).

    `panels` has `depth` features of each, and in place of the last a little under half their squares' sum.
    """

    cores: Cores
    panels: Floats32
    low: Floats32
    high: Floats32

    @classmethod
    def of(cls, cores: Cores, depth: int) -> Self:
        coarse = cores.features[:, :depth].copy()
        coarse[:, -1] = 0
        coarse[:, -1] = np.einsum("ij,ij->i", coarse, coarse) * np.float32(0.5 - depth * _ROUNDING)
        # Copies of the last core fill its leaf, and so leave its box as it is.
        panels = as_panels(np.pad(coarse, ((0, -len(coarse) % LANES), (0, 0)), "edge"))
        low, high = (
            np.ascontiguousarray(padded(ends(panels[:, :COARSE], axis=2), LANES).T)
            for ends in (np.min, np.max)
        )
        return cls(cores, panels, low, high)


class Radii(NamedTuple):
    """The squared radius of each core and the largest of each leaf, filled up with -inf."""

    of_core: Floats32
    of_leaf: Floats32

    @classmethod
    def of(cls, radii: Floats32) -> Self:
        filled = np.pad(
            radii * np.float32(1 + MANY_FEATURES * _ROUNDING),
            (0, -len(radii) % LANES**2),
            constant_values=-np.inf,
        )
        return cls(filled, filled.reshape(-1, LANES).max(axis=1))


class Queue(NamedTuple):
    """The rows that are near one leaf of the columns. With -1 as their last feature, a product with a panel,
    less their `half`, is at least minus half the squared distance. `scores` is workspace.
    """

    row: Integers
    coarse: Floats32
    half: Floats32
    radius: Floats32
    scores: Floats32

    @classmethod
    def empty(cls, depth: int) -> Self:
        room = LANES**2 + ROWS
        half, radius, scores = np.zeros((3, room), np.float32)
        return cls(
            np.zeros(room, np.int64),
            aligned_zeros(room * depth, np.float32).reshape(room, depth),
            half,
            radius,
            scores,
        )


class Side(NamedTuple):
    """A block's windows by place. `inverse` is 1 / norm, or 1 for plain distance, and NaN if missing."""

    values: Floats
    mean: Floats
    residue: Floats
    inverse: Floats
    lists: Shortlists


class Search(NamedTuple):
    """One tile. Unless it `offers` pairs, its work is only counted.

    `scale` turns a plain distance into one of features. `sums` is workspace.
    Rows that lie end to end may each have the start and stop of some `excluded` columns.
    """

    rows: Side
    columns: Side
    region: Region
    window: int
    hop: int
    normalize: bool
    scale: float
    offers: bool
    sums: Floats
    queue: Queue
    excluded: Integers


@kernel
def search_leaves(
    search: Search, rows: Leaves, row_radii: Radii, columns: Leaves, column_radii: Radii, budget: float
) -> float:
    """Returns the work that it took, in pairs of the sweep. It stops early if that exceeds `budget`."""
    work = 0.0
    # These leaves of the rows stay in the cache while every leaf of the columns passes them.
    for first in range(0, len(rows.panels), LANES):
        for panel in range(len(columns.panels)):
            squares, radius = full(rows.low, 0, REGISTERS), at(column_radii.of_leaf, panel)
            for k in range(COARSE):
                place = k * rows.low.shape[1] + first
                gap = _gap(
                    columns, k, panel, load(rows.low, place, REGISTERS), load(rows.high, place, REGISTERS)
                )
                squares = fma(gap, gap, squares)
            near, count = lanes_below(squares, at_least(load(row_radii.of_leaf, first, REGISTERS), radius)), 0
            while near and first + first_lane(near) < len(rows.panels):
                leaf, near = first + first_lane(near), near & (near - 1)
                count = _queue_near(search.queue, count, rows, row_radii, leaf, columns, panel, radius)
                work += BOX_WORK
            work += _search_queue(search, count, rows.cores, columns, column_radii, panel)
            if work > budget:
                return work
    return work


@inlined
def _gap(columns: Leaves, k: int, panel: int, low: Vector, high: Vector) -> Vector:
    place = k * columns.low.shape[1] + panel
    return at_least(at_least(low - at(columns.high, place), at(columns.low, place) - high), 0)


@inlined
def _queue_near(
    queue: Queue,
    count: int,
    rows: Leaves,
    radii: Radii,
    leaf: int,
    columns: Leaves,
    panel: int,
    radius: float,
) -> int:
    """Add the rows of a leaf that are near a panel's box to the first `count`."""
    squares, depth = full(rows.low, 0, REGISTERS), queue.coarse.shape[1]
    for k in range(COARSE):
        feature = load(rows.panels, (leaf * depth + k) * LANES, REGISTERS)
        gap = _gap(columns, k, panel, feature, feature)
        squares = fma(gap, gap, squares)
    near = lanes_below(squares, at_least(load(radii.of_core, leaf * LANES, REGISTERS), radius))
    while near and leaf * LANES + first_lane(near) < len(rows.cores.place):
        lane, near = first_lane(near), near & (near - 1)
        row = leaf * LANES + lane
        for k in range(0, depth, LINE):
            features = load(rows.cores.features, row * rows.cores.features.shape[1] + k, lanes(LINE))
            store(queue.coarse, count * depth + k, features)
        queue.coarse[count, depth - 1], queue.half[count] = -1, rows.panels[leaf, depth - 1, lane]
        queue.row[count], queue.radius[count], count = row, at(radii.of_core, row), count + 1
    return count


@inlined
def _search_queue(
    search: Search, count: int, rows: Cores, columns: Leaves, radii: Radii, panel: int
) -> float:
    queue, work = search.queue, COARSE_WORK * count * LANES * search.queue.coarse.shape[1] / LINE
    for first in range(0, count, ROWS):
        scores = product(queue.coarse, first, columns.panels, panel)
        reach = at_least(
            spread(queue.radius, first, ROWS, REGISTERS), load(radii.of_core, panel * LANES, REGISTERS)
        )
        short = spread(queue.half, first, ROWS, REGISTERS) - fma(reach, 0.5, scores)
        if not any_negative(short):
            continue
        store(queue.scores, 0, short)
        for n in range(first, min(first + ROWS, count)):
            near, row = lanes_below(load(queue.scores, (n - first) * LANES, REGISTERS), 0), at(queue.row, n)
            while near and panel * LANES + first_lane(near) < len(columns.cores.place):
                column, near = panel * LANES + first_lane(near), near & (near - 1)
                radius = max(at(queue.radius, n), at(radii.of_core, column))
                work += FINE_WORK
                if _squared_distance(rows.features, row, columns.cores.features, column) < radius:
                    work += _search_cores(search, rows, row, columns.cores, column, radius)
    return float(work)


@inlined
def _squared_distance(a: Floats32, i: int, b: Floats32, j: int) -> float:
    width, squares = a.shape[1], full(a, 0, lanes(FEW_FEATURES))
    for k in range(0, width, FEW_FEATURES):
        apart = load(a, i * width + k, squares) - load(b, j * width + k, squares)
        squares = fma(apart, apart, squares)
    return float(total(squares))


@inlined
def _search_cores(search: Search, rows: Cores, row: int, columns: Cores, column: int, radius: float) -> float:
    i, j, length = at(rows.place, row), at(columns.place, column), search.window - search.hop + 1
    if not search.region.lowest <= j - i <= search.region.highest:
        return 0.0
    a, b = search.rows.values, search.columns.values
    mean_a, mean_b, work = at(rows.mean, row), at(columns.mean, column), CORE_WORK + POINT_WORK * length
    if search.normalize:
        sums = full(a, 0, UNROLL)
        for t in range(0, length, lane_count(a, UNROLL)):
            centred = within(load(a, i + t, UNROLL) - mean_a, length - t)
            sums = fma(centred, load(b, j + t, UNROLL) - mean_b, sums)
        core, norms = total(sums), (at(rows.norm, row), at(columns.norm, column))
        covariance = core - length * at(rows.residue, row) * at(columns.residue, column)
        if min(norms) >= FLAT_NORM and 2 - 2 * covariance / (norms[0] * norms[1]) > radius:
            return work
    else:
        core = squared_difference(a, i, b, j, length)
        if radius < UNBOUNDED / 2 and core * search.scale * search.scale > radius:
            return work
    if search.offers:
        _offer_windows(search, i, mean_a, j, mean_b, core)
    return work + CORE_WORK + WINDOW_WORK * search.hop


@inlined
def _offer_windows(search: Search, i: int, mean_a: float, j: int, mean_b: float, core: float) -> None:
    """A window's sum is its core's, plus a running sum to the left and one to the right. Nothing cancels."""
    rows, columns, sums, region = search.rows, search.columns, search.sums, search.region
    back = min(search.hop - 1, i - MARGIN, j - MARGIN)
    count = back + 1 - max(i - MARGIN - region.rows + 1, j - MARGIN - region.columns + 1, 0)
    left, right, end = core, 0.0, search.window - back - 1
    for t in range(back, 0, -1):
        sums[t] = left
        left += _term(search, i + t - back - 1, mean_a, j + t - back - 1, mean_b)
    sums[0] = left
    for t in range(search.window - search.hop + 1, end + count):
        right += _term(search, i + t, mean_a, j + t, mean_b)
        if t >= end:
            sums[t - end] += right
    i, j = i - back, j - back
    for t in range(0, count, lane_count(sums, 1)):
        keys, inverse = load(sums, t, 1), load(rows.inverse, i + t, 1) * load(columns.inverse, j + t, 1)
        if search.normalize:
            rise_a = load(rows.mean, i + t, 1) - mean_a + load(rows.residue, i + t, 1)
            rise_b = load(columns.mean, j + t, 1) - mean_b + load(columns.residue, j + t, 1)
            keys = 1.0 - (keys - rise_a * rise_b * search.window) * inverse
        else:
            keys = keys * inverse
        wanted = lanes_below(
            keys, at_least(load(rows.lists.worst, i + t, 1), load(columns.lists.worst, j + t, 1))
        )
        store(sums, t, keys)
        while wanted and t + first_lane(wanted) < count:
            n, wanted = t + first_lane(wanted), wanted & (wanted - 1)
            if len(search.excluded):
                row = (i + n - MARGIN) // search.window
                if search.excluded[row, 0] <= j + n - MARGIN < search.excluded[row, 1]:
                    continue
            rows.lists.insert(i + n, at(sums, n), j + n - MARGIN)
            columns.lists.insert(j + n, at(sums, n), i + n - MARGIN)


@inlined
def _term(search: Search, i: int, mean_a: float, j: int, mean_b: float) -> float:
    a, b = at(search.rows.values, i), at(search.columns.values, j)
    return float((a - mean_a) * (b - mean_b) if search.normalize else (a - b) * (a - b))
