"""All pairs of a leaf, by a matrix product whose results leave the registers only if they pass a bar."""

from typing import NamedTuple

import numpy as np

from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Integers
from dmp.kernels.simd import any_negative, at_most, first_lane, lanes_below, load, spread, store
from dmp.kernels.trees.lists import Lists, insert, worst
from dmp.kernels.trees.product import LANES, REGISTERS, ROWS, RUN, Singles, as_panels, padded, product


class Points(NamedTuple):
    """Windows as a tree holds them. A pair's score is the product of its features.

    A partner is of use to a point only if their score is above the point's `bar`.
    """

    row: Integers
    features: Singles
    bar: Singles


def leaf_mates(points: Points, partners: Points, exclusion: int | None, count: int) -> Integers:
    """For each point, the rows of its `count` partners of highest score, best first, or -1.

    In a self-join, which has an `exclusion`, the partners are the points, and each pair serves both.
    """
    mates = Lists(-points.bar[:, None].repeat(count, axis=1), np.full((len(points.row), count), -1))
    queries = Points(points.row, as_panels(points.features), _closed_beyond(points.bar))
    bars = _closed_beyond(np.full_like(partners.bar, np.inf)) if exclusion is None else queries.bar
    others = Points(partners.row, padded(partners.features, ROWS), bars)
    _scan(queries, others, -1 if exclusion is None else exclusion, np.empty((ROWS, LANES), np.float32), mates)
    return mates.partner


def _closed_beyond(bars: Singles) -> Singles:
    return np.append(bars, np.full(LANES, np.inf, np.float32))


@kernel
def _scan(queries: Points, others: Points, exclusion: int, sums: Singles, mates: Lists) -> None:
    for top in range(0, len(others.row), RUN):
        for panel in range(len(queries.features)):
            begin = max(top, panel * LANES // ROWS * ROWS) if exclusion >= 0 else top
            for first in range(begin, min(top + RUN, len(others.row)), ROWS):
                scores = product(others.features, first, queries.features, panel)
                own = load(queries.bar, panel * LANES, REGISTERS)
                if any_negative(at_most(spread(others.bar, first, ROWS, REGISTERS), own) - scores):
                    store(sums, 0, scores)
                    for other in range(first, min(first + ROWS, len(others.row))):
                        _offer(queries, panel * LANES, others, other, exclusion, sums[other - first], mates)


@inlined
def _offer(
    queries: Points, first: int, others: Points, other: int, exclusion: int, scores: Singles, mates: Lists
) -> None:
    bars = at_most(load(queries.bar, first, REGISTERS), others.bar[other])
    passed = lanes_below(bars, load(scores, 0, REGISTERS))
    while passed:
        lane = first_lane(passed)
        passed &= passed - 1
        query, score = first + lane, scores[lane]
        if exclusion >= 0 and (query >= other or abs(queries.row[query] - others.row[other]) <= exclusion):
            continue
        if score > queries.bar[query]:
            insert(mates, query, -score, others.row[other])
            queries.bar[query] = -worst(mates, query)
        if score > others.bar[other]:
            insert(mates, other, -score, queries.row[query])
            others.bar[other] = -worst(mates, other)
