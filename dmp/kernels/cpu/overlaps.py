"""A screen that rules out `HOP` steps with one test, by the points that their windows have in common.

Windows p to p + HOP - 1 share an *overlap* of m - HOP + 1 points. Fitting one window to another by an
offset and a positive gain leaves a residual of norm²·(1 - correlation²), and no fit of the whole windows
leaves less than the best fit of their overlaps. So a pair can beat a window's best correlation only if

    overlap norm² · (1 - overlap correlation²)  <  norm² · (1 - best²)

The bound is close when neighbours are near, as in smooth or repeating series, and useless in noise.
"""

from typing import Any, Self

import numpy as np

from dmp.kernels.cpu.metrics import Correlation, CovarianceTerms
from dmp.kernels.cpu.screens import CorrelationScreen, ScreenTerms
from dmp.kernels.cpu.shape import HOP
from dmp.kernels.jit import with_methods
from dmp.kernels.region import for_both
from dmp.kernels.rules import FloatType, Reals
from dmp.kernels.simd import at_least, at_most, full, load, sqrt, where_below
from dmp.kernels.tolerances import FLAT_NORM
from dmp.kernels.vectors import Vector
from dmp.kernels.windows import Windows, moments

# Far more than the relative error of a squared norm.
_NORM_ERROR = 1e-9
# A threshold that rules nothing out, in fp32.
_OPEN = -1e37


@with_methods
class OverlapScreen(CorrelationScreen):
    """An upper bound on the covariance of overlaps, which follow the recurrence of whole windows."""

    @classmethod
    def of(cls, metric: Correlation, dtype: FloatType, rounding: float, tolerance: float) -> Self | None:
        window = metric.window - HOP + 1
        sides = for_both(lambda terms: _overlaps(terms, window), metric.rows, metric.columns)
        screen = super().of(Correlation.of(*sides, window), dtype, rounding, tolerance)
        for side in (screen.rows, screen.columns) if screen else ():
            # A flat overlap fits any other equally, so unlike a flat window it still takes part.
            side.factor[side.exact.inverse[0] == 0] = 0
        return screen

    def hop(self) -> int:
        return HOP

    def tighten(self, bound: Vector, value: Vector, error: Vector, i: int, j: int) -> Vector:
        """A pair's value says nothing of overlaps. If they stay loose, the caller changes screens."""
        return bound

    def thresholds(self, worst: Reals, windows: Any, side: ScreenTerms, place: int, size: Vector) -> Vector:
        """The least correlation·norm of an overlap that could improve any window of the hop.

        It is inf for a missing overlap, whose inverse is NaN.
        """
        residual = full(worst, 0, size)
        for p in range(place, place + HOP):
            key, norm = at_least(at_most(load(worst, p, size), 1), 0), load(windows.norm, p, size)
            residual = at_least(residual, norm * norm * key * (2 - key))
        length = load(side.exact.norm, place, size) + 0 * load(side.exact.inverse, place, size)
        room = length * length * (1 - _NORM_ERROR) - residual
        return where_below(room, 0, _OPEN, at_most(sqrt(at_least(room, 0)) * side.scale, np.inf))


def _overlaps(terms: CovarianceTerms, window: int) -> Windows:
    """The overlap of the hop that starts at each place. It is missing if all its windows are."""
    values = np.pad(terms.values[:, HOP - 1 :], ((0, 0), (0, HOP - 1)), mode="edge")
    mean, residue, norm = moments(values, window)
    missing = np.logical_and.reduce([np.roll(np.isnan(terms.inverse), -s) for s in range(HOP)])
    return Windows(values, mean, residue, norm, missing, norm < FLAT_NORM)
