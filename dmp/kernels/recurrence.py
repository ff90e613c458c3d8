"""The terms of SCAMP's recurrence, which takes the covariance of two windows one step down their diagonal.

    cov[i+1, j+1] = cov[i, j] + df[i]·dg[j] + dg[i]·df[j]

The terms are centred, so an offset costs no digits. A step errs by at most `STEP_ERROR`·weight[i]·weight[j].
"""

import numpy as np

from dmp.kernels.jit import inlined
from dmp.kernels.rules import Floats
from dmp.kernels.simd import at

# The key of a flat window with a varying one: a distance of sqrt(m), where a correlation of 0 would give 1.
FLAT_KEY = 0.5
# By Cauchy-Schwarz, with these the product of two weights exceeds the summed sizes of all that a step rounds.
NORM_WEIGHT, DF_WEIGHT, DG_WEIGHT = 3, 8, 2


@inlined
def step_terms(values: Floats, mean: Floats, residue: Floats, p: int, window: int) -> tuple[float, float]:
    """df and dg, for the step from the window at place `p` to the next."""
    leaving, entering = at(values, p), at(values, p + window)
    dg = (entering - at(mean, p + 1) - at(residue, p + 1)) + (leaving - at(mean, p) - at(residue, p))
    return (entering - leaving) / 2, dg


@inlined
def step_weight(norm: Floats, p: int, df: float, dg: float) -> float:
    largest = max(at(norm, p), at(norm, p + 1))
    return float(np.sqrt(NORM_WEIGHT * largest**2 + DF_WEIGHT * df**2 + DG_WEIGHT * dg**2))
