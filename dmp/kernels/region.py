"""The part of a tile whose pairs count, and helpers for visiting it."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self, TypeVar

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.rules import Integers, Rules

Side = TypeVar("Side")
Made = TypeVar("Made")


class Region(NamedTuple):
    """The pairs (i, j) of a tile with `lowest <= j - i <= highest`, counting from the tile's own corner."""

    rows: int
    columns: int
    lowest: int
    highest: int

    @classmethod
    def of(cls, rows: Block, columns: Block, rules: Rules) -> Self:
        height, width = len(rows.valid), len(columns.valid)
        lowest, highest, lag = 1 - height, width - 1, columns.start - rows.start
        if rules.exclusion is not None:
            lowest = max(lowest, rules.exclusion + 1 - lag)
        if rules.history is not None:
            highest = min(highest, rules.history - lag)
        return cls(height, width, lowest, highest)

    @property
    def diagonals(self) -> int:
        return max(self.highest - self.lowest + 1, 0)

    def transposed(self) -> "Region":
        return Region(self.columns, self.rows, -self.highest, -self.lowest)


def for_both(make: Callable[[Side], Made], rows: Side, columns: Side) -> tuple[Made, Made]:
    """Make something of each side of a tile. On the diagonal the two are one object, and share it."""
    made = make(rows)
    return made, made if columns is rows else make(columns)


def shuffled(items: Integers) -> Integers:
    """A fixed order that spreads early items evenly, so that good partners are found early."""
    return items[np.argsort(np.arange(len(items)) * ((math.sqrt(5) - 1) / 2) % 1)]
