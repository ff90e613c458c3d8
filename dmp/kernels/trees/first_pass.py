"""A few tree iterations within one task, which give an exact search its ceilings. No recall is estimated."""

from dataclasses import replace
from functools import cached_property, partial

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

# The seeds that are measured to tell how near rows will come.
_SAMPLED_SEEDS = 1000
# In noise all rows are about as far. None leaves the focus unless it is under this share of the farthest.
_CLEARLY_NEARER = 0.8


class FirstPass:
    """Neighbours for a block's rows among the windows of another, or its own. Each is a pair that counts.

    A row that has a `ceiling` takes only a nearer one. Distances may be overstated by their rounding.
    Each step works for the share of the rows in its `focus`: those that are farthest from their neighbours.
    """

    def __init__(self, rows: Block, partners: Block, rules: Rules, focus: float = 1.0) -> None:
        self._start, self._focus, rules = partners.start, focus, replace(rules, neighbors=1)
        self._partners = _padded(partners, rules)
        self._span = Span.of(self._partners if rules.self_join else _padded(rows, rules), rules)
        self._other = self._span if rules.self_join else Span.of(self._partners, rules)
        self._settings = TreeSettings.for_walks(self._other, rules, _bounds(partners))
        self._best, self._iterations = Partial.empty(len(rows.valid), 1, 1), 0
        if rows.ceiling is not None:
            self._best.distance[:, 0, 0] = rows.ceiling

    @property
    def found(self) -> Partial:
        return self._known(self._start)

    def follow(self, neighbors: Integers) -> None:
        """Try the diagonals of the first rows' `neighbors` at another window."""
        lags = neighbors[: len(self._span.varying)] - self._start
        lags -= np.arange(len(lags))
        is_first = np.diff(lags, prepend=-1) != 0
        is_first[:: self._settings.spacing] = True
        rows = np.flatnonzero(is_first & self._span.varying[: len(lags)])
        columns, varying = rows + lags[rows], self._other.varying
        usable = (columns >= 0) & (columns < len(varying)) & varying.take(columns, mode="clip")
        self._extend(Seeds(rows, columns).take(usable), self._settings)

    def iterate(self, most: int | None = None) -> None:
        """Where only the nearest pairs matter, the `most` nearest seeds are enough to walk from."""
        t, rules = self._iterations, self._settings.rules
        random = np.random.default_rng(t)
        marking = LandmarkFilter.drawn(random, rules.window, self._settings.spacing)
        settings, enough = self._surveyed.varied(random), self._enough()
        known = self._known(0, enough)
        marks = [
            proposals.row_landmarks(self._span.bare, known, self._partners, settings, marking, t, enough)
        ]
        if not rules.self_join:
            marks.append(proposals.partner_landmarks(self._other.bare, settings, marking))
        search = partial(proposals.search_leaves, normalize=rules.normalize)
        landmarks = Landmarks._make(map(np.concatenate, zip(*marks, strict=True)))
        seeds, _ = proposals.subtree_seeds(landmarks, settings, t, random, search)
        if most is not None:
            settings = replace(settings, flat_fallbacks=seeds.row[:0], varying_fallbacks=seeds.row[:0])
            seeds = seeds.take(np.argsort(self._distances(seeds))[:most])
        self._extend(seeds.by_row(), settings)
        self._iterations += 1

    @cached_property
    def _surveyed(self) -> TreeSettings:
        rules = self._settings.rules
        return TreeSettings.of([SpanSummary.of(self._other, rules)], rules, self._settings.bounds)

    def _known(self, start: int, enough: float = 0.0) -> Partial:
        """A row with only a ceiling is at inf, unless that is under `enough`."""
        distance, neighbor = self._best
        is_unknown = (neighbor < 0) & (distance >= enough)
        return Partial(np.where(is_unknown, np.inf, distance), np.where(neighbor < 0, -1, neighbor + start))

    def _enough(self, seeds: Seeds | None = None) -> float:
        """The distance under which a row is out of focus. Until rows have any, the seeds' stand in."""
        if self._focus >= 1:
            return 0.0
        distance = self._best.distance[:: self._settings.spacing, 0, 0]
        if seeds is not None and not (distance < np.inf).any():
            step = len(seeds.row) // _SAMPLED_SEEDS + 1
            distance = self._distances(seeds.take(np.arange(0, len(seeds.row), step)))
        distance = distance[distance < np.inf]
        if not len(distance):
            return 0.0
        edge, top = np.quantile(distance, [1 - self._focus, 0.995])
        return float(min(edge, _CLEARLY_NEARER * top))

    def _distances(self, seeds: Seeds) -> Floats:
        distance, rules = np.empty(len(seeds.row)), self._settings.rules
        _measure(self._span.values, self._other.values, seeds, rules.window, rules.normalize, distance)
        return distance

    def _extend(self, seeds: Seeds, settings: TreeSettings) -> None:
        walk = walks.walk if settings.rules.normalize else plain_walks.walk
        how = seeds, settings, self._iterations, walk, partial(bound_new, self._other), self._enough(seeds)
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
