"""Points in the order of the leaves of a k-d tree, so that each leaf has a small box."""

import numpy as np

from dmp.kernels.features import LINE
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.product import Floats32
from dmp.kernels.rules import Integers
from dmp.kernels.simd import first_lane, fma, lanes, lanes_below, least, load

# A node splits along the coordinate in which so many of its points spread most.
_SAMPLE = 24


def leaf_order(points: Floats32, leaf: int) -> Integers:
    """Every leaf but the last has `leaf` points. Each has `LINE` coordinates, of 10¹⁷ at most."""
    order = np.arange(len(points))
    _sort(points, leaf, order, np.empty(len(points), np.float32), np.empty((64, 2), np.int64))
    return order


@kernel
def _sort(points: Floats32, leaf: int, order: Integers, keys: Floats32, stack: Integers) -> None:
    stack[0, 0], stack[0, 1], depth = 0, len(order), 1
    while depth:
        depth -= 1
        start, stop = stack[depth, 0], stack[depth, 1]
        while stop - start > leaf:
            axis = _widest_axis(points, order, start, stop)
            for n in range(start, stop):
                keys[n] = points[order[n], axis]
            middle = start + (stop - start + leaf - 1) // leaf // 2 * leaf
            _partition(keys, order, start, stop - 1, middle)
            stack[depth, 0], stack[depth, 1], depth, stop = middle, stop, depth + 1, middle


@inlined
def _widest_axis(points: Floats32, order: Integers, start: int, stop: int) -> int:
    step, first = max((stop - start) // _SAMPLE, 1), load(points, order[start] * LINE, lanes(LINE))
    summed = squares = first - first
    for n in range(start, stop, step):
        rise = load(points, order[n] * LINE, first) - first
        summed, squares = summed + rise, fma(rise, rise, squares)
    narrowness = summed * (summed / len(range(start, stop, step))) - squares
    return int(first_lane(~lanes_below(least(narrowness), narrowness)))


@inlined
def _partition(keys: Floats32, order: Integers, low: int, high: int, middle: int) -> None:
    """Hoare's selection: no key before `middle` exceeds one from there on."""
    while low < high:
        pivot, up, down = keys[middle], low, high
        while up <= down:
            while keys[up] < pivot:
                up += 1
            while keys[down] > pivot:
                down -= 1
            if up <= down:
                keys[up], keys[down], order[up], order[down] = keys[down], keys[up], order[down], order[up]
                up, down = up + 1, down - 1
        low, high = up if down < middle else low, down if middle < up else high
