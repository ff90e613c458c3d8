"""The last phase of an iteration: walks from a span's seeds, partners of last resort, and true distances."""

from collections.abc import Callable

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.distance import true_distance
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.partial import Partial, merge
from dmp.kernels.recurrence import FLAT_KEY
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.trees import costs
from dmp.kernels.trees.lists import NeighborLists, holds, insert, keys_of, worst
from dmp.kernels.trees.settings import TreeSettings
from dmp.kernels.trees.span import Span
from dmp.kernels.trees.walks import Seeds, WalkRows, WalkRules
from dmp.kernels.trees.zone import Zone, admits

Walk = Callable[[WalkRows, Block, WalkRules, Seeds], tuple[int, int]]
Measure = Callable[[WalkRows, Floats, int, bool, Integers, NeighborLists], int]

# Stand-ins that are worse than any true key.
_UNKNOWN, _UNKNOWN_PLAIN = 3.0, 1e300


def extend(
    span: Span,
    best: Partial,
    series: Block,
    seeds: Seeds,
    settings: TreeSettings,
    iteration: int,
    walk: Walk,
    measure: Measure | None = None,
    enough: float = 0.0,
) -> tuple[Partial, float]:
    """`best`, merged with what the seeds lead to in a `series` of partners, and what that cost.

    Seeds come in the order of rows. A row that has a partner nearer than `enough` takes no other.
    """
    window, neighbors, count = settings.rules.window, settings.rules.neighbors, len(span.varying)
    # A seed beside a known partner was nearly always walked before. Now and then, make sure.
    known, least = 0 if iteration % 4 == 3 else 2, float(keys_of(np.array(enough), settings.rules))
    rules = WalkRules(window, settings.zone, settings.spacing, known, least)
    lists = NeighborLists.of(best, settings.rules)
    if enough:
        lists.key[lists.key < least] = 0
    rows = WalkRows.of(span, lists, window)
    walks, steps = walk(rows, series, rules, seeds)
    found, before = Partial.empty(count, 1, neighbors), best.neighbor[:, 0].copy()
    gained = NeighborLists(found.distance[:, 0], found.neighbor[:, 0])
    normalize = settings.rules.normalize
    unknown = _UNKNOWN if normalize else _UNKNOWN_PLAIN
    if not iteration or (before < 0).any():
        _offer_fallbacks(rows, settings.flat_fallbacks, settings.varying_fallbacks, unknown, settings.zone)
    measured = (measure or measure_new)(rows, series.values[:, 0], window, normalize, before, gained)
    cost = costs.walks(walks, steps, window) + costs.distances(measured, window)
    return merge(best, found), cost + costs.ROW * count * neighbors


@kernel
def _offer_fallbacks(rows: WalkRows, flat: Integers, varying: Integers, unknown: float, zone: Zone) -> None:
    span, lists = rows.span, rows.lists
    for i in range(len(span.varying)):
        if span.flat[i] or span.varying[i]:
            _offer(lists, i, span.first + i, flat, 0.0 if span.flat[i] else FLAT_KEY, zone)
            _offer(lists, i, span.first + i, varying, FLAT_KEY if span.flat[i] else unknown, zone)


@kernel
def measure_new(
    rows: WalkRows, partners: Floats, window: int, normalize: bool, before: Integers, gained: NeighborLists
) -> int:
    """Enter each partner that is new in `gained`, with its true distance for a key. Returns their count."""
    span, lists, measured = rows.span, rows.lists, 0
    for i in range(len(span.varying)):
        for place in range(before.shape[1]):
            column = lists.partner[i, place]
            if column < 0 or holds(before, i, column, 0):
                continue
            if span.flat[i]:
                distance = np.sqrt(2 * window * lists.key[i, place])
            else:
                distance = true_distance(span.values, i, partners, column, window, normalize)
                measured += 1
            insert(gained, i, distance, column)
    return measured


@inlined
def _offer(lists: NeighborLists, i: int, row: int, columns: Integers, key: float, zone: Zone) -> None:
    for n in range(len(columns)):
        if key >= worst(lists, i):
            return
        if admits(zone, row, columns[n]) and not holds(lists.partner, i, columns[n], 0):
            insert(lists, i, key, columns[n])
