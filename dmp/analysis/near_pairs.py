"""Every pair within a distance that has no nearer one beside it, a rectangle at a time.

The matrix is cut into cells of side `separation`. All the pairs of a cell are beside each other, so only its
nearest can be listed. One pass over the pairs finds those, and a second strikes out any that a pair of a
neighbouring cell beats. So memory follows the pairs that are listed, and not those that are near.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from dmp.analysis.excerpt import Excerpt
from dmp.analysis.joined import rounded
from dmp.kernels.block import Block
from dmp.kernels.cpu import join_tile
from dmp.kernels.jit import kernel
from dmp.kernels.region import Region
from dmp.kernels.rules import MAX_NEIGHBORS, Flags, Floats, Integers, Rules
from dmp.kernels.tolerances import ceiling_over, within_limit
from dmp.model.members import spread

# The places in the lists of one call of the kernel, and the fewest for each window.
LIST_PLACES, FEWEST_NEIGHBORS = 2**20, 4
# The most pairs that a task holds.
MOST_PAIRS = 2**21


class Listed(NamedTuple):
    row: Integers
    neighbor: Integers
    distance: Floats

    @classmethod
    def joined(cls, parts: Iterable["Listed"]) -> "Listed":
        none = cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
        return cls._make(map(np.concatenate, zip(none, *parts, strict=True)))

    def take(self, which: Flags | Integers) -> "Listed":
        return Listed._make(part[which] for part in self)


class _Placed(NamedTuple):
    """Pairs, with gaps between members so that none is beside another member's. `score` is `rounded`."""

    down: Integers
    across: Integers
    score: Floats


@dataclass(frozen=True)
class NearPairs:
    """Of these windows, within `limit` in a subspace of `size`. A self-join has one excerpt for both."""

    own: Excerpt
    partners: Excerpt
    rules: Rules
    size: int
    limit: float
    separation: int

    def within(self, rows: range, columns: range) -> Listed | None:
        """Those between some places of each excerpt, or None if they are too many to hold."""
        margin = self.separation - 1
        sides = [
            excerpt.read(max(places.start - margin, 0), places.stop + margin)
            for excerpt, places in ((self.own, rows), (self.partners, columns))
        ]
        blocks = [side.block(self.rules.window) for side in sides]

        def in_series(found: Listed) -> Listed:
            down, across = (
                side.rows[places - side.place] for side, places in zip(sides, found, strict=False)
            )
            return Listed(down, across, found.distance)

        best, held, count = Listed.joined([]), [], 0
        for found in self._pairs(*blocks):
            inside = _among(found.row, rows) & _among(found.neighbor, columns)
            best = self._nearest_of_cells(Listed.joined([best, in_series(found.take(inside))]))
            if len(best.row) > MOST_PAIRS:
                return None
            count += len(found.row)
            held += [found] * (count <= MOST_PAIRS)
        placed, is_beaten = self._placed(best), np.zeros(len(best.row), bool)
        for found in held if count <= MOST_PAIRS else self._pairs(*blocks):
            _strike_out(placed, self._placed(in_series(found)), self.separation, is_beaten)
        return best.take(~is_beaten)

    def _pairs(self, rows: Block, columns: Block) -> Iterator[Listed]:
        """Every pair within the limit, by places. A row whose list fills up is joined again in parts."""
        if not (rows.valid.any() and columns.valid.any()):
            return
        rows, columns = _trimmed(rows), _trimmed(columns)
        if rows.member is None and not Region.of(rows, columns, self.rules).diagonals:
            return
        room = LIST_PLACES // (rows.valid.size + columns.valid.size)
        count = min(max(room, FEWEST_NEIGHBORS), MAX_NEIGHBORS)
        ceiling = ceiling_over(np.array(self.limit), self.rules)
        down, across = (within_limit(each, self.limit, self.rules) for each in (rows, columns))
        lists = join_tile(down, across, replace(self.rules, neighbors=count))[0]
        distance, neighbor = lists.distance[:, self.size - 1], lists.neighbor[:, self.size - 1]
        is_full = (neighbor[:, -1] >= 0) & (distance[:, -1] <= ceiling)
        near = (distance <= self.limit) & (neighbor >= 0) & ~is_full[:, None]
        yield Listed(rows.start + near.nonzero()[0], neighbor[near], distance[near])
        if is_full.any():
            rows = _trimmed(rows._replace(valid=rows.valid & is_full[:, None]))
            tall = len(rows.valid) > len(columns.valid) // 4
            parts = product(_quarters(rows) if tall else [rows], _quarters(columns))
            yield from chain.from_iterable(self._pairs(*part) for part in parts)

    def _placed(self, pairs: Listed) -> _Placed:
        down, across = (
            spread(rows, excerpt.continuity.members, self.separation)
            for rows, excerpt in ((pairs.row, self.own), (pairs.neighbor, self.partners))
        )
        return _Placed(down, across, rounded(pairs.distance, self.rules))

    def _nearest_of_cells(self, pairs: Listed) -> Listed:
        """With all that tie, in the order of their cells."""
        down, across, score = self._placed(pairs)
        cells = np.stack([across, down]) // self.separation
        order = np.lexsort((score, *cells))
        is_first = np.diff(cells[:, order], prepend=-1).any(axis=0)
        return pairs.take(order[score[order] == score[order[is_first]][is_first.cumsum() - 1]])


def _among(places: Integers, wanted: range) -> Flags:
    return (places >= wanted.start) & (places < wanted.stop)


def _trimmed(block: Block) -> Block:
    first, last = np.flatnonzero(block.valid.any(axis=1))[[0, -1]].tolist()
    return block.part(block.rows[first : last + 1])


def _quarters(block: Block) -> list[Block]:
    side = -(-len(block.valid) // 4)
    return [block.part(block.rows[start : start + side]) for start in range(0, len(block.valid), side)]


@kernel
def _strike_out(best: _Placed, pairs: _Placed, separation: int, is_beaten: Flags) -> None:
    """`best` is in the order of its cells, so three cells side by side are one run of it."""
    for n in range(len(pairs.score)):
        down, across = pairs.down[n], pairs.across[n]
        for band in range(down // separation - 1, down // separation + 2):
            low, high = 0, len(best.score)
            while low < high:
                middle = (low + high) // 2
                cell = best.down[middle] // separation, best.across[middle] // separation
                low, high = (middle + 1, high) if cell < (band, across // separation - 1) else (low, middle)
            for other in range(low, len(best.score)):
                if (best.down[other] // separation, best.across[other] // separation - 1) > (
                    band,
                    across // separation,
                ):
                    break
                is_beside = max(abs(best.down[other] - down), abs(best.across[other] - across)) < separation
                is_beaten[other] |= is_beside and pairs.score[n] < best.score[other]
