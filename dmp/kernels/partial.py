"""Partial profiles, and the one merge that combines them."""

from functools import reduce
from typing import NamedTuple, Self

import numpy as np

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
    count = a.distance.shape[-1]
    if count == 1:
        wins = (b.distance < a.distance) | ((b.distance == a.distance) & (b.neighbor < a.neighbor))
        return Partial(np.where(wins, b.distance, a.distance), np.where(wins, b.neighbor, a.neighbor))
    raise NotImplementedError
