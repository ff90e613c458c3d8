"""The exact neighbours of a few rows, by which recall is judged.

Every window meets every sampled row by their features, whose product is at least their correlation.
Only the pairs that this leaves able to beat a row's list are measured.
"""

from typing import NamedTuple

import numpy as np

from dmp.kernels.distance import centre, normalized_distance
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.simd import any_negative, first_lane, lanes_below, load, store
from dmp.kernels.trees import costs
from dmp.kernels.trees.features import features, rounding
from dmp.kernels.trees.leaves import Points
from dmp.kernels.trees.lists import TOLERANCE, Lists, holds, insert, worst
from dmp.kernels.trees.product import LANES, REGISTERS, ROWS, RUN, Singles, as_panels, padded, product
from dmp.kernels.trees.recipe import Recipe
from dmp.kernels.trees.span import Span

# Partners whose features are held at once.
_BATCH = 4 * RUN


class _Sample(NamedTuple):
    """Rows of `values`. The keys of `nearest` are true distances."""

    values: Floats
    points: Points
    centres: Floats
    nearest: Lists
    window: int
    exclusion: int
    slack: float


def nearest_in(
    span: Span, series: Floats, rows: Integers, best: Partial, recipe: Recipe
) -> tuple[Partial, float]:
    """`best`, for these rows of `series`, merged with all of a span of partners; and what that cost.

    It must hold what flat windows give already, so only varying rows and partners are compared.
    """
    window, frequencies = recipe.rules.window, recipe.frequencies
    exact = Partial(best.distance.copy(), best.neighbor.copy())
    nearest = Lists(exact.distance[:, 0], exact.neighbor[:, 0])
    own, bars = features(series, rows, window, frequencies), np.full(len(rows) + LANES, np.inf, np.float32)
    exclusion = -1 if recipe.rules.exclusion is None else recipe.rules.exclusion
    points = Points(rows, as_panels(np.nan_to_num(own)), bars)
    sample = _Sample(
        series,
        points,
        np.empty((len(rows), 2)),
        nearest,
        window,
        exclusion,
        rounding(window, len(frequencies)),
    )
    _prepare(sample, own)
    varying, sums, measured = np.flatnonzero(span.varying), np.empty((ROWS, LANES), np.float32), 0
    for starts in np.split(varying, range(_BATCH, len(varying), _BATCH)):
        others = padded(features(span.values, starts, window, frequencies), ROWS)
        measured += _scan(sample, span, starts, others, sums)
    cost = costs.products(len(varying) * len(rows), len(frequencies)) + costs.distances(measured, window)
    cost += costs.features(len(varying), window, len(frequencies))
    return exact, cost


@kernel
def _prepare(sample: _Sample, own: Singles) -> None:
    for n in range(len(own)):
        sample.centres[n, 0], sample.centres[n, 1] = centre(
            sample.values, sample.points.row[n], sample.window
        )
        if not np.isnan(own[n, 0]):
            _set_bar(sample, n)


@inlined
def _set_bar(sample: _Sample, n: int) -> None:
    key = worst(sample.nearest, n) ** 2 / (2 * sample.window)
    sample.points.bar[n] = 1 - key - sample.slack if key > TOLERANCE else np.inf


@kernel
def _scan(sample: _Sample, span: Span, starts: Integers, others: Singles, sums: Singles) -> int:
    points, measured = sample.points, 0
    for panel in range(len(points.features)):
        for first in range(0, len(starts), ROWS):
            scores = product(others, first, points.features, panel)
            if not any_negative(load(points.bar, panel * LANES, REGISTERS) - scores):
                continue
            store(sums, 0, scores)
            for other in range(first, min(first + ROWS, len(starts))):
                bars = load(points.bar, panel * LANES, REGISTERS)
                passed = lanes_below(bars, load(sums, (other - first) * LANES, REGISTERS))
                while passed:
                    _measure(sample, panel * LANES + first_lane(passed), span, starts[other])
                    passed, measured = passed & (passed - 1), measured + 1
    return measured


@inlined
def _measure(sample: _Sample, n: int, span: Span, start: int) -> None:
    row, column, window = sample.points.row[n], span.first + start, sample.window
    if abs(row - column) > sample.exclusion and not holds(sample.nearest.partner, n, column, 0):
        own, other = (sample.centres[n, 0], sample.centres[n, 1]), centre(span.values, start, window)
        distance = normalized_distance(sample.values, row, own, span.values, start, other, window)
        if distance < worst(sample.nearest, n):
            insert(sample.nearest, n, distance, column)
            _set_bar(sample, n)
