"""Partial profiles, and the one merge that combines them."""

from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.jit import kernel
from dmp.kernels.rules import Floats, Integers


class Partial(NamedTuple):
    """The nearest windows found so far for a block of rows, shaped (row, subspace size, neighbour).

    Neighbours are distinct and ascend by (distance, index). An unfilled place holds inf and -1.
    """

    distance: Floats
    neighbor: Integers

    @classmethod
    def empty(cls, rows: int, dimensions: int, neighbors: int) -> Self:
        shape = (rows, dimensions, neighbors)
        return cls(np.full(shape, np.inf), np.full(shape, -1, np.int64))

    def nearest(self, count: int) -> "Partial":
        return Partial(self.distance[..., :count], self.neighbor[..., :count])


def merge(*partials: Partial) -> Partial:
    """Element-wise argmin, ties going to the smaller index: associative, commutative and idempotent."""
    return reduce(_merge_two, partials)


def _merge_two(a: Partial, b: Partial) -> Partial:
    merged = Partial(np.empty(a.distance.shape), np.empty(a.distance.shape, np.int64))
    _merge_lists(_as_lists(a), _as_lists(b), _as_lists(merged))
    return merged


def _as_lists(partial: Partial) -> Partial:
    """One list of neighbours to a row, in the one layout that is compiled."""
    count = partial.distance.shape[-1]
    return Partial._make(np.require(array, requirements=["C", "W"]).reshape(-1, count) for array in partial)


@kernel
def _merge_lists(a: Partial, b: Partial, merged: Partial) -> None:
    rows, count = merged.distance.shape
    for row in range(rows):
        from_a = from_b = filled = 0
        while filled < count:
            head_a = (a.distance[row, from_a], a.neighbor[row, from_a]) if from_a < count else (np.inf, -1)
            head_b = (b.distance[row, from_b], b.neighbor[row, from_b]) if from_b < count else (np.inf, -1)
            if head_b < head_a:
                distance, neighbor = head_b
                from_b += 1
            else:
                distance, neighbor = head_a
                from_a += 1
            # Two kinds of hardware may round one pair differently, so a repeat is known by its index.
            repeats = 0
            for earlier in range(filled):
                repeats += merged.neighbor[row, earlier] == neighbor
            if neighbor < 0 or not repeats:
                merged.distance[row, filled], merged.neighbor[row, filled] = distance, neighbor
                filled += 1
