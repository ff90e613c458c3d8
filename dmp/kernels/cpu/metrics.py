"""The two distances, each as a recurrence down a band of neighbouring diagonals, one to a lane.

A metric carries a *value* from the pairs (i, j...) to (i + 1, j + 1...) in O(1), with a bound on
its rounding *error*, and turns it into a *key* that grows with distance. When the error has grown
too large for the key, the caller starts again from `direct`, which costs O(window).
Here i and j are flat places in the arrays of `Windows`, so they choose the dimension too.
"""

from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.cpu.shape import LEG
from dmp.kernels.distance import OVERHANG, UNROLL
from dmp.kernels.jit import inlined, kernel, with_methods
from dmp.kernels.recurrence import step_terms, step_weight
from dmp.kernels.region import for_both
from dmp.kernels.rules import Floats, Reals
from dmp.kernels.simd import at, at_least, fma, fnma, full, lane_count, load, sqrt, store
from dmp.kernels.tolerances import STEP_ERROR
from dmp.kernels.vectors import Vector
from dmp.kernels.windows import Windows


class CovarianceTerms(NamedTuple):
    """A block's terms for `Correlation`, as in `Windows` and `recurrence`.

    `inverse` is 1 / norm, 0 for a flat window and NaN for a missing one. `leg_weight` is the joint weight
    of the `LEG` steps from each place, and `leg_inverse` their largest `inverse`.
    """

    values: Floats
    mean: Floats
    residue: Floats
    norm: Floats
    inverse: Reals
    df: Reals
    dg: Reals
    weight: Reals
    leg_weight: Reals
    leg_inverse: Reals

    @classmethod
    def of(cls, windows: Windows, window: int) -> Self:
        terms = cls(*windows[:4], *np.zeros((6, *windows.values.shape)))
        _fill_terms(windows, window, terms)
        return terms


@kernel
def _fill_terms(windows: Windows, window: int, terms: CovarianceTerms) -> None:
    dimensions, places = windows.values.shape
    for k in range(dimensions):
        for p in range(places - OVERHANG - window):
            set_step(terms, k, p, window)
            terms.inverse[k, p] = inverse_of(terms.norm[k, p], windows.missing[k, p], windows.flat[k, p])
        for p in range(k * places, (k + 1) * places - 2 * LEG, lane_count(terms.values, UNROLL)):
            _fill_legs(terms, p)


@inlined
def set_step(terms: CovarianceTerms, k: int, p: int, window: int) -> None:
    place = k * terms.values.shape[1] + p
    df, dg = step_terms(terms.values, terms.mean, terms.residue, place, window)
    terms.df[k, p], terms.dg[k, p], terms.weight[k, p] = df, dg, step_weight(terms.norm, place, df, dg)


@inlined
def inverse_of(norm: float, missing: bool, flat: bool) -> float:
    return np.nan if missing else 0 if flat else 1 / norm


@inlined
def _fill_legs(terms: CovarianceTerms, p: int) -> None:
    """For a vector of places. Each sums afresh, as a running total would lose small terms after large."""
    # The first weight counts twice, and one past the last is added, for the roundings at both ends.
    weight = load(terms.weight, p, UNROLL)
    squares, largest = weight * weight, full(terms.values, 0, UNROLL)
    for ahead in range(p, p + LEG + 1):
        weight = load(terms.weight, ahead, UNROLL)
        squares = fma(weight, weight, squares)
        largest = at_least(largest, load(terms.inverse, ahead, UNROLL))
    store(terms.leg_weight, p, sqrt(squares))
    store(terms.leg_inverse, p, largest)


@with_methods
class Correlation(NamedTuple):
    """Z-normalised distance. The value is the covariance, and the key is 1 - correlation = d² / 2m.

        cov[i+1, j+1] = cov[i, j] + df[i]·dg[j] + dg[i]·df[j]

    Its error grows with the largest norms that it has passed, so a pair of small norms after them restarts.
    """

    rows: CovarianceTerms
    columns: CovarianceTerms
    window: int
    step_error: float = STEP_ERROR

    @classmethod
    def of(cls, rows: Windows, columns: Windows, window: int) -> Self:
        return cls(*for_both(lambda windows: CovarianceTerms.of(windows, window), rows, columns), window)

    def direct(self, i: int, j: int, lanes: Vector) -> tuple[Vector, Vector]:
        a, b, window = self.rows, self.columns, self.window
        mean_i, mean_j = at(a.mean, i), load(b.mean, j, lanes)
        sums = load(b.residue, j, lanes) * (-window * at(a.residue, i))
        for t in range(window):
            sums = fma(at(a.values, i + t) - mean_i, load(b.values, j + t, lanes) - mean_j, sums)
        return sums, load(b.norm, j, lanes) * (STEP_ERROR * (1 + window / 8) * at(a.norm, i))

    def step(self, value: Vector, error: Vector, i: int, j: int) -> tuple[Vector, Vector]:
        a, b = self.rows, self.columns
        value = fma(at(a.df, i), load(b.dg, j, value), fma(at(a.dg, i), load(b.df, j, value), value))
        return value, fma(self.step_error * at(a.weight, i), load(b.weight, j, value), error)

    def key(self, value: Vector, error: Vector, i: int, j: int) -> tuple[Vector, Vector]:
        """The key, NaN for a missing window, and its error."""
        inverse = load(self.columns.inverse, j, value) * at(self.rows.inverse, i)
        return fnma(value, inverse, 1), error * inverse

    def leg_error(self, before: Vector, after: Vector, i: int, j: int) -> tuple[Vector, Vector]:
        """The error after a leg from (i, j), and a bound on its keys' errors.

        `after` is what `step` gave. Leaving it unused here takes its cost out of the caller's loop.
        """
        a, b = self.rows, self.columns
        error = fma(self.step_error * at(a.leg_weight, i), load(b.leg_weight, j, before), before)
        return error, error * (load(b.leg_inverse, j, before) * at(a.leg_inverse, i))

    def unit(self, key: Vector) -> Vector:
        """What a key's error is judged against: the promise is absolute here, relative for raw distance."""
        return full(self.rows.inverse, 1, key)


class DifferenceTerms(NamedTuple):
    """A block's terms for `Difference`. `present` is 1, or NaN for a missing window."""

    values: Reals
    present: Reals

    @classmethod
    def of(cls, windows: Windows) -> Self:
        return cls(windows.values, np.where(windows.missing, np.nan, 1.0))


@with_methods
class Difference(NamedTuple):
    """Plain Euclidean distance. The value and the key are both d².

        d²[i+1, j+1] = d²[i, j] + (a[i+m] - b[j+m])² - (a[i] - b[j])²

    Points are subtracted before anything is squared, so an offset costs no digits.
    """

    rows: DifferenceTerms
    columns: DifferenceTerms
    window: int
    step_error: float = STEP_ERROR

    @classmethod
    def of(cls, rows: Windows, columns: Windows, window: int) -> Self:
        return cls(*for_both(DifferenceTerms.of, rows, columns), window)

    def direct(self, i: int, j: int, lanes: Vector) -> tuple[Vector, Vector]:
        sums = full(self.rows.values, 0, lanes)
        for t in range(self.window):
            apart = at(self.rows.values, i + t) - load(self.columns.values, j + t, lanes)
            sums = fma(apart, apart, sums)
        return sums, sums * (STEP_ERROR * (1 + self.window / 8))

    def step(self, value: Vector, error: Vector, i: int, j: int) -> tuple[Vector, Vector]:
        a, b = self.rows.values, self.columns.values
        entering = at(a, i + self.window) - load(b, j + self.window, value)
        leaving = at(a, i) - load(b, j, value)
        grown = fma(entering, entering, value)
        return fnma(leaving, leaving, grown), fma(grown, self.step_error, error)

    def key(self, value: Vector, error: Vector, i: int, j: int) -> tuple[Vector, Vector]:
        key = value * load(self.columns.present, j, value) * at(self.rows.present, i)
        return key, error

    def leg_error(self, before: Vector, after: Vector, i: int, j: int) -> tuple[Vector, Vector]:
        return after, after

    def unit(self, key: Vector) -> Vector:
        return key


Metric = Correlation | Difference
