"""From a span's rows to the points of a tree, and from a subtree's points to seeds."""

from collections.abc import Callable, Sequence

import numpy as np

from dmp.kernels.partial import Partial
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.trees import costs
from dmp.kernels.trees.features import features
from dmp.kernels.trees.landmarks import Filter
from dmp.kernels.trees.leaves import Points, leaf_mates
from dmp.kernels.trees.lists import TOLERANCE, keys_of
from dmp.kernels.trees.product import Singles
from dmp.kernels.trees.recipe import Recipe
from dmp.kernels.trees.span import Span
from dmp.kernels.trees.splits import SPLIT_FEATURES, leaves_of
from dmp.kernels.trees.walks import Seeds

# Among a subtree's points, those of one leaf that ask for mates, and those that answer.
Leaf = tuple[Integers, Integers]
LeafMates = Callable[[Points, Sequence[Leaf], int | None, int], Integers]

# The bar of a row that has no partner to judge others by, and that of one that wants none.
OPEN, CLOSED = -2.0, np.inf
# A landmark of the second series of an AB-join is told by this bar.
PARTNER_ONLY = 3.0
# Of a score in fp32.
_ROUNDING = 2.0**-20


def sampled_points(
    series: Sequence[Floats], count: int, recipe: Recipe, marking: Filter, random: np.random.Generator
) -> Singles:
    """The leading features of up to `count` landmarks from all over these series."""
    window, frequencies = recipe.rules.window, recipe.frequencies[:SPLIT_FEATURES]
    places = np.array([max(len(values) - window + 1 - marking.spacing, 0) for values in series])
    sample = []
    for values, room, share in zip(series, places, count * places // places.sum(), strict=True):
        marks = marking.highest(values, np.sort(random.integers(0, room, share)))
        found = features(values, marks, window, frequencies)[:, :SPLIT_FEATURES]
        sample.append(found[~np.isnan(found[:, 0])])
    return np.concatenate(sample)


def partner_points(span: Span, recipe: Recipe, marking: Filter) -> Points:
    """The landmarks of the second series of an AB-join."""
    marks = marking.landmarks(span.values, span.varying)
    found = features(span.values, marks, recipe.rules.window, recipe.frequencies)
    found[:, -1] *= np.sqrt(0.5)
    return Points(marks + span.first, found, np.full(len(marks), PARTNER_ONLY, np.float32))


def row_points(
    span: Span, best: Partial, partners: Floats, recipe: Recipe, marking: Filter, iteration: int
) -> Points:
    """The landmarks of a span, each with a bar a little under the score of the partner that it has.

    What features leave out of two near windows may be noise, which does not correlate, or a shape that
    they share. The partners found so far tell which, and the residuals' lengths are weighed to match.
    """
    window, marks = recipe.rules.window, marking.landmarks(span.values, span.varying)
    own, bar = features(span.values, marks, window, recipe.frequencies), np.full(len(marks), OPEN, np.float32)
    key = keys_of(best.distance[marks, 0, -1], window)
    matched = np.flatnonzero((key < 1) & (best.distance[marks, 0, -1] != np.sqrt(window)))
    key, ours = key[matched], own[matched]
    theirs = features(partners, best.neighbor[marks[matched], 0, -1], window, recipe.frequencies)
    shared, residuals = np.einsum("ij,ij->i", ours[:, :-1], theirs[:, :-1]), ours[:, -1] * theirs[:, -1]
    likeness = ((1 - key - shared) / residuals).clip(0, 1)
    typical = np.median(likeness) if len(matched) and recipe.rules.self_join else 0.5
    weight = np.full(len(marks), typical)
    if recipe.rules.self_join:
        weight[matched] = (likeness + typical) / 2
    own[:, -1] *= np.sqrt(weight)
    score = shared + weight[matched] * residuals
    bar[matched] = np.where(key > TOLERANCE, score - key * recipe.hope(iteration) - _ROUNDING, CLOSED)
    return Points(marks + span.first, own, bar)


def mates_in(points: Points, leaves: Sequence[Leaf], exclusion: int | None, count: int) -> Integers:
    """For each point, what `leaf_mates` gives it in its leaf."""
    mates = np.full((len(points.row), count), -1)
    for asking, answering in leaves:
        leaf = Points._make(array.take(asking, axis=0) for array in points)
        others = (
            leaf if answering is asking else Points._make(array.take(answering, axis=0) for array in points)
        )
        mates[asking] = leaf_mates(leaf, others, exclusion, count)
    return mates


def subtree_seeds(
    points: Points,
    recipe: Recipe,
    iteration: int,
    random: np.random.Generator,
    mates_in: LeafMates = mates_in,
) -> tuple[Seeds, float]:
    """Split a subtree into leaves, and give each row's best mates in its leaf, and what that cost."""
    rules, leaves, cost = recipe.rules, [], 0.0
    for members in leaves_of(points.features, recipe.leaf(iteration), random):
        asking = answering = members
        if not rules.self_join:
            is_partner = points.bar[members] == PARTNER_ONLY
            asking, answering = members[~is_partner], members[is_partner]
        leaves.append((asking, answering))
        pairs = len(asking) * len(answering) / (2 if rules.self_join else 1)
        cost += costs.products(pairs, len(recipe.frequencies)) + costs.LANDMARK * len(members)
    # With no bar, all mates but the first few would be chance.
    is_first = np.isin(points.bar, [OPEN, PARTNER_ONLY]).all()
    mates = mates_in(points, leaves, rules.exclusion, 2 * rules.neighbors if is_first else recipe.mates)
    point, rank = np.nonzero(mates >= 0)
    return Seeds(points.row[point], mates[point, rank]), cost
