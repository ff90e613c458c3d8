"""What the analyses read, and what they return."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmp.kernels.rules import Floats, Integers, Rules

# Values of the profile that are in memory at once.
BLOCK_VALUES = 2**20

# Takes `(start, stop)`, and gives points shaped (point, dimension).
Reader = Callable[[int, int], Floats]
# The same, for indices shaped (row, subspace size, neighbour).
Indices = Callable[[int, int], Integers]


class Finding(NamedTuple):
    """A row and its nearest neighbour. `dimensions` is their subspace, less what is flat in both."""

    row: int
    neighbor: int
    distance: float
    dimensions: tuple[int, ...]


@dataclass(frozen=True)
class Joined:
    """A profile and its series, behind callables that take `(start, stop)`.

    `profile` gives the distance and index of each row's nearest neighbour, shaped (row, subspace size).
    `series` and `against` give points shaped (point, dimension); `against` is None in a self-join,
    and has `against_rows` windows. An `approximate` profile may overstate any distance, even as inf.
    """

    rules: Rules
    rows: int
    dimensions: int
    profile: Callable[[int, int], tuple[Floats, Integers]]
    series: Reader
    against: Reader | None = None
    against_rows: int = 0
    approximate: bool = False

    @property
    def partners(self) -> Reader:
        """The series that neighbours lie in."""
        return self.against or self.series

    @property
    def partner_rows(self) -> int:
        return self.against_rows if self.against else self.rows

    def ranges(self, rows: range | None = None) -> list[range]:
        """Some rows (default: all) in blocks."""
        rows = range(self.rows) if rows is None else rows
        # A power of two, so that blocks begin where stored chunks do.
        size = max(1, BLOCK_VALUES >> (self.dimensions * self.rules.neighbors - 1).bit_length())
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def blocks(self) -> Iterator[tuple[int, Floats, Integers]]:
        """The first row, distances and neighbours of each block."""
        for block in self.ranges():
            yield block.start, *self.profile(block.start, block.stop)

    def number_per_row(self) -> NDArray[np.signedinteger[Any]]:
        """Zeros that can hold any row or its negative, for analyses that follow arcs across blocks."""
        return np.zeros(self.rows, np.int32 if self.rows < 2**31 - 1 else np.int64)

    def windows(self, row: int, neighbor: int) -> tuple[Floats, Floats]:
        window = self.rules.window
        return self.series(row, row + window), self.partners(neighbor, neighbor + window)
