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
    cuts = np.arange(margin, len(values) - margin)
    for column in values.T if len(cuts) else ():
        known = np.isfinite(column)
        centred = np.where(known, column - column[known.argmax()], 0)
        sums, counts = (_passed(each)[window:] - _passed(each)[:-window] for each in (centred, known))
        has_mean = counts > window / 2
        means = np.where(has_mean, sums / np.maximum(counts, 1), 0)
        moments = _passed(np.column_stack([has_mean, means, means**2]))
        # The means that span a cut belong to neither side.
        sides = np.stack([moments[cuts - window + 1], moments[-1] - moments[cuts]])
        level, square = (sides[..., power] / np.maximum(sides[..., 0], 1) for power in (1, 2))
        variance = (square - level**2).mean(axis=0)
        judged = (sides[..., 0] > (LEAST_MEANS - 1) * window).all(axis=0) & (variance > 0)
        steps = abs(level[1] - level[0]) / np.sqrt(np.where(judged, variance, np.inf))
        curve[cuts] = np.maximum(curve[cuts], steps / STEP)
    return curve


def _passed(values: Floats) -> Floats:
    """The sums of the first 0, 1, 2 and so on."""
    return np.concatenate([np.zeros((1, *values.shape[1:])), values.cumsum(axis=0)])
