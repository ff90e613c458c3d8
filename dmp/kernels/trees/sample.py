"""The exact neighbours of a few rows, by which recall is judged.

Every window meets every sampled row by their features, which never make a pair seem farther than it is.
Only the pairs that this leaves able to beat a row's list are measured.
"""

from typing import NamedTuple

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.distance import centre, normalized_distance, squared_difference
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.simd import any_negative, first_lane, lanes_below, load, store
from dmp.kernels.tolerances import KEY_ERROR
from dmp.kernels.trees import costs
from dmp.kernels.trees.features import Units, rounding
from dmp.kernels.trees.leaves import Landmarks
from dmp.kernels.trees.lists import NeighborLists, holds, insert, worst
from dmp.kernels.trees.product import LANES, REGISTERS, ROWS, RUN, Floats32, as_panels, padded, scores
from dmp.kernels.trees.settings import TreeSettings
from dmp.kernels.trees.span import Span
from dmp.kernels.trees.zone import Zone, admits

# Partners whose features are held at once.
_BATCH = 4 * RUN
# Of a level in fp32, twice over; and what underflow may take from a score.
_LEVEL_ERROR, _TINY = 2.0**-22, 2.0**-100


class _Sample(NamedTuple):
    """Some rows of `values` and their `nearest` so far, whose keys are true distances."""

    values: Floats
    marks: Landmarks
    centres: Floats
    nearest: NeighborLists
    window: int
    zone: Zone
    slack: float
    normalize: bool
    units: Units


def nearest_in(
    span: Span, series: Block, rows: Integers, best: Partial, settings: TreeSettings
) -> tuple[Partial, float]:
    """`best`, for these rows of `series`, merged with all of a span of partners; and what that cost.

    It must hold what flat windows give already, so only varying rows and partners are compared.
    """
    window, frequencies = settings.rules.window, settings.frequencies
    exact = Partial(best.distance.copy(), best.neighbor.copy())
    nearest = NeighborLists(exact.distance[:, 0], exact.neighbor[:, 0])
    values, own = series.values[:, 0], settings.features(series.values[:, 0], rows)
    marks = Landmarks(rows, as_panels(np.nan_to_num(own)), np.full(len(rows) + LANES, np.inf, np.float32))
    slack = rounding(window, len(frequencies))
    centres, normalize = np.empty((len(rows), 2)), settings.rules.normalize
    sample = _Sample(values, marks, centres, nearest, window, settings.zone, slack, normalize, settings.units)
    _prepare(sample, np.flatnonzero(series.valid[rows, 0] & ~np.isnan(own[:, 0])))
    varying, sums, measured = np.flatnonzero(span.varying), np.empty((ROWS, LANES), np.float32), 0
    for starts in np.split(varying, range(_BATCH, len(varying), _BATCH)):
        others = padded(settings.features(span.values, starts), ROWS)
        measured += _scan(sample, span, starts, others, sums)
    cost = costs.products(len(varying) * len(rows), len(frequencies)) + costs.distances(measured, window)
    cost += costs.features(len(varying), window, len(frequencies))
    return exact, cost


@kernel
def _prepare(sample: _Sample, varying: Integers) -> None:
    for n in varying:
        sample.centres[n, 0], sample.centres[n, 1] = centre(sample.values, sample.marks.row[n], sample.window)
        _set_threshold(sample, n)


@inlined
def _set_threshold(sample: _Sample, n: int) -> None:
    distance, (origin, unit) = worst(sample.nearest, n), sample.units
    if sample.normalize:
        key = distance**2 / (2 * sample.window)
        sample.marks.threshold[n] = 1 - key - sample.slack if key > KEY_ERROR else np.inf
        return
    # A nearer partner's norm and level are within `distance` of the row's, which bounds their rounding too.
    level = abs(sample.values[sample.marks.row[n]] - origin + sample.centres[n, 0]) * np.sqrt(sample.window)
    apart = np.sqrt(distance**2 + 8 * sample.slack * (sample.centres[n, 1] + distance) ** 2)
    apart = (apart + _LEVEL_ERROR * (level + distance)) / unit
    sample.marks.threshold[n] = -(apart**2) - _TINY if distance > 0 else np.inf


@kernel
def _scan(sample: _Sample, span: Span, starts: Integers, others: Floats32, sums: Floats32) -> int:
    marks, measured = sample.marks, 0
    for panel in range(len(marks.features)):
        for first in range(0, len(starts), ROWS):
            found = scores(others, first, marks.features, panel, sample.normalize)
            if not any_negative(load(marks.threshold, panel * LANES, REGISTERS) - found):
                continue
            store(sums, 0, found)
            for other in range(first, min(first + ROWS, len(starts))):
                thresholds = load(marks.threshold, panel * LANES, REGISTERS)
                passed = lanes_below(thresholds, load(sums, (other - first) * LANES, REGISTERS))
                while passed:
                    _measure(sample, panel * LANES + first_lane(passed), span, starts[other])
                    passed, measured = passed & (passed - 1), measured + 1
    return measured


@inlined
def _measure(sample: _Sample, n: int, span: Span, start: int) -> None:
    row, column, window = sample.marks.row[n], span.first + start, sample.window
    if admits(sample.zone, row, column) and not holds(sample.nearest.partner, n, column, 0):
        if sample.normalize:
            own, other = (sample.centres[n, 0], sample.centres[n, 1]), centre(span.values, start, window)
            distance = normalized_distance(sample.values, row, own, span.values, start, other, window)
        else:
            distance = np.sqrt(squared_difference(sample.values, row, span.values, start, window))
        if distance < worst(sample.nearest, n):
            insert(sample.nearest, n, distance, column)
            _set_threshold(sample, n)
