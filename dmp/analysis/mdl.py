"""Minimum description length: how much shorter a window is to write down, given its neighbour."""

import math
from statistics import NormalDist

import numpy as np

from dmp.kernels.rules import Floats, Integers

BITS = 8
_FRACTIONS = np.arange(1, 2**BITS) / 2**BITS
_NORMAL_QUANTILES = np.array([NormalDist().inv_cdf(fraction) for fraction in _FRACTIONS])


def bits_saved(a: Floats, b: Floats, *, normalize: bool) -> float:
    """The gain from coding `b`, shaped (point, dimension), as its differences from `a`.

    Written out, each value takes BITS. As a difference it takes log2 of the number of distinct
    differences, and a table of those takes BITS for each.
    """
    differences = _normal_levels(a) - _normal_levels(b) if normalize else _raw_differences(a, b)
    distinct = len(np.unique(differences))
    return differences.size * (BITS - math.log2(distinct)) - distinct * BITS


def _normal_levels(window: Floats) -> Integers:
    """Levels that are equally likely for a z-normalised value."""
    shifted = window - window[0]
    spread = shifted.std(axis=0)
    normalized: Floats = (shifted - shifted.mean(axis=0)) / np.where(spread, spread, 1)
    return np.searchsorted(_NORMAL_QUANTILES, normalized)


def _raw_differences(a: Floats, b: Floats) -> Integers:
    """Differences of levels that divide the range of both windows evenly, in each dimension."""
    both = np.stack([a, b])
    extent = np.ptp(both, axis=(0, 1))
    levels = np.searchsorted(_FRACTIONS, (both - both.min(axis=(0, 1))) / np.where(extent, extent, 1))
    differences: Integers = levels[0] - levels[1]
    return differences
