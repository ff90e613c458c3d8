"""Checks of the arguments that several analyses share."""

import math

from dmp.analysis.joined import Joined
from dmp.analysis.subspace import widest_size
from dmp.arguments import at_least_zero, whole_number


def separation_or(default: int, separation: object) -> int:
    return whole_number("separation", default if separation is None else separation, 1)


def distance_limit(max_distance: object) -> float:
    return math.inf if max_distance is None else at_least_zero("max_distance", max_distance)


def size_or_widest(joined: Joined, dimensions: object) -> int:
    size = widest_size(joined) if dimensions is None else dimensions
    return whole_number("dimensions", size, 1, joined.dimensions)
