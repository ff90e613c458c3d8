"""A screen that rules out `HOP` steps with one test, by the points that their windows have in common.

Windows p to p + HOP - 1 share a *core* of m - HOP + 1 points. Fitting one window to another by an
offset and a positive gain leaves norm²·(1 - correlation²), and no fit of the whole windows can leave
less than the best fit of their cores. So a pair can beat a window's best correlation only if

    core norm² · (1 - core correlation²)  <  norm² · (1 - best²)

The bound is close when neighbours are near, as in smooth or repeating series, and useless in noise.
"""

from typing import Any, Self

import numpy as np

from dmp.kernels.cpu.metrics import Correlation, CovarianceTerms
from dmp.kernels.cpu.screens import CorrelationScreen, Stream
from dmp.kernels.cpu.shape import HOP
from dmp.kernels.distance import FAINTEST
from dmp.kernels.jit import with_methods
from dmp.kernels.region import for_both
from dmp.kernels.rules import FloatType, Reals
from dmp.kernels.simd import at_least, at_most, full, load, sqrt, where_below
from dmp.kernels.vectors import Vector
from dmp.kernels.windows import Windows, moments

# Far more than the relative error of a squared norm.
_NORM_ERROR = 1e-9
# A bar that no bound can clear, in fp32.
_WIDE_OPEN = -1e37


@with_methods
class CoreScreen(CorrelationScreen):
    """An upper bound on the covariance of cores, which follow the same recurrence as whole windows."""

    @classmethod
    def of(cls, metric: Correlation, dtype: FloatType, rounding: float, tolerance: float) -> Self | None:
        window = metric.window - HOP + 1
        cores = Correlation.of(
            *for_both(lambda terms: _cores(terms, window), metric.rows, metric.columns), window
        )
        screen = super().of(cores, dtype, rounding, tolerance)
        for stream in (screen.rows, screen.columns) if screen else ():
            # A flat core fits any other equally, so unlike a flat window it still takes part.
            stream.factor[stream.exact.inverse[0] == 0] = 0
        return screen

    def hop(self) -> int:
        return HOP

    def tighten(self, bound: Vector, value: Vector, error: Vector, i: int, j: int) -> Vector:
        """Settling says nothing of cores. Where they stay loose, the caller turns to another screen."""
        return bound

    def bars(self, worst: Reals, windows: Any, stream: Stream, place: int, size: Vector) -> Vector:
        """The core correlation, times the core norm, that the neediest window of the hop asks for.

        A missing core, whose inverse is NaN, asks for inf.
        """
        unfitted = full(worst, 0, size)
        for p in range(place, place + HOP):
            key, norm = at_least(at_most(load(worst, p, size), 1), 0), load(windows.norm, p, size)
            unfitted = at_least(unfitted, norm * norm * key * (2 - key))
        core_norm = load(stream.exact.norm, place, size) + 0 * load(stream.exact.inverse, place, size)
        room = core_norm * core_norm * (1 - _NORM_ERROR) - unfitted
        return where_below(room, 0, _WIDE_OPEN, at_most(sqrt(at_least(room, 0)) * stream.scale, np.inf))


def _cores(terms: CovarianceTerms, window: int) -> Windows:
    """The core of the hop that starts at each place. It is missing if all its windows are."""
    values = np.pad(terms.values[:, HOP - 1 :], ((0, 0), (0, HOP - 1)), mode="edge")
    mean, residue, norm = moments(values, window)
    missing = np.logical_and.reduce([np.roll(np.isnan(terms.inverse), -s) for s in range(HOP)])
    return Windows(values, mean, residue, norm, missing, norm < FAINTEST)
