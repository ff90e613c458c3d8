"""Checks of the arguments that several analyses share."""

import math
from numbers import Real

from dmp.analysis.joined import Joined
from dmp.analysis.subspace import widest_size
from dmp.arguments import whole_number
from dmp.errors import InputError


def separation_or(default: int, separation: object) -> int:
    return whole_number("separation", default if separation is None else separation, 1)


def distance_limit(max_distance: object) -> float:
    if max_distance is None:
        return math.inf
    if isinstance(max_distance, bool) or not isinstance(max_distance, Real) or not float(max_distance) >= 0:
        raise InputError(f"max_distance must be a number of at least 0, not {max_distance!r}.")
    return float(max_distance)


def size_or_widest(joined: Joined, dimensions: object) -> int:
    size = widest_size(joined) if dimensions is None else dimensions
    return whole_number("dimensions", size, 1, joined.dimensions)
