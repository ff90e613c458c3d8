"""Partial profiles, and the one merge that combines them."""

from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.simd import at

# Lists that are longer than the first are merged with the help of so many slots.
_FEW, _SLOTS = 8, 2**11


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

    def __reduce__(self) -> tuple[Any, ...]:
        """A tile that starts from ceilings fills few places, and only those cross the network."""
        filled = np.flatnonzero(self.neighbor >= 0)
        if 2 * len(filled) > self.neighbor.size:
            return Partial, tuple(self)
        return _from_filled, (self.neighbor.shape, filled, *(array.take(filled) for array in self))


def _from_filled(
    shape: tuple[int, int, int], filled: Integers, distance: Floats, neighbor: Integers
) -> Partial:
    whole = Partial.empty(*shape)
    whole.distance.put(filled, distance)
    whole.neighbor.put(filled, neighbor)
    return whole


def merge(*partials: Partial) -> Partial:
    """Element-wise argmin, ties going to the smaller index: associative, commutative and idempotent."""
    return reduce(_merge_two, partials)


def _merge_two(a: Partial, b: Partial) -> Partial:
    merged = Partial(np.empty(a.distance.shape), np.empty(a.distance.shape, np.int64))
    slots = np.zeros(_SLOTS if a.distance.shape[-1] > _FEW else 1, np.int64)
    _merge_lists(*map(_as_lists, (*a, *b, *merged)), slots)  # type: ignore[call-arg]
    return merged


def _as_lists(array: NDArray[Any]) -> NDArray[Any]:
    """One list of neighbours to a row, in the one layout that is compiled."""
    flags = array.flags
    return (array if flags.c_contiguous and flags.writeable else array.copy()).reshape(-1, array.shape[-1])


@kernel
def _merge_lists(
    distance_a: Floats,
    neighbor_a: Integers,
    distance_b: Floats,
    neighbor_b: Integers,
    distances: Floats,
    neighbors: Integers,
    slots: Integers,
) -> None:
    """A slot has the last row that took a neighbour with those low bits, so few need a look for a repeat."""
    a, b, merged = (
        Partial(distance_a, neighbor_a),
        Partial(distance_b, neighbor_b),
        Partial(distances, neighbors),
    )
    rows, count = merged.distance.shape
    if count == 1:
        _merge_nearest(a, b, merged)
        return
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
            repeats, slot = 0, neighbor & (len(slots) - 1)
            for earlier in range(filled if neighbor >= 0 and slots[slot] == row else 0):
                repeats += merged.neighbor[row, earlier] == neighbor
            slots[slot] = row
            if neighbor < 0 or not repeats:
                merged.distance[row, filled], merged.neighbor[row, filled] = distance, neighbor
                filled += 1


@inlined
def _merge_nearest(a: Partial, b: Partial, merged: Partial) -> None:
    """Lists of one, with no branch, so that it compiles to vectors."""
    for row in range(len(merged.distance)):
        own, index = at(a.distance, row), at(a.neighbor, row)
        other, rival = at(b.distance, row), at(b.neighbor, row)
        is_beaten = (other < own) | ((other == own) & (rival < index))
        merged.distance.flat[row] = other if is_beaten else own
        merged.neighbor.flat[row] = rival if is_beaten else index
