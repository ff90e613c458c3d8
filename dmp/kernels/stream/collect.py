"""Collects the partners that a sweep found from the shortlists, at a cost that follows their number."""

from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.distance import true_distance
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Flags, Floats, Integers
from dmp.kernels.stream.sweep import LANES, NewRows
from dmp.kernels.windows import MARGIN


class Collected(NamedTuple):
    """Room for some `rows`, and for their partners as in a partial. Row `first` is at place `MARGIN`."""

    first: int
    rows: Integers
    distance: Floats
    neighbor: Integers

    @classmethod
    def empty(cls, first: int, rows: int, dimensions: int, neighbors: int) -> Self:
        shape = rows, dimensions, neighbors
        return cls(first, np.empty(rows, np.int64), np.empty(shape), np.empty(shape, np.int64))


@kernel
def collect(
    offered: Flags, new: NewRows, values: Floats, sides: bool, window: int, normalize: bool, out: Collected
) -> int:
    """List the later partners of the old rows that have any and of the new rows, and count these rows.

    The earlier partners of the new rows follow. Pairs are measured only if there is a `window`.
    A column's keys stay, as its thresholds, and the rows' lists are left empty.
    """
    (start, stop, by_row, by_column), count, (dimensions, stride) = new, 0, values.shape
    for run in range(stop // LANES + 1):
        if offered[run]:
            offered[run] = False
            for place in range(run * LANES, min((run + 1) * LANES, start)):
                count += _move(by_column, place, stride, place, out, count)
    for n in range(stop - start):
        _move(by_column, start + n, stride, start + n, out, count + n)
        _move(by_row, n * dimensions, 1, start + n, out, count + stop - start + n)
        for size in range(dimensions):
            _make_column(by_row, n * dimensions + size, by_column, size * stride + start + n, sides)
    count += stop - start
    for n in range(count + stop - start if window else 0):
        i, j = MARGIN + out.rows[n] - out.first, MARGIN + out.neighbor[n, 0, 0] - out.first
        found = out.neighbor[n, 0, 0] >= 0
        out.distance[n, 0, 0] = true_distance(values, i, values, j, window, normalize) if found else np.inf
    return count


@inlined
def _move(lists: Shortlists, entry: int, stride: int, place: int, out: Collected, n: int) -> bool:
    """A row's partners in every subspace size. Returns whether it has any."""
    out.rows[n], found = out.first + place - MARGIN, False
    for size in range(out.neighbor.shape[1]):
        for rank in range(out.neighbor.shape[2]):
            partner = lists.partners[entry + size * stride, rank]
            out.neighbor[n, size, rank] = out.first + partner if partner >= 0 else -1
            lists.partners[entry + size * stride, rank] = -1
            found |= partner >= 0
    return found


@inlined
def _make_column(by_row: Shortlists, row: int, by_column: Shortlists, column: int, sides: bool) -> None:
    """From now on a new row is a column. Without sides, later partners must beat its earlier ones."""
    most = np.inf if sides else by_row.worst[row]
    for rank in range(by_row.keys.shape[1]):
        by_row.keys[row, rank], by_column.keys[column, rank] = np.inf, min(by_column.keys[column, rank], most)
    by_row.worst[row], by_column.worst[column] = np.inf, by_column.keys[column, -1]
