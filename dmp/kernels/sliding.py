"""One window against every window of a stretch, in one dimension.

An FFT gives all the dot products at once (Mueen's MASS), but with an error in proportion to the loudest
point near by. So they only bound each distance, and the windows that the bounds leave in doubt are measured.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dmp.kernels.block import Block
from dmp.kernels.jit import kernel
from dmp.kernels.measure import Measurable, measure
from dmp.kernels.rules import Flags, Floats, Integers, Rules
from dmp.kernels.simd import at
from dmp.kernels.windows import MARGIN, Windows, describe

# A stretch's arrays should stay in the cache between one query and the next.
STRETCH_VALUES = 2**16
# For each level of the transform, and as a share of the product of the two norms. Percival (Math. Comp. 72,
# 2003) proves about 13 roundings for a convolution; the rest is for centring.
_FFT_ERROR = 32 * 2.0**-53
# The most that rounding in the means and norms changes a term of a squared distance.
_TERM_ERROR = 1e-10


def stretch_rows(window: int, dimensions: int = 1) -> int:
    """The right size for a `Stretch`."""
    step = _transform_size(window) - window + 1
    return 2 * step * max(STRETCH_VALUES // dimensions // (2 * step), 1)


def stretches(rows: range, window: int, dimensions: int = 1) -> list[range]:
    size = stretch_rows(window, dimensions)
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def root(squares: Floats) -> Floats:
    """In place. A bound on a square may be negative."""
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def along_diagonal(a: Floats, b: Floats, rules: Rules) -> Floats:
    """The true distance between the i-th windows of two equally long runs of points, for every i."""
    partners = np.arange(len(a) - rules.window + 1).reshape(-1, 1, 1)
    return _measure(_measurable(a, rules), _measurable(b, rules), partners, rules)


class Query:
    """A window, shaped (point,)."""

    def __init__(self, points: Floats, rules: Rules) -> None:
        self.measurable = _measurable(points, rules)
        windows = self.measurable.windows
        self.mean, self.residue = windows.mean[0, MARGIN], windows.residue[0, MARGIN]
        self.norm, self.flat = windows.norm[0, MARGIN], windows.flat[0, MARGIN]
        self.missing = windows.missing[0, MARGIN]
        centred = windows.values[0, MARGIN : MARGIN + rules.window] - self.mean
        centred -= centred.mean()
        unit = centred * (0.0 if self.flat or self.missing else 1 / self.norm)
        self.spectrum = np.fft.fft(unit, _transform_size(rules.window)).conj()


class Stretch:
    """The windows of points shaped (point,), ready for any number of queries. The first is row 0."""

    def __init__(self, points: Floats, rules: Rules, unbroken: Flags | None = None) -> None:
        self._rules, self._measurable = rules, _measurable(points, rules, unbroken)
        self._rows = len(points) - rules.window + 1
        windows, inside = self._measurable.windows, np.s_[0, MARGIN : MARGIN + self._rows]
        self._windows = Windows._make(array[inside] for array in windows)
        self._transform(windows.values[0, MARGIN : MARGIN + len(points)])

    def bounds(self, query: Query) -> tuple[Floats, Floats]:
        """The least and the most that each row's squared distance can be. Both are inf if it is missing."""
        from scipy.fft import ifft

        lower, upper = bounds = np.empty((2, self._rows))
        if query.missing:
            bounds[:] = np.inf
            return lower, upper
        dots = ifft(self._spectra * query.spectrum, overwrite_x=True).view(np.float64)
        own = query.mean, query.residue, query.norm
        rules = self._rules
        _bound(self._windows, dots, self._dot_error, own, query.flat, rules.window, rules.normalize, bounds)
        return lower, upper

    def distances(self, query: Query, rows: Integers) -> Floats:
        """The true distances of some rows, to the same bits as a join's."""
        flat, missing = self._windows.flat[rows], self._windows.missing[rows]
        distances = np.where(flat & query.flat, 0.0, math.sqrt(self._rules.window))
        unknown = ~((flat | query.flat) & self._rules.normalize) | missing | query.missing
        if unknown.any():
            partners = rows[unknown].reshape(1, 1, -1)
            distances[unknown] = _measure(query.measurable, self._measurable, partners, self._rules)
        return distances

    def _transform(self, values: Floats) -> None:
        """Overlapping segments, each centred, so that neither an offset nor a spike spoils those far from it.

        Two neighbours share one complex transform and its error, which is quicker than two real ones.
        """
        size = _transform_size(self._rules.window)
        step = size - self._rules.window + 1
        padded = np.pad(values, (0, -self._rows % (2 * step)), mode="edge")
        segments = sliding_window_view(padded, size)[::step]
        pairs = np.empty((len(segments) // 2, size), np.complex128)
        for part, some in ((pairs.real, segments[::2]), (pairs.imag, segments[1::2])):
            np.subtract(some, some.mean(axis=1, keepdims=True), out=part)
        points = pairs.view(np.float64)
        self._dot_error = _FFT_ERROR * math.log2(size) * np.sqrt(np.einsum("ij,ij->i", points, points))
        self._spectra = np.fft.fft(pairs)


@kernel
def _bound(
    windows: Windows,
    dots: Floats,
    dot_error: Floats,
    query: tuple[float, float, float],
    is_flat: bool,
    window: int,
    normalize: bool,
    bounds: Floats,
) -> None:
    """`dots` are with the query as a unit vector. Those of two segments take turns in each of its rows."""
    (mean, residue, norm), rows, step = query, bounds.shape[1], dots.shape[1] // 2 - window + 1
    for first in range(0, rows, step):
        pair, part = divmod(first // step, 2)
        error, products = at(dot_error, pair), dots[pair, part:]
        lower, upper = bounds[0, first : first + step], bounds[1, first : first + step]
        for n in range(len(lower)):
            row, dot = first + n, at(products, 2 * n)
            own = at(windows.norm, row)
            if not normalize:
                level = (at(windows.mean, row) - mean) + (at(windows.residue, row) - residue)
                terms = own * own + norm * norm + window * level * level
                square, slack = terms - 2 * norm * dot, 2 * norm * error + _TERM_ERROR * terms
            elif is_flat | at(windows.flat, row):
                square, slack = 0.0 if is_flat & at(windows.flat, row) else float(window), 0.0
            else:
                scale = 2 * window / own
                square, slack = 2 * window - scale * dot, scale * error + 2 * window * _TERM_ERROR
            lower[n] = np.inf if at(windows.missing, row) else square - slack
            upper[n] = np.inf if at(windows.missing, row) else square + slack


def _transform_size(window: int) -> int:
    """At least three quarters of a segment's products are then of whole windows."""
    return max(1 << (4 * window - 1).bit_length(), 256)


def _measurable(points: Floats, rules: Rules, unbroken: Flags | None = None) -> Measurable:
    block = Block.of(0, points.reshape(-1, 1), rules.window)
    if unbroken is not None:
        block = block._replace(valid=block.valid & unbroken[:, None])
    return Measurable.of(describe(block, rules))


def _measure(own: Measurable, other: Measurable, partners: Integers, rules: Rules) -> Floats:
    return measure(own, other, partners, replace(rules, neighbors=1)).distance.ravel()
