"""The exact neighbours of a few rows, by which recall is judged.

The rows are laid end to end, and searched as a tile is, from the distances that they have already.
Where that would rule out too little, each row is scanned by an FFT.
"""

from dataclasses import replace

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.cpu.cores import FEW_FEATURES, MANY_FEATURES
from dmp.kernels.cpu.pruning import CoreSearch, Strides, core_work
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.measure import Measurable, measure
from dmp.kernels.partial import Partial, merge
from dmp.kernels.region import Region
from dmp.kernels.rules import Floats, Integers, Rules
from dmp.kernels.sliding import Query, Stretch, stretches
from dmp.kernels.tolerances import ceiling_over
from dmp.kernels.trees import costs
from dmp.kernels.trees.zone import Zone
from dmp.kernels.windows import MARGIN, describe

# The points of the rows that are searched at once.
_BATCH_POINTS = 2**21
# A row has a core at every point, so the longer the partners' stride, the more it has.
_LONGEST_STRIDE, _STRIDES_IN_WINDOW = 20, 12


def nearest_in(
    partners: Block, series: Block, rows: Integers, best: Partial, rules: Rules, zone: Zone
) -> tuple[Partial, float]:
    """`best`, for these rows of `series`, merged with all of some partners; and what that cost.

    It must hold what flat windows give already, so only varying rows and partners are compared.
    """
    other, found, cost = Measurable.of(describe(partners, rules)), Partial.empty(*best.distance.shape), 0.0
    # Nothing is nearer than 0.
    wanted = np.flatnonzero(series.valid[rows, 0] & (best.distance[:, 0, -1] > 0))
    for some in np.split(wanted, range(0, len(wanted), max(_BATCH_POINTS // rules.window, 1)))[1:]:
        points = series.values[rows[some, None] + np.arange(rules.window), 0]
        ceiling, excluded = (
            ceiling_over(best.distance[some, 0, -1], rules),
            zone.around(rows[some]) - partners.start,
        )
        searched, work = _by_cores(points, ceiling, excluded, other, len(partners.valid), rules)
        distance, neighbor = searched or _by_scans(points, ceiling, excluded, partners, rules)
        found.distance[some], found.neighbor[some] = (
            distance,
            np.where(neighbor < 0, -1, neighbor + partners.start),
        )
        cost += work + (0 if searched else costs.SCANNED * len(some) * len(partners.valid))
    return merge(best, found), cost


def _by_cores(
    points: Floats, ceiling: Floats, excluded: Integers, other: Measurable, columns: int, rules: Rules
) -> tuple[Partial | None, float]:
    """None if scans are sooner. The work leaves out what does not grow with the partners."""
    window, rules = rules.window, replace(rules, exclusion=None)
    places, valid = window * np.arange(len(points)), np.zeros((points.size - window + 1, 1), bool)
    valid[places] = True
    own = Measurable.of(describe(Block(0, points.reshape(-1, 1), valid), rules))
    down, across = (each.windows.varying() if rules.normalize else each.windows for each in (own, other))
    if down.missing.all() or across.missing.all():
        return Partial.empty(len(points), 1, rules.neighbors), 0.0
    lists = Shortlists.of(~down.missing, rules.neighbors).under(MARGIN + places, ceiling, rules)
    search = CoreSearch(
        down, across, Region(len(valid), columns, -len(valid), columns), rules, (lists, None), excluded
    )
    shallow = Strides(1, min(max(window // _STRIDES_IN_WINDOW, 1), _LONGEST_STRIDE))
    cores, budget = search.places(shallow), costs.SCANNED * len(points) * columns
    # A row's neighbour is often far, and then the first features alone rule little out.
    tried = (shallow._replace(depth=depth) for depth in (shallow.depth, FEW_FEATURES, MANY_FEATURES))
    foretold, strides = min((search.foretold(each, cores, budget), each) for each in tried)
    if foretold > budget:
        return None, 0.0
    if (work := search.search(strides, cores, 2 * budget)) > 2 * budget:
        return None, work
    partners = lists.partners[MARGIN + places, None]
    return measure(own, other, partners, rules, places), work + len(cores[1]) * core_work(window)


def _by_scans(points: Floats, ceiling: Floats, excluded: Integers, partners: Block, rules: Rules) -> Partial:
    found, count = Partial.empty(len(points), 1, rules.neighbors), rules.neighbors
    queries = [Query(each, rules) for each in points]
    for columns in stretches(range(len(partners.valid)), rules.window):
        block = partners.part(partners.rows[columns.start : columns.stop])
        stretch, here = (
            Stretch(block.values[:, 0], rules, block.valid[:, 0]),
            Partial.empty(len(points), 1, count),
        )
        for n, query in enumerate(queries):
            lower, upper = stretch.bounds(query)
            lower[slice(*np.maximum(excluded[n] - columns.start, 0))] = np.inf
            near = np.flatnonzero(lower < min(ceiling[n], found.distance[n, 0, -1]) ** 2)
            if len(near) > count:
                near = near[lower[near] <= np.partition(upper[near], count - 1)[count - 1]]
            distance = stretch.distances(query, near)
            order = np.argsort(distance, kind="stable")[:count]
            here.distance[n, 0, : len(order)], here.neighbor[n, 0, : len(order)] = (
                distance[order],
                columns.start + near[order],
            )
        found = merge(found, here)
    return found
