"""How trees propose pairs: from a span's rows to landmarks, and from a subtree's landmarks to seeds."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from dmp.kernels.block import Block
from dmp.kernels.partial import Partial
from dmp.kernels.product import Floats32
from dmp.kernels.region import for_both
from dmp.kernels.rules import Floats, Integers, Reals, Rules
from dmp.kernels.tolerances import KEY_ERROR
from dmp.kernels.trees import costs
from dmp.kernels.trees.landmarks import LandmarkFilter
from dmp.kernels.trees.leaves import Landmarks, leaf_candidates
from dmp.kernels.trees.lists import keys_of
from dmp.kernels.trees.settings import TreeSettings
from dmp.kernels.trees.span import Varying
from dmp.kernels.trees.splits import SPLIT_FEATURES, leaves_of
from dmp.kernels.trees.walks import Seeds
from dmp.kernels.trees.zone import Zone

# Among a subtree's landmarks, those of one leaf that seek partners, and those that may be partners.
Leaf = tuple[Integers, Integers]
LeafSearch = Callable[[Landmarks, Sequence[Leaf], Zone, int], Integers]

# The threshold of a row that has no partner to judge others by, and that of one that wants none.
OPEN, CLOSED = -(2.0**126), np.inf
# A landmark of the second series of an AB-join is told by this threshold.
PARTNER_ONLY = 3.0
# Of a score in fp32, and of one that underflows.
_ROUNDING, _TINY = 2.0**-20, 2.0**-100


def sampled_features(
    series: Sequence[Block], count: int, settings: TreeSettings, marking: LandmarkFilter, random: Generator
) -> Floats32:
    """The leading features of up to `count` landmarks from all over these series."""
    places = np.array([max(len(block.valid) - marking.spacing, 0) for block in series])
    sample = []
    for block, room, share in zip(series, places, count * places // places.sum(), strict=True):
        marks = marking.highest(block.values[:, 0], np.sort(random.integers(0, room, share)))
        found = settings.features(block.values[:, 0], marks[block.valid[marks, 0]], SPLIT_FEATURES)
        sample.append(found[~np.isnan(found[:, 0]), :SPLIT_FEATURES])
    return np.concatenate(sample)


def partner_landmarks(span: Varying, settings: TreeSettings, marking: LandmarkFilter) -> Landmarks:
    """The landmarks of the second series of an AB-join."""
    marks = marking.landmarks(span.values, span.varying)
    found = settings.features(span.values, marks)
    weigh_residuals(found, np.full(len(marks), 0.5), settings.rules)
    return Landmarks(marks + span.first, found, np.full(len(marks), PARTNER_ONLY, np.float32))


def row_landmarks(
    span: Varying,
    best: Partial,
    partners: Block,
    settings: TreeSettings,
    marking: LandmarkFilter,
    iteration: int,
    enough: float = 0.0,
) -> Landmarks:
    """The landmarks of a span, each with a threshold a little under the score of the partner that it has.

    What features leave out of two near windows may be noise, which does not correlate, or a shape that
    they share. The partners found so far tell which, and the residuals' lengths are weighed to match.
    A row that has a partner nearer than `enough` seeks no other.
    """
    rules, marks = settings.rules, marking.landmarks(span.values, span.varying)
    if not rules.self_join:  # Then it is nobody's partner either.
        marks = marks[best.distance[marks, 0, -1] >= enough]
    own, threshold = settings.features(span.values, marks), np.full(len(marks), OPEN, np.float32)
    distance = best.distance[marks, 0, -1]
    if rules.normalize:
        key = keys_of(distance, rules)
        matched = np.flatnonzero((key < 1) & (distance != np.sqrt(rules.window)))
    else:
        key = np.minimum(distance, settings.units.norm * np.sqrt(-OPEN)) / settings.units.norm
        key, matched = key**2, np.flatnonzero(key**2 < -OPEN / 4)
    threshold[distance < enough], matched = CLOSED, matched[distance[matched] >= enough]
    key, ours = key[matched], own[matched]
    theirs = settings.features(partners.values[:, 0], best.neighbor[marks[matched], 0, -1])
    rounding: float | Floats
    # The pair's true score is `shared`, and a share of `residuals` that says how alike they are.
    if rules.normalize:
        shared, residuals = np.einsum("ij,ij->i", ours[:, :-1], theirs[:, :-1]), ours[:, -1] * theirs[:, -1]
        score, rounding, least = 1 - key, _ROUNDING, KEY_ERROR
    else:
        residuals = 2 * ours[:, -1].astype(np.float64) * theirs[:, -1] + _TINY
        shared = -np.einsum("ij,ij->i", apart := ours - theirs, apart) - residuals
        score, rounding, least = -key, _ROUNDING * residuals + _TINY, 0.0
    likeness = ((score - shared) / residuals).clip(0, 1)
    typical = np.median(likeness) if len(matched) and settings.rules.self_join else 0.5
    weight = np.full(len(marks), typical)
    if settings.rules.self_join:
        weight[matched] = (likeness + typical) / 2
    weigh_residuals(own, weight, rules)
    lowered = shared + weight[matched] * residuals - key * settings.seed_margin(iteration) - rounding
    threshold[matched] = np.where(key > least, lowered, CLOSED)
    return Landmarks(marks + span.first, own, threshold)


def weigh_residuals(features: Floats32, weight: Reals, rules: Rules) -> None:
    """In place, so that a score takes two residuals, a and b, to correlate by `weight`.

    In plain distance they add a² + b² - 2w·ab, which is (1 - w)(a + b)² / 2 + (1 + w)(a - b)² / 2.
    """
    if rules.normalize:
        features[:, -1] *= np.sqrt(weight)
    else:
        features[:, -2:] = features[:, -1:] * np.sqrt(np.column_stack([1 - weight, 1 + weight]) / 2)


def search_leaves(
    marks: Landmarks, leaves: Sequence[Leaf], zone: Zone, count: int, normalize: bool = True
) -> Integers:
    """For each landmark, what `leaf_candidates` gives it in its leaf."""
    candidates = np.full((len(marks.row), count), -1)
    for queries, targets in leaves:
        sides = for_both(lambda some: Landmarks._make(a.take(some, axis=0) for a in marks), queries, targets)
        candidates[queries] = leaf_candidates(*sides, zone, count, normalize)
    return candidates


def subtree_seeds(
    marks: Landmarks, settings: TreeSettings, iteration: int, random: Generator, search: LeafSearch
) -> tuple[Seeds, float]:
    """Split a subtree into leaves, and give each row's best candidates in its leaf, and what that cost."""
    rules, leaves, cost = settings.rules, [], 0.0
    for members in leaves_of(marks.features, settings.leaf(iteration), random):
        # Two landmarks that seek nothing need not meet, and the search leaves out those at the end.
        queries = targets = members[np.argsort(marks.threshold[members] == CLOSED, kind="stable")]
        if not rules.self_join:
            is_partner = marks.threshold[queries] == PARTNER_ONLY
            queries, targets = queries[~is_partner], queries[is_partner]
        leaves.append((queries, targets))
        pairs = len(queries) * len(targets) / (2 if rules.self_join else 1)
        cost += costs.products(pairs, len(settings.frequencies)) + costs.LANDMARK * len(members)
    # With no threshold, all candidates but the first few would be chance.
    is_first = np.isin(marks.threshold, [OPEN, PARTNER_ONLY]).all()
    found = search(marks, leaves, settings.zone, 2 * rules.neighbors if is_first else settings.candidates)
    mark, rank = np.nonzero(found >= 0)
    return Seeds(marks.row[mark], found[mark, rank]), cost
