"""The windows of a series that are nearest to one query."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from dmp.analysis.joined import Reader
from dmp.analysis.options import distance_limit, separation_or
from dmp.analysis.spacing import Scored, Spacing
from dmp.arguments import MAX_COUNT, whole_number
from dmp.kernels.rules import Floats, Rules
from dmp.kernels.sliding import Query, Stretch, root, stretches
from dmp.model.continuity import Breaks, Continuity
from dmp.model.members import Members, spread


@dataclass(frozen=True, eq=False)
class Search:
    """`query` is shaped (point, dimension), and a distance is the mean over the dimensions.

    Until they are chosen, the rows of a collection are `spread`, so that no member's are near another's.
    """

    query: Floats
    rules: Rules
    spacing: Spacing
    max_distance: float
    members: Members | None = None

    @classmethod
    def checked(
        cls,
        query: Floats,
        rules: Rules,
        count: object,
        max_distance: object,
        separation: object,
        members: Members | None = None,
    ) -> "Search":
        """With a count of None, every match within `max_distance`."""
        most = MAX_COUNT if count is None else whole_number("count", count, 0)
        apart = separation_or(rules.window, separation)
        spacing = Spacing(most, min(apart, members.longest) if members else apart)
        return cls(query, rules, spacing, distance_limit(max_distance), members)

    def among(self, series: Reader, rows: range, breaks: Breaks | None = None) -> Scored:
        """Those of some rows that may be among the best of the whole series, with their true distances."""
        return search_all([self], series, rows, breaks)[0]

    def choose(self, found: Scored) -> Scored:
        """The matches, nearest first, once all that was found has been merged."""
        chosen = self.spacing.choose(found)
        if not self.members:
            return chosen
        firsts = self._spread(self.members.bounds[:-1])
        passed = firsts.searchsorted(chosen.row, "right") - 1
        return chosen._replace(row=chosen.row - passed * self.spacing.separation)

    def improved(self, found: Scored, queries: list[Query], columns: list[Stretch], block: range) -> Scored:
        near = self._near(queries, columns, min(self.max_distance, self.spacing.cutoff(found)), block.start)
        ends = range(self._spread(block.start), self._spread(block.stop - 1) + 1)
        sifted = self.spacing.sift(Scored(self._spread(block.start + near.row), near.score), ends)
        return self.spacing.merge(found, sifted)

    def _spread(self, rows: Any) -> Any:
        return spread(rows, self.members, self.spacing.separation)

    def _near(self, queries: list[Query], columns: list[Stretch], within: float, start: int) -> Scored:
        pairs = list(zip(columns, queries, strict=True))
        lowers, uppers = zip(*(column.bounds(query) for column, query in pairs), strict=True)
        lower = _mean([root(bound) for bound in lowers])
        rows = np.flatnonzero((lower <= within) & (lower < np.inf))
        upper = _mean([root(bound[rows]) for bound in uppers])
        rows = rows[lower[rows] <= self.spacing.cutoff(Scored(self._spread(start + rows), upper))]
        near = Scored(rows, _mean([column.distances(query, rows) for column, query in pairs]))
        return near.take(near.score <= within)


def search_all(
    searches: Sequence[Search], series: Reader, rows: range, breaks: Breaks | None
) -> list[Scored]:
    """`among`, for queries of one length. Each stretch of the series is prepared once for them all."""
    rules, continuity = searches[0].rules, Continuity(breaks, searches[0].members)
    queries = [[Query(points, rules) for points in search.query.T] for search in searches]
    found = [Scored.none()] * len(searches)
    for block in stretches(rows, rules.window, len(queries[0])):
        points = series(block.start, block.stop + rules.window - 1)
        unbroken = continuity.unbroken(block, rules.window) if continuity else None
        columns = [Stretch(column, rules, unbroken) for column in points.T]
        found = [
            search.improved(known, own, columns, block)
            for search, known, own in zip(searches, found, queries, strict=True)
        ]
    return found


def _mean(by_dimension: list[Floats]) -> Floats:
    total: Floats = reduce(np.add, by_dimension)
    return total / len(by_dimension)
