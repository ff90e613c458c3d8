"""The exact discords of an approximate profile, in one z-normalised dimension.

Such a profile holds upper bounds. The greedy choice among them is the exact profile's as soon as every row
that it takes has its true distance, since no other row can then be farther than it seems. So choose, search
the series for the chosen rows' neighbours, lower the bounds by what that finds, and choose again.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dmp.analysis.greedy import Greedy
from dmp.analysis.joined import Finding, Joined, Reader
from dmp.analysis.sliding import Query, Stretch, along_diagonal, stretches
from dmp.kernels.rules import Floats, Integers, Rules
from dmp.kernels.windows import MARGIN, describe

# Preparing the series costs about as much as six queries, so a pass takes this many runners-up along.
RUNNERS_UP = 16
# Queries in one pass hold at most this many points.
MAX_BATCH_POINTS = 2**20
# Another device may have rounded a bound differently.
_ROUNDING = 1 + 1e-9


class _Diagonal(NamedTuple):
    """The true distances from the rows that begin at `start` to those `lag` after each."""

    start: int
    lag: int
    distance: Floats


def verified_discords(joined: Joined, count: int, separation: int) -> list[Finding]:
    bounds = _Bounds(joined)
    greedy = Greedy(replace(joined, profile=bounds.profile), 1, separation, farthest=True)
    while True:
        scores, rows, neighbors = (part.tolist() for part in greedy.candidates(count + RUNNERS_UP))
        chosen = [Finding(*found, (0,)) for found in zip(rows, neighbors, map(abs, scores), strict=True)]
        if all(found.row in bounds.exact for found in chosen[:count]):
            return chosen[:count]
        floor = bounds.floor(count, separation)
        doubtful = [
            found
            for rank, found in enumerate(chosen)
            if found.row not in bounds.exact and (rank < count or found.distance >= floor)
        ]
        batch = doubtful[: max(MAX_BATCH_POINTS // joined.rules.window, 1)]
        for found, (distance, neighbor) in zip(batch, _nearest(joined, batch, floor), strict=True):
            # A row that was given up has a lower bound than before, so even a wrong floor makes progress.
            if not distance < min(floor, found.distance):
                bounds.exact[found.row] = distance, neighbor
            if neighbor >= 0:
                bounds.lower_around(found.row, neighbor)


class _Bounds:
    """A profile, with all that has been learnt since. `exact` is the true nearest of each verified row."""

    def __init__(self, joined: Joined) -> None:
        self._joined = joined
        self._diagonals: list[_Diagonal] = []
        self.exact: dict[int, tuple[float, int]] = {}

    def profile(self, start: int, stop: int) -> tuple[Floats, Integers]:
        distances, neighbors = self._joined.profile(start, stop)
        distance, neighbor = distances[:, 0].copy(), neighbors[:, 0].copy()
        self._bound_unmatched(start, distance)
        for first, lag, lowered in self._diagonals:
            low, high = max(first, start), min(first + len(lowered), stop)
            if low < high:
                offered = lowered[low - first : high - first]
                rows = low + np.flatnonzero(offered < distance[low - start : high - start])
                distance[rows - start], neighbor[rows - start] = lowered[rows - first], rows + lag
        for row, nearest in self.exact.items():
            if start <= row < stop:
                distance[row - start], neighbor[row - start] = nearest
        return distance[:, None], neighbor[:, None]

    def floor(self, count: int, separation: int) -> float:
        """The last discord among the verified rows alone. Rows under it are unlikely to matter."""
        taken: list[int] = []
        for distance, row in sorted(((nearest[0], row) for row, nearest in self.exact.items()), reverse=True):
            if distance < math.inf and all(abs(row - other) >= separation for other in taken):
                taken.append(row)
                if len(taken) == count:
                    return distance
        return 0.0

    def lower_around(self, row: int, neighbor: int) -> None:
        """Windows that overlap a pair are nearly as close, and the zone and history are the same for them."""
        joined, window = self._joined, self._joined.rules.window
        before = min(window, row, neighbor)
        after = min(window, joined.rows - 1 - row, joined.partner_rows - 1 - neighbor) + window
        own, other = (
            joined.series(row - before, row + after),
            joined.partners(neighbor - before, neighbor + after),
        )
        self._diagonals.append(
            _Diagonal(row - before, neighbor - row, along_diagonal(own, other, joined.rules))
        )

    def _bound_unmatched(self, start: int, distance: Floats) -> None:
        """A row at inf that could have a partner is put just past any distance, to be verified first."""
        rules, at = self._joined.rules, np.flatnonzero(distance == np.inf)
        if not len(at):
            return
        skip_flats = replace(rules, flat="missing")
        usable = _usable(self._joined.series, range(start + at[0], start + at[-1] + 1), skip_flats)
        if len(rows := np.intersect1d(start + at, usable, assume_unique=True)) and (
            span := self._partner_span
        ):
            if rules.exclusion is not None:
                rows = rows[(rows - span[0] > rules.exclusion) | (span[1] - rows > rules.exclusion)]
            distance[rows - start] = 2 * math.sqrt(rules.window) + 1

    @cached_property
    def _partner_span(self) -> tuple[int, int] | None:
        """The first and last windows that can be anybody's neighbour."""
        joined, ends = self._joined, []
        blocks = stretches(range(joined.partner_rows), joined.rules.window)
        for step, end in ((1, 0), (-1, -1)):
            found = (_usable(joined.partners, block, joined.rules) for block in blocks[::step])
            ends.append(next((int(rows[end]) for rows in found if len(rows)), -1))
        return None if ends[0] < 0 else (ends[0], ends[1])


def _usable(series: Reader, rows: range, rules: Rules) -> Integers:
    missing = describe(series(rows.start, rows.stop + rules.window - 1), rules).missing
    return rows.start + np.flatnonzero(~missing[0, MARGIN : MARGIN + len(rows)])


def _nearest(joined: Joined, batch: list[Finding], floor: float) -> list[tuple[float, int]]:
    """One pass for the nearest neighbours of some rows. It gives a row up at one nearer than `floor`."""
    rules = joined.rules
    queries = [Query(joined.series(found.row, found.row + rules.window)[:, 0], rules) for found in batch]
    best = [(math.inf, -1)] * len(batch)
    for block in stretches(range(joined.partner_rows), rules.window):
        wanted = [at for at, found in enumerate(batch) if best[at][0] >= min(floor, found.distance)]
        if not wanted:
            break
        stretch = Stretch(joined.partners(block.start, block.stop + rules.window - 1)[:, 0], rules)
        for at in wanted:
            squares, slack = stretch.squares(queries[at])
            lower = squares - slack
            within = min(best[at][0], batch[at].distance) * _ROUNDING
            rows = np.flatnonzero(lower <= within**2)
            rows = rows[_admissible(block.start + rows - batch[at].row, rules)]
            if len(rows):
                rows = rows[lower[rows] <= (squares[rows] + slack[rows]).min()]
                distances = stretch.distances(queries[at], rows)
                best[at] = min(
                    best[at], (float(distances.min()), block.start + int(rows[distances.argmin()]))
                )
    return best


def _admissible(lags: Integers, rules: Rules) -> Integers:
    beyond = -1 if rules.exclusion is None else rules.exclusion
    return np.flatnonzero(
        (abs(lags) > beyond) & (abs(lags) <= (math.inf if rules.history is None else rules.history))
    )
