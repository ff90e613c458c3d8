"""The exact discords of an approximate profile, in one dimension.

Such a profile holds upper bounds. The greedy choice among them is the exact profile's as soon as every row
that it takes has its true distance, since no other row can then be farther than it seems. So choose, search
the series for the chosen rows' neighbours, lower the bounds by what that finds, and choose again.
Where that does not end soon, the series is joined exactly.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dmp.analysis import work
from dmp.analysis.coverage import missing_windows
from dmp.analysis.excerpt import Excerpt
from dmp.analysis.greedy import Candidate, farthest_rows
from dmp.analysis.joined import Joined, rounded
from dmp.analysis.rejoin import rejoin
from dmp.analysis.scanner import Partner, Scanner, Sought
from dmp.analysis.sliding import along_diagonal, stretches
from dmp.analysis.spacing import Taken
from dmp.kernels.rules import MAX_MAGNITUDE, Floats, Integers, Rules
from dmp.kernels.windows import MARGIN, describe

# Scans may cost this share of the exact join. They have one thread, so beside two the whole stays under 1.2.
SCAN_SHARE = 0.07
# Preparing the series costs about as much as six queries, so a pass takes this many runners-up along.
RUNNERS_UP = 16
# Queries in one pass hold at most this many points.
MAX_BATCH_POINTS = 2**20


class _Diagonal(NamedTuple):
    """The true distances from the rows that begin at `start` to those `lag` after each."""

    start: int
    lag: int
    distance: Floats


def verified_discords(joined: Joined, count: int, separation: int) -> list[Candidate]:
    own, partners = Excerpt.whole(joined), Excerpt.whole(joined, of_partners=True)
    # The exact join passes over flat and missing stretches, so they earn no scans.
    varying = _count_varying(own)
    budget = SCAN_SHARE * work.joining(
        joined, varying, _count_varying(partners) if joined.against else varying
    )
    chosen = _by_scans(joined, Scanner(joined, partners, 1, Taken(separation)), count, separation, budget)
    if chosen is not None:
        return chosen
    return farthest_rows(replace(joined, profile=rejoin(joined, own, partners).read), count, separation, 1)


def _by_scans(
    joined: Joined, scanner: Scanner, count: int, separation: int, budget: float
) -> list[Candidate] | None:
    """None if they would exceed the budget, or could not tell."""
    bounds, window = _Bounds(joined), joined.rules.window
    while True:
        chosen = farthest_rows(replace(joined, profile=bounds.profile), count + RUNNERS_UP, separation, 1)
        scores = rounded(np.array([each.distance for each in chosen]), joined.rules).tolist()
        # Rounding alone ranks these, as the exact join's own tiles happen to round. Nothing is nearer than 0.
        if any(each.distance and not score for each, score in zip(chosen[:count], scores, strict=False)):
            return None
        doubted = [rank for rank, each in enumerate(chosen) if scores[rank] and each.row not in bounds.exact]
        if not doubted or doubted[0] >= count:
            return chosen[:count]
        floor = bounds.floor(count, separation)
        sought = [
            # A row that is given up has a lower bound than before, so even a wrong floor makes progress.
            Sought(chosen[rank].row, chosen[rank].distance, math.nextafter(min(floor, scores[rank]), 0))
            for rank in doubted
            if rank < count or scores[rank] >= floor
        ][: max(MAX_BATCH_POINTS // window, 1)]
        budget -= 2 * work.SCANNED * joined.rows + len(sought) * 2 * work.measuring(2 * window, window)
        if not (partners := scanner.nearest(sought, budget)):
            return None
        for each, partner in zip(sought, partners, strict=True):
            if partner.score > each.enough or not partner.score:
                bounds.exact[each.row] = partner
            if partner.row >= 0:
                bounds.lower_around(each.row, partner.row)


def _count_varying(excerpt: Excerpt) -> int:
    """The windows that are finite and not flat."""
    count, rules = 0, Rules(excerpt.window, None, flat="missing")
    for block in stretches(range(excerpt.length), rules.window):
        count += int((~missing_windows(excerpt.read(block.start, block.stop).points, rules)).sum())
    return count


class _Bounds:
    """A profile, with all that has been learnt since. `exact` is the true nearest of each verified row."""

    def __init__(self, joined: Joined) -> None:
        self._joined = joined
        self._diagonals: list[_Diagonal] = []
        self.exact: dict[int, Partner] = {}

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
                distance[row - start], neighbor[row - start] = nearest.distance, nearest.row
        return distance[:, None], neighbor[:, None]

    def floor(self, count: int, separation: int) -> float:
        """The last discord among the verified rows alone. Rows under it are unlikely to matter."""
        taken = Taken(separation, self._joined.continuity.members)
        for score, row in sorted(((nearest.score, row) for row, nearest in self.exact.items()), reverse=True):
            if score < math.inf and not taken.is_near(row):
                taken.add(row)
                if not (count := count - 1):
                    return score
        return 0.0

    def lower_around(self, row: int, neighbor: int) -> None:
        """Windows that overlap a pair are nearly as close."""
        joined, window = self._joined, self._joined.rules.window
        before = min(window, row, neighbor)
        after = min(window, joined.rows - 1 - row, joined.partner_rows - 1 - neighbor) + window
        own, other = (
            joined.series(row - before, row + after),
            joined.partners(neighbor - before, neighbor + after),
        )
        distance, lag = along_diagonal(own, other, joined.rules), neighbor - row
        rows = np.arange(len(distance)) + row - before
        for continuity, first in ((joined.continuity, row), (joined.partner_continuity, neighbor)):
            distance[~continuity.unbroken(range(first - before, first - before + len(rows)), window)] = np.inf
        if joined.rules.self_join:
            distance[~joined.continuity.pairs_count(rows, rows + lag, joined.rules)] = np.inf
        self._diagonals.append(_Diagonal(row - before, lag, distance))

    def _bound_unmatched(self, start: int, distance: Floats) -> None:
        """A row at inf that could have a partner is put just past any distance, to be verified first."""
        rules, at = self._joined.rules, np.flatnonzero(distance == np.inf)
        if not len(at):
            return
        skip_flats = replace(rules, flat="missing")
        usable = _usable(Excerpt.whole(self._joined), range(start + at[0], start + at[-1] + 1), skip_flats)
        if len(rows := np.intersect1d(start + at, usable, assume_unique=True)) and (
            span := self._partner_span
        ):
            if rules.self_join:
                # The ends stand for all partners, though a history may reach only those between.
                anywhere = replace(rules, history=None)
                rows = rows[
                    self._joined.continuity.pairs_count(rows[:, None], np.array(span), anywhere).any(axis=1)
                ]
            distance[rows - start] = (
                2 * math.sqrt(rules.window) * (1 if rules.normalize else MAX_MAGNITUDE) + 1
            )

    @cached_property
    def _partner_span(self) -> tuple[int, int] | None:
        """The first and last windows that can be anybody's neighbour."""
        joined, ends = self._joined, []
        blocks = stretches(range(joined.partner_rows), joined.rules.window)
        for step, end in ((1, 0), (-1, -1)):
            found = (
                _usable(Excerpt.whole(joined, of_partners=True), block, joined.rules)
                for block in blocks[::step]
            )
            ends.append(next((int(rows[end]) for rows in found if len(rows)), -1))
        return None if ends[0] < 0 else (ends[0], ends[1])


def _usable(series: Excerpt, rows: range, rules: Rules) -> Integers:
    block = series.read(rows.start, rows.stop).block(rules.window)
    missing = describe(block, rules).missing
    return rows.start + np.flatnonzero(~missing[0, MARGIN : MARGIN + len(rows)])
