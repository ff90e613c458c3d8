"""Motifs and discords among the profiles of one series at several windows.

Findings are ranked by distance over √window, and then by row and window. One that is taken rules out, at
every length, the windows that overlap it; or with a `separation`, those that begin closer than that.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from dmp.analysis.coverage import warn_if_missing
from dmp.analysis.greedy import Candidate, findings
from dmp.analysis.joined import Finding, Joined
from dmp.analysis.options import size_or_widest
from dmp.analysis.pairs import Pairs
from dmp.analysis.spacing import Taken

# A finding and its window.
Found = tuple[Finding, int]


@dataclass
class Choice:
    """The windows that are taken so far, as (row, window), in the series and among the partners."""

    separation: int | None
    own: list[tuple[int, int]] = field(default_factory=list)
    partners: list[tuple[int, int]] = field(default_factory=list)

    def apart(self, joined: Joined) -> int:
        return self.separation or joined.rules.window

    def ruled_out(self, joined: Joined, *, of_partners: bool = False) -> Taken:
        continuity = joined.partner_continuity if of_partners else joined.continuity
        taken = Taken(self.apart(joined), continuity.members)
        for row, window in self.partners if of_partners else self.own:
            taken.add(row, None if self.separation else window)
        return taken


def size_for(profiles: Sequence[Joined], dimensions: object) -> int:
    """The size of the subspace, with a warning if that leaves many rows of the shortest window out."""
    size = size_or_widest(profiles[0], dimensions)
    warn_if_missing(profiles[0], size)
    return size


def rank_of(candidate: Candidate, joined: Joined) -> tuple[float, int, int]:
    """The least is the best."""
    window = joined.rules.window
    return candidate.score / math.sqrt(window), candidate.row, window


def motifs_of_lengths(
    profiles: Sequence[Joined], count: int, separation: int | None, size: int, limit: Callable[[int], float]
) -> list[Found]:
    """`limit` gives the greatest distance at a window."""
    choice, found = Choice(separation), list[Found]()
    if profiles[0].rules.self_join:
        choice = replace(choice, partners=choice.own)

    def leader(joined: Joined) -> list[tuple[Candidate, Joined]]:
        taken = choice.ruled_out(joined), choice.ruled_out(joined, of_partners=True)
        pairs = Pairs(joined, size, choice.apart(joined), limit(joined.rules.window), taken=taken)
        return [(pair, pairs.joined) for pair in pairs.choose(1)]

    leaders = [each for joined in profiles for each in leader(joined)] if count else []
    while leaders and len(found) < count:
        pair, joined = leaders.pop(min(range(len(leaders)), key=lambda at: rank_of(*leaders[at])))
        # A leader that a choice has ruled out is still a bound on those that follow it.
        partners = choice.ruled_out(joined, of_partners=True)
        if not (choice.ruled_out(joined).is_near(pair.row) or partners.is_near(pair.neighbor)):
            window = joined.rules.window
            found.append((findings(joined, [pair], size)[0], window))
            choice.own.append((pair.row, window))
            choice.partners.append((pair.neighbor, window))
        leaders += leader(joined) if len(found) < count else []
    return found
