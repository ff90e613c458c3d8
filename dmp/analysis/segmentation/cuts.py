"""The choice of cuts: split wherever the evidence is enough, then judge each cut between its neighbours."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dmp.analysis.segmentation.levels import level_evidence
from dmp.analysis.segmentation.neighbors import HISTORY, NeighborGraph, Neighbors
from dmp.analysis.segmentation.scale import SHORTEST_REGIME, Scale
from dmp.kernels.rules import Floats

# Parts of a stretch are searched down to this share of it. Smaller ones hold too few of their own arcs.
SMALLEST_PART = 8


class Cut(NamedTuple):
    """A regime begins at `point`. A `score` of 1 is enough evidence."""

    score: float
    point: int


class CutSearch:
    """The cuts of one series, which has been averaged to its `scale` and standardised."""

    def __init__(self, values: Floats, scale: Scale, neighbors: Neighbors) -> None:
        self._values, self._window, self._margin = values, scale.window, SHORTEST_REGIME * scale.window
        self._graph = NeighborGraph(values, scale.windows, neighbors)
        self._best: Callable[[int, int], Cut] = cache(self._weighed)

    def cuts(self, count: int | None, threshold: float) -> list[Cut]:
        """In order, for at most `count` regimes."""
        most = len(self._values) if count is None else count - 1
        points: list[int] = []
        # A cut that is dropped or moved may have hidden another.
        for _ in range(2):
            added = [point for span in self._spans(points) for point in self._split(*span, max(threshold, 1))]
            points = self._pruned(sorted(points + added), max(threshold, 1), len(self._values))
        points = self._pruned(points, threshold, most)
        while threshold < 1 and len(points) < most:
            best = max(self._best(*part) for span in self._spans(points) for part in _parts(*span, HISTORY))
            if best.score <= threshold:
                break
            points = sorted([*points, best.point])
        return [
            Cut(float(self._evidence(start, stop)[point - start]), point)
            for point, (start, stop) in zip(points, self._contexts(points), strict=True)
        ]

    def curve(self, cuts: list[Cut]) -> Floats:
        """The evidence for each cut, fading towards its neighbours, or else that for one more."""
        points, curve = [cut.point for cut in cuts], np.zeros(len(self._values))
        for start, stop in (part for span in self._spans(points) for part in _parts(*span, HISTORY)):
            curve[start:stop] = np.maximum(curve[start:stop], self._evidence(start, stop))
        for point, (start, stop) in zip(points, self._contexts(points), strict=True):
            fading = np.interp(np.arange(start, stop), [start, point, stop], [0, 1, 0])
            curve[start:stop] = np.maximum(curve[start:stop], fading * self._evidence(start, stop))
        return curve

    def _split(self, start: int, stop: int, threshold: float) -> Iterator[int]:
        """Binary segmentation, with no more than the history in view at once."""
        while stop - start > HISTORY:
            found = list(self._split(start, start + HISTORY, threshold))
            yield from found
            start = max([*found, min(start + HISTORY // 2, stop - HISTORY)])
        size = stop - start
        # A behaviour that comes back makes both sides of any cut alike, but not those in a part.
        while size > 2 * self._margin and size >= (stop - start) // SMALLEST_PART:
            best = max(self._best(*part) for part in _parts(start, stop, size))
            if best.score >= threshold:
                yield from self._split(start, best.point, threshold)
                yield best.point
                yield from self._split(best.point, stop, threshold)
                return
            size //= 2

    def _pruned(self, points: list[int], threshold: float, most: int) -> list[int]:
        """Move each cut to the best place between its neighbours, drop the weakest, and repeat."""
        points = points.copy()
        while points:
            for at in 2 * list(range(len(points))):
                if (best := self._best(*self._context(points, at))).score:
                    points[at] = best.point
            scores = [self._best(*context).score for context in self._contexts(points)]
            if min(scores) >= threshold and len(points) <= most:
                break
            del points[int(np.argmin(scores))]
        return points

    def _spans(self, points: list[int]) -> Iterator[tuple[int, int]]:
        return pairwise([0, *points, len(self._values)])

    def _contexts(self, points: list[int]) -> list[tuple[int, int]]:
        return [self._context(points, at) for at in range(len(points))]

    def _context(self, points: list[int], at: int) -> tuple[int, int]:
        """From the cut before to the cut after, as far as the history reaches."""
        start = points[at - 1] if at else 0
        stop = points[at + 1] if at + 1 < len(points) else len(self._values)
        start = max(start, min(points[at] - HISTORY // 2, stop - HISTORY))
        return start, min(stop, start + HISTORY)

    def _weighed(self, start: int, stop: int) -> Cut:
        evidence = self._evidence(start, stop)
        return Cut(float(evidence.max()), start + int(evidence.argmax()))

    def _evidence(self, start: int, stop: int) -> Floats:
        if stop - start <= 2 * self._margin:
            return np.zeros(stop - start)
        behavior = self._graph.evidence(start, stop, self._margin)
        level = level_evidence(self._values[start:stop], self._window, self._margin)
        return level if level.max() > max(behavior.max(), 1) else behavior


def _parts(start: int, stop: int, size: int) -> list[tuple[int, int]]:
    """Stretches of at most `size` that cover a span, and overlap by about half."""
    size = min(size, stop - start)
    firsts = np.linspace(
        start, stop - size, max(round(2 * (stop - start) / size) - 1, 1 + (size < stop - start))
    )
    return [(first, first + size) for first in firsts.astype(int).tolist()]
