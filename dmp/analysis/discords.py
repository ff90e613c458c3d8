"""Discords: the windows that are farthest from their nearest neighbours."""

from dmp.analysis.greedy import Greedy
from dmp.analysis.joined import Finding, Joined
from dmp.analysis.options import separation_or, size_or_widest
from dmp.analysis.verify import verified_discords
from dmp.arguments import whole_number


def discords(
    joined: Joined, count: int, *, separation: int | None = None, dimensions: int | None = None
) -> list[Finding]:
    """Up to `count` rows, `separation` apart (default: a window), over `dimensions` (default: all)."""
    count, separation = whole_number("count", count, 0), separation_or(joined.rules.window, separation)
    size = size_or_widest(joined, dimensions)
    if joined.approximate:
        return verified_discords(joined, count, separation)
    return Greedy(joined, size, separation, farthest=True).choose(count)
