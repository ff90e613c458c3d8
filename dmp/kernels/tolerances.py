"""The rounding that kernels allow, on CPUs and GPUs alike.

Kernels rank pairs by a *key*: 1 - correlation = d² / 2m, or d² for raw distance. In fp64 they promise
a neighbour whose key is within `PROMISE` of the nearest's, or for raw distance within that share of it.
"""

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.rules import Floats, Rules

PROMISE = 1e-9
# The error allowed in one key, and the least gain that counts. Two rivals' together are inside the promise.
KEY_ERROR = 2e-10
# One fp64 step of either recurrence errs by less than this share of its terms, their own errors included.
STEP_ERROR = 8 * 2.0**-53
# The same for precision="fp32", which allows for typical rounding and not for the worst.
FP32_STEP_ERROR = 2.0**-29
# Under this norm a window's squares leave float64, and it counts as flat.
FLAT_NORM = 1e-150


def key_tolerance(normalize: bool, dimensions: int) -> tuple[float, float]:
    """The error allowed in an fp64 key, as (floor, slope): a constant, and a share of the key itself."""
    # Several dimensions sum the roots of keys, in which the promise allows each of two rivals 1.5e-5.
    # This moves a root by 4e-6 at most, and summing 256 roots in fp32 moves their mean by 1.1e-5 at most.
    return (8e-12, 1.3e-6) if normalize and dimensions > 1 else (KEY_ERROR, 0.0)


def ceiling_over(distance: Floats, rules: Rules) -> Floats:
    """The ceiling under which a kernel is sure to find a pair at this distance, or one as good."""
    with np.errstate(over="ignore"):
        squares = distance**2
    return np.sqrt(squares + 2 * PROMISE * (2 * rules.window if rules.normalize else squares) + FLAT_NORM**2)


def within_limit(block: Block, limit: float, rules: Rules) -> Block:
    """With the ceiling under which a kernel finds every pair that is at most so far apart."""
    if limit == np.inf or rules.precision != "fp64":
        return block
    return block._replace(ceiling=np.full(len(block.valid), ceiling_over(np.array(limit), rules)))
