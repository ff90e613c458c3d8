"""Recall, from sampled rows whose exact neighbours are known and never enter the profile.

One sample serves every estimate. A row that is right stays right, so the misses only fall. A search therefore
stops too early only if the last profile that is under the target would have passed too, which is one test.
So its bound needs no widening for the number of estimates.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from dmp.engines.trees.phases import Draw
from dmp.engines.trees.spans import SeriesCache
from dmp.graphs.executors import Executor
from dmp.graphs.shapes.waves import map_in_waves
from dmp.kernels.partial import Partial, merge
from dmp.kernels.rules import Integers, Rules
from dmp.kernels.tolerances import PROMISE
from dmp.kernels.trees.sample import nearest_in
from dmp.kernels.trees.settings import TreeSettings

SIGNIFICANCE = 0.05
# The misses that a profile just at the target has in the sample. It passes with half as many.
EXPECTED_MISSES = 12
MIN_SAMPLE, UNTARGETED_SAMPLE = 400, 1000
# A higher target would need a sample of over a million rows.
HIGHEST_TARGET = 0.99999
# A probe takes so many partners, and one in so many of the sample's rows.
PROBED_ROWS, PROBED_SHARE = 2**12, 4


def sample_size(target: float | None) -> int:
    if target is None or target > HIGHEST_TARGET:
        return UNTARGETED_SAMPLE
    return max(round(EXPECTED_MISSES / (1 - target)), MIN_SAMPLE)


def sample_rows(rows: int, size: int, seed: int) -> Integers:
    return np.sort(np.random.default_rng([Draw.SAMPLE, 0, 0, seed]).integers(0, rows, size))


def misses(found: Partial, exact: Partial, rules: Rules) -> int:
    squares = exact.distance**2
    allowed = squares + PROMISE * (2 * rules.window if rules.normalize else squares)
    return int((found.distance**2 > allowed).any(axis=(1, 2)).sum())


def lower_bound(missed: int, size: int) -> float:
    """Clopper and Pearson's."""
    from scipy.special import betaincinv

    return float(betaincinv(size - missed, missed + 1, SIGNIFICANCE)) if missed < size else 0.0


def exact_rows(
    executor: Executor,
    cache: Callable[[], SeriesCache],
    pieces: int,
    rows: Integers,
    found: Partial,
    settings: TreeSettings,
) -> tuple[Partial, float]:
    """The true neighbours of these rows, and their cost. What is `found` so far only speeds the search."""
    exact, total = found, 0.0
    task = partial(_nearest_in, cache, rows, found, settings)
    for nearest, cost in map_in_waves(executor, "sample-recall", task, range(pieces)):
        exact, total = merge(exact, nearest), total + cost
    return exact, total


def probe(
    cache: Callable[[], SeriesCache], rows: Integers, found: Partial, settings: TreeSettings, share: float
) -> float:
    """The task that foretells the cost of `exact_rows` from one stretch, `share` of the way along."""
    cached = cache()
    columns = cached.partner_pieces.rows
    stretch = range(columns)[math.floor(share * columns) :][:PROBED_ROWS]
    some = Partial._make(array[::PROBED_SHARE] for array in found)
    how = rows[::PROBED_SHARE], some, settings.rules, settings.zone
    return (
        nearest_in(cached.partners.part(stretch), cached.series, *how)[1]
        * PROBED_SHARE
        * columns
        / len(stretch)
    )


def _nearest_in(
    cache: Callable[[], SeriesCache], rows: Integers, found: Partial, settings: TreeSettings, piece: int
) -> tuple[Partial, float]:
    cached = cache()
    partners = cached.partners.part(cached.partner_pieces[piece])
    return nearest_in(partners, cached.series, rows, found, settings.rules, settings.zone)
