"""The greedy choice of motifs among all admissible pairs, from a profile that holds one pair for each row.

A row's stored neighbour may be ruled out: it is too near, or flat, or near a window that is taken. The stored
distance is then only a lower bound on the row's. Rows are visited by ascending bound, and such a row is
searched again when its turn comes, so most never are.

In a self-join both windows of a pair have a bound no greater than its distance. So the choice goes in rounds,
each among the leading rows alone, for as long as it finds pairs under the bound of the first row left out.
Where rounds grow costly, as on a smooth series, the whole series is joined again for tighter bounds.
"""

import heapq
import math
from dataclasses import replace

import numpy as np

from dmp.analysis import greedy, work
from dmp.analysis.excerpt import Excerpt
from dmp.analysis.greedy import Candidate, Candidates, best_rows
from dmp.analysis.joined import Joined, rounded
from dmp.analysis.rejoin import rejoin
from dmp.analysis.scanner import Scanner, Sought
from dmp.analysis.spacing import Taken
from dmp.analysis.subspace import flat_among, flat_subspaces
from dmp.kernels.rules import Flags, Floats, Integers

# The rows of the first round. Each later one has four times as many.
FIRST_ROUND = 2**8
# A round's rows are joined once the scans that chose nothing have cost this share of joining them.
SCAN_SHARE = 0.1
# Rounds may cost these shares of a join of the whole series: before the first such join, and between two.
FIRST_SHARE, LATER_SHARE = 0.25, 1.5

# A score and a row, in the order in which rows are visited.
Key = tuple[float, int]
_END: Key = math.inf, -1


class Pairs:
    """One choice, in a subspace of `size`. Unless the profile is exact, only stored neighbours are used.

    `joined` is the profile of the lower bounds, and `budget` the work that is left until it is joined again.
    `taken` has the windows that are ruled out from the start, in the series and among the partners.
    """

    def __init__(
        self,
        joined: Joined,
        size: int,
        separation: int,
        max_distance: float = math.inf,
        budget: float | None = None,
        taken: tuple[Taken, Taken] | None = None,
    ) -> None:
        rules = joined.rules
        if rules.exclusion is not None:
            rules = replace(rules, exclusion=max(rules.exclusion, separation - 1))
        self.joined = replace(joined, rules=rules)
        self._whole = work.joining(joined, joined.rows, joined.partner_rows)
        self.budget = FIRST_SHARE * self._whole if budget is None else budget
        self._size, self._separation, self._max_distance = size, separation, max_distance
        own, partners = taken or (
            Taken(separation, each.members) for each in (joined.continuity, joined.against_continuity)
        )
        self._taken, self._taken_partners = own, own if rules.self_join else partners
        self._chosen: list[Candidate] = []
        self._passed: Key = -math.inf, -1

    def choose(self, count: int) -> list[Candidate]:
        capacity = greedy.capacity_for(count, self._separation)
        while len(self._chosen) < count:
            joined, before = self.joined, len(self._chosen)
            candidates = best_rows(joined, [self._size], capacity + 1, self.wanted)[self._size]
            if self.choose_among(candidates, capacity, count):
                break
            if self.joined is joined:
                if joined.exact and capacity == greedy.MAX_CANDIDATES and len(self._chosen) == before:
                    self._rejoin_all()
                capacity = min(4 * capacity, greedy.MAX_CANDIDATES)
        return sorted(self._chosen)

    def wanted(self, some: Candidates) -> Flags:
        """Which rows may yet be chosen."""
        wanted = (some.distance <= self._max_distance) & self._taken.clear(some.row)
        return wanted if self.joined.exact else wanted & self._holds(some) & ~_before(some, self._passed)

    def choose_among(self, candidates: Candidates, capacity: int, count: int) -> bool:
        """Whether the best `capacity` + 1 rows, or all if they are fewer, could finish the choice."""
        joined, end, size = self.joined, _key(candidates, capacity, _END), FIRST_ROUND
        while len(self._chosen) < count:
            candidates = candidates.take(self._taken.clear(candidates.row) & _before(candidates, end))
            if not len(candidates.row):
                self._passed = end
                return end == _END
            candidates = candidates.lowest(len(candidates.row))
            left = self._round(candidates.take(slice(size)), _key(candidates, size, end), count)
            if self.joined is not joined:
                return False
            candidates, size = left.followed_by(candidates.take(slice(size, None))), 4 * size
        return True

    def _round(self, leaders: Candidates, horizon: Key, count: int) -> Candidates:
        """Choose among the leaders until none is before the horizon, and return the rest with new bounds."""
        joined = self.joined
        own = partners = Excerpt.of(joined.series, leaders.row, joined.rules, joined.continuity)
        # A partner has no bound in an AB-join, and one that ties may come long after the leaders.
        among_leaders = joined.rules.self_join and leaders.score[0] < horizon[0]
        if among_leaders:
            horizon, unseen = (horizon[0], -1), horizon[0]
        else:
            partners, unseen = self._all(of_partners=True), math.inf
            own = partners if joined.rules.self_join else own
        scanner = Scanner(joined, partners, self._size, self._taken_partners, short=True)
        wasted, allowed = 0.0, SCAN_SHARE * work.joining(joined, own.length, partners.length)
        queue = self._checked(leaders).listed()
        while queue and len(self._chosen) < count and queue[0][:2] < horizon:
            head = heapq.heappop(queue)
            if self._taken.is_near(head.row):
                continue
            holds = head.neighbor >= 0 and not self._taken_partners.is_near(head.neighbor)
            if holds and (not joined.exact or (among_leaders and not _has_rival(head, queue))):
                self._take(head)
            elif joined.exact and (holds or wasted <= min(allowed, self.budget)):
                before = scanner.work
                found = self._scanned(head, scanner, unseen)
                if holds or found.score <= head.score:
                    self._take(found if found.score <= head.score else head)
                else:
                    heapq.heappush(queue, found)
                    wasted += scanner.work - before
            elif joined.exact:
                self.budget, wasted = self.budget - wasted, 0.0
                queue = self._rejoined(Candidates.of([head, *queue]), among_leaders, unseen).listed()
        self.budget -= wasted
        return Candidates.of(queue)

    def _take(self, pair: Candidate) -> None:
        if self.joined.exact and self.joined.rules.self_join and pair.neighbor < pair.row:
            pair = pair._replace(row=pair.neighbor, neighbor=pair.row)
        self._chosen.append(pair)
        self._taken.add(pair.row)
        self._taken_partners.add(pair.neighbor)

    def _holds(self, some: Candidates) -> Flags:
        """Which rows have a neighbour that is neither too near nor ruled out by a choice."""
        holds = (some.neighbor >= 0) & self._taken_partners.clear(some.neighbor)
        joined = self.joined
        return (
            holds
            if joined.against
            else holds & joined.continuity.pairs_count(some.row, some.neighbor, joined.rules)
        )

    def _checked(self, some: Candidates) -> Candidates:
        """With -1 for each neighbour that is ruled out."""
        joined, holds = self.joined, self._holds(some)
        pairs = some.take(holds)
        holds[holds] = ~flat_among(joined, joined.partners, pairs.neighbor, pairs.distance, self._size)
        return some._replace(neighbor=np.where(holds, some.neighbor, -1))

    def _scanned(self, head: Candidate, scanner: Scanner, unseen: float) -> Candidate:
        """A row's first nearest partner. `unseen` bounds the distances of those that are not searched."""
        for partner in scanner.nearest([Sought(head.row, self._max_distance, head.score)]):
            if partner.score < unseen and partner.distance <= self._max_distance:
                return Candidate(partner.score, head.row, partner.row, partner.distance)
        return head._replace(score=unseen, neighbor=-1)

    def _rejoined(self, some: Candidates, among_leaders: bool, unseen: float) -> Candidates:
        """A round's rows with true bounds, in order; or none, if it was as well to join the whole series."""
        joined, some = self.joined, some.take(self._taken.clear(some.row))
        # The rows of a self-join are the partners too, so those whose neighbours hold are needed as well.
        doubted = some.score < unseen if joined.rules.self_join else ~self._holds(some)
        rows = np.sort(some.row[doubted])
        own = partners = Excerpt.of(joined.series, rows, joined.rules, joined.continuity)
        if not among_leaders:
            partners = self._all(of_partners=True)
        self.budget -= work.joining(joined, own.length, partners.length)
        if self.budget < 0 or (joined.rules.self_join and not among_leaders):
            self._rejoin_all()
            return Candidates.none()
        distance, neighbor = rejoin(joined, own, partners, min(unseen, self._max_distance)).at(
            own.places_of(rows), self._size
        )
        score = rounded(distance, joined.rules)
        known = (score < unseen) & (distance <= self._max_distance)
        found = Candidates(np.where(known, score, unseen), rows, np.where(known, neighbor, -1), distance)
        return found.followed_by(some.take(~doubted)).lowest(len(some.row))

    def _rejoin_all(self) -> None:
        joined = self.joined
        own = self._all(of_partners=False)
        partners = self._all(of_partners=True)
        self.joined = replace(joined, profile=rejoin(joined, own, partners, self._max_distance).read)
        self.budget = LATER_SHARE * self._whole

    def _all(self, *, of_partners: bool) -> Excerpt:
        """Every window that is not flat, or near one that is taken."""
        taken, rules = self._taken_partners if of_partners else self._taken, self.joined.rules

        def wanted(rows: Integers, points: Floats) -> Flags:
            return taken.clear(rows) & ~flat_subspaces(points, rules)[:, self._size - 1]

        return replace(Excerpt.whole(self.joined, of_partners=of_partners), wanted=wanted)


def _key(candidates: Candidates, at: int, default: Key) -> Key:
    return (float(candidates.score[at]), int(candidates.row[at])) if at < len(candidates.row) else default


def _before(some: Candidates, key: Key) -> Flags:
    before: Flags = (some.score < key[0]) | ((some.score == key[0]) & (some.row < key[1]))
    return before


def _has_rival(head: Candidate, queue: list[Candidate]) -> bool:
    """Whether a third row has as low a bound, and so may tie with the neighbour. The queue is a heap."""
    return any(each.score <= head.score and each.row != head.neighbor for each in queue[:3])
