"""Features: a window as a short unit vector of its strongest cosine components, and the norm of the rest.

The cosines are orthonormal, so by Cauchy-Schwarz the product of two windows' features is never less than
their correlation. They suit any series, since a stationary one's principal components tend to them.
"""

from functools import lru_cache

import numpy as np

from dmp.kernels.distance import OVERHANG, UNROLL, centre
from dmp.kernels.jit import kernel
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.simd import at, lane_count, load, store
from dmp.kernels.tolerances import FLAT_NORM
from dmp.kernels.trees.product import LANES, REGISTERS, ROWS, Floats32, as_panels, product

# Features fill whole cache lines, and at least two, so that the first holds only cosines.
LINE = 16


def rounding(window: int, count: int) -> float:
    """Many times the usual error of a product of features."""
    return float(2.0**-24 * (count + 8 * np.sqrt(window)))


def features(values: Floats, starts: Integers, window: int, frequencies: Integers) -> Floats32:
    """Shaped (window, feature), with the residual last: NaN if flat, and of no use if not valid."""
    width = LINE * max(len(frequencies) // LINE + 1, 2)
    basis = _cosines(window, tuple(frequencies.tolist()), width)
    units, sums = np.zeros((ROWS, window + OVERHANG), np.float32), np.empty((ROWS, LANES), np.float32)
    found = np.empty((len(starts), len(basis) * LANES), np.float32)
    _project(values, starts, basis, units, sums, found)
    found = np.ascontiguousarray(found[:, :width])
    rest = np.maximum(1 - np.einsum("ij,ij->i", found, found), 0)
    found[:, -1] = np.sqrt(rest + np.float32(rounding(window, len(frequencies))))
    return found


@lru_cache(maxsize=2)
def _cosines(window: int, frequencies: tuple[int, ...], width: int) -> Floats32:
    """The basis of the DCT-II at these frequencies, and then zero vectors, as panels."""
    basis = np.zeros((width, window), np.float32)
    angles = np.outer(frequencies, np.arange(window) + 0.5) * (np.pi / window)
    basis[: len(frequencies)] = np.cos(angles) * np.sqrt(2 / window)
    return as_panels(basis)


@kernel
def _project(
    values: Floats, starts: Integers, basis: Floats32, units: Floats32, sums: Floats32, found: Floats32
) -> None:
    window = basis.shape[1]
    for first in range(0, len(starts), ROWS):
        rows = min(ROWS, len(starts) - first)
        for row in range(rows):
            start = starts[first + row]
            offset, norm = centre(values, start, window)
            level, inverse = at(values, start), 1 / norm if norm >= FLAT_NORM else np.nan
            for t in range(0, window, lane_count(values, UNROLL)):
                unit = (load(values, start + t, UNROLL) - level - offset) * inverse
                store(units, row * units.shape[1] + t, unit)
        for panel in range(len(basis)):
            store(sums, 0, product(units, 0, basis, panel))
            for row in range(rows):
                store(found[first + row], panel * LANES, load(sums, row * LANES, REGISTERS))
