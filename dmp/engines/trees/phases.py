"""The tasks of an iteration: the tree kernels, in the terms of `graphs.pipeline`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, TypeVar

import numpy as np

from dmp.engines.trees.batches import Batch
from dmp.engines.trees.hardware import ON_CPU, Kernels
from dmp.engines.trees.spans import SeriesCache
from dmp.kernels.partial import Partial
from dmp.kernels.trees import costs, proposals
from dmp.kernels.trees.extension import extend
from dmp.kernels.trees.landmarks import LandmarkFilter
from dmp.kernels.trees.leaves import Landmarks
from dmp.kernels.trees.settings import TreeSettings
from dmp.kernels.trees.span import Span, Varying
from dmp.kernels.trees.splits import SplitNode, descend
from dmp.kernels.trees.walks import Seeds
from dmp.model.layout import Array

Piece = TypeVar("Piece", Span, Varying)

# The top of a tree is grown on so many landmarks for each subtree, which makes those equal to about 6%.
SAMPLED = 256


class Draw(IntEnum):
    """What random numbers are for. Each use has a stream of its own."""

    FILTER, TOP, ROUTE, SUBTREE, SAMPLE, FEATURES = range(6)


class State(NamedTuple):
    """A span's profile so far, and what this round has spent on it."""

    best: Partial
    cost: float = 0.0


@dataclass(frozen=True)
class Iterations:
    cache: Callable[[], SeriesCache]
    settings: TreeSettings
    seed: int
    spans: int
    parts: int
    landmarks: int
    kernels: Kernels = ON_CPU

    cut, join = staticmethod(Batch.cut), staticmethod(Batch.join)

    def subtrees(self, t: int) -> int:
        return min(max(self.landmarks // (2 * self.settings.leaf(t)), 1), self.parts)

    def plant(self, t: int) -> SplitNode | None:
        """From a sample that it draws itself, so that no span's landmarks need wait for the others'."""
        if (subtrees := self.subtrees(t)) == 1:
            return None
        cache, random = self.cache(), self._random(Draw.TOP, t)
        both = [cache.series] if self.settings.rules.self_join else [cache.series, cache.partners]
        sample = proposals.sampled_features(both, SAMPLED * subtrees, self.settings, self._marking(t), random)
        return SplitNode.grown(sample, np.arange(len(sample)), subtrees, random)

    def mark(self, t: int, part: int, top: SplitNode | None, state: State | None = None) -> Batch:
        cache, marking = self.cache(), self._marking(t)
        settings = self.settings.varied(self._random(Draw.FEATURES, t))
        if state is None:
            pieces = cache.bare_span(part - self.spans, of_partners=True)
            found = [proposals.partner_landmarks(piece, settings, marking) for piece in pieces]
        else:
            found = [
                proposals.row_landmarks(piece, best, cache.partners, settings, marking, t)
                for piece, best in _with_rows(cache.bare_span(part), state.best)
            ]
        marks = Landmarks._make(_joined(found))
        return Batch.to(descend(top, marks.features, self._random(Draw.ROUTE, t, part)), marks)

    def search(self, t: int, subtree: int, batch: Batch) -> Batch:
        cache, marks, settings = self.cache(), Landmarks._make(batch.items), self.settings
        random, search_leaves = (
            self._random(Draw.SUBTREE, t, subtree),
            self.kernels.search_leaves(t + subtree, settings),
        )
        seeds, cost = proposals.subtree_seeds(marks, settings, t, random, search_leaves)
        cost += 2 * costs.features(len(marks.row), settings.rules.window, len(settings.frequencies))
        return Batch.to(seeds.row // cache.spans.side, seeds, cost)

    def extend(self, t: int, span: int, batch: Batch, state: State) -> State:
        cache, seeds = self.cache(), Seeds._make(batch.items).by_row()
        walk = self.kernels.walk(t + span, self.settings)
        extended, spent = [], state.cost + batch.cost
        for piece, best in _with_rows(cache.span(span), state.best):
            own = slice(*np.searchsorted(seeds.row, [piece.first, piece.first + len(piece.varying)]))
            better, cost = extend(piece, best, cache.partners, seeds.take(own), self.settings, t, walk)
            extended.append(better)
            spent += cost
        return State(Partial._make(_joined(extended)), spent)

    def _marking(self, t: int) -> LandmarkFilter:
        return LandmarkFilter.drawn(
            self._random(Draw.FILTER, t), self.settings.rules.window, self.settings.spacing
        )

    def _random(self, draw: Draw, t: int, number: int = 0) -> np.random.Generator:
        return np.random.default_rng([draw, t, number, self.seed])


def _with_rows(pieces: Iterable[Piece], best: Partial) -> Iterator[tuple[Piece, Partial]]:
    """Each piece of a span, with its rows of the span's profile."""
    stop = 0
    for piece in pieces:
        start, stop = stop, stop + len(piece.varying)
        yield piece, Partial._make(array[start:stop] for array in best)


def _joined(parts: Sequence[Sequence[Array]]) -> Iterable[Array]:
    return parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
