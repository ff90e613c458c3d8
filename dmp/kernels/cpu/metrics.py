"""The two distances, each as a recurrence along a diagonal, with a bound on its rounding error.

A metric carries a *value* from the pair (i, j) to (i + 1, j + 1) in O(1), and turns it into a
*key* that grows with distance. It does so in two ways:

- One pair in fp64, with a running error (`direct`, `step`, `key`). When the error grows too large
  to trust the key, the caller starts again from `direct`.
- Many pairs in vectors of either float type (`start`, `advance`, `loosen`), where rounding is
  always pushed towards "nearer". Such a *bound* can rule a pair out, and nothing more.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dmp.kernels.cpu.shape import LEG
from dmp.kernels.distance import UNROLL, squared_difference, within
from dmp.kernels.jit import with_methods
from dmp.kernels.rules import Flags, Floats
from dmp.kernels.simd import Vector, fma, full, lane_count, load, negative, total
from dmp.kernels.windows import Windows

Reals = NDArray[np.floating[Any]]

# One fp64 step of either recurrence errs by less than this share of its terms, their own errors included.
STEP_ERROR = 8 * 2.0**-53
# Scaled terms peak near this in fp32, which leaves room both for their products and for far smaller ones.
_FP32_PEAK = 2.0**30
_FP32_SPAN = 2.0**50


class Stream(NamedTuple):
    """A block's terms in the float type of the vectors, multiplied by `scale` to fit it.

    A window's pairs are worth a look where `bound * partner's factor + own bar` is negative.
    `factor` is NaN for a window that takes no part, which fails that test whatever the bar.
    """

    points: Reals
    level: Reals
    first: Reals
    second: Reals
    factor: Reals
    start_slack: Reals
    leg_slack: Reals
    scale: float
    blur: float


class CovarianceTerms(NamedTuple):
    values: Floats
    mean: Floats
    residue: Floats
    norm: Floats
    inverse: Floats
    df: Floats
    dg: Floats
    weight: Floats

    @classmethod
    def of(cls, windows: Windows, window: int) -> Self:
        values, mean, residue, norm, missing, flat = windows
        leaving, entering = values[: len(mean) - 1], values[window : window + len(mean) - 1]
        df, dg, weight, inverse = np.zeros((4, len(mean)))
        df[:-1] = (entering - leaving) / 2
        dg[:-1] = (entering - mean[1:] - residue[1:]) + (leaving - mean[:-1] - residue[:-1])
        # By Cauchy-Schwarz, weight[i] * weight[j] exceeds the summed sizes of all that a step rounds.
        weight[:-1] = np.maximum(norm[:-1], norm[1:])
        weight = np.sqrt(3 * weight**2 + 8 * df**2 + 2 * dg**2)
        np.divide(1, norm, out=inverse, where=~(missing | flat))
        return cls(values, mean, residue, norm, inverse, df, dg, weight)


@with_methods
class Correlation(NamedTuple):
    """Z-normalised distance. The value is the covariance, and the key is 1 - correlation = d² / 2m.

        cov[i+1, j+1] = cov[i, j] + df[i]·dg[j] + dg[i]·df[j]

    This is SCAMP's recurrence (Zimmerman et al., 2019). Its error grows with the loudest windows
    that it has passed, so it says little about a quiet pair that follows them.
    """

    rows: CovarianceTerms
    columns: CovarianceTerms
    window: int

    @classmethod
    def of(cls, rows: Windows, columns: Windows, window: int) -> Self:
        return cls(CovarianceTerms.of(rows, window), CovarianceTerms.of(columns, window), window)

    @staticmethod
    def takes_part(windows: Windows) -> Flags:
        return ~(windows.missing | windows.flat)

    def direct(self, i: int, j: int) -> tuple[float, float]:
        a, b, window = self.rows, self.columns, self.window
        sums = full(a.values, 0, UNROLL)
        for t in range(0, window, lane_count(a.values, UNROLL)):
            centred = within(load(a.values, i + t, UNROLL) - a.mean[i], window - t)
            sums = fma(centred, load(b.values, j + t, UNROLL) - b.mean[j], sums)
        error = STEP_ERROR * (4 + window / 32) * a.norm[i] * b.norm[j]
        return total(sums) - window * a.residue[i] * b.residue[j], error

    def step(self, value: float, error: float, i: int, j: int) -> tuple[float, float]:
        a, b = self.rows, self.columns
        return value + (a.df[i] * b.dg[j] + a.dg[i] * b.df[j]), error + STEP_ERROR * a.weight[i] * b.weight[j]

    def key(self, value: float, error: float, i: int, j: int) -> tuple[float, float]:
        """The key, and its error in the units of the tolerance."""
        inverse = self.rows.inverse[i] * self.columns.inverse[j]
        return 1 - value * inverse, error * inverse

    def to_beat(self, key: float, tolerance: float) -> float:
        return key - tolerance

    def streams(self, dtype: type[np.floating[Any]], rounding: float) -> tuple[Stream, Stream] | None:
        """None if the tile's norms span more than `dtype` can hold."""
        rows, columns = (_covariance_stream(terms, self.window, dtype, rounding) for terms in (self.rows, self.columns))
        return None if rows is None or columns is None else (rows, columns)

    def row_point(self, rows: Stream, i: int, t: int) -> float:
        a = self.rows
        return float((a.values[i + t] - a.mean[i] - a.residue[i]) * rows.scale)

    def start(self, sums: Vector, row_points: Vector, column_points: Vector, column_level: Vector) -> Vector:
        return fma(row_points, column_points - column_level, sums)

    def started(self, sums: Vector, row_slack: Vector, columns: Stream, column_slack: Vector) -> Vector:
        return fma(row_slack, column_slack, sums)

    def advance(self, bound: Vector, df_i: Vector, dg_i: Vector, df_j: Vector, dg_j: Vector, shrink: float) -> Vector:
        return fma(df_i, dg_j, fma(dg_i, df_j, bound))

    def loosen(self, bound: Vector, row_slack: Vector, column_slack: Vector) -> Vector:
        """Add, in advance, all that rounding can take away in the next `LEG` steps."""
        return fma(row_slack, column_slack, bound)

    def bound(self, value: float, error: float, rows: Stream, columns: Stream, i: int, j: int) -> float:
        return float((value + error) * rows.scale * columns.scale + rows.leg_slack[i] * columns.leg_slack[j])

    def no_bound(self) -> float:
        return -np.inf

    def bar(self, key: float, terms: CovarianceTerms, stream: Stream, position: int) -> float:
        return float((1 - min(key, 3.0)) * terms.norm[position] * stream.scale)


def _covariance_stream(terms: CovarianceTerms, window: int, dtype: type[np.floating[Any]], rounding: float) -> Stream | None:
    scale = 1.0
    if dtype is np.float32 and terms.inverse.any():
        if terms.norm.max() > _FP32_SPAN / terms.inverse.max():
            return None
        scale = _scale_to_peak(terms.norm.max())
    elif dtype is np.float32:
        return None
    pivot = _pivot(terms.values)
    level = (terms.mean - pivot + terms.residue) * scale
    squares = (terms.weight * scale) ** 2
    # The row's leg slack exceeds sqrt(3·rounding) times its norm, and stands in for that norm at the start.
    start_slack = np.sqrt(rounding / 3) * ((window + 8) * scale * terms.norm + 4 * np.sqrt(window) * np.abs(level))
    arrays = (
        (terms.values - pivot) * scale,
        level,
        terms.df * scale,
        terms.dg * scale,
        np.where(terms.inverse > 0, terms.inverse / -scale, np.nan),
        start_slack,
        np.sqrt(rounding) * np.sqrt(squares + _sums_ahead(squares)),
    )
    return Stream(*(array.astype(dtype, copy=False) for array in arrays), scale, 0.0)


class DifferenceTerms(NamedTuple):
    values: Floats
    present: Flags


@with_methods
class Difference(NamedTuple):
    """Plain Euclidean distance. The value and the key are both d².

        d²[i+1, j+1] = d²[i, j] + (a[i+m] - b[j+m])² - (a[i] - b[j])²

    Points are subtracted before anything is squared, so an offset costs no digits.
    """

    rows: DifferenceTerms
    columns: DifferenceTerms
    window: int

    @classmethod
    def of(cls, rows: Windows, columns: Windows, window: int) -> Self:
        return cls(DifferenceTerms(rows.values, ~rows.missing), DifferenceTerms(columns.values, ~columns.missing), window)

    @staticmethod
    def takes_part(windows: Windows) -> Flags:
        return ~windows.missing

    def direct(self, i: int, j: int) -> tuple[float, float]:
        value = squared_difference(self.rows.values, i, self.columns.values, j, self.window)
        return value, STEP_ERROR * (4 + self.window / 32) * value

    def step(self, value: float, error: float, i: int, j: int) -> tuple[float, float]:
        a, b, window = self.rows.values, self.columns.values, self.window
        grown = value + (a[i + window] - b[j + window]) ** 2
        return grown - (a[i] - b[j]) ** 2, error + STEP_ERROR * abs(grown)

    def key(self, value: float, error: float, i: int, j: int) -> tuple[float, float]:
        return value, error / value if value > 0 else np.inf if error > 0 else 0.0

    def to_beat(self, key: float, tolerance: float) -> float:
        return key * (1 - tolerance)

    def streams(self, dtype: type[np.floating[Any]], rounding: float) -> tuple[Stream, Stream] | None:
        pivot, scale, blur = 0.0, 1.0, 0.0
        if dtype is np.float32:
            pivot = _pivot(self.rows.values)
            peak = max(np.abs(terms.values - pivot).max() for terms in (self.rows, self.columns))
            if peak == 0:
                return None
            scale = _scale_to_peak(peak)
            # Rounding the points to fp32 moves any distance by less than this.
            blur = 3 * rounding * np.sqrt(self.window) * peak * scale

        def stream(terms: DifferenceTerms) -> Stream:
            count = len(terms.present)
            points = ((terms.values - pivot) * scale).astype(dtype)
            factor = np.where(terms.present, 1, np.nan).astype(dtype)
            start_slack = np.full(count, max(1 - (self.window + 8) * rounding, 0), dtype)
            unused = np.zeros(count, dtype)
            return Stream(points, unused, points[self.window :], points, factor, start_slack, unused, scale, blur)

        return stream(self.rows), stream(self.columns)

    def row_point(self, rows: Stream, i: int, t: int) -> float:
        return float(rows.points[i + t])

    def start(self, sums: Vector, row_points: Vector, column_points: Vector, column_level: Vector) -> Vector:
        apart = row_points - column_points
        return fma(apart, apart, sums)

    def started(self, sums: Vector, row_slack: Vector, columns: Stream, column_slack: Vector) -> Vector:
        return sums * column_slack

    def advance(self, bound: Vector, df_i: Vector, dg_i: Vector, df_j: Vector, dg_j: Vector, shrink: float) -> Vector:
        entering, leaving = df_i - df_j, dg_i - dg_j
        return fma(negative(leaving), leaving, fma(entering, entering, bound) * shrink)

    def loosen(self, bound: Vector, row_slack: Vector, column_slack: Vector) -> Vector:
        return bound

    def bound(self, value: float, error: float, rows: Stream, columns: Stream, i: int, j: int) -> float:
        return float(max(np.sqrt(max(value - error, 0.0)) * rows.scale - 2 * rows.blur, 0.0) ** 2)

    def no_bound(self) -> float:
        return np.inf

    def bar(self, key: float, terms: DifferenceTerms, stream: Stream, position: int) -> float:
        return float(-min((np.sqrt(key) * stream.scale + 2 * stream.blur) ** 2, np.finfo(stream.points.dtype).max))


Metric = Correlation | Difference


def _pivot(values: Floats) -> float:
    """A typical value, to take off before rounding."""
    sample = np.sort(values[:: len(values) // 64 + 1])
    return float(sample[len(sample) // 2])


def _scale_to_peak(largest: float) -> float:
    """A power of two, so that scaling is exact."""
    return float(np.ldexp(_FP32_PEAK, -max(np.frexp(largest)[1], -900)))


def _sums_ahead(terms: Floats) -> Floats:
    """Sums of `LEG` terms from each position. A running total would lose quiet terms after loud ones."""
    sums, span = terms.copy(), 1
    while span < LEG:
        sums[:-span] = sums[:-span] + sums[span:]
        span *= 2
    return sums
