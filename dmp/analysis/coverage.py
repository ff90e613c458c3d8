"""Warnings of rows that an analysis of several dimensions has to pass over."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from dmp.analysis.joined import Joined, Names
from dmp.analysis.subspace import flat_rows
from dmp.kernels.block import Block
from dmp.kernels.rules import Flags, Floats, Integers, Rules

# The share of the windows that is worth a warning.
LARGE_SHARE = 0.05
MAX_NAMES = 5
UNSEARCHED = "rows are not searched"


class Lost(NamedTuple):
    """Counts of windows that have data, but not in all the dimensions that a subspace needs.

    They are counted by the size of the widest subspace that each has, and by the dimensions that it lacks.
    """

    by_widest: Integers
    by_dimension: Integers

    @classmethod
    def among(cls, points: Floats, rules: Rules, size: int) -> Self:
        if points.shape[1] == 1:
            return cls(np.zeros(1, np.int64), np.zeros(1, np.int64))
        missing, included = missing_windows(points, rules), list(rules.include)
        missing = missing[missing.any(axis=1) & ~missing.all(axis=1)]
        others = np.sort(np.delete(missing, included, axis=1), axis=1)
        widest = np.hstack([missing[:, included], others[:, ::-1] if rules.worst_first else others]).argmax(
            axis=1
        )
        by_dimension = missing[widest < size].sum(axis=0)
        if size <= len(included):
            by_dimension[np.delete(np.arange(len(by_dimension)), included[:size])] = 0
        return cls(np.bincount(widest[widest < size], minlength=size), by_dimension)

    def plus(self, other: "Lost") -> "Lost":
        return Lost(self.by_widest + other.by_widest, self.by_dimension + other.by_dimension)

    def warnings(self, rows: int, fate: str, names: Names, rules: Rules, *, has_size: bool) -> Iterator[str]:
        """`has_size` says whether the call that was made takes `dimensions=`."""
        if not (lost := int(self.by_widest.sum())) or lost < LARGE_SHARE * rows:
            return
        worst = np.argsort(-self.by_dimension, kind="stable")[: np.count_nonzero(self.by_dimension)].tolist()
        named = ", ".join(repr(names[at] if names else at) for at in worst[:MAX_NAMES])
        named += f" and {len(worst) - MAX_NAMES} more" if len(worst) > MAX_NAMES else ""
        subject = f"dimensions {named} are" if len(worst) > 1 else f"dimension {named} is"
        state = "missing or flat" if rules.flat == "missing" else "missing"
        enough = int((self.by_widest.cumsum() < LARGE_SHARE * rows).sum())
        fewer = f"ask for at most {enough} with dimensions=, or " if enough and has_size else ""
        yield (
            f"{lost:,} of the {rows:,} {fate} ({lost / rows:.0%}), since {subject} {state} there; "
            f"{fewer}choose the others with columns=."
        )


def warn_if_missing(joined: Joined, size: int, *, has_size: bool = True) -> None:
    _warn(joined, size, "rows are inf and are passed over", has_size)
    if joined.against:
        second = replace(joined, series=joined.against, rows=joined.against_rows)
        _warn(second, size, "windows of the second series are passed over", has_size)


def warn_if_unsearched(joined: Joined, dimensions: list[int]) -> None:
    """For a search of the first series that needs all of these dimensions."""
    searched = replace(
        joined,
        rules=replace(joined.rules, include=(), worst_first=False),
        dimensions=len(dimensions),
        series=lambda start, stop: joined.series(start, stop)[:, dimensions],
        names=tuple(joined.names[at] if joined.names else at for at in dimensions),
    )
    _warn(searched, len(dimensions), UNSEARCHED, has_size=False)


def warn_if_all_flat(joined: Joined, size: int) -> None:
    if size < joined.dimensions and all(
        flat_rows(joined, block.start, block.stop)[:, size - 1].all() for block in joined.ranges()
    ):
        joined.warn(f"Flat dimensions fill every subspace of {size}; ask for more dimensions.")


def missing_windows(points: Floats, rules: Rules) -> Flags:
    """Shaped (window, dimension)."""
    block = Block.of(0, points, rules.window)
    return ~block.valid | block.flat() if rules.flat == "missing" else ~block.valid


def _warn(joined: Joined, size: int, fate: str, has_size: bool) -> None:
    rules = joined.rules
    if joined.dimensions > 1 and joined.rows:
        blocks = (joined.series(block.start, block.stop + rules.window - 1) for block in joined.ranges())
        lost = reduce(Lost.plus, (Lost.among(points, rules, size) for points in blocks))
        for message in lost.warnings(joined.rows, fate, joined.names, rules, has_size=has_size):
            joined.warn(message)
