"""Which dimensions a match is made of."""

import math

import numpy as np

from dmp.analysis.joined import READ_POINTS, Joined, Reader, by_block
from dmp.arguments import whole_number
from dmp.kernels.block import Block
from dmp.kernels.distance import by_dimension, ranked_dimensions
from dmp.kernels.rules import Flags, Floats, Integers, Rules


def subspace(joined: Joined, row: int, k: int) -> tuple[int, ...]:
    """The k + 1 dimensions behind column `k` of a row, in the join's order; none if the row has no match."""
    row, k = whole_number("row", row, 0, joined.rows - 1), whole_number("k", k, 0, joined.dimensions - 1)
    neighbor = int(joined.profile(row, row + 1)[1][0, k])
    if neighbor < 0:
        return ()
    distances = by_dimension(*joined.windows(row, neighbor), joined.rules)
    return tuple(int(at) for at in ranked_dimensions(distances, joined.rules)[: k + 1])


def telling_dimensions(a: Floats, b: Floats, size: int, rules: Rules) -> tuple[int, ...]:
    """The subspace of two windows, less the dimensions that match only because nothing happens in them."""
    distances = by_dimension(a, b, rules)
    idle = (a == a[0]).all(axis=0) & (distances == 0)
    return tuple(int(at) for at in ranked_dimensions(distances, rules)[:size] if not idle[at])


def flat_rows(joined: Joined, start: int, stop: int) -> Flags:
    return flat_subspaces(joined.series(start, stop + joined.rules.window - 1), joined.rules)


def flat_subspaces(points: Floats, rules: Rules) -> Flags:
    """Whether flat dimensions can fill a window's subspace, shaped (window, subspace size).

    Flat matches flat at distance 0, so those dimensions are ranked first, after the included ones.
    Counting them needs no neighbour's window, and never lets a subspace that is all flat through.
    """
    flat, included, dimensions = (
        Block.of(0, points, rules.window).flat(),
        list(rules.include),
        points.shape[1],
    )
    count = flat.sum(axis=1, keepdims=True)
    # Where matched flats rank last, one that leads is a stuck sensor: only a row with no others is flat.
    last = rules.worst_first or rules.flat == "missing"
    sizes = np.full(dimensions, dimensions) if last else np.arange(1, dimensions + 1)
    filled: Flags = count >= sizes
    if included:
        leading = np.logical_and.accumulate(flat[:, included], axis=1)
        filled &= leading[:, -1:]
        filled[:, : len(included)] = leading
    return filled


def flat_among(joined: Joined, series: Reader, rows: Integers, distances: Floats, size: int) -> Flags:
    """Which of some windows, each at a finite distance from another, have a flat subspace of `size`."""
    rules, flat = joined.rules, np.zeros(len(rows), bool)
    if rules.normalize and joined.dimensions == 1:
        # A flat window is at one of two distances from any other, so the series is seldom read.
        suspects = np.flatnonzero((distances == 0) | (distances == math.sqrt(rules.window)))
    else:
        suspects = np.arange(len(rows))
    for some in by_block(rows[suspects], READ_POINTS // joined.dimensions):
        wanted = rows[suspects[some]]
        points = series(int(wanted.min()), int(wanted.max()) + rules.window)
        flat[suspects[some]] = flat_subspaces(points, rules)[wanted - wanted.min(), size - 1]
    return flat


def widest_size(joined: Joined) -> int:
    """Every dimension, or as many as any row has a match in: one that is missing throughout is left out."""
    widest = 1
    blocks = joined.blocks()
    while widest < joined.dimensions and (block := next(blocks, None)):
        widest = max(widest, int(np.isfinite(block[1]).sum(axis=1).max()))
    return widest
