"""Scales and offsets that fit float64 data into the range of float32."""

import math

import numpy as np

from dmp.kernels.rules import Reals

# Terms are scaled to peak near the first and may span the second, so that products of two stay normal.
_PEAK, _SPAN = 2.0**30, 2.0**50


def fp32_scale(largest: float, smallest: float) -> float | None:
    """A power of two, so that scaling is exact. None if the two are too far apart for any."""
    if largest / _SPAN > smallest:
        return None
    return math.ldexp(_PEAK, -max(math.frexp(largest)[1], -470))


def typical(values: Reals) -> Reals:
    """For each dimension, a value near the middle."""
    sample = np.sort(values[:, :: values.shape[1] // 64 + 1])
    return sample[:, [sample.shape[1] // 2]]
