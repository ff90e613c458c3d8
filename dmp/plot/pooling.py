"""The distance matrix, pooled: each cell holds the least distance between two stretches of windows.

All the pairs would be a whole join again. So a long series gives a sample of its windows, compared by a
matrix product, and every pair of its profile. Either way a cell is the true distance of one of its pairs.
"""

import math

import numpy as np

from dmp.kernels.distance import subspace_means
from dmp.kernels.rules import Flags, Floats, Integers
from dmp.plot.subject import Subject

CELLS = 256
# About a second each: distances found (and, for several dimensions, sorted), and products summed.
MAX_DISTANCES, MAX_SORTED, MAX_PRODUCTS = 2**27, 2**24, 2**34
# The points of one side's windows, and the distances that are in memory at once.
MAX_POINTS, BATCH = 2**23, 2**20


class PooledMatrix:
    """`least` is shaped (row cell, column cell), and inf where no pair is known."""

    def __init__(self, subject: Subject, rows: range, size: int) -> None:
        self._subject, self._size = subject, size
        self.rows, self.columns = rows, rows if subject.rules.self_join else subject.rows_of("against")
        self._row_sample, self._column_sample = (
            _sample(span, _affordable(subject)) for span in (self.rows, self.columns)
        )
        self.least = np.full((min(len(self.rows), CELLS), min(len(self.columns), CELLS)), np.inf)

    @property
    def is_exact(self) -> bool:
        return len(self._row_sample) * len(self._column_sample) == len(self.rows) * len(self.columns)

    def starts(self, axis: int) -> Integers:
        """The first row of each cell."""
        span, cells = (self.rows, self.columns)[axis], self.least.shape[axis]
        return span.start - (-np.arange(cells) * len(span) // cells)

    def add_nearest(self, rows: range, distance: Floats, index: Integers) -> None:
        """Take in a chunk of the profile."""
        at = np.flatnonzero((self.columns.start <= index) & (index < self.columns.stop))
        cells = self._cells(rows.start + at, 0) * self.least.shape[1] + self._cells(index[at], 1)
        np.minimum.at(self.least.reshape(-1), cells, distance[at])

    def add_sample(self) -> None:
        """Compare the sampled windows, which are all the windows of a short series."""
        subject, rows, columns = self._subject, self._row_sample, self._column_sample
        ours = _Windows(subject, "series", rows)
        theirs = ours if subject.rules.self_join else _Windows(subject, "against", columns)
        column_cells, firsts = np.unique(self._cells(columns, 1), return_index=True)
        step = max(BATCH // (len(columns) * subject.dimensions), 1)
        for start in range(0, len(rows), step):
            batch = slice(start, start + step)
            each = ours.distances(batch, theirs)
            distance = subspace_means(each.reshape(len(each), -1).T, subject.rules)[:, self._size - 1]
            distance = distance.reshape(-1, len(columns))
            distance[self._barred(rows[batch], columns)] = np.inf
            cells = (self._cells(rows[batch], 0)[:, None], column_cells)
            np.minimum.at(self.least, cells, np.minimum.reduceat(distance, firsts, axis=1))
        if subject.rules.self_join:
            self.least = np.minimum(self.least, self.least.T)

    def _cells(self, at: Integers, axis: int) -> Integers:
        span = (self.rows, self.columns)[axis]
        return (at - span.start) * self.least.shape[axis] // len(span)

    def _barred(self, rows: Integers, columns: Integers) -> Flags:
        rules, lag = self._subject.rules, abs(rows[:, None] - columns)
        if rules.exclusion is None:
            return np.zeros(lag.shape, bool)
        barred: Flags = lag <= rules.exclusion
        return barred if rules.history is None else barred | (lag > rules.history)


class _Windows:
    """Windows shaped (dimension, window, point), less their means, and z-normalised if the join is."""

    def __init__(self, subject: Subject, name: str, rows: Integers) -> None:
        self._rules = rules = subject.rules
        at, where = np.unique(rows[:, None] + np.arange(rules.window), return_inverse=True)
        points = subject.gather(name, at).reshape(len(at), -1).T[:, where.reshape(len(rows), -1)]
        self.missing = ~np.isfinite(points).all(axis=2)
        points[self.missing] = 0
        firsts = points[..., 0].copy()
        points -= firsts[..., None]  # First, or a large offset would take the mean's digits.
        offsets = points.mean(axis=2)
        points -= offsets[..., None]
        self.means, self.squares = firsts + offsets, np.einsum("dwp,dwp->dw", points, points)
        flat = self.squares == 0
        if rules.flat == "missing":
            self.missing |= flat
        if rules.normalize:
            points *= np.sqrt(rules.window / np.where(flat, 1, self.squares))[..., None]
            self.squares = np.where(flat, 0.0, rules.window)
        self.points = np.ascontiguousarray(points)

    def distances(self, batch: slice, other: "_Windows") -> Floats:
        """From a batch of these windows to all the other's, shaped (dimension, window, other window)."""
        squares: Floats = -2 * self.points[:, batch] @ other.points.transpose(0, 2, 1)
        squares += np.where(self.missing, np.inf, self.squares)[:, batch, None]
        squares += np.where(other.missing, np.inf, other.squares)[:, None]
        if not self._rules.normalize:
            squares += self._rules.window * (self.means[:, batch, None] - other.means[:, None]) ** 2
        return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _affordable(subject: Subject) -> int:
    """How many windows of each side can be compared."""
    dimensions, window = subject.dimensions, subject.rules.window
    distances = min(MAX_DISTANCES if dimensions == 1 else MAX_SORTED, MAX_PRODUCTS // window)
    return max(min(math.isqrt(distances // dimensions), MAX_POINTS // (window * dimensions)), 1)


def _sample(span: range, count: int) -> Integers:
    """One row from each of `count` equal stretches, at random, since a fixed step may beat with a period."""
    if len(span) <= count:
        return np.arange(span.start, span.stop)
    edges = span.start + np.arange(count + 1) * len(span) // count
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])
