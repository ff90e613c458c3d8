"""What is known of each window alone: whether it is missing or flat, its mean and its norm."""

from typing import NamedTuple

import numpy as np

from dmp.kernels.distance import FAINTEST, SLACK, centre
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Flags, Floats, Rules

# A sum of squares that exceeds its centred value by more than this has lost too many digits.
_MAX_CANCELLATION = 1024.0


class Windows(NamedTuple):
    """One dimension of a block.

    `values` has its gaps filled, so that a recurrence can pass through them. A window's mean is
    `mean + residue`, the second holding what rounding cut from the first: on a large offset that is
    a fair part of the signal. `norm` is the length of the centred window.
    """

    values: Floats
    mean: Floats
    residue: Floats
    norm: Floats
    missing: Flags
    flat: Flags


def describe(points: Floats, rules: Rules, margin: int = 0) -> Windows:
    """Describe the windows of one dimension, with `margin` missing ones added at each end."""
    window = rules.window
    finite = np.isfinite(points)
    values = np.pad(_fill_gaps(points, finite), (margin, margin + SLACK), mode="edge")
    mean, residue, norm = np.empty((3, len(points) - window + 1 + 2 * margin))
    _moments(values, window, mean, residue, norm)
    missing = np.pad(_count_in_windows(~finite, window) > 0, margin, constant_values=True)
    flat = (norm < FAINTEST) & ~missing
    if rules.flat == "missing":
        return Windows(values, mean, residue, norm, missing | flat, np.zeros_like(flat))
    return Windows(values, mean, residue, norm, missing, flat)


def flat_windows(values: Floats, window: int) -> Flags:
    """Which windows along axis 0 hold one finite value throughout."""
    changes = (values[1:] != values[:-1]) | ~np.isfinite(values[1:])
    return _count_in_windows(changes, window - 1) == 0


def _count_in_windows(flags: Flags, window: int) -> np.ndarray:
    running = np.zeros((len(flags) + 1, *flags.shape[1:]), np.int64)
    np.cumsum(flags, axis=0, out=running[1:])
    return running[window:] - running[:-window]


def _fill_gaps(points: Floats, finite: Flags) -> Floats:
    if finite.all():
        return points
    if not finite.any():
        return np.zeros_like(points)
    return points[np.maximum.accumulate(np.where(finite, np.arange(len(points)), finite.argmax()))]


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
    for first in range(0, len(mean), window):
        anchor = first + window - 1
        level = values[anchor]
        sum_high = sum_low = squares_high = squares_low = 0.0
        for row in range(anchor, first - 1, -1):
            rise = values[row] - level
            sum_high, sum_low = _add_exactly(sum_high, sum_low, rise)
            squares_high, squares_low = _add_exactly(squares_high, squares_low, rise * rise)
            if row < len(mean):
                mean[row], norm[row] = sum_high + sum_low, squares_high + squares_low
        sum_high = sum_low = squares_high = squares_low = 0.0
        for row in range(first, min(first + window, len(mean))):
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
