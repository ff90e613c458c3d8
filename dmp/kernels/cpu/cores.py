"""A screen that rules out `HOP` steps with one test, by the points that their windows have in common.

Windows p to p + HOP - 1 share a *core* of m - HOP + 1 points. Fitting one window to another by an
offset and a positive gain leaves norm²·(1 - correlation²), and no fit of the whole windows can leave
less than the best fit of their cores. So a pair can beat a window's best correlation only if

    core norm² · (1 - core correlation²)  <  norm² · (1 - best²)

The bound is close when neighbours are near, as in smooth or repeating series, and useless in noise.
"""

from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.cpu.metrics import Correlation, CovarianceTerms
from dmp.kernels.cpu.screens import CorrelationScreen, Stream, covariance_stream
from dmp.kernels.cpu.shape import HOP
from dmp.kernels.distance import FAINTEST
from dmp.kernels.jit import with_methods
from dmp.kernels.rules import Floats
from dmp.kernels.simd import at, at_least, at_most, full, load, sqrt, where_below
from dmp.kernels.vectors import Vector
from dmp.kernels.windows import Windows, moments

# Far more than the relative error of a squared norm.
_NORM_ERROR = 1e-9
# A bar that no bound can clear, in fp32.
_WIDE_OPEN = -1e37


@with_methods
class CoreScreen(NamedTuple):
    """An upper bound on the covariance of cores, carried as `CorrelationScreen` carries that of windows."""

    rows: Stream
    columns: Stream
    row_cores: CovarianceTerms

    @classmethod
    def of(cls, metric: Correlation, rounding: float) -> Self | None:
        window, streams = metric.window - HOP + 1, []
        cores = [_cores(terms, window) for terms in (metric.rows, metric.columns)]
        for core in cores:
            stream = covariance_stream(core, window, np.float32, rounding)
            if stream is None:
                return None
            # A flat core fits any other equally, so unlike a flat window it still takes part.
            stream.factor[core.inverse == 0] = 0
            streams.append(stream._replace(norm=np.where(np.isnan(core.inverse), np.nan, core.norm)))
        return cls(streams[0], streams[1], cores[0])

    add_point = CorrelationScreen.add_point
    start = CorrelationScreen.start
    advance = CorrelationScreen.advance
    loosen = CorrelationScreen.loosen

    def hop(self) -> int:
        return HOP

    def row_point(self, terms: CovarianceTerms, i: int, t: int) -> float:
        cores = self.row_cores
        return float((at(cores.values, i + t) - at(cores.mean, i) - at(cores.residue, i)) * self.rows.scale)

    def tighten(self, bound: Vector, value: Vector, error: Vector, i: int, j: int) -> Vector:
        """Settling says nothing of cores. Where they stay loose, the caller turns to another screen."""
        return bound

    def bars(self, worst: Floats, terms: CovarianceTerms, stream: Stream, place: int, size: Vector) -> Vector:
        """The core correlation, times the core norm, that the neediest window of the hop asks for.

        A missing core, whose norm is NaN here, asks for inf.
        """
        unfitted = full(worst, 0, size)
        for p in range(place, place + HOP):
            key, norm = at_least(at_most(load(worst, p, size), 1), 0), load(terms.norm, p, size)
            unfitted = at_least(unfitted, norm * norm * key * (2 - key))
        core_norm = load(stream.norm, place, size)
        room = core_norm * core_norm * (1 - _NORM_ERROR) - unfitted
        return where_below(room, 0, _WIDE_OPEN, at_most(sqrt(at_least(room, 0)) * stream.scale, np.inf))


def _cores(terms: CovarianceTerms, window: int) -> CovarianceTerms:
    """The core of the hop that starts at each place. It is missing if all its windows are."""
    values = np.pad(terms.values[:, HOP - 1 :], ((0, 0), (0, HOP - 1)), mode="edge")
    mean, residue, norm = moments(values, window)
    missing = np.logical_and.reduce([np.roll(np.isnan(terms.inverse), -s) for s in range(HOP)])
    return CovarianceTerms.of(Windows(values, mean, residue, norm, missing, norm < FAINTEST), window)
