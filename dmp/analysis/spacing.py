"""The greedy choice of the lowest scores, no two too close, among rows that are seen a block at a time."""

import math
from bisect import bisect, bisect_left
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Flags, Floats, Integers
from dmp.model.members import Members, spread


class Scored(NamedTuple):
    """Rows with their scores. The rows ascend, except in a final choice."""

    row: Integers
    score: Floats

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0))

    def take(self, which: Flags | Integers) -> "Scored":
        return Scored(self.row[which], self.score[which])


class Taken:
    """Rows that have been chosen. Each rules out those of its member that are closer than `separation`."""

    def __init__(self, separation: int, members: Members | None = None) -> None:
        self._separation = min(separation, members.longest) if members else separation
        self._spread = partial(spread, members=members, gap=self._separation)
        # The rows from each edge with an even number up to the next are ruled out.
        self._edges: list[int] = []

    def add(self, row: int, length: int | None = None) -> None:
        """With a `length`, it rules out so many rows from its own on, in place of the separation."""
        row = int(self._spread(row))
        start, stop = row - self._separation + 1, row + (length or self._separation)
        low, high = bisect_left(self._edges, start), bisect(self._edges, stop)
        self._edges[low:high] = [start] * (1 - low % 2) + [stop] * (1 - high % 2)

    def is_near(self, row: int) -> bool:
        return bisect(self._edges, int(self._spread(row))) % 2 == 1

    def clear(self, rows: Integers) -> Flags:
        """Which rows are not near."""
        return np.asarray(np.searchsorted(self._edges, self._spread(rows), "right") % 2 == 0)


@dataclass(frozen=True)
class Spacing:
    """Take the best row, rule out those closer than `separation`, and repeat. Ties go to the smaller row.

    Blocks can be sifted apart and in any order, since what is sifted out is never among the `count` chosen.
    """

    count: int
    separation: int

    def cutoff(self, scored: Scored) -> float:
        """A score that no choice exceeds, whatever the other rows are. Upper bounds will do for scores."""
        # A choice reaches into two cells at most, so one of the best 2·count - 1 cells outlasts all but one.
        rank = 2 * max(self.count - 1, 0)
        if len(scored.row) <= rank:
            return math.inf
        cells = np.flatnonzero(np.diff(scored.row // self._reach, prepend=-1))
        least = np.minimum.reduceat(scored.score, cells)
        return float(np.partition(least, rank)[rank]) if rank < len(least) else math.inf

    def sift(self, scored: Scored, block: range) -> Scored:
        """Those that may yet be chosen, of all the rows of a block that are good enough to matter."""
        scored = self._trim(scored)
        inner = block.start + self.separation - 1, block.stop - self.separation
        return scored.take(self._survivors(scored, *inner))

    def merge(self, earlier: Scored, later: Scored) -> Scored:
        return self._trim(Scored._make(np.concatenate(pair) for pair in zip(earlier, later, strict=True)))

    def choose(self, scored: Scored) -> Scored:
        """The choice, best first, once every block has been merged."""
        chosen = scored.take(self._survivors(scored, 0, int(scored.row.max(initial=0))))
        return chosen.take(np.argsort(chosen.score, kind="stable")[: self.count])

    @property
    def _reach(self) -> int:
        return 2 * self.separation - 1

    def _trim(self, scored: Scored) -> Scored:
        scored = scored.take(scored.score <= self.cutoff(scored))
        most = self.count * self._reach
        if len(scored.row) <= most:
            return scored
        return scored.take(np.sort(np.argsort(scored.score, kind="stable")[:most]))

    def _survivors(self, scored: Scored, first: int, last: int) -> Flags:
        rows, survives = scored.row, np.ones(len(scored.row), bool)
        # Cells of `separation` rows, numbered from 1 without the empty ones.
        cells = np.cumsum(np.diff(rows // self.separation, prepend=-1) > 0).astype(np.int64)
        chosen, doubted = (_Marks.none(int(cells.max(initial=0)) + 2, self.separation) for _ in range(2))
        _settle(rows, cells, np.argsort(scored.score, kind="stable"), first, last, chosen, doubted, survives)
        return survives


class _Marks(NamedTuple):
    """The first and last marked row of each cell, which are all that tell whether a row is near a mark."""

    low: Integers
    high: Integers
    separation: int

    @classmethod
    def none(cls, cells: int, separation: int) -> Self:
        limits = np.iinfo(np.int64)
        return cls(np.full(cells, limits.max), np.full(cells, limits.min), separation)


@inlined
def _is_near(marks: _Marks, row: int, cell: int) -> bool:
    near = False
    for at in range(cell - 1, cell + 2):
        near |= marks.high[at] > row - marks.separation and marks.low[at] < row + marks.separation
    return near


@kernel
def _settle(
    rows: Integers,
    cells: Integers,
    order: Integers,
    first: int,
    last: int,
    chosen: _Marks,
    doubted: _Marks,
    survives: Flags,
) -> None:
    """A row outside `first` to `last` may lose to another block's, so it leaves those near it in doubt."""
    for at in order:
        row, cell = rows[at], cells[at]
        if _is_near(chosen, row, cell):
            survives[at] = False
        else:
            marks = chosen if first <= row <= last and not _is_near(doubted, row, cell) else doubted
            marks.low[cell], marks.high[cell] = min(marks.low[cell], row), max(marks.high[cell], row)
