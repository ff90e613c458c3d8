"""Motifs: the pairs of windows that are nearest to each other."""

import numpy as np

from dmp.analysis.greedy import Greedy
from dmp.analysis.joined import Finding, Joined
from dmp.analysis.mdl import bits_saved
from dmp.analysis.options import distance_limit, separation_or
from dmp.analysis.subspace import flat_rows, telling_dimensions, widest_size
from dmp.arguments import whole_number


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
    size = subspace_size(joined, separation) if dimensions is None else dimensions
    size = whole_number("dimensions", size, 1, joined.dimensions)
    return Greedy(joined, size, separation, max_distance=limit).choose(count)


def subspace_size(joined: Joined, separation: int) -> int:
    """The number of dimensions whose best motif has the minimum description length."""
    rules = joined.rules
    if joined.dimensions == 1 or rules.worst_first:
        # Ranked worst first, a smaller subspace holds the dimensions that a motif is not in.
        return widest_size(joined)
    saved = {}
    for size, (row, neighbor) in _best_pairs(joined, separation).items():
        a, b = joined.windows(row, neighbor)
        if size >= len(rules.include) and (telling := list(telling_dimensions(a, b, size, rules))):
            saved[size] = bits_saved(a[:, telling], b[:, telling], normalize=rules.normalize)
    return max(saved, key=saved.__getitem__, default=joined.dimensions)


def _best_pairs(joined: Joined, separation: int) -> dict[int, tuple[int, int]]:
    """The first motif of every subspace size that has one, by ascending size, in one pass."""
    least = np.full(joined.dimensions, np.inf)
    pairs = {}
    for start, distance, neighbor in joined.blocks():
        stop = start + len(distance)
        skipped = flat_rows(joined, start, stop)
        if joined.rules.self_join:
            skipped |= abs(neighbor - np.arange(start, stop)[:, None]) < separation
        distance = np.where(skipped, np.inf, distance)
        for column, at in enumerate(distance.argmin(axis=0).tolist()):
            if distance[at, column] < least[column]:
                least[column] = distance[at, column]
                pairs[column + 1] = start + at, int(neighbor[at, column])
    return dict(sorted(pairs.items()))
