"""Evidence of a change in level: a step that is large beside all that the level does on either side.

Neighbours in plain distance would not do, since they set any two parts of a trend or a random walk apart.
"""

import numpy as np

from dmp.kernels.rules import Floats

# The step, in deviations of the moving mean, that makes a score of 1. A trend has 3.5, and a walk about 4.
STEP = 10.0
# A side must have this many whole means' worth of points, or its deviation could be small by chance.
LEAST_MEANS = 4


def level_evidence(values: Floats, window: int, margin: int) -> Floats:
    """For a cut before each point of a stretch shaped (point, dimension), the most in any dimension."""
    margin, curve = max(margin, LEAST_MEANS * window), np.zeros(len(values))
    stop = len(values) - margin
    for column in values.T if margin < stop else ():
        known = np.isfinite(column)
        passed = _passed(np.stack([np.where(known, column - column[known.argmax()], 0), known]))
        sums, counts = passed[:, window:] - passed[:, :-window]
        has_mean = counts > window / 2
        means = np.where(has_mean, sums / np.maximum(counts, 1), 0)
        moments = _passed(np.stack([has_mean, means, means**2]))
        # The means that span a cut belong to neither side.
        before = moments[:, margin - window + 1 : stop - window + 1]
        sides = np.stack([before, moments[:, -1:] - moments[:, margin:stop]], axis=1)
        level, square = sides[1:] / np.maximum(sides[0], 1)
        variance = (square - level**2).mean(axis=0)
        judged = (sides[0] > (LEAST_MEANS - 1) * window).all(axis=0) & (variance > 0)
        steps = abs(level[1] - level[0]) / np.sqrt(np.where(judged, variance, np.inf))
        curve[margin:stop] = np.maximum(curve[margin:stop], steps / STEP)
    return curve


def _passed(values: Floats) -> Floats:
    """Of each row, the sums of the first 0, 1, 2 and so on."""
    sums = np.zeros((len(values), values.shape[1] + 1))
    np.cumsum(values, axis=1, out=sums[:, 1:])
    return sums
