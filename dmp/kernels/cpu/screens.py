"""Screens: each metric as a cheap *bound*, whose rounding is always pushed towards "nearer".

A bound can rule a pair out, and nothing more, so it can run in fp32 at no cost to the answer. A pair is
*open* for one of its windows where `bound * the partner's factor + its own threshold` is negative.
The factor is NaN for a window that takes no part, which fails that test whatever the threshold.

A test covers `hop()` steps. A walk's first bounds are sums of `row_point`s by `add_point`, made safe by
`start`; they then `advance` each step, `loosen` each leg, and `tighten` to the metric's value when evaluated.
"""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from dmp.kernels.cpu.metrics import Correlation, CovarianceTerms, Difference, DifferenceTerms
from dmp.kernels.cpu.scaling import fp32_scale, typical
from dmp.kernels.jit import kernel, with_methods
from dmp.kernels.region import for_both
from dmp.kernels.rules import FloatType, Reals
from dmp.kernels.simd import at, at_least, at_most, fma, fnma, load, rounded_for, sqrt, where_below
from dmp.kernels.vectors import Vector


class ScreenTerms(NamedTuple):
    """A block's terms in the float type of the screen, multiplied by `scale`, and the `exact` ones.

    `first` and `second` are the two terms of a step: df and dg, or the points that enter and leave.
    """

    points: Reals
    level: Reals
    first: Reals
    second: Reals
    factor: Reals
    start_slack: Reals
    leg_slack: Reals
    exact: Any
    scale: float


@with_methods
class CorrelationScreen(NamedTuple):
    """An upper bound on the covariance. Every `LEG` steps it is raised by all that they could lose."""

    rows: ScreenTerms
    columns: ScreenTerms
    tolerance: float

    @classmethod
    def of(cls, metric: Correlation, dtype: FloatType, rounding: float, tolerance: float) -> Self | None:
        """None if the tile's norms span more than `dtype` can hold."""
        make = partial(_screen_terms, window=metric.window, dtype=dtype, rounding=rounding)
        rows, columns = for_both(make, metric.rows, metric.columns)
        return cls(rows, columns, tolerance) if rows and columns else None

    def hop(self) -> int:
        return 1

    def row_point(self, i: int, t: int) -> float:
        terms = self.rows.exact
        return float((at(terms.values, i + t) - at(terms.mean, i) - at(terms.residue, i)) * self.rows.scale)

    def add_point(self, sums: Vector, row_points: Vector, column_points: Vector, level: Vector) -> Vector:
        return fma(row_points, column_points - level, sums)

    def start(self, sums: Vector, row_slack: Vector, start_slack: Vector) -> Vector:
        return fma(row_slack, start_slack, sums)

    def advance(
        self, bound: Vector, first_i: Vector, second_i: Vector, first_j: Vector, second_j: Vector
    ) -> Vector:
        return fma(first_i, second_j, fma(second_i, first_j, bound))

    def loosen(self, bound: Vector, row_slack: Vector, column_slack: Vector) -> Vector:
        return fma(row_slack, column_slack, bound)

    def tighten(self, bound: Vector, value: Vector, error: Vector, i: int, j: int) -> Vector:
        tight = rounded_for(self.rows.points, (value + error) * (self.rows.scale * self.columns.scale))
        return fma(at(self.rows.leg_slack, i), load(self.columns.leg_slack, j, tight), tight)

    def thresholds(self, worst: Reals, windows: Any, side: ScreenTerms, place: int, size: Vector) -> Vector:
        """What it takes to beat the `worst` keys by the tolerance. `windows` is the metric's terms."""
        keys = load(worst, place, size)
        thresholds = (1 + self.tolerance - at_most(keys, 3)) * load(windows.norm, place, keys) * side.scale
        return where_below(self.tolerance, keys, thresholds, np.inf)


def _screen_terms(
    terms: CovarianceTerms, window: int, dtype: FloatType, rounding: float
) -> ScreenTerms | None:
    smallest = terms.norm.min(where=terms.inverse > 0, initial=np.inf)
    scale = fp32_scale(terms.norm.max(), smallest) if dtype is np.float32 else 1.0
    if scale is None:
        return None
    side = ScreenTerms._make((*np.empty((7, terms.values.size), dtype), terms, scale))
    _fill_screen_terms(side, typical(terms.values).item(), window, rounding)
    return side


@kernel
def _fill_screen_terms(side: ScreenTerms, pivot: float, window: int, rounding: float) -> None:
    terms, scale = side.exact, side.scale
    for p in range(len(side.points)):
        level, inverse = (at(terms.mean, p) - pivot + at(terms.residue, p)) * scale, at(terms.inverse, p)
        side.points[p], side.level[p] = (at(terms.values, p) - pivot) * scale, level
        side.first[p], side.second[p] = at(terms.df, p) * scale, at(terms.dg, p) * scale
        side.factor[p] = inverse / -scale if inverse > 0 else np.nan
        side.leg_slack[p] = np.sqrt(rounding) * scale * at(terms.leg_weight, p)
        # A row's leg slack exceeds sqrt(3·rounding) times its norm, and stands in for that norm at the start.
        roundings = (window + 8) * scale * at(terms.norm, p) + 4 * np.sqrt(window) * abs(level)
        side.start_slack[p] = np.sqrt(rounding / 3) * roundings


@with_methods
class DifferenceScreen(NamedTuple):
    """A lower bound on d². Every step shrinks it by more than that step could add by rounding.

    Rounding the points themselves to fp32 moves a distance by less than `point_error`.
    """

    rows: ScreenTerms
    columns: ScreenTerms
    tolerance: float
    shrink: float
    point_error: float
    largest: float

    @classmethod
    def of(cls, metric: Difference, dtype: FloatType, rounding: float, tolerance: float) -> Self | None:
        pivot, scale, point_error = 0.0, 1.0, 0.0
        if dtype is np.float32:
            pivot = typical(metric.rows.values).item()
            peak = max(abs(terms.values - pivot).max() for terms in (metric.rows, metric.columns))
            scale = fp32_scale(peak, peak) or 1.0
            # Never 0, or the threshold of a tiny ceiling would underflow, and shut out even a copy.
            point_error = 6 * rounding * np.sqrt(metric.window) * peak * scale + 2.0**-60

        def scaled(terms: DifferenceTerms) -> ScreenTerms:
            points, factor = ((terms.values[0] - pivot) * scale).astype(dtype), terms.present[0].astype(dtype)
            start_slack = np.full_like(factor, max(1 - (metric.window + 8) * rounding, 0))
            unused = np.zeros_like(factor)
            entering, leaving = points[metric.window :], points
            return ScreenTerms(points, unused, entering, leaving, factor, start_slack, unused, None, scale)

        largest = float(np.finfo(dtype).max)
        rows, columns = for_both(scaled, metric.rows, metric.columns)
        return cls(rows, columns, tolerance, 1 - 8 * rounding, float(point_error), largest)

    def hop(self) -> int:
        return 1

    def row_point(self, i: int, t: int) -> float:
        return float(at(self.rows.points, i + t))

    def add_point(self, sums: Vector, row_points: Vector, column_points: Vector, level: Vector) -> Vector:
        apart = row_points - column_points
        return fma(apart, apart, sums)

    def start(self, sums: Vector, row_slack: Vector, start_slack: Vector) -> Vector:
        return sums * start_slack

    def advance(
        self, bound: Vector, first_i: Vector, second_i: Vector, first_j: Vector, second_j: Vector
    ) -> Vector:
        entering, leaving = first_i - first_j, second_i - second_j
        return fnma(leaving, leaving, fma(entering, entering, bound) * self.shrink)

    def loosen(self, bound: Vector, row_slack: Vector, column_slack: Vector) -> Vector:
        return bound

    def tighten(self, bound: Vector, value: Vector, error: Vector, i: int, j: int) -> Vector:
        distance = at_least(sqrt(at_least(value - error, 0)) * self.rows.scale - self.point_error, 0)
        return rounded_for(self.rows.points, distance * distance)

    def thresholds(self, worst: Reals, windows: Any, side: ScreenTerms, place: int, size: Vector) -> Vector:
        keys = load(worst, place, size)
        distance = sqrt(keys * (1 - self.tolerance)) * side.scale + self.point_error
        return where_below(0, keys, 0 - at_most(distance * distance, self.largest), np.inf)
