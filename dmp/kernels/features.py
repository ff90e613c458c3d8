"""Features: a window as a short unit vector of its strongest cosine components, and the norm of the rest.

The cosines are orthonormal, so by Cauchy-Schwarz the product of two windows' features is never less than
their correlation. They suit any series, since a stationary one's principal components tend to them.

For plain distance the vector keeps its length, and the first feature is the window's level. Two windows are
then never nearer than their features are.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dmp.kernels.distance import OVERHANG, UNROLL, centre
from dmp.kernels.jit import kernel
from dmp.kernels.product import LANES, REGISTERS, ROWS, Floats32, as_panels, product
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.simd import at, lane_count, load, store
from dmp.kernels.tolerances import FLAT_NORM

# Features fill whole cache lines, and at least two, so that the first holds only cosines.
LINE = 16
# Squares of plain features must stay inside float32. Clipping brings no two of them further apart.
_LARGEST = 1e17


class Units(NamedTuple):
    """Plain features are in multiples of `norm`, and levels count from `level`, so that both suit float32."""

    level: float = 0.0
    norm: float = 1.0


def rounding(window: int, count: int) -> float:
    """Many times the usual error of a product of features."""
    return float(2.0**-24 * (count + 8 * np.sqrt(window)))


def features(values: Floats, starts: Integers, window: int, frequencies: Integers) -> Floats32:
    """Shaped (window, feature), with the residual last: NaN if flat, and of no use if not valid."""
    return _with_residual(values, starts, window, frequencies)[0]


def plain_features(
    values: Floats, starts: Integers, window: int, frequencies: Integers, units: Units
) -> Floats32:
    """The same for plain distance. `frequencies` begin with 0, and leave a place before the residual."""
    found, centres = _with_residual(values, starts, window, frequencies)
    offset, norm = centres.T
    found[norm < FLAT_NORM] = 0
    scaled = found * (norm[:, None] / units.norm)
    scaled[:, 0] = (values[starts] - units.level + offset) * (np.sqrt(window) / units.norm)
    scaled.clip(-_LARGEST, _LARGEST, out=found)
    return found


def unit_features(
    values: Floats, starts: Integers, window: int, frequencies: Integers, width: int
) -> tuple[Floats32, Floats]:
    """The cosine components alone, filled up to `width` with zeros; and each window's `Centre`."""
    basis = _cosines(window, tuple(frequencies.tolist()), width)
    units, sums = np.zeros((ROWS, window + OVERHANG), np.float32), np.empty((ROWS, LANES), np.float32)
    found, centres = np.empty((len(starts), len(basis) * LANES), np.float32), np.empty((len(starts), 2))
    _project(values, starts, basis, units, sums, found, centres)
    return np.ascontiguousarray(found[:, :width]), centres


def _with_residual(
    values: Floats, starts: Integers, window: int, frequencies: Integers
) -> tuple[Floats32, Floats]:
    width = LINE * max(len(frequencies) // LINE + 1, 2)
    found, centres = unit_features(values, starts, window, frequencies, width)
    rest = np.maximum(1 - np.einsum("ij,ij->i", found, found), 0)
    found[:, -1] = np.sqrt(rest + np.float32(rounding(window, len(frequencies))))
    return found, centres


@lru_cache(maxsize=2)
def _cosines(window: int, frequencies: tuple[int, ...], width: int) -> Floats32:
    """The basis of the DCT-II at these frequencies, and then zero vectors, as panels."""
    basis = np.zeros((width, window), np.float32)
    angles = np.outer(frequencies, np.arange(window) + 0.5) * (np.pi / window)
    basis[: len(frequencies)] = np.cos(angles) * np.sqrt(2 / window)
    return as_panels(basis)


@kernel
def _project(
    values: Floats,
    starts: Integers,
    basis: Floats32,
    units: Floats32,
    sums: Floats32,
    found: Floats32,
    centres: Floats,
) -> None:
    window = basis.shape[1]
    for first in range(0, len(starts), ROWS):
        rows = min(ROWS, len(starts) - first)
        for row in range(rows):
            start = starts[first + row]
            offset, norm = centres[first + row, 0], centres[first + row, 1] = centre(values, start, window)
            level, inverse = at(values, start), 1 / norm if norm >= FLAT_NORM else np.nan
            for t in range(0, window, lane_count(values, UNROLL)):
                unit = (load(values, start + t, UNROLL) - level - offset) * inverse
                store(units, row * units.shape[1] + t, unit)
        for panel in range(len(basis)):
            store(sums, 0, product(units, 0, basis, panel))
            for row in range(rows):
                store(found[first + row], panel * LANES, load(sums, row * LANES, REGISTERS))
