"""The terms of the recurrence, for windows that arrive one at a time."""

from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.cpu.metrics import Correlation, CovarianceTerms, Difference, DifferenceTerms, Metric
from dmp.kernels.cpu.shape import LEG
from dmp.kernels.distance import FAINTEST, SLACK, UNROLL, centre, within
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.measure import Measurable
from dmp.kernels.rules import Flags, Floats, Integers, Reals, Rules
from dmp.kernels.simd import at_least, full, lane_count, load, store, total
from dmp.kernels.stream.sweep import LANES
from dmp.kernels.windows import Windows, cache_friendly


class Terms(NamedTuple):
    """Arrays shaped (dimension, place), filled from the left. They mean what they do in a tile.

    A flat window's `discount` comes off each of its keys, and `most_discount` is the largest in the
    places that a leg from each can reach. `last_gap` is each dimension's last missing point.
    """

    covariance: CovarianceTerms
    present: Floats
    discount: Floats
    most_discount: Floats
    missing: Flags
    flat: Flags
    centres: Floats
    last_gap: Integers

    @classmethod
    def empty(cls, dimensions: int, points: int) -> Self:
        shape = dimensions, cache_friendly(points + SLACK)
        *covariance, present, discount, most_discount = np.zeros((13, *shape))
        terms = CovarianceTerms(*covariance)
        missing, flat = np.zeros((2, *shape), bool)
        centres, last_gap = np.zeros((missing.size, 2)), np.full(dimensions, -1)
        return cls(terms, present, discount, most_discount, missing, flat, centres, last_gap)

    def metric(self, rules: Rules) -> Metric:
        if rules.normalize:
            return Correlation(self.covariance, self.covariance, rules.window)
        terms = DifferenceTerms(self.covariance.values, self.present)
        return Difference(terms, terms, rules.window)

    def measurable(self) -> Measurable:
        return Measurable(Windows(*self.covariance[:4], self.missing, self.flat), self.centres)


@kernel
def add_points(
    terms: Terms, points: Floats, start: int, window: int, normalize: bool, flats_match: bool
) -> None:
    """Put points shaped (point, dimension) at place `start`, and describe the windows that they complete."""
    values = terms.covariance.values
    for k in range(len(values)):
        for place in range(start, start + len(points)):
            if np.isfinite(points[place - start, k]):
                values[k, place] = points[place - start, k]
            else:  # Any finite value lets the recurrence pass through a gap.
                values[k, place], terms.last_gap[k] = values[k, max(place - 1, 0)], place
            if place >= window - 1:
                _describe(terms, k, place - window + 1, window, normalize, flats_match)


@inlined
def _describe(terms: Terms, k: int, p: int, window: int, normalize: bool, flats_match: bool) -> None:
    """From the window's own points, which costs nothing beside its pass over the history."""
    values, mean, residue, norm, inverse, df, dg, weight, leg_weight, leg_inverse = terms.covariance
    place = k * values.shape[1] + p
    offset, norm[k, p] = terms.centres[place, 0], terms.centres[place, 1] = centre(values, place, window)
    mean[k, p] = values[k, p] + offset
    residue[k, p] = _mean_above(values, place, window, mean[k, p])
    is_flat = norm[k, p] < FAINTEST
    missing = terms.last_gap[k] >= p or (is_flat and not flats_match)
    terms.missing[k, p], terms.flat[k, p] = missing, is_flat and not missing
    terms.present[k, p] = np.nan if missing else 1
    # Flat to any other is sqrt(window), a key of 1/2, where a correlation of 0 would give 1.
    if is_flat and normalize and not missing:
        terms.discount[k, p] = 0.5
        for before in range(p - LANES - LEG, p + 1):
            terms.most_discount[k, before] = 0.5
    inverse[k, p] = np.nan if missing else 0 if is_flat else 1 / norm[k, p]
    if p:
        q, leaving, entering = p - 1, values[k, p - 1], values[k, p - 1 + window]
        df[k, q] = (entering - leaving) / 2
        dg[k, q] = (entering - mean[k, p] - residue[k, p]) + (leaving - mean[k, q] - residue[k, q])
        weight[k, q] = np.sqrt(3 * max(norm[k, q], norm[k, p]) ** 2 + 8 * df[k, q] ** 2 + 2 * dg[k, q] ** 2)
    if p > LEG:
        # A leg's later terms are not known yet, so each is raised as they come.
        _raise_to(leg_weight, place - 1 - LEG, np.sqrt(LEG + 2) * weight[k, p - 1])
        _raise_to(leg_inverse, place - LEG, inverse[k, p])


@inlined
def _raise_to(maxima: Reals, start: int, value: float) -> None:
    """Those of the legs that hold one place. NaN raises nothing."""
    for place in range(start, start + LEG, lane_count(maxima, 1)):
        store(maxima, place, at_least(load(maxima, place, 1), value))
    maxima.flat[start + LEG] = value if value > 0 else 0


@inlined
def _mean_above(values: Floats, start: int, window: int, level: float) -> float:
    sums = full(values, 0, UNROLL)
    for t in range(0, window, lane_count(values, UNROLL)):
        sums = sums + within(load(values, start + t, UNROLL) - level, window - t)
    return float(total(sums)) / window
