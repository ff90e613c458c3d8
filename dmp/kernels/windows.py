"""What is known of each window alone: whether it is missing or flat, its mean and its norm."""

from typing import NamedTuple

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.distance import OVERHANG, centre
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Flags, Floats, Rules
from dmp.kernels.tolerances import FLAT_NORM

# Missing windows on each side of a block, for vectors that hang over its edge: two of the widest, and a leg.
MARGIN = 160
# A sum of squares that exceeds its centred value by more than this has lost too many digits.
_MAX_CANCELLATION = 1024.0


class Windows(NamedTuple):
    """The statistics of a block's windows, shaped (dimension, place). Window i is at place `MARGIN + i`.

    `values` is finite throughout, so that a recurrence can pass through missing windows. A window's mean is
    `mean + residue`, the second holding what rounding cut from the first: on a large offset that is
    a fair part of the signal. `norm` is the length of the centred window.
    """

    values: Floats
    mean: Floats
    residue: Floats
    norm: Floats
    missing: Flags
    flat: Flags

    def varying(self) -> "Windows":
        """With the flat ones missing too."""
        return self._replace(missing=self.missing | self.flat)


def describe(block: Block, rules: Rules) -> Windows:
    points = block.values if block.valid.all() else _filled(block.values)
    beyond = cache_friendly(len(points) + 2 * MARGIN + OVERHANG) - len(points) - MARGIN
    values = np.pad(np.ascontiguousarray(points.T), ((0, 0), (MARGIN, beyond)), mode="edge")
    mean, residue, norm = moments(values, rules.window)
    missing = np.full(values.shape, True)
    missing[:, MARGIN : MARGIN + len(block.valid)] = ~block.valid.T
    flat = (norm < FLAT_NORM) & ~missing
    if rules.flat == "missing":
        return Windows(values, mean, residue, norm, missing | flat, np.zeros_like(flat))
    return Windows(values, mean, residue, norm, missing, flat)


def moments(values: Floats, window: int) -> Floats:
    """The `mean`, `residue` and `norm` of the window at each place, stacked."""
    stacked = np.zeros((3, *values.shape))
    for k in range(len(values)):
        _moments(values[k], window, *stacked[:, k])
    return stacked


def cache_friendly(length: int) -> int:
    """An odd number of cache lines, so that successive rows of that length fall in different cache sets."""
    return (-(-length // 16) | 1) * 16


def _filled(points: Floats) -> Floats:
    """With each NaN or infinity replaced by the last finite point."""
    finite, places = np.isfinite(points), np.arange(len(points))[:, None]
    last_finite = np.maximum.accumulate(np.where(finite, places, finite.argmax(axis=0)))
    return np.take_along_axis(np.where(finite, points, 0.0), last_finite, axis=0)


@inlined
def _add_exactly(high: float, low: float, term: float) -> tuple[float, float]:
    """Knuth's two-sum: `low` gathers what rounding drops from `high`."""
    rounded = high + term
    taken = rounded - high
    return rounded, low + ((high - (rounded - taken)) + (term - taken))


@kernel
def _moments(values: Floats, window: int, mean: Floats, residue: Floats, norm: Floats) -> None:
    """Every window's mean and norm in O(1), without ever subtracting a point that has left.

    Each `window`-th point is an anchor, so every window holds one. Sums run outwards from it, and a
    window adds one leftward to one rightward sum. No point outside a window affects its rounding.
    """
    count = len(values) - OVERHANG - window + 1
    for first in range(0, count, window):
        anchor = first + window - 1
        level = values[anchor]
        sum_high = sum_low = squares_high = squares_low = 0.0
        for row in range(anchor, first - 1, -1):
            rise = values[row] - level
            sum_high, sum_low = _add_exactly(sum_high, sum_low, rise)
            squares_high, squares_low = _add_exactly(squares_high, squares_low, rise * rise)
            if row < count:
                mean[row], norm[row] = sum_high + sum_low, squares_high + squares_low
        sum_high = sum_low = squares_high = squares_low = 0.0
        for row in range(first, min(first + window, count)):
            rise = values[row + window - 1] - level
            sum_high, sum_low = _add_exactly(sum_high, sum_low, rise)
            squares_high, squares_low = _add_exactly(squares_high, squares_low, rise * rise)
            summed, squares = mean[row] + (sum_high + sum_low), norm[row] + (squares_high + squares_low)
            mean[row], residue[row] = _add_exactly(level, 0.0, summed / window)
            centred_squares = squares - summed * (summed / window)
            if squares > _MAX_CANCELLATION * centred_squares:
                norm[row] = centre(values, row, window)[1]
            else:
                norm[row] = np.sqrt(centred_squares)
