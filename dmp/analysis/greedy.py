"""The greedy choice behind motifs and discords: take the best row, rule out those near it, and repeat."""

import math
import warnings
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dmp.analysis.joined import Finding, Joined
from dmp.analysis.subspace import flat_among, flat_rows, telling_dimensions
from dmp.errors import DataWarning
from dmp.kernels.rules import Flags, Floats, Integers

# A pass over the profile keeps this many candidates.
MIN_CANDIDATES, MAX_CANDIDATES = 2**12, 2**18
# A choice costs a pass over this many of them. The others are sifted once a batch.
BATCH = 2**10


class Candidates(NamedTuple):
    """Rows with their neighbours. The lower the score, the better."""

    score: Floats
    row: Integers
    neighbor: Integers

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64))

    def take(self, which: Flags | Integers | slice) -> "Candidates":
        return Candidates(self.score[which], self.row[which], self.neighbor[which])

    def lowest(self, count: int) -> "Candidates":
        """In order. Ties keep their places."""
        worst = np.partition(self.score, count)[count] if count < len(self.row) else math.inf
        kept = np.flatnonzero(self.score <= worst)
        return self.take(kept[np.argsort(self.score[kept], kind="stable")[:count]])

    def followed_by(self, other: "Candidates") -> "Candidates":
        return Candidates(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Greedy:
    """A search of one subspace size: for the nearest pairs, or with `farthest` for the loneliest rows."""

    joined: Joined
    size: int
    separation: int
    farthest: bool = False
    max_distance: float = math.inf

    def choose(self, count: int) -> list[Finding]:
        chosen = self.candidates(count)
        if count and not len(chosen.row):
            self._warn_if_all_flat()
        return [self._finding(*choice) for choice in zip(*(part.tolist() for part in chosen), strict=True)]

    def candidates(self, count: int) -> Candidates:
        """The choice, before any of its windows is read."""
        # Rows beside a good one are nearly as good, and each choice rules out two stretches of them.
        capacity = min(max(4 * count * self.separation, MIN_CANDIDATES), MAX_CANDIDATES)
        chosen, more = Candidates.none(), True
        while more and len(chosen.row) < count:
            candidates = self._best(capacity, chosen)
            more = len(candidates.row) == capacity
            while len(candidates.row) and len(chosen.row) < count:
                best = self._pick(candidates.take(slice(BATCH)), count - len(chosen.row))
                chosen, rest = chosen.followed_by(best), candidates.take(slice(BATCH, None))
                candidates = rest.take(self._apart(rest, best))
        return chosen

    def _pick(self, candidates: Candidates, count: int) -> Candidates:
        """The greedy choice among a few candidates that are in order."""
        picked = Candidates.none()
        while len(candidates.row) and len(picked.row) < count:
            best = candidates.take(slice(1))
            picked = picked.followed_by(best)
            candidates = candidates.take(self._apart(candidates, best))
        return picked

    def _best(self, capacity: int, chosen: Candidates) -> Candidates:
        """One pass for the best rows that are still open, in order. Ties go to the smaller row."""
        best, column = Candidates.none(), self.size - 1
        for start, distances, neighbors in self.joined.blocks():
            distance = distances[:, column]
            cutoff = best.score[-1] if len(best.row) == capacity else math.inf
            at = np.flatnonzero(distance > -cutoff if self.farthest else distance < cutoff)
            at = at[(distance[at] < math.inf) & (distance[at] <= self.max_distance)]
            at = at[~flat_among(self.joined, start + at, distance[at], column)]
            if len(at):
                score = -distance[at] if self.farthest else distance[at]
                block = Candidates(score, start + at, neighbors[at, column])
                best = best.followed_by(block.take(self._apart(block, chosen))).lowest(capacity)
        return best

    def _apart(self, candidates: Candidates, chosen: Candidates) -> Flags:
        """Which candidates would leave every two windows of the result `separation` apart."""
        _, row, neighbor = candidates
        if self.farthest:
            return self._clear(row, chosen.row)
        if not self.joined.rules.self_join:
            return self._clear(row, chosen.row) & self._clear(neighbor, chosen.neighbor)
        taken = np.concatenate([chosen.row, chosen.neighbor])
        return (
            self._clear(row, taken) & self._clear(neighbor, taken) & (abs(row - neighbor) >= self.separation)
        )

    def _clear(self, rows: Integers, taken: Integers) -> Flags:
        if not len(taken):
            return np.ones(len(rows), bool)
        taken = np.sort(taken)
        before = np.searchsorted(taken, rows - self.separation, side="right")
        clear: Flags = before == np.searchsorted(taken, rows + self.separation)
        return clear

    def _finding(self, score: float, row: int, neighbor: int) -> Finding:
        dimensions = telling_dimensions(*self.joined.windows(row, neighbor), self.size, self.joined.rules)
        return Finding(row, neighbor, abs(score), dimensions)

    def _warn_if_all_flat(self) -> None:
        if self.size < self.joined.dimensions and all(
            flat_rows(self.joined, start, start + len(distance))[:, self.size - 1].all()
            for start, distance, _ in self.joined.blocks()
        ):
            problem = f"Flat dimensions fill every subspace of {self.size}; ask for more dimensions."
            warnings.warn(problem, DataWarning, stacklevel=5)
