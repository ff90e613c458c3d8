"""A few tree iterations within one task, which give an exact search its ceilings. No recall is estimated."""

from dataclasses import replace
from functools import partial

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.distance import true_distance
from dmp.kernels.jit import kernel
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Floats, Integers, Rules
from dmp.kernels.trees import plain_walks, proposals, walks
from dmp.kernels.trees.extension import extend
from dmp.kernels.trees.landmarks import LandmarkFilter
from dmp.kernels.trees.leaves import Landmarks
from dmp.kernels.trees.runs import bound_new
from dmp.kernels.trees.settings import SpanSummary, TreeSettings
from dmp.kernels.trees.span import Span, whole_series
from dmp.kernels.trees.walks import Seeds


class FirstPass:
    """Neighbours for a block's rows among the windows of another, or its own. Each is a pair that counts.

    A row that has a `ceiling` takes only a nearer one. Distances may be overstated by their rounding.
    """

    def __init__(self, rows: Block, partners: Block, rules: Rules) -> None:
        self._start, rules = partners.start, replace(rules, neighbors=1)
        self._partners = _padded(partners, rules)
        self._span = Span.of(self._partners if rules.self_join else _padded(rows, rules), rules)
        self._other = self._span if rules.self_join else Span.of(self._partners, rules)
        self._settings = TreeSettings.of([SpanSummary.of(self._other, rules)], rules, _bounds(partners))
        self._best, self._iterations = Partial.empty(len(rows.valid), 1, 1), 0
        if rows.ceiling is not None:
            self._best.distance[:, 0, 0] = rows.ceiling

    @property
    def found(self) -> Partial:
        return self._known(self._start)

    def follow(self, neighbors: Integers) -> None:
        """Try the diagonals of the first rows' `neighbors` at another window."""
        rows = np.arange(min(len(neighbors), len(self._span.varying)))
        columns, spacing = neighbors[: len(rows)] - self._start, self._settings.spacing
        is_first = (np.diff(columns - rows, prepend=-1) != 0) | (rows % spacing == 0)
        usable = (columns >= 0) & (columns < len(self._other.varying)) & self._span.varying[: len(rows)]
        rows = rows[is_first & usable & self._other.varying.take(columns, mode="clip")]
        self._extend(Seeds(rows, columns[rows]))

    def iterate(self, most: int | None = None) -> None:
        """Where only the nearest pairs matter, the `most` nearest seeds are enough to walk from."""
        t, rules = self._iterations, self._settings.rules
        random = np.random.default_rng(t)
        marking = LandmarkFilter.drawn(random, rules.window, self._settings.spacing)
        settings = self._settings.varied(random)
        marks = [
            proposals.row_landmarks(self._span.bare, self._known(0), self._partners, settings, marking, t)
        ]
        if not rules.self_join:
            marks.append(proposals.partner_landmarks(self._other.bare, settings, marking))
        search = partial(proposals.search_leaves, normalize=rules.normalize)
        landmarks = Landmarks._make(map(np.concatenate, zip(*marks, strict=True)))
        seeds, _ = proposals.subtree_seeds(landmarks, settings, t, random, search)
        if most is not None:
            self._settings = replace(
                self._settings, flat_fallbacks=seeds.row[:0], varying_fallbacks=seeds.row[:0]
            )
            distance = np.empty(len(seeds.row))
            _measure(self._span.values, self._other.values, seeds, rules.window, rules.normalize, distance)
            seeds = Seeds._make(array[np.argsort(distance)[:most]] for array in seeds)
        order = np.argsort(seeds.row, kind="stable")
        self._extend(Seeds(seeds.row[order], seeds.column[order]))
        self._iterations += 1

    def _known(self, start: int) -> Partial:
        distance, neighbor = self._best
        return Partial(np.where(neighbor < 0, np.inf, distance), np.where(neighbor < 0, -1, neighbor + start))

    def _extend(self, seeds: Seeds) -> None:
        walk = walks.walk if self._settings.rules.normalize else plain_walks.walk
        how = seeds, self._settings, self._iterations, walk, partial(bound_new, self._other)
        self._best, _ = extend(self._span, self._best, self._partners, *how)


@kernel
def _measure(
    own: Floats, other: Floats, seeds: Seeds, window: int, normalize: bool, distance: Floats
) -> None:
    for n in range(len(distance)):
        distance[n] = true_distance(own, seeds.row[n], other, seeds.column[n], window, normalize)


def _padded(block: Block, rules: Rules) -> Block:
    """As a series of its own."""
    return whole_series([block._replace(start=0)], len(block.values), rules)


def _bounds(block: Block) -> Integers | None:
    if block.member is None:
        return None
    return np.concatenate([[0], 1 + np.flatnonzero(np.diff(block.member)), [len(block.values)]])
