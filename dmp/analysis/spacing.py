"""The greedy choice of the lowest scores, no two too close, among rows that are seen a block at a time."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dmp.kernels.jit import kernel
from dmp.kernels.rules import Flags, Floats, Integers

_OPEN, _IN_DOUBT, _RULED_OUT = range(3)


class Scored(NamedTuple):
    """Rows with their scores. The rows ascend, except in a final choice."""

    row: Integers
    score: Floats

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0))

    def take(self, which: Flags | Integers) -> "Scored":
        return Scored(self.row[which], self.score[which])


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
        states = np.full(len(scored.row), _OPEN, np.int8)
        _settle(scored.row, np.argsort(scored.score, kind="stable"), self.separation, first, last, states)
        survives: Flags = states != _RULED_OUT
        return survives


@kernel
def _settle(
    rows: Integers, order: Integers, separation: int, first: int, last: int, states: NDArray[np.int8]
) -> None:
    """A row outside `first` to `last` may lose to another block's, so it leaves those near it in doubt."""
    for at in order:
        if states[at] == _RULED_OUT:
            continue
        certain = states[at] == _OPEN and first <= rows[at] <= last
        verdict = _RULED_OUT if certain else _IN_DOUBT
        for step in (-1, 1):
            near = at + step
            while 0 <= near < len(rows) and abs(rows[near] - rows[at]) < separation:
                states[near] = max(states[near], verdict)
                near += step
