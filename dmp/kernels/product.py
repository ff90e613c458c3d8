"""The matrix product under features, leaves and the exact sample: a few rows times a panel, in registers."""

import numpy as np
from numpy.typing import NDArray

from dmp.kernels.jit import inlined
from dmp.kernels.simd import fma, fnma, full, load, spread_strided
from dmp.kernels.vectors import REGISTER_BYTES, Vector, aligned_zeros

Floats32 = NDArray[np.float32]

# Twelve sums, a panel's two registers and a row's one fit AVX2's sixteen.
ROWS, REGISTERS = 6, 2
SUMS = ROWS * REGISTERS
LANES = REGISTERS * REGISTER_BYTES // 4
# Rows are taken in runs that stay in the second-level cache while every panel passes them.
RUN = 128 * ROWS


def as_panels(vectors: Floats32) -> Floats32:
    """From (vector, coordinate) to (panel, coordinate, lane), filled up with zero vectors."""
    panels, length = -(-len(vectors) // LANES), vectors.shape[1]
    packed = aligned_zeros(panels * length * LANES, np.float32).reshape(panels, length, LANES)
    packed.swapaxes(1, 2)[...] = padded(vectors, LANES).reshape(panels, LANES, length)
    return packed


def padded(vectors: Floats32, multiple: int) -> Floats32:
    spare = -len(vectors) % multiple
    return np.concatenate([vectors, np.zeros((spare, vectors.shape[1]), np.float32)]) if spare else vectors


@inlined
def scores(rows: Floats32, first: int, panels: Floats32, panel: int, normalize: bool) -> Vector:
    """The higher, the nearer: the `product`, or for plain distance minus the squared difference."""
    if normalize:
        return product(rows, first, panels, panel)
    # Expanded into products, the squares of a window's level would cancel, and take the digits with them.
    stride, length = rows.shape[1], panels.shape[1]
    sums = full(rows, 0, SUMS)
    for t in range(length):
        column = load(panels, (panel * length + t) * LANES, REGISTERS)
        apart = spread_strided(rows, first * stride + t, stride, ROWS, REGISTERS) - column
        sums = fnma(apart, apart, sums)
    return sums


@inlined
def product(rows: Floats32, first: int, panels: Floats32, panel: int) -> Vector:
    """Of `ROWS` rows from `first` with each vector of a panel, as lanes in the order (row, vector)."""
    stride, length = rows.shape[1], panels.shape[1]
    sums = full(rows, 0, SUMS)
    for t in range(length):
        column = load(panels, (panel * length + t) * LANES, REGISTERS)
        sums = fma(spread_strided(rows, first * stride + t, stride, ROWS, REGISTERS), column, sums)
    return sums
