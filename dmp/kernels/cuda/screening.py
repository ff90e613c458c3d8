"""Whether the screened kernel is the sooner for a tile. The choice follows from its blocks, so it repeats."""

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.rules import Floats
from dmp.kernels.tolerances import FLAT_NORM

# At a ratio of 2, as on an A100 or an H100, the fp64 kernel's other instructions hide its arithmetic.
LEAST_FP64_RATIO = 4
# The windows of each block that are compared, and the most points of each.
_WINDOWS, _POINTS = 64, 256
# Keys under the first are exact repeats, which close their windows.
_NEGLIGIBLE, _ROUNDING = 2.0**-36, 2.0**-24
# Floats hold norms within this power of two of the typical one.
_NORM_EXPONENTS = 36


def suits(rows: Block, columns: Block, window: int) -> bool:
    """False if fp32 would leave so many pairs open that settling them costs more than fp64 throughout."""
    down, across = _sample(rows, window, 0), _sample(columns, window, 1)
    keys = 1 - np.einsum("it,jt->ij", down, across)
    # A walk's slack, on average. Its first sum and each of its steps add to it.
    slack = _ROUNDING * max(16 * window, 2048)
    undecided = np.count_nonzero(((keys > _NEGLIGIBLE) & (keys < slack)) | np.isnan(keys))
    # A warp's fp64 instructions to settle one leg of a diagonal, against 4 in the fp64 kernel.
    return bool(undecided * (window / 10 + 30) <= 4 * _WINDOWS**2)


def _sample(block: Block, window: int, seed: int) -> Floats:
    """Some varying windows as unit vectors, or as NaN where floats cannot hold them."""
    starts = np.random.default_rng(seed).integers(len(block.valid), size=_WINDOWS)
    points = block.values[
        starts[block.valid[starts, 0], None] + np.arange(0, window, -(-window // _POINTS)), 0
    ]
    points = points - points[:, :1]
    points -= points.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(points, axis=1)
    points, norms = points[norms > FLAT_NORM], norms[norms > FLAT_NORM]
    exponents = np.log2(norms)
    fits = abs(exponents - exponents.sum() / max(len(norms), 1)) < _NORM_EXPONENTS
    units: Floats = points / np.where(fits, norms, np.nan)[:, None]
    return units
