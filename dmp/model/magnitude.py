"""The check that a series' values can be squared and summed in float64."""

import numpy as np

from dmp.errors import InputError
from dmp.kernels.rules import MAX_MAGNITUDE, MIN_MAGNITUDE, Floats


def largest_magnitudes(points: Floats) -> Floats:
    """Of the finite points in each dimension."""
    largest: Floats = abs(points).max(axis=0, where=np.isfinite(points), initial=0.0)
    return largest


def check_magnitudes(name: str, largest: Floats) -> None:
    """`name` is what the message calls the input."""
    for dimension in np.flatnonzero((largest > MAX_MAGNITUDE) | ((largest > 0) & (largest < MIN_MAGNITUDE))):
        where = f"dimension {dimension} of the {name}" if len(largest) > 1 else f"the {name}"
        raise InputError(
            f"The largest magnitude in {where} is {largest[dimension]:.3g}, outside {MIN_MAGNITUDE:g} to "
            f"{MAX_MAGNITUDE:g}; rescale it, or mark missing values as NaN."
        )
