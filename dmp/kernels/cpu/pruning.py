"""The driver of a tile whose windows have ceilings: it visits only the pairs that `cores` cannot rule out.

How many that leaves depends on the series. So a sample of the cores is searched first, at a few strides, to
choose among those and the sweep. Work is counted and never timed, so that the choice repeats.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from dmp.kernels.cpu.cores import FEW_FEATURES, MANY_FEATURES, Basis, Cores, Needs, places_of
from dmp.kernels.cpu.kdtree import leaf_order
from dmp.kernels.cpu.near_cores import COARSE, Leaves, Queue, Radii, Search, Side, search_leaves
from dmp.kernels.cpu.shape import tallest_strip
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.features import LINE
from dmp.kernels.product import LANES
from dmp.kernels.region import Region
from dmp.kernels.rules import Integers, Rules
from dmp.kernels.windows import MARGIN, Windows

# A window is from so many to so many hops. A longer hop has fewer cores, which say less of their windows.
FEWEST_HOPS, MOST_HOPS = 4, 48
MIN_STRIDE = 2
# Of a tile. Each takes about 700 bytes.
MAX_CORES = 3 * 2**17
# A smaller tile is swept before it could be sampled.
MIN_PAIRS = 2**29
SAMPLED_CORES = 2**10
# As shares of the sweep's work, which ceilings lighten too: the most that is foretold, and that is spent.
WORTH_TRYING, MOST_SPENT = 0.5, 1.5
# The sweep's work is counted at one in so many rows.
_SAMPLED_ROW = 16
# Cores are grouped by their weakness, at these limits, since a strong partner makes up for a weak core.
_WEAKNESSES = (1.5, 4.0)


class Strides(NamedTuple):
    """Between the cores of the rows, and those of the columns, with no common factor.

    A core has so many `features`, and the first `depth` of them enter the matrix product.
    """

    rows: int
    columns: int
    features: int = MANY_FEATURES
    depth: int = LINE

    @property
    def hop(self) -> int:
        return self.rows * self.columns


class _Group(NamedTuple):
    leaves: Leaves
    needs: Needs


def strides_for(window: int) -> list[Strides]:
    """Those that are worth a sample, longest first. Each has about half the hop of the last."""
    found, stride = [], (math.isqrt(4 * (window // FEWEST_HOPS) + 1) - 1) // 2
    while stride >= MIN_STRIDE and MOST_HOPS * stride * (stride + 1) >= window:
        found.append(Strides(stride, stride + 1))
        stride = min(round(stride / math.sqrt(2)), stride - 1)
    return found


def core_work(window: int, features: int = MANY_FEATURES) -> float:
    """Its features and its place in a leaf, in pairs of the sweep."""
    return 4000 + features * (60 + window / 5)


def search(
    rows: Windows, columns: Windows, region: Region, rules: Rules, lists: tuple[Shortlists, Shortlists | None]
) -> bool:
    """Offer the shortlists every pair that they would take, or return False if the sweep is sooner.

    The shortlists are then of no further use.
    """
    pairs = _pairs_swept(rows, columns, region, tallest_strip(rules.window))
    tried = [
        each for each in strides_for(rules.window) if (region.rows + region.columns) / each.rows <= MAX_CORES
    ]
    if not (tried and pairs) or pairs < MIN_PAIRS:
        return not pairs
    tile, least = CoreSearch(rows, columns, region, rules, lists), WORTH_TRYING * pairs
    best: tuple[Strides, list[Integers]] | None = None

    def is_better(strides: Strides, places: list[Integers]) -> bool:
        nonlocal least, best
        work = sum(map(len, places)) * core_work(rules.window, strides.features)
        if work >= least or (work := work + tile.foretold(strides, places, least - work)) >= least:
            return False
        least, best = work, (strides, places)
        return True

    for strides in tried:
        if not is_better(strides, tile.places(strides)) and best:
            break
    if best is None:
        return False
    is_better(best[0]._replace(features=FEW_FEATURES), best[1])
    return tile.search(*best, MOST_SPENT * pairs) <= MOST_SPENT * pairs


def _pairs_swept(rows: Windows, columns: Windows, region: Region, run: int) -> int:
    """The sweep passes over missing windows only where they fill a `run` of so many."""
    down, across = (
        ~np.logical_and.reduceat(each.missing[0, MARGIN : MARGIN + count], np.arange(0, count, run)).repeat(
            run
        )[:count]
        for each, count in zip((rows, columns), region, strict=False)
    )
    present, before = np.flatnonzero(down[::_SAMPLED_ROW]) * _SAMPLED_ROW, np.append(0, np.cumsum(across))
    first, stop = (before.take(present + lag, mode="clip") for lag in (region.lowest, region.highest + 1))
    return (
        max(int((stop - first).sum()) * _SAMPLED_ROW, 1)
        if down.any() and across.any() and region.diagonals
        else 0
    )


class CoreSearch:
    """What the searches of one tile share, whatever their cores. `near_cores.Search` has the terms."""

    def __init__(
        self,
        rows: Windows,
        columns: Windows,
        region: Region,
        rules: Rules,
        lists: tuple[Shortlists, Shortlists | None],
        excluded: Integers | None = None,
    ) -> None:
        self._excluded = np.empty((0, 2), np.int64) if excluded is None else excluded
        self._windows, self._region, self._rules = (rows, columns), region, rules
        closed = lists[1] or Shortlists.of(np.zeros_like(columns.missing), 1)
        self._sides = _side(rows, lists[0], rules), _side(columns, closed, rules)
        self._needs = [
            Needs.of(windows, side.lists.worst, rules.normalize)
            for windows, side in zip(self._windows, self._sides, strict=True)
        ]

    def places(self, strides: Strides) -> list[Integers]:
        """Of the cores of each side."""
        return [places_of(self._windows[n], self._region[n], strides[n], strides.hop) for n in range(2)]

    def foretold(self, strides: Strides, places: list[Integers], budget: float) -> float:
        """The work of a search, from that of a sample. It is cut short past `budget`."""
        random = np.random.default_rng(0)
        some = [random.choice(each, min(len(each), SAMPLED_CORES), replace=False) for each in places]
        scale = math.prod(map(len, places)) / math.prod(map(len, some))
        return scale * self.search(strides, some, budget / scale, offers=False)

    def search(self, strides: Strides, places: list[Integers], budget: float, offers: bool = True) -> float:
        """Returns the work, which exceeds `budget` if it was cut short."""
        rules, hop = self._rules, strides.hop
        basis = Basis.of(
            self._sides[0].values, places[0], rules.window - hop + 1, strides.features, rules.normalize
        )
        search = Search(
            *self._sides, self._region, rules.window, hop, rules.normalize, 1 / basis.unit, offers,
            np.zeros(hop + LANES), Queue.empty(strides.depth), self._excluded,
        )  # fmt: skip
        work = 0.0
        for rows, columns in product(*(self._groups(n, places[n], strides, basis) for n in range(2))):
            down = rows.needs.radii(rows.leaves.cores, basis, columns.needs.weakness.max())
            across = columns.needs.radii(columns.leaves.cores, basis, rows.needs.weakness.max())
            work += search_leaves(
                search,
                rows.leaves,
                Radii.of(down),
                columns.leaves,
                Radii.of(across),
                budget - work,
            )
            if work > budget:
                break
        return work

    def _groups(self, side: int, places: Integers, strides: Strides, basis: Basis) -> Iterator[_Group]:
        cores = Cores.of(self._sides[side].values, places, basis)
        needs = self._needs[side].of_cores(cores, strides.hop, basis.normalize)
        # A leaf is searched as far as its widest core needs, so the radius is one more coordinate.
        points = cores.features[:, : COARSE + 1].copy()
        points[:, COARSE] = np.minimum(2 * np.sqrt(needs.radii(cores, basis, 1e30)), 4)
        kinds = np.searchsorted(_WEAKNESSES, needs.weakness)
        for kind in np.flatnonzero(np.bincount(kinds)):
            own = np.flatnonzero(kinds == kind)
            own = own[leaf_order(points.take(own, axis=0), LANES)]
            yield _Group(Leaves.of(cores.take(own), strides.depth), Needs._make(each[own] for each in needs))


def _side(windows: Windows, lists: Shortlists, rules: Rules) -> Side:
    inverse = 1 / np.where(windows.missing[0], np.nan, windows.norm[0] if rules.normalize else 1.0)
    return Side(windows.values[0], windows.mean[0], windows.residue[0], inverse, lists)
