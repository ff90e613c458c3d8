"""Motifs: the pairs of windows that are nearest to each other."""

import math

from dmp.analysis.coverage import warn_if_all_flat, warn_if_missing
from dmp.analysis.greedy import Candidates, best_rows, findings
from dmp.analysis.joined import Finding, Joined
from dmp.analysis.mdl import bits_saved
from dmp.analysis.options import distance_limit, separation_or
from dmp.analysis.pairs import Pairs
from dmp.analysis.subspace import telling_dimensions, widest_size
from dmp.arguments import whole_number

# The rows that are first tried for the best motif of each subspace size.
FIRST_CANDIDATES = 2**10


def motifs(
    joined: Joined,
    count: int,
    *,
    max_distance: float | None = None,
    separation: int | None = None,
    dimensions: int | None = None,
) -> list[Finding]:
    """Up to `count` pairs, their windows `separation` apart (default: a window), over `dimensions`."""
    count, separation = whole_number("count", count, 0), separation_or(joined.rules.window, separation)
    limit = distance_limit(max_distance)
    size = None if dimensions is None else whole_number("dimensions", dimensions, 1, joined.dimensions)
    if not count:
        return []
    budget = None
    if size is None:
        size, joined, budget = _best_size(joined, separation)
    warn_if_missing(joined, size)
    if not (chosen := Pairs(joined, size, separation, limit, budget).choose(count)):
        warn_if_all_flat(joined, size)
    return findings(joined, chosen, size)


def _best_size(joined: Joined, separation: int) -> tuple[int, Joined, float | None]:
    """The subspace size whose best motif has the minimum description length.

    With it come the `joined` and `budget` of its `Pairs`, so that no join is repeated.
    """
    rules = joined.rules
    if joined.dimensions == 1 or rules.worst_first:
        # Ranked worst first, a smaller subspace holds the dimensions that a motif is not in.
        return widest_size(joined), joined, None
    best, most, budget = (joined.dimensions, joined), -math.inf, None
    # A window that is flat at one size is flat at all smaller ones, so they can share a join for its bounds.
    sizes = range(joined.dimensions, max(len(rules.include), 1) - 1, -1)
    leaders: dict[int, Candidates] = {}
    for at, size in enumerate(sizes):
        pairs = Pairs(joined, size, separation, budget=budget)
        if size not in leaders:
            leaders = best_rows(joined, sizes[at:], FIRST_CANDIDATES + 1, pairs.wanted)
        pairs.choose_among(leaders[size], FIRST_CANDIDATES, 1)
        for pair in pairs.choose(1):
            a, b = joined.windows(pair.row, pair.neighbor)
            if telling := list(telling_dimensions(a, b, size, rules)):
                saved = bits_saved(a[:, telling], b[:, telling], normalize=rules.normalize)
                if saved >= most:
                    best, most = (size, pairs.joined), saved
        if pairs.joined.profile is not joined.profile:
            leaders = {}
        joined, budget = pairs.joined, pairs.budget
    return *best, budget
