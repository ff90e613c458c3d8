"""How a tile is cut into walks, in what order they run, and how much rounding each mode lets them gather."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmp.kernels.cuda.variant import LEG, Variant
from dmp.kernels.region import Region, shuffled
from dmp.kernels.rules import STEP_ERROR

# The error allowed in an fp64 key. Twice the first, and the 2.4e-10 that a word cuts off, are inside the
# promise of 1e-9. The second is for keys whose roots are taken.
_TRUST, _TRUST_UNDER_ROOT = 2e-10, 1e-10
# Lower modes restart early once their error is so many times that of a whole walk through steady data.
_FP32_HEADROOM, _HALF_HEADROOM = 256, 64
# Each round has so many times the walks of those before it, until they fill any card many times over.
_ROUND_GROWTH, _SEEDING_ROUNDS = 4, 3


class Tolerance(NamedTuple):
    """The error of a direct sum, and the most allowed in a key, both in units of one step's rounding."""

    fresh: float
    budget: float


def height(variant: Variant, window: int) -> int:
    """The rows of a walk, and so the most steps between restarts. Each walk begins with a direct sum."""
    if variant.half:
        # Shorter walks drift less, but their direct sums then take all that half precision saves.
        steps = min(max(4 * window, 128), 1024)
    else:
        steps = min(max(8 * window, 1024 if variant.single else 512), 8192)
    return math.ceil(steps / LEG) * LEG


def tolerance(variant: Variant, window: int) -> Tolerance:
    fresh = 8 + window / 8 + math.sqrt(window)
    if variant.precision == "fp64":
        budget = (_TRUST if variant.single else _TRUST_UNDER_ROOT) / STEP_ERROR
        # A direct sum is the best there is, so even the longest must leave room for steps.
        return Tolerance(min(fresh, budget / 2), budget)
    headroom = _HALF_HEADROOM if variant.half else _FP32_HEADROOM
    return Tolerance(fresh, headroom * (fresh + 3 * height(variant, window)))


@functools.lru_cache(maxsize=16)
def walks_of(region: Region, height: int, width: int) -> NDArray[np.int32]:
    """Rows of (top, stop, first diagonal) that cover the region once, in an order that spreads early ones."""
    tops = np.arange(0, region.rows, height)
    stops = np.minimum(tops + height, region.rows)
    lowest = np.maximum(region.lowest, 1 - stops)
    highest = np.minimum(region.highest, region.columns - 1 - tops)
    counts = np.maximum((highest - lowest) // width + 1, 0)
    band = np.repeat(np.arange(len(tops)), counts)
    diagonal = lowest[band] + width * (np.arange(len(band)) - (counts.cumsum() - counts)[band])
    # Whole legs before the first column are skipped, so that no leg reaches into the next band.
    top = np.maximum(tops[band], (1 - width - diagonal) // LEG * LEG)
    stop = np.minimum(stops[band], region.columns - diagonal)
    return np.column_stack([top, stop, diagonal])[shuffled(np.arange(len(band)))].astype(np.int32)


def rounds(walks: int, bands: int) -> list[range]:
    """The walks of each launch. Those that meet empty shortlists offer every pair, so few start at once."""
    ends = [min(bands * _ROUND_GROWTH**n, walks) for n in range(_SEEDING_ROUNDS)]
    return [range(start, end) for start, end in zip([0, *ends], [*ends, walks], strict=True) if start < end]
