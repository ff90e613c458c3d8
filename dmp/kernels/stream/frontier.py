"""What the short path keeps from one append to the next."""

import math

import numpy as np

from dmp.kernels.cpu.network import WIRES, block_merges
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.measure import measure
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Block, Floats, Integers, Rules
from dmp.kernels.stream.harvest import Harvest, gather
from dmp.kernels.stream.sweep import LANES, PATCH, UNKNOWN, Diagonals, Sorting, sweep_many, sweep_one
from dmp.kernels.stream.terms import Terms, add_points
from dmp.kernels.vectors import aligned_zeros
from dmp.kernels.windows import MARGIN, cache_friendly

# The most rows in one append. Beyond this a tile's faster loop repays its dot products.
MAX_ROWS = 2**10
# The error allowed in a key, as (floor, slope). They are a tile's: see `cpu.single` and `cpu.multi`.
_LIMITS, _LIMITS_UNDER_A_ROOT = (2e-10, 0.0), (8e-12, 1.3e-6)


class Frontier:
    """The last pair on every diagonal, with the terms and the bars of the windows in reach.

    It starts from a block of `history`, and has `room` for so many more points. A row is offered only what
    beats its `ceiling`, shaped (row, subspace size). With `sides`, a new row's earlier partners set none.
    """

    def __init__(self, history: Block, ceiling: Floats, room: int, rules: Rules, sides: bool) -> None:
        self._rules, self._sides, self._first = rules, sides, history.start
        points, dimensions = history.values.shape
        self._filled = 0
        self._capacity: int = MARGIN + points + room
        self._terms = Terms.empty(dimensions, self._capacity)
        self._metric, self._measurable = self._terms.metric(rules), self._terms.measurable()
        self._diagonals = _diagonals(self._terms, rules)
        self._sorting = _sorting(dimensions, rules) if dimensions > 1 else None
        self._by_column = _shortlists(ceiling, self._terms.present.shape[1], rules)
        self._by_row = Shortlists.of(np.ones(MAX_ROWS * dimensions, bool), rules.neighbors)
        self._harvest = Harvest.empty(self._capacity + MAX_ROWS, dimensions, rules.neighbors)
        self._add(np.full((MARGIN, dimensions), np.nan))
        self._add(history.values)

    @property
    def room(self) -> int:
        return self._capacity - self._filled

    def extend(self, points: Floats) -> tuple[Integers, Partial, Partial]:
        """Take points that complete from one to `MAX_ROWS` windows.

        Returns the old rows that have a new partner and then the new rows, the later partners of all of
        these, and the earlier ones of the new. They are valid until the next call.
        """
        rules, harvest = self._rules, self._harvest
        start = max(self._filled - rules.window + 1, MARGIN)
        self._add(points)
        stop = self._filled - rules.window + 1
        arguments = self._diagonals, start, stop, self._by_row, self._by_column
        if self._sorting:
            sweep_many(self._metric, *arguments, self._sorting)
        else:
            sweep_one(self._metric, *arguments)
        # A lone partner is measured as it is gathered, which spares a single point a tenth of its time.
        values, alone = self._terms.covariance.values, not self._sorting and rules.neighbors == 1
        how = self._first, self._sides, rules.window if alone else 0, rules.normalize
        count = gather(self._diagonals.offered, *arguments[1:], values, *how, harvest)
        total = count + stop - start
        distance, neighbor = harvest.distance[:total], harvest.neighbor[:total]
        if not alone:
            partners, rows = np.maximum(neighbor - self._first, -1), harvest.rows[:total] - self._first
            distance, neighbor = measure(self._measurable, self._measurable, partners, rules, rows)
            neighbor[neighbor >= 0] += self._first
        later, earlier = (
            Partial(distance[:count], neighbor[:count]),
            Partial(distance[count:], neighbor[count:]),
        )
        return harvest.rows[:count], later, earlier

    def _add(self, points: Floats) -> None:
        assert len(points) <= self.room
        rules, points = self._rules, np.array(points, order="C")
        add_points(self._terms, points, self._filled, rules.window, rules.normalize, rules.flat == "match")
        self._filled += len(points)


def _diagonals(terms: Terms, rules: Rules) -> Diagonals:
    assert rules.exclusion is not None
    dimensions, places = terms.present.shape
    farthest = places if rules.history is None else min(rules.history, places)
    strips = farthest // LANES + 1
    carried = aligned_zeros(strips * dimensions * 2 * LANES, np.float64).reshape(strips, dimensions, 2, LANES)
    carried[:, :, 1] = UNKNOWN
    floor, slope = _LIMITS_UNDER_A_ROOT if dimensions > 1 and rules.normalize else _LIMITS
    return Diagonals(
        carried,
        terms.discount,
        terms.most_discount,
        blinds=np.repeat([np.inf, 0], LANES),
        offered=np.zeros(places // LANES + 1, bool),
        nearest=rules.exclusion + 1,
        farthest=farthest,
        floor=floor,
        slope=slope,
        nearer=1.0 if rules.normalize else -1.0,
    )


def _sorting(dimensions: int, rules: Rules) -> Sorting:
    fixed = len(rules.include)
    blocks = math.ceil((dimensions - fixed) / WIRES)
    ranks = [*range(fixed), *range(fixed, dimensions)[:: -1 if rules.worst_first else 1]]
    wires = np.full((fixed + blocks * WIRES, cache_friendly(PATCH * LANES)), np.inf)
    order = rules.included_first(range(dimensions))
    return Sorting(wires, np.array(order), fixed, block_merges(blocks), np.array(ranks))


def _shortlists(ceiling: Floats, places: int, rules: Rules) -> Shortlists:
    """Lists that are full of the keys of these distances, and have no partners."""
    rows, dimensions = ceiling.shape
    roots = ceiling.T / (math.sqrt(2 * rules.window) if rules.normalize else 1)
    keys = roots**2 if dimensions == 1 else roots * np.arange(1, dimensions + 1)[:, None]
    lists = Shortlists.of(np.ones(dimensions * places, bool), rules.neighbors)
    lists.keys.reshape(dimensions, places, -1)[:, MARGIN : MARGIN + rows] = keys[..., None]
    lists.worst[:] = lists.keys[:, -1]
    return lists
