"""The members of a collection: several series that lie end to end as one."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Name = str | int
# A store lists them in its metadata, and every task carries them.
MAX_MEMBERS = 250_000


class Members:
    """Member k has the name `names[k]`, and the points from `bounds[k]` up to `bounds[k + 1]`.

    A row belongs to the member of its first point.
    """

    def __init__(self, names: Iterable[Name], bounds: ArrayLike) -> None:
        self.names = tuple(names)
        self.bounds: NDArray[np.int64] = np.array(bounds, np.int64)

    def __len__(self) -> int:
        return len(self.names)

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, Members) and self.names == other.names
        return is_alike and np.array_equal(self.bounds, other.bounds)  # type: ignore[attr-defined]

    def __hash__(self) -> int:
        return hash(self.names)

    @property
    def spans(self) -> list[range]:
        """The points of each."""
        return [range(*ends) for ends in pairwise(self.bounds.tolist())]

    @property
    def longest(self) -> int:
        return int(np.diff(self.bounds).max())

    def rows(self, window: int) -> dict[Name, slice]:
        """The windows that lie wholly in each."""
        return {
            name: slice(span.start, max(span.stop - window + 1, span.start))
            for name, span in zip(self.names, self.spans, strict=True)
        }

    def of(self, rows: Any) -> Any:
        """The number of the member of a row, or of each of an array of them."""
        return self.bounds.searchsorted(rows, "right") - 1

    def begins(self, start: int, stop: int) -> NDArray[np.bool_]:
        """Which of these points are the first of a member."""
        return np.asarray(np.diff(self.of(np.arange(start - 1, stop))), bool)

    def name_at(self, row: int) -> Name:
        return self.names[int(self.of(row))]


def spread(rows: Any, members: Members | None, gap: int) -> Any:
    """Where rows would lie with `gap` more between one member and the next.

    A rule about rows that are at most `gap` apart then holds only within a member.
    """
    return rows if members is None else rows + members.of(rows) * gap
