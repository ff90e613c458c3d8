"""All pairs of a leaf, by a matrix product whose results leave the registers only above a threshold."""

from typing import NamedTuple

import numpy as np

from dmp.kernels.jit import inlined, kernel
from dmp.kernels.product import LANES, REGISTERS, ROWS, RUN, Floats32, as_panels, padded, scores
from dmp.kernels.rules import Integers
from dmp.kernels.simd import any_negative, at_most, first_lane, lanes_below, load, spread, store
from dmp.kernels.trees.lists import NeighborLists, insert, worst
from dmp.kernels.trees.zone import Zone, admits


class Landmarks(NamedTuple):
    """Windows as a tree holds them. A pair's *score* is the `scores` of their features.

    A partner is a candidate for a landmark only if their score is above the landmark's `threshold`.
    """

    row: Integers
    features: Floats32
    threshold: Floats32


def leaf_candidates(own: Landmarks, partners: Landmarks, zone: Zone, count: int, normalize: bool) -> Integers:
    """For each landmark, the rows of its `count` partners of highest score, best first, or -1.

    In a self-join the partners are the same landmarks, and each pair serves both.
    """
    best = NeighborLists(-own.threshold[:, None].repeat(count, axis=1), np.full((len(own.row), count), -1))
    seeking = np.flatnonzero(own.threshold < np.inf).max(initial=0) + 1
    queries = Landmarks(own.row, as_panels(own.features[:seeking]), _closed_beyond(own.threshold))
    if not normalize:  # Of the residual's two parts, one adds to the other window's. See `weigh_residuals`.
        queries.features[:, -2] *= -1
    closed = _closed_beyond(np.full_like(partners.threshold, np.inf))
    thresholds = closed if zone.reach < 0 else queries.threshold
    others = Landmarks(partners.row, padded(partners.features, ROWS), thresholds)
    sums = np.empty((ROWS, LANES), np.float32)
    _scan(queries, others, zone, normalize, sums, best)
    return best.partner


def _closed_beyond(thresholds: Floats32) -> Floats32:
    return np.append(thresholds, np.full(LANES, np.inf, np.float32))


@kernel
def _scan(
    queries: Landmarks, others: Landmarks, zone: Zone, normalize: bool, sums: Floats32, best: NeighborLists
) -> None:
    for top in range(0, len(others.row), RUN):
        for panel in range(len(queries.features)):
            begin = max(top, panel * LANES // ROWS * ROWS) if zone.reach >= 0 else top
            for first in range(begin, min(top + RUN, len(others.row)), ROWS):
                found = scores(others.features, first, queries.features, panel, normalize)
                own = load(queries.threshold, panel * LANES, REGISTERS)
                if any_negative(at_most(spread(others.threshold, first, ROWS, REGISTERS), own) - found):
                    store(sums, 0, found)
                    for other in range(first, min(first + ROWS, len(others.row))):
                        _offer(queries, panel * LANES, others, other, zone, sums[other - first], best)


@inlined
def _offer(
    queries: Landmarks,
    first: int,
    others: Landmarks,
    other: int,
    zone: Zone,
    found: Floats32,
    best: NeighborLists,
) -> None:
    thresholds = at_most(load(queries.threshold, first, REGISTERS), others.threshold[other])
    passed = lanes_below(thresholds, load(found, 0, REGISTERS))
    while passed:
        lane = first_lane(passed)
        passed &= passed - 1
        query, score = first + lane, found[lane]
        if zone.reach >= 0 and (query >= other or not admits(zone, queries.row[query], others.row[other])):
            continue
        if score > queries.threshold[query]:
            insert(best, query, -score, others.row[other])
            queries.threshold[query] = -worst(best, query)
        if score > others.threshold[other]:
            insert(best, other, -score, queries.row[query])
            others.threshold[other] = -worst(best, other)
