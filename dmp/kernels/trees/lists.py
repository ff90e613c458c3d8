"""Lists of each row's best partners so far, for kernels that may offer a pair more than once."""

from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.jit import inlined
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Integers, Reals, Rules
from dmp.kernels.simd import at

# A key is 1 - correlation, so from 0 to 2, and this one marks an unfilled place. A plain key is d², or inf.
UNFILLED = 4.0


class NeighborLists(NamedTuple):
    """The lowest keys so far and their partners, shaped (row, neighbour), and ascending."""

    key: Reals
    partner: Integers

    @classmethod
    def of(cls, partial: Partial, rules: Rules) -> Self:
        return cls(keys_of(partial.distance[:, 0], rules), partial.neighbor[:, 0].copy())


def keys_of(distance: Reals, rules: Rules) -> Reals:
    return np.minimum(distance**2 / (2 * rules.window), UNFILLED) if rules.normalize else distance**2


@inlined
def worst(lists: NeighborLists, row: int) -> float:
    return float(at(lists.key, (row + 1) * lists.key.shape[1] - 1))


@inlined
def holds(partners: Integers, row: int, column: int, within: int) -> bool:
    """Whether a row has this partner, or one close to it."""
    found = False
    for place in range(row * partners.shape[1], (row + 1) * partners.shape[1]):
        found |= at(partners, place) >= 0 and abs(at(partners, place) - column) <= within
    return found


@inlined
def insert(lists: NeighborLists, row: int, key: float, column: int) -> None:
    """In place of the worst."""
    keys, partners = lists
    place = keys.shape[1] - 1
    while place and (keys[row, place - 1], partners[row, place - 1]) > (key, column):
        keys[row, place], partners[row, place] = keys[row, place - 1], partners[row, place - 1]
        place -= 1
    keys[row, place], partners[row, place] = key, column
