"""Evidence of a change in behaviour: windows have their nearest neighbours on their own side of it.

This is the idea of ClaSP (Ermshaus, Schäfer and Leser, 2023), as a count of the arcs that cross a point.
Their shortfall is measured in standard errors, against two kinds of chance. If neighbours lay anywhere, a
shortfall shows that the sides differ. If each arc kept its length but lay anywhere, it shows that they differ
at that point, and not by a drift that keeps all arcs short.

Overlapping windows have overlapping neighbours, so arcs are not independent. Their variance is therefore
taken from the counts in cells of the matrix, as in the method of batch means.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dmp.kernels.jit import kernel
from dmp.kernels.rules import Floats, Integers

NEIGHBORS = 3
# A neighbour is at most this far away. That bounds the cost of a point, and fits a lag in 16 bits.
HISTORY = 2**13
# A stretch has this many cells a side, unless they would be too short to hold a run of arcs.
CELLS, SHORTEST_CELL = 48, 24
# The standard errors that make a score of 1, for each kind of chance.
SIDES_DIFFER, ABRUPT = 5.0, 3.5
# A sharp change keeps over half of its standard errors under the second kind. A drift keeps only noise.
LEAST_ABRUPT_SHARE = 0.3

# Takes a series, a window and whether to normalise, and gives indices shaped (row, neighbour).
Neighbors = Callable[[Floats, int, bool], Integers]


class NeighborGraph:
    """The arcs of several joins of each dimension, pooled. An arc runs between the middles of two windows.

    For each window, one join compares shapes. Another compares steps in plain distance, which sees
    amplitude and noise but not the level, since that may wander.
    """

    def __init__(self, values: Floats, windows: Sequence[int], neighbors: Neighbors) -> None:
        views = [(window, normalize) for window in windows for normalize in (True, False)]
        lags = np.zeros((len(values), values.shape[1], len(views), NEIGHBORS), np.int16)
        for dimension, column in enumerate(values.T):
            steps = np.diff(column, prepend=np.nan)
            for view, (window, normalize) in enumerate(views):
                index = neighbors(column if normalize else steps, window, normalize)
                lag = np.where(index < 0, 0, index - np.arange(len(index))[:, None])
                lags[window // 2 : window // 2 + len(index), dimension, view] = lag
        self._lags = lags.reshape(len(values), -1)

    def evidence(self, start: int, stop: int, margin: int) -> Floats:
        """For a cut before each point of a stretch, from the arcs inside it. It is 0 in the margins."""
        size = stop - start
        side = min(CELLS, size // SHORTEST_CELL)
        margin, curve = max(margin, 2 * size // side), np.zeros(size)
        ends, by_length = np.zeros((3, size + 1), np.int64), np.zeros(size, np.int64)
        counts = np.zeros((side, side), np.int64)
        _count_arcs(self._lags[start:stop], np.arange(size) * side // size, ends, by_length, counts)
        if size <= 2 * margin or not counts.any():
            return curve
        sources, targets, both = ends.cumsum(axis=1)[:, :size].astype(float)
        errors = _sides_differ(sources, targets, both, counts)
        cut = margin + int(errors[margin:-margin].argmax())
        crossing = sources[cut] + targets[cut] - 2 * both[cut]
        abrupt = _abruptness(by_length, cut, crossing, counts)
        if errors[cut] > 0:
            score = min(errors[cut] / SIDES_DIFFER, abrupt / ABRUPT)
            if abrupt < LEAST_ABRUPT_SHARE * errors[cut]:
                score = min(score, abrupt / (LEAST_ABRUPT_SHARE * errors[cut]))
            curve[margin:-margin] = errors[margin:-margin].clip(0) * max(score, 0) / errors[cut]
        return curve


@kernel
def _count_arcs(
    lags: NDArray[np.int16], cell: Integers, ends: Integers, by_length: Integers, counts: Integers
) -> None:
    """Of those inside a stretch. `ends` counts their sources, targets and later ends, each one point on."""
    for source in range(len(lags)):
        for n in range(lags.shape[1]):
            target = source + lags[source, n]
            if target != source and 0 <= target < len(lags):
                low, high = min(source, target), max(source, target)
                ends[0, source + 1] += 1
                ends[1, target + 1] += 1
                ends[2, high + 1] += 1
                by_length[high - low] += 1
                counts[cell[low], cell[high]] += 1


def _sides_differ(sources: Floats, targets: Floats, both: Floats, counts: Integers) -> Floats:
    """The correlation between the sides of an arc's two ends, in standard errors.

    For each cut, the arguments count the arcs that have their source, their target and both before it.
    """
    arcs, mutual = float(counts.sum()), counts + counts.T
    spread = sources * (arcs - sources) * targets * (arcs - targets)
    correlation = (both * arcs - sources * targets) / np.sqrt(np.maximum(spread, 1))
    residuals = np.triu(mutual - np.outer(mutual.sum(axis=0), mutual.sum(axis=0)) / (2 * arcs), 1)
    errors: Floats = correlation * arcs / np.sqrt(max((residuals**2).sum(), arcs))
    return errors


def _abruptness(by_length: Integers, cut: int, crossing: float, counts: Integers) -> float:
    """The standard errors by which fewer arcs cross a cut than would if each were moved at random."""
    size, lengths = len(by_length), np.arange(len(by_length))
    chance = np.minimum(np.minimum(lengths, size - lengths), min(cut, size - cut)) / (size - lengths)
    # The squared deviations of the cells from the means of their diagonals. None is below the main one.
    places = np.arange(len(counts))
    by_diagonal = np.bincount(abs(places - places[:, None]).ravel(), counts.ravel())
    scatter = (counts**2).sum() - (by_diagonal**2 / (len(counts) - places)).sum()
    variance = (by_length * chance * (1 - chance)).sum() * max(scatter / counts.sum(), 1)
    return float(((by_length * chance).sum() - crossing) / np.sqrt(max(variance, 1)))
