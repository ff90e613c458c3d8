"""What the greedy choices of motifs and discords share: one pass over a profile for its best rows."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from dmp.analysis.joined import Finding, Joined, rounded
from dmp.analysis.spacing import Taken
from dmp.analysis.subspace import flat_among, flat_rows, telling_dimensions
from dmp.kernels.rules import Flags, Floats, Integers

# A pass over the profile keeps this many candidates.
MIN_CANDIDATES, MAX_CANDIDATES = 2**12, 2**18
# So many are sifted after each choice, and the others only once those have run out.
BATCH = 2**10


class Candidates(NamedTuple):
    """Rows with their neighbours. The lower the score, the better, and then the lower the row."""

    score: Floats
    row: Integers
    neighbor: Integers
    distance: Floats

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    @classmethod
    def of(cls, listed: Sequence["Candidate"]) -> Self:
        return cls._make(map(np.array, zip(*listed, strict=True))) if listed else cls.none()

    def take(self, which: Flags | Integers | slice) -> "Candidates":
        return Candidates._make(part[which] for part in self)

    def lowest(self, count: int) -> "Candidates":
        """In order."""
        worst = np.partition(self.score, count)[count] if count < len(self.row) else math.inf
        kept = np.flatnonzero(self.score <= worst)
        return self.take(kept[np.lexsort((self.row[kept], self.score[kept]))[:count]])

    def followed_by(self, other: "Candidates") -> "Candidates":
        return Candidates._make(np.concatenate(pair) for pair in zip(self, other, strict=True))

    def listed(self) -> list["Candidate"]:
        return list(map(Candidate, *(part.tolist() for part in self)))


class Candidate(NamedTuple):
    """One of `Candidates`."""

    score: float
    row: int
    neighbor: int
    distance: float


def capacity_for(count: int, separation: int) -> int:
    """Rows beside a good one are nearly as good, and each choice rules out two stretches of them."""
    return min(max(4 * count * separation, MIN_CANDIDATES), MAX_CANDIDATES)


def best_rows(
    joined: Joined,
    sizes: Sequence[int],
    capacity: int,
    wanted: Callable[[Candidates], Flags],
    *,
    farthest: bool = False,
) -> dict[int, Candidates]:
    """For each subspace size, the nearest or `farthest` rows that are `wanted` and not flat, in order."""
    best = dict.fromkeys(sizes, Candidates.none())
    for start, distances, neighbors in joined.blocks():
        flats = flat_rows(joined, start, start + len(distances)) if len(sizes) > 1 else None
        for size, known in best.items():
            distance, cutoff = distances[:, size - 1], _cutoff(known, capacity)
            at = np.flatnonzero(distance > -cutoff if farthest else distance < cutoff)
            # Most rows of a first block are far from the best, so its leaders are tried alone.
            for some in _leaders_then_all(at, -distance[at] if farthest else distance[at], capacity):
                score = -distance[some] if farthest else rounded(distance[some], joined.rules)
                block = Candidates(score, start + some, neighbors[some, size - 1], distance[some])
                block = block.take((block.distance < np.inf) & (score < cutoff) & wanted(block))
                if flats is None:
                    flat = flat_among(joined, joined.series, block.row, block.distance, size)
                else:
                    flat = flats[block.row - start, size - 1]
                best[size] = known.followed_by(block.take(~flat)).lowest(capacity)
                if _cutoff(best[size], capacity) < score.max(initial=-np.inf):
                    break
    return best


def _leaders_then_all(rows: Integers, scores: Floats, capacity: int) -> Iterator[Integers]:
    if len(rows) > 4 * capacity:
        yield rows[scores <= np.partition(scores, 2 * capacity)[2 * capacity]]
    yield rows


def _cutoff(known: Candidates, capacity: int) -> float:
    return float(known.score[-1]) if len(known.row) == capacity else math.inf


def findings(joined: Joined, chosen: Sequence[Candidate], size: int) -> list[Finding]:
    def dimensions(row: int, neighbor: int) -> tuple[int, ...]:
        if joined.dimensions == 1:
            return (0,)
        return telling_dimensions(*joined.windows(row, neighbor), size, joined.rules)

    return [
        Finding(row, neighbor, distance, dimensions(row, neighbor)) for _, row, neighbor, distance in chosen
    ]


def farthest_rows(
    joined: Joined, count: int, separation: int, size: int, taken: Taken | None = None, spare: int = 0
) -> list[Candidate]:
    """Take the row that is farthest from its neighbour, rule out those near it, and repeat.

    Up to `spare` more follow, if they need no further pass over the profile.
    """
    capacity, taken = capacity_for(count, separation), taken or Taken(separation, joined.continuity.members)
    chosen: list[Candidate] = []
    more = True
    while more and len(chosen) < count:
        candidates = best_rows(joined, [size], capacity, lambda some: taken.clear(some.row), farthest=True)[
            size
        ]
        more = len(candidates.row) == capacity
        while len(candidates.row) and len(chosen) < count + spare:
            batch, rest = candidates.take(slice(BATCH)), candidates.take(slice(BATCH, None))
            while len(batch.row) and len(chosen) < count + spare:
                chosen += batch.take(slice(1)).listed()
                newest = Taken(separation, joined.continuity.members)
                for each in (taken, newest):
                    each.add(chosen[-1].row)
                batch = batch.take(newest.clear(batch.row))
            candidates = rest.take(taken.clear(rest.row))
    return chosen
