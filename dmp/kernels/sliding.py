"""One window against every window of a stretch, in one dimension.

An FFT gives all the dot products at once (Mueen's MASS), but with an error in proportion to the loudest
point near by. So they only bound each distance, and the windows that the bounds leave in doubt are measured.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dmp.kernels.block import Block
from dmp.kernels.measure import Measurable, measure
from dmp.kernels.rules import Flags, Floats, Integers, Rules
from dmp.kernels.windows import MARGIN, describe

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
    return step * max(STRETCH_VALUES // dimensions // step, 2)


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
        self.spectrum = np.fft.rfft(unit, _transform_size(rules.window)).conj()


class Stretch:
    """The windows of points shaped (point,), ready for any number of queries. The first is row 0."""

    def __init__(self, points: Floats, rules: Rules, unbroken: Flags | None = None) -> None:
        self._rules, self._measurable = rules, _measurable(points, rules, unbroken)
        self._rows = len(points) - rules.window + 1
        windows, inside = self._measurable.windows, np.s_[0, MARGIN : MARGIN + self._rows]
        self._mean, self._residue = windows.mean[inside], windows.residue[inside]
        self._norm, self._flat = windows.norm[inside], windows.flat[inside]
        self._missing = windows.missing[inside]
        self._transform(windows.values[0, MARGIN : MARGIN + len(points)])
        if rules.normalize:
            # d² = 2m·(1 - dot / norm), of which all but the dot product is the same for every query.
            twice, known = 2.0 * rules.window, self._flat | self._missing
            self._scale = twice / np.where(known, np.inf, self._norm)
            self._slack = self._scale * (self._dot_error + _TERM_ERROR * self._norm)
            self._base = np.select([self._missing, self._flat], [np.inf, rules.window], twice)

    def squares(self, query: Query) -> tuple[Floats, Floats]:
        """Each row's squared distance, inf if it is missing, and the most by which that may be wrong."""
        window = self._rules.window
        if query.missing:
            return np.full(self._rows, np.inf), np.zeros(self._rows)
        if not self._rules.normalize:
            level = (self._mean - query.mean) + (self._residue - query.residue)
            terms = self._norm**2 + query.norm**2 + window * level**2
            squares = np.where(self._missing, np.inf, terms - 2 * query.norm * self._dots(query))
            return squares, 2 * query.norm * self._dot_error + _TERM_ERROR * terms
        if query.flat:
            return self._base - window, np.zeros(self._rows)
        return self._base - self._scale * self._dots(query), self._slack

    def distances(self, query: Query, rows: Integers) -> Floats:
        """The true distances of some rows, to the same bits as a join's."""
        flat = self._flat[rows]
        distances = np.where(flat & query.flat, 0.0, math.sqrt(self._rules.window))
        unknown = ~((flat | query.flat) & self._rules.normalize) | self._missing[rows] | query.missing
        if unknown.any():
            partners = rows[unknown].reshape(1, 1, -1)
            distances[unknown] = _measure(query.measurable, self._measurable, partners, self._rules)
        return distances

    def _transform(self, values: Floats) -> None:
        """Overlapping segments, each centred, so that neither an offset nor a spike spoils the others."""
        size = _transform_size(self._rules.window)
        self._step = size - self._rules.window + 1
        segments = sliding_window_view(np.pad(values, (0, -self._rows % self._step), mode="edge"), size)
        centred = segments[:: self._step] - segments[:: self._step].mean(axis=1, keepdims=True)
        self._spectra = np.fft.rfft(centred)
        norms = np.sqrt(np.einsum("ij,ij->i", centred, centred))
        self._dot_error = np.repeat(_FFT_ERROR * math.log2(size) * norms, self._step)[: self._rows]

    def _dots(self, query: Query) -> Floats:
        return np.fft.irfft(self._spectra * query.spectrum)[:, : self._step].ravel()[: self._rows]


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
