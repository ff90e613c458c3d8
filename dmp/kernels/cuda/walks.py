"""The plan of a tile on a GPU: its walks, their order, and the rounding that each mode allows them."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmp.kernels.cuda.variant import LEG, Variant
from dmp.kernels.region import Region, shuffled
from dmp.kernels.tolerances import KEY_ERROR, STEP_ERROR

# Lower modes restart early once their error is so many times that of a whole walk through steady data.
_FP32_HEADROOM, _HALF_HEADROOM = 256, 64
# By then even steady data has used up fp64's error budget, and would restart anyway.
_MAX_HEIGHT = 2**16
# Each launch has so many times the walks of those before it, until they fill any GPU many times over.
_LAUNCH_GROWTH, _SEEDING_LAUNCHES = 4, 3


class ErrorBudget(NamedTuple):
    """The error of a direct sum, and the most allowed in a key, both in units of one step's rounding."""

    fresh: float
    budget: float


def height(variant: Variant, window: int) -> int:
    """The rows of a walk, and so the most steps between restarts. Each walk begins with a direct sum."""
    if variant.half:
        # Shorter walks drift less, but their direct sums then take all that half precision saves.
        steps = min(max(4 * window, 128), 1024)
    else:
        steps = min(max(8 * window, 1024 if variant.single else 512), _MAX_HEIGHT if variant.single else 8192)
    return math.ceil(steps / LEG) * LEG


def error_budget(variant: Variant, window: int) -> ErrorBudget:
    fresh = 8 + window / 8 + math.sqrt(window)
    if variant.exact_keys:
        # Twice this, and the 2.4e-10 that a word cuts off, are inside the promise. Roots need a closer key.
        budget = KEY_ERROR / (1 if variant.single else 2) / STEP_ERROR
        # A direct sum is the best there is, so even the longest must leave room for steps.
        return ErrorBudget(min(fresh, budget / 2), budget)
    headroom = _HALF_HEADROOM if variant.half else _FP32_HEADROOM
    return ErrorBudget(fresh, headroom * (fresh + 3 * height(variant, window)))


@functools.lru_cache(maxsize=16)
def walks_of(region: Region, height: int, width: int) -> NDArray[np.int32]:
    """Rows of (top, stop, first diagonal) that cover the region once, in an order that spreads early ones."""
    tops = np.arange(0, region.rows, height)
    stops = np.minimum(tops + height, region.rows)
    lowest = np.maximum(region.lowest, 1 - stops)
    highest = np.minimum(region.highest, region.columns - 1 - tops)
    counts = np.maximum((highest - lowest) // width + 1, 0)
    strip = np.repeat(np.arange(len(tops)), counts)
    diagonal = lowest[strip] + width * (np.arange(len(strip)) - (counts.cumsum() - counts)[strip])
    # Whole legs before the first column are skipped, so that no leg reaches into the next strip.
    top = np.maximum(tops[strip], (1 - width - diagonal) // LEG * LEG)
    stop = np.minimum(stops[strip], region.columns - diagonal)
    return np.column_stack([top, stop, diagonal])[shuffled(np.arange(len(strip)))].astype(np.int32)


def launches(walks: int, strips: int) -> list[range]:
    """The walks of each launch. Those that meet empty shortlists offer every pair, so few start at once."""
    ends = [min(strips * _LAUNCH_GROWTH**n, walks) for n in range(_SEEDING_LAUNCHES)]
    return [range(start, end) for start, end in zip([0, *ends], [*ends, walks], strict=True) if start < end]
