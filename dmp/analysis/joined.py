"""What the analyses read, and what they return."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from dmp.kernels.rules import Floats, Integers, Rules

# Values of the profile that are in memory at once.
BLOCK_VALUES = 2**20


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
    `series` and `against` give points shaped (point, dimension); `against` is None in a self-join.
    """

    rules: Rules
    rows: int
    dimensions: int
    profile: Callable[[int, int], tuple[Floats, Integers]]
    series: Callable[[int, int], Floats]
    against: Callable[[int, int], Floats] | None = None

    def blocks(self) -> Iterator[tuple[int, Floats, Integers]]:
        """The first row, distances and neighbours of each block."""
        # A power of two, so that blocks begin where stored chunks do.
        size = max(1, BLOCK_VALUES >> (self.dimensions - 1).bit_length())
        for start in range(0, self.rows, size):
            yield start, *self.profile(start, min(start + size, self.rows))

    def windows(self, row: int, neighbor: int) -> tuple[Floats, Floats]:
        window, partners = self.rules.window, self.against or self.series
        return self.series(row, row + window), partners(neighbor, neighbor + window)
