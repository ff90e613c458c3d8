"""Taking the partners that a sweep found out of the shortlists, at a cost that follows their number."""

from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.distance import true_distance
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Flags, Floats, Integers
from dmp.kernels.stream.sweep import LANES
from dmp.kernels.windows import MARGIN


class Harvest(NamedTuple):
    """Room for `rows`, and for their partners in the shape of a partial."""

    rows: Integers
    distance: Floats
    neighbor: Integers

    @classmethod
    def empty(cls, rows: int, dimensions: int, neighbors: int) -> Self:
        shape = rows, dimensions, neighbors
        return cls(np.empty(rows, np.int64), np.empty(shape), np.empty(shape, np.int64))


@kernel
def gather(
    offered: Flags,
    start: int,
    stop: int,
    by_row: Shortlists,
    by_column: Shortlists,
    values: Floats,
    first: int,
    sides: bool,
    window: int,
    normalize: bool,
    harvest: Harvest,
) -> int:
    """List the later partners of the old places that have any and of the new places, and count these.

    The earlier partners of the new places follow. Place `MARGIN` is row `first`. Pairs are measured only
    if there is a `window`. A column's keys stay, as its bars, and the rows' lists are left empty.
    """
    count, (dimensions, stride) = 0, values.shape
    for run in range(stop // LANES + 1):
        if offered[run]:
            offered[run] = False
            for place in range(run * LANES, min((run + 1) * LANES, start)):
                count += _move(by_column, place, stride, first + place - MARGIN, first, harvest, count)
    for new in range(stop - start):
        place, row = start + new, first + start + new - MARGIN
        _move(by_column, place, stride, row, first, harvest, count + new)
        _move(by_row, new * dimensions, 1, row, first, harvest, count + stop - start + new)
        for size in range(dimensions):
            _pass_bar(by_row, new * dimensions + size, by_column, size * stride + place, sides)
    count += stop - start
    for n in range(count + stop - start if window else 0):
        i, j = MARGIN + harvest.rows[n] - first, MARGIN + harvest.neighbor[n, 0, 0] - first
        found = harvest.neighbor[n, 0, 0] >= 0
        harvest.distance[n, 0, 0] = (
            true_distance(values, i, values, j, window, normalize) if found else np.inf
        )
    return count


@inlined
def _move(lists: Shortlists, entry: int, stride: int, row: int, first: int, harvest: Harvest, n: int) -> bool:
    """A row's partners in every subspace size. Returns whether it has any."""
    harvest.rows[n], found = row, False
    for size in range(harvest.neighbor.shape[1]):
        for rank in range(harvest.neighbor.shape[2]):
            partner = lists.partners[entry + size * stride, rank]
            harvest.neighbor[n, size, rank] = first + partner if partner >= 0 else -1
            lists.partners[entry + size * stride, rank] = -1
            found |= partner >= 0
    return found


@inlined
def _pass_bar(by_row: Shortlists, row: int, by_column: Shortlists, column: int, sides: bool) -> None:
    """From now on a new row is a column. Without sides, later partners must beat its earlier ones."""
    bar = np.inf if sides else by_row.worst[row]
    for rank in range(by_row.keys.shape[1]):
        by_row.keys[row, rank], by_column.keys[column, rank] = np.inf, min(by_column.keys[column, rank], bar)
    by_row.worst[row], by_column.worst[column] = np.inf, by_column.keys[column, -1]
