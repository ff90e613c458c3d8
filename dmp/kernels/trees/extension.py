"""From a span's seeds to its partial: walks, then partners of last resort, then true distances."""

from collections.abc import Callable

import numpy as np

from dmp.kernels.distance import true_distance
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.partial import Partial, merge
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.trees import costs
from dmp.kernels.trees.lists import Lists, holds, insert, worst
from dmp.kernels.trees.recipe import Recipe
from dmp.kernels.trees.span import Span
from dmp.kernels.trees.walks import BAR, DF, DG, INVERSE, TERMS, Course, Rows, Seeds, bar_for, walk

Walk = Callable[[Rows, Floats, Course, Seeds], tuple[int, int]]

# The key of a flat window with a varying one, and a stand-in that is worse than any true key.
_FLAT_TO_VARYING, _UNKNOWN = 0.5, 3.0


def extend(
    span: Span,
    best: Partial,
    partners: Floats,
    seeds: Seeds,
    recipe: Recipe,
    iteration: int,
    walk: Walk = walk,
) -> tuple[Partial, float]:
    """`best`, merged with what the seeds lead to, and what that cost. Seeds come in the order of rows."""
    rules, count = recipe.rules, len(span.varying)
    exclusion = -1 if rules.exclusion is None else rules.exclusion
    # A seed beside a known partner was nearly always walked before. Now and then, make sure.
    known = 0 if iteration % 4 == 3 else 2
    course = Course(rules.window, len(partners) - rules.window + 1, exclusion, recipe.spacing, known)
    lists, terms = Lists.of(best, rules.window), np.empty((count, TERMS))
    _fill_terms(span, lists, rules.window, terms)
    walks, steps = walk(
        Rows(span.first, span.values, span.mean, span.residue, terms, lists), partners, course, seeds
    )
    found, before = Partial.empty(count, 1, rules.neighbors), best.neighbor[:, 0].copy()
    gained = Lists(found.distance[:, 0], found.neighbor[:, 0])
    measured = _measure(
        span, lists, partners, course, recipe.flat_anchors, recipe.varying_anchors, before, gained
    )
    cost = costs.walks(walks, steps, rules.window) + costs.distances(measured, rules.window)
    return merge(best, found), cost + costs.ROW * count * rules.neighbors


@kernel
def _fill_terms(span: Span, lists: Lists, window: int, terms: Floats) -> None:
    _, values, mean, residue, norm, _, varying = span
    for i in range(len(terms)):
        leaving, entering = values[i], values[i + window]
        terms[i, INVERSE] = 1 / norm[i] if varying[i] else np.nan
        terms[i, DF] = (entering - leaving) / 2
        terms[i, DG] = ((entering - mean[i + 1] - residue[i + 1]) + (leaving - mean[i] - residue[i])) / 2
        terms[i, BAR] = bar_for(worst(lists, i))


@kernel
def _measure(
    span: Span,
    lists: Lists,
    partners: Floats,
    course: Course,
    flat_anchors: Integers,
    varying_anchors: Integers,
    before: Integers,
    gained: Lists,
) -> int:
    """Enter each partner that is new in `gained`, with its true distance for a key. Returns their count."""
    measured = 0
    for i in range(len(span.varying)):
        is_flat, row = span.flat[i], span.first + i
        if is_flat or span.varying[i]:
            _offer(lists, i, row, flat_anchors, 0.0 if is_flat else _FLAT_TO_VARYING, course.exclusion)
            _offer(
                lists, i, row, varying_anchors, _FLAT_TO_VARYING if is_flat else _UNKNOWN, course.exclusion
            )
        for place in range(before.shape[1]):
            column = lists.partner[i, place]
            if column < 0 or holds(before, i, column, 0):
                continue
            if is_flat:
                distance = np.sqrt(2 * course.window * lists.key[i, place])
            else:
                distance = true_distance(span.values, i, partners, column, course.window, True)
                measured += 1
            insert(gained, i, distance, column)
    return measured


@inlined
def _offer(lists: Lists, i: int, row: int, anchors: Integers, key: float, exclusion: int) -> None:
    for anchor in range(len(anchors)):
        if key >= worst(lists, i):
            return
        if abs(anchors[anchor] - row) > exclusion and not holds(lists.partner, i, anchors[anchor], 0):
            insert(lists, i, key, anchors[anchor])
