"""All pairs of a leaf, by a matrix product whose results leave the registers only above a threshold."""

from typing import NamedTuple

import numpy as np

from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Integers
from dmp.kernels.simd import any_negative, at_most, first_lane, lanes_below, load, spread, store
from dmp.kernels.trees.lists import NeighborLists, insert, worst
from dmp.kernels.trees.product import LANES, REGISTERS, ROWS, RUN, Floats32, as_panels, padded, product


class Landmarks(NamedTuple):
    """Windows as a tree holds them. A pair's *score* is the product of their features.

    A partner is a candidate for a landmark only if their score is above the landmark's `threshold`.
    """

    row: Integers
    features: Floats32
    threshold: Floats32


def leaf_candidates(own: Landmarks, partners: Landmarks, exclusion: int | None, count: int) -> Integers:
    """For each landmark, the rows of its `count` partners of highest score, best first, or -1.

    In a self-join, which has an `exclusion`, the partners are the same landmarks, and each pair serves both.
    """
    best = NeighborLists(-own.threshold[:, None].repeat(count, axis=1), np.full((len(own.row), count), -1))
    queries = Landmarks(own.row, as_panels(own.features), _closed_beyond(own.threshold))
    closed = _closed_beyond(np.full_like(partners.threshold, np.inf))
    thresholds = closed if exclusion is None else queries.threshold
    others = Landmarks(partners.row, padded(partners.features, ROWS), thresholds)
    _scan(queries, others, -1 if exclusion is None else exclusion, np.empty((ROWS, LANES), np.float32), best)
    return best.partner


def _closed_beyond(thresholds: Floats32) -> Floats32:
    return np.append(thresholds, np.full(LANES, np.inf, np.float32))


@kernel
def _scan(queries: Landmarks, others: Landmarks, exclusion: int, sums: Floats32, best: NeighborLists) -> None:
    for top in range(0, len(others.row), RUN):
        for panel in range(len(queries.features)):
            begin = max(top, panel * LANES // ROWS * ROWS) if exclusion >= 0 else top
            for first in range(begin, min(top + RUN, len(others.row)), ROWS):
                scores = product(others.features, first, queries.features, panel)
                own = load(queries.threshold, panel * LANES, REGISTERS)
                if any_negative(at_most(spread(others.threshold, first, ROWS, REGISTERS), own) - scores):
                    store(sums, 0, scores)
                    for other in range(first, min(first + ROWS, len(others.row))):
                        _offer(queries, panel * LANES, others, other, exclusion, sums[other - first], best)


@inlined
def _offer(
    queries: Landmarks,
    first: int,
    others: Landmarks,
    other: int,
    exclusion: int,
    scores: Floats32,
    best: NeighborLists,
) -> None:
    thresholds = at_most(load(queries.threshold, first, REGISTERS), others.threshold[other])
    passed = lanes_below(thresholds, load(scores, 0, REGISTERS))
    while passed:
        lane = first_lane(passed)
        passed &= passed - 1
        query, score = first + lane, scores[lane]
        if exclusion >= 0 and (query >= other or abs(queries.row[query] - others.row[other]) <= exclusion):
            continue
        if score > queries.threshold[query]:
            insert(best, query, -score, others.row[other])
            queries.threshold[query] = -worst(best, query)
        if score > others.threshold[other]:
            insert(best, other, -score, queries.row[query])
            others.threshold[other] = -worst(best, other)
