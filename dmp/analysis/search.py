"""The windows of a series that are nearest to one query."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from dmp.analysis.joined import Reader
from dmp.analysis.options import distance_limit, separation_or
from dmp.analysis.sliding import Query, Stretch, root, stretches
from dmp.analysis.spacing import Scored, Spacing
from dmp.arguments import MAX_COUNT, whole_number
from dmp.kernels.rules import Floats, Rules


@dataclass(frozen=True, eq=False)
class Search:
    """`query` is shaped (point, dimension), and a distance is the mean over the dimensions."""

    query: Floats
    rules: Rules
    spacing: Spacing
    max_distance: float

    @classmethod
    def checked(
        cls, query: Floats, rules: Rules, count: object, max_distance: object, separation: object
    ) -> "Search":
        """With a count of None, every match within `max_distance`."""
        most = MAX_COUNT if count is None else whole_number("count", count, 0)
        spacing = Spacing(most, separation_or(rules.window, separation))
        return cls(query, rules, spacing, distance_limit(max_distance))

    def among(self, series: Reader, rows: range) -> Scored:
        """Those of some rows that may be among the best of the whole series, with their true distances."""
        queries = [Query(points, self.rules) for points in self.query.T]
        found = Scored.none()
        for block in stretches(rows, self.rules.window, len(queries)):
            points = series(block.start, block.stop + self.rules.window - 1)
            within = min(self.max_distance, self.spacing.cutoff(found))
            near = self._near(queries, [Stretch(column, self.rules) for column in points.T], within)
            sifted = self.spacing.sift(Scored(block.start + near.row, near.score), block)
            found = self.spacing.merge(found, sifted)
        return found

    def _near(self, queries: list[Query], columns: list[Stretch], within: float) -> Scored:
        pairs = list(zip(columns, queries, strict=True))
        screens = [column.squares(query) for column, query in pairs]
        lower = _mean([root(squares - slack) for squares, slack in screens])
        rows = np.flatnonzero((lower <= within) & (lower < np.inf))
        upper = _mean([root(squares[rows] + slack[rows]) for squares, slack in screens])
        rows = rows[lower[rows] <= self.spacing.cutoff(Scored(rows, upper))]
        near = Scored(rows, _mean([column.distances(query, rows) for column, query in pairs]))
        return near.take(near.score <= within)


def _mean(by_dimension: list[Floats]) -> Floats:
    total: Floats = reduce(np.add, by_dimension)
    return total / len(by_dimension)
