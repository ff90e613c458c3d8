"""Discords: the windows that are farthest from their nearest neighbours."""

from dmp.analysis.greedy import Greedy
from dmp.analysis.joined import Finding, Joined
from dmp.analysis.subspace import widest_size
from dmp.arguments import whole_number


def discords(
    joined: Joined, count: int, *, separation: int | None = None, dimensions: int | None = None
) -> list[Finding]:
    """Up to `count` rows, `separation` apart (default: a window), over `dimensions` (default: all)."""
    count = whole_number("count", count, 0)
    separation = whole_number("separation", joined.rules.window if separation is None else separation, 1)
    size = widest_size(joined) if dimensions is None else dimensions
    size = whole_number("dimensions", size, 1, joined.dimensions)
    return Greedy(joined, size, separation, farthest=True).choose(count)
