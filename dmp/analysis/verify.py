"""The exact discords of approximate profiles, in one dimension.

Such a profile holds upper bounds. The greedy choice among them is the exact profile's as soon as every row
that it takes has its true distance, since no other row can then be farther than it seems. So choose, search
the series for the chosen rows' neighbours, lower the bounds by what that finds, and choose again.
Where that does not end soon, the series is joined exactly.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from dmp.analysis import work
from dmp.analysis.coverage import missing_windows
from dmp.analysis.excerpt import Excerpt
from dmp.analysis.greedy import Candidate, farthest_rows, findings
from dmp.analysis.joined import Finding, Joined, rounded
from dmp.analysis.lengths import Choice, Found, rank_of
from dmp.analysis.rejoin import rejoin
from dmp.analysis.scanner import Partner, Scanner, Sought
from dmp.analysis.spacing import Taken
from dmp.kernels.rules import MAX_MAGNITUDE, Floats, Integers, Rules
from dmp.kernels.sliding import along_diagonal, stretches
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


class Scans(Protocol):
    """As much of a `Scanner` as a check needs."""

    def nearest(self, sought: Sequence[Sought], budget: float) -> list[Partner]: ...


class Searches:
    """How rows are searched again: here, on this machine. Scans may cost a `share` of the exact join."""

    def __init__(self) -> None:
        self.share = SCAN_SHARE

    def scanner(self, joined: Joined) -> Scans:
        return Scanner(joined, Excerpt.whole(joined, of_partners=True), 1, Taken(1))

    def exactly(self, joined: Joined) -> Joined:
        profile = rejoin(joined, Excerpt.whole(joined), Excerpt.whole(joined, of_partners=True))
        return replace(joined, profile=profile.read, approximate=False)


def verified_discords(
    profiles: Sequence[Joined], count: int, separation: int | None, size: int, searches: Searches
) -> list[Found]:
    """Among profiles at several windows, of which any may be exact already."""
    return _verified(profiles, count, separation, size, searches)[0]


def discords_and_profile(
    joined: Joined, count: int, separation: int, size: int
) -> tuple[list[Finding], Joined]:
    """The discords, and the profile as their check has corrected it."""
    found, (length,) = _verified([joined], count, separation, size, Searches())
    corrected = replace(joined, profile=length.bounds.known) if length.joined.approximate else length.joined
    return [each for each, _ in found], corrected


def _verified(
    profiles: Sequence[Joined], count: int, separation: int | None, size: int, searches: Searches
) -> tuple[list[Found], list["_Length"]]:
    choice, found = Choice(separation), list[Found]()
    lengths = [_Length(joined, size, choice, searches, count) for joined in profiles]
    while len(found) < count and (left := [each for each in lengths if each.leaders]):
        best, wanted = min(left, key=lambda each: rank_of(each.leaders[0], each.joined)), count - len(found)
        if best.is_stale:
            best.choose(wanted)
        elif not best.is_certain(best.leaders[0]):
            best.verify(wanted, _floor(lengths, choice, wanted) * math.sqrt(best.joined.rules.window))
        else:
            leader, window = best.leaders[0], best.joined.rules.window
            found.append((findings(best.joined, [leader], size)[0], window))
            choice.own.append((leader.row, window))
            for each in left:
                each.is_stale |= each is not best or len(each.leaders) == 1
            best.leaders = best.leaders[1:] or best.leaders
    return found, lengths


def _floor(lengths: Sequence["_Length"], choice: Choice, count: int) -> float:
    """The score of the last discord among the verified rows alone. Rows under it are unlikely to matter."""
    verified = (
        (nearest.score / math.sqrt(each.joined.rules.window), row, at)
        for at, each in enumerate(lengths)
        for row, nearest in each.bounds.exact.items()
    )
    # Overlap is judged by the shortest window, since a floor that is a little off only costs time.
    shortest = min((each.joined for each in lengths), key=lambda joined: joined.rules.window)
    taken = choice.ruled_out(shortest)
    for score, row, at in sorted(verified, reverse=True):
        if score < math.inf and not taken.is_near(row):
            taken.add(row, None if choice.separation else lengths[at].joined.rules.window)
            if not (count := count - 1):
                return score
    return 0.0


class _Length:
    """One window's profile. Its `leaders` are its next discords, or if it `is_stale` only bound them."""

    def __init__(self, joined: Joined, size: int, choice: Choice, searches: Searches, count: int) -> None:
        self.joined, self.bounds = joined, _Bounds(joined)
        self._size, self._choice, self._searches = size, choice, searches
        self._spent = 0.0
        self.choose(count)

    def choose(self, count: int) -> None:
        joined, choice, spare = self.joined, self._choice, 0
        if joined.approximate:
            joined, spare = replace(joined, profile=self.bounds.profile), RUNNERS_UP
        taken = choice.ruled_out(joined)
        self.leaders = farthest_rows(joined, count, choice.apart(joined), self._size, taken, spare)
        self.is_stale = False

    def is_certain(self, leader: Candidate) -> bool:
        """Nothing is nearer than 0."""
        is_verified = leader.row in self.bounds.exact and self._score(leader) > 0
        return not self.joined.approximate or not leader.distance or is_verified

    def verify(self, count: int, floor: float) -> None:
        """Search for the neighbours of the leaders that are in doubt, or else join the series exactly."""
        joined, window, scores = self.joined, self.joined.rules.window, list(map(self._score, self.leaders))
        sought = [
            # A row that is given up has a lower bound than before, so even a wrong floor makes progress.
            Sought(each.row, each.distance, math.nextafter(min(floor, score), 0))
            for rank, (each, score) in enumerate(zip(self.leaders, scores, strict=True))
            if score and each.row not in self.bounds.exact and (score >= floor or not rank)
        ][: max(MAX_BATCH_POINTS // window, 1)]
        self._spent += 2 * work.SCANNED * joined.rows + len(sought) * 2 * work.measuring(2 * window, window)
        # Under a score of 0 rounding alone ranks the rows, as the exact join's own tiles happen to round.
        partners = self._scanner.nearest(sought, self._budget - self._spent) if scores[0] else []
        if not partners:
            self.joined = self._searches.exactly(joined)
        for each, partner in zip(sought, partners, strict=False):
            if partner.score > each.enough or not partner.score:
                self.bounds.exact[each.row] = partner
            if partner.row >= 0:
                self.bounds.lower_around(each.row, partner.row)
        self.choose(count)

    @cached_property
    def _scanner(self) -> Scans:
        return self._searches.scanner(self.joined)

    @cached_property
    def _budget(self) -> float:
        """The exact join passes over flat and missing stretches, so they earn no scans."""
        joined = self.joined
        rows = _count_varying(Excerpt.whole(joined))
        partners = _count_varying(Excerpt.whole(joined, of_partners=True)) if joined.against else rows
        return self._searches.share * work.joining(joined, rows, partners)

    def _score(self, leader: Candidate) -> float:
        return float(rounded(np.array([leader.distance]), self.joined.rules)[0])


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

    def known(self, start: int, stop: int) -> tuple[Floats, Integers]:
        """The same, with inf again where a row has no neighbour."""
        distance, neighbor = self.profile(start, stop)
        return np.where(neighbor < 0, np.inf, distance), neighbor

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
