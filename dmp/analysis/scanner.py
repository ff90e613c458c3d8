"""The exact nearest partners of a few rows, by an FFT over the partners for each."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from dmp.analysis import work
from dmp.analysis.excerpt import Excerpt
from dmp.analysis.joined import Joined, rounded
from dmp.analysis.spacing import Taken
from dmp.kernels.distance import subspace_means
from dmp.kernels.rules import Flags, Floats, Integers
from dmp.kernels.sliding import Query, Stretch, root, stretch_rows

# So many values stay prepared, at about 130 bytes each.
KEPT_VALUES = 2**19
# Another device may have rounded a bound differently.
_ROUNDING = 1 + 1e-9


class Sought(NamedTuple):
    """A row whose nearest partner is wanted if it is `within` a distance. One at `enough` ends the search."""

    row: int
    within: float
    enough: float


class Partner(NamedTuple):
    """`score` is the distance, `rounded`. The least of several is the nearest, and then the first."""

    score: float = math.inf
    row: int = -1
    distance: float = math.inf


class Scanner:
    """Searches those `partners` that are clear of `taken`, in a subspace of `size`, and counts its `work`.

    `short` stretches suit scans that often end early, and long ones those that seldom do.
    """

    def __init__(
        self, joined: Joined, partners: Excerpt, size: int, taken: Taken, short: bool = False
    ) -> None:
        self._joined, self._partners, self._size, self._taken = joined, partners, size, taken
        self._side = stretch_rows(joined.rules.window, joined.dimensions * (4 if short else 1))
        self._prepared: dict[int, tuple[Integers, list[Stretch]]] = {}
        self.work = 0.0

    def nearest(
        self, sought: Sequence[Sought], budget: float = math.inf, among: range | None = None
    ) -> list[Partner]:
        """One pass for them all, which finds nothing once it is clear that its work would exceed `budget`.

        `among` has the places to search, by default all that are in reach. It may search a few more.
        """
        joined, rules = self._joined, self._joined.rules
        reach = joined.rows + joined.partner_rows if rules.history is None else rules.history
        rows, best = [each.row for each in sought], [Partner()] * len(sought)
        places = among or self._partners.between(min(rows) - reach, max(rows) + reach)
        self.work += 2 * work.CALL * len(rows) * joined.dimensions
        if self.work + work.SCANNED * len(places) * sum(not each.enough for each in sought) > budget:
            return []
        queries = [[Query(each, rules) for each in joined.series(row, row + rules.window).T] for row in rows]
        numbers = range(places.start // self._side, -(-places.stop // self._side))
        # Where a self-join's rows tie, the earlier ones have had their turn, so begin at the row.
        first = self._partners.between(min(rows), max(rows)).start // self._side if rules.self_join else 0
        for number in sorted(numbers, key=lambda number: number < first):
            for at, each in enumerate(sought):
                if self.work > budget:
                    return []
                if best[at].score > each.enough:
                    best[at] = self._improved(best[at], number, queries[at], each)
        return best

    def _improved(self, best: Partner, number: int, queries: list[Query], sought: Sought) -> Partner:
        rules, (rows, stretches) = self._joined.rules, self._stretch(number)
        pairs, within = list(zip(stretches, queries, strict=True)), sought.within * _ROUNDING
        self.work += len(pairs) * (work.CALL + work.SCANNED * len(rows))
        lowers, uppers = zip(*(stretch.bounds(query) for stretch, query in pairs), strict=True)
        limit = min(within, best.distance * _ROUNDING)
        # One dimension at least is within the limit, and roots are slow to take of every window.
        near = np.flatnonzero(reduce(np.minimum, lowers) <= limit * limit * _ROUNDING)
        if not len(near):
            return best
        near = near[self._count(rows[near], sought.row)]
        lower, upper = (self._mean([root(bound[near]) for bound in each]) for each in (lowers, uppers))
        near = near[(lower <= min(limit, upper.min(initial=np.inf))) & (lower < np.inf)]
        # Where thousands tie, the first few are often enough.
        for some in np.split(near, 4 ** np.arange(3, (len(near).bit_length() + 1) // 2)):
            if len(some) and best.score > sought.enough:
                self.work += len(pairs) * work.measuring(len(some), rules.window)
                distance = self._mean([stretch.distances(query, some) for stretch, query in pairs])
                score = np.where(distance <= within, rounded(distance, rules), np.inf)
                at = score.argmin()
                best = min(best, Partner(float(score[at]), int(rows[some[at]]), float(distance[at])))
        return best

    def _count(self, partners: Integers, row: int) -> Flags:
        """Which partners make a pair that counts."""
        joined, counts = self._joined, (partners >= 0) & self._taken.clear(partners)
        return (
            counts if joined.against else counts & joined.continuity.pairs_count(row, partners, joined.rules)
        )

    def _mean(self, by_dimension: list[Floats]) -> Floats:
        return subspace_means(np.column_stack(by_dimension), self._joined.rules)[:, self._size - 1]

    def _stretch(self, number: int) -> tuple[Integers, list[Stretch]]:
        if number not in self._prepared:
            if len(self._prepared) * self._side * self._joined.dimensions > KEPT_VALUES:
                self._prepared.popitem()  # The latest, or a long scan would find none kept.
            _, rows, points, _ = self._partners.read(number * self._side, (number + 1) * self._side)
            self._prepared[number] = rows, [Stretch(each, self._joined.rules) for each in points.T]
            self.work += work.CALL * points.shape[1] + work.PREPARED * points.size
        return self._prepared[number]
