"""The terms of the recurrence, for windows that arrive one at a time."""

from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.cpu import metrics
from dmp.kernels.cpu.metrics import Correlation, CovarianceTerms, Difference, DifferenceTerms, Metric
from dmp.kernels.cpu.shape import LEG
from dmp.kernels.distance import OVERHANG, UNROLL, centre, within
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.measure import Measurable
from dmp.kernels.recurrence import FLAT_KEY
from dmp.kernels.rules import Flags, Floats, Reals, Rules
from dmp.kernels.simd import at_least, full, lane_count, load, store, total
from dmp.kernels.stream.sweep import LANES
from dmp.kernels.tolerances import FLAT_NORM
from dmp.kernels.windows import Windows, cache_friendly


class StreamTerms(NamedTuple):
    """The terms that a tile would have, shaped (dimension, place), and filled from the left.

    A flat window's `discount` comes off each of its keys. `leg_discount` is the largest in a leg's reach.
    """

    covariance: CovarianceTerms
    present: Floats
    discount: Floats
    leg_discount: Floats
    missing: Flags
    flat: Flags
    centres: Floats

    @classmethod
    def empty(cls, dimensions: int, points: int) -> Self:
        shape = dimensions, cache_friendly(points + OVERHANG)
        *covariance, present, discount, leg_discount = np.zeros((13, *shape))
        terms = CovarianceTerms(*covariance)
        missing, flat = np.zeros((2, *shape), bool)
        return cls(terms, present, discount, leg_discount, missing, flat, np.zeros((missing.size, 2)))

    def metric(self, rules: Rules) -> Metric:
        if rules.normalize:
            return Correlation(self.covariance, self.covariance, rules.window)
        terms = DifferenceTerms(self.covariance.values, self.present)
        return Difference(terms, terms, rules.window)

    def measurable(self) -> Measurable:
        return Measurable(Windows(*self.covariance[:4], self.missing, self.flat), self.centres)


@kernel
def add_points(
    terms: StreamTerms, new: Floats, valid: Flags, start: int, window: int, normalize: bool, flats_match: bool
) -> None:
    """Put `new` points at place `start`, and describe the windows that they complete, as `valid` has them."""
    values, first = terms.covariance.values, start + len(new) - window + 1 - len(valid)
    for k in range(len(values)):
        for place in range(start, start + len(new)):
            # Any finite value lets the recurrence pass through missing windows.
            point, p = new[place - start, k], place - window + 1
            values[k, place] = point if np.isfinite(point) else values[k, place - 1]
            if p >= first:
                _describe(terms, k, p, valid[p - first, k], window, normalize, flats_match)


@inlined
def _describe(
    terms: StreamTerms, k: int, p: int, valid: bool, window: int, normalize: bool, flats_match: bool
) -> None:
    """From the window's own points, which costs nothing beside its pass over the history."""
    values, mean, residue, norm, inverse, _, _, weight, leg_weight, leg_inverse = terms.covariance
    place = k * values.shape[1] + p
    offset, norm[k, p] = terms.centres[place, 0], terms.centres[place, 1] = centre(values, place, window)
    mean[k, p] = values[k, p] + offset
    residue[k, p] = _mean_above(values, place, window, mean[k, p])
    is_flat = norm[k, p] < FLAT_NORM
    missing = not valid or (is_flat and not flats_match)
    terms.missing[k, p], terms.flat[k, p] = missing, is_flat and not missing
    terms.present[k, p] = np.nan if missing else 1
    if is_flat and normalize and not missing:
        terms.discount[k, p] = 1 - FLAT_KEY
        for before in range(p - LANES - LEG, p + 1):
            terms.leg_discount[k, before] = 1 - FLAT_KEY
    inverse[k, p] = metrics.inverse_of(norm[k, p], missing, is_flat)
    if p:
        metrics.set_step(terms.covariance, k, p - 1, window)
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
