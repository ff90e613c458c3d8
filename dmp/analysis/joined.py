"""What the analyses read, and what they return."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmp.errors import warn_caller
from dmp.kernels.rules import Floats, Integers, Rules
from dmp.model.continuity import Continuity

# Values of the profile that are in memory at once.
BLOCK_VALUES = 2**20
# Scattered points are read in blocks of this many, since a store decodes a whole chunk for any.
READ_POINTS = 2**17

# Takes `(start, stop)`, and gives points shaped (point, dimension).
Reader = Callable[[int, int], Floats]
# The same, for indices shaped (row, subspace size, neighbour).
Indices = Callable[[int, int], Integers]
# What users call the dimensions, if not by position.
Names = tuple[str | int, ...] | None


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
    One that is `complete` and not approximate is `exact`.

    Rows are joined again in tiles of side `tile`, on `threads`. `warn` takes a message for the user,
    in which dimensions go by their `names` if they have any.
    """

    rules: Rules
    rows: int
    dimensions: int
    profile: Callable[[int, int], tuple[Floats, Integers]]
    series: Reader
    against: Reader | None = None
    against_rows: int = 0
    approximate: bool = False
    complete: bool = True
    tile: int = 2**15
    threads: int = 1
    names: Names = None
    warn: Callable[[str], None] = warn_caller
    continuity: Continuity = Continuity()  # noqa: RUF009
    against_continuity: Continuity = Continuity()  # noqa: RUF009

    @property
    def exact(self) -> bool:
        return self.complete and not self.approximate

    @property
    def partners(self) -> Reader:
        """The series that neighbours lie in."""
        return self.against or self.series

    @property
    def partner_continuity(self) -> Continuity:
        return self.against_continuity if self.against else self.continuity

    @property
    def partner_rows(self) -> int:
        return self.against_rows if self.against else self.rows

    @property
    def block_rows(self) -> int:
        """A power of two, so that blocks begin where stored chunks do."""
        return max(1, BLOCK_VALUES >> (self.dimensions * self.rules.neighbors - 1).bit_length())

    def ranges(self, rows: range | None = None) -> list[range]:
        """Some rows (default: all) in blocks."""
        rows = range(self.rows) if rows is None else rows
        return [rows[start : start + self.block_rows] for start in range(0, len(rows), self.block_rows)]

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


def rounded(distances: Floats, rules: Rules) -> Floats:
    """Distances as pairs are ranked by them, so that those which differ only by rounding tie."""
    if rules.normalize:
        return distances.round(9)
    mantissa, exponent = np.frexp(distances)
    return np.ldexp(mantissa.round(12), exponent)


def by_block(rows: Integers, size: int) -> list[Integers]:
    """The positions of some rows, grouped by the block of `size` that each lies in."""
    order = np.argsort(rows // size, kind="stable")
    return np.split(order, 1 + np.flatnonzero(np.diff(rows[order] // size))) if len(rows) else []
