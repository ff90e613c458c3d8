"""The scale at which a series is segmented."""

from typing import NamedTuple, Self

import numpy as np

from dmp.analysis.period import Sampled
from dmp.analysis.scoring.views import GAP_SHARE, View
from dmp.kernels.rules import Floats

# Points are averaged until the longest window is from one to two times this. It is also the least default.
WINDOW = 32
# The window, its half and its quarter are joined, and the last needs 3 points.
SHORTEST_WINDOW = 12
# A regime has at least so many windows, or its neighbours would all be in the exclusion zone.
SHORTEST_REGIME = 3
# Noise of this share of a usual step breaks the ties among exact repeats, which would go by position.
DITHER = 0.01


class Scale(NamedTuple):
    """Each `stride` points are averaged into one, and the longest `window` has so many of those."""

    stride: int
    window: int

    @classmethod
    def of(cls, window: int) -> Self:
        stride = max(window // WINDOW, 1)
        return cls(stride, window // stride)

    @classmethod
    def chosen(cls, series: Sampled) -> Self:
        """Half the period, so that no phase of it is long enough to pass for a regime."""
        return cls.of(max((series.period() or 0) // 2, min(WINDOW, series.points // 16), SHORTEST_WINDOW))

    @property
    def windows(self) -> tuple[int, ...]:
        return self.window // 4, self.window // 2, self.window

    def averaged(self, values: Floats, gaps: Floats) -> Floats:
        """The mean of each whole stride, shaped (mean, dimension). No window spans a long gap."""
        view = View("level", self.stride, self.window, GAP_SHARE * self.stride * self.window)
        return np.hstack([view.block(column, gaps).values for column in values.T])


def standardized(values: Floats) -> Floats:
    """The dimensions that vary, in units of their usual step, and dithered."""
    columns, random = [np.empty((len(values), 0))], np.random.default_rng(0)
    for column in values.T:
        known = column[np.isfinite(column)]
        steps = abs(np.diff(known))
        # Smaller steps are rounding.
        if len(steps := steps[steps > 1e-14 * abs(known[1:])]):
            noise = random.normal(0, DITHER, len(column))
            columns.append((column - np.median(known)) / np.median(steps) + noise)
    return np.column_stack(columns)
