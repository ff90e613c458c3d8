"""A self-join that takes a few windows at a time, and keeps its recurrences from one append to the next."""

import math

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.cpu.network import SortingNetwork
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.measure import measure
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Flags, Floats, Integers, Rules
from dmp.kernels.stream.collect import Collected, collect
from dmp.kernels.stream.sweep import LANES, PATCH, Diagonals, NewRows, sweep_many, sweep_one
from dmp.kernels.stream.terms import StreamTerms, add_points
from dmp.kernels.windows import MARGIN

# The most rows in one append. Beyond this a tile's faster loop repays its dot products.
MAX_ROWS = 2**10


class IncrementalJoin:
    """The last pair on every diagonal, with the terms and the thresholds of the windows in reach.

    It starts from a block of `history`, and has `room` for so many more rows. A row is offered only what
    beats its `ceiling`, shaped (row, subspace size). With `sides`, a new row's earlier partners set none.
    """

    def __init__(self, history: Block, ceiling: Floats, room: int, rules: Rules, sides: bool) -> None:
        self._rules, self._sides, self._first = rules, sides, history.start
        points, dimensions = history.values.shape
        self._filled = 0
        self._capacity: int = MARGIN + points + room
        self._terms = terms = StreamTerms.empty(dimensions, self._capacity)
        self._metric, self._measurable = terms.metric(rules), terms.measurable()
        self._diagonals = Diagonals.of(terms.discount, terms.leg_discount, rules)
        self._network = SortingNetwork.of(dimensions, rules, PATCH * LANES, np.float64)
        self._by_column = _shortlists(ceiling, terms.present.shape[1], rules)
        self._by_row = Shortlists.of(np.ones(MAX_ROWS * dimensions, bool), rules.neighbors)
        self._found = Collected.empty(history.start, self._capacity + MAX_ROWS, dimensions, rules.neighbors)
        margin = (MARGIN, 0), (0, 0)
        self._add(np.pad(history.values, margin), np.pad(history.valid, margin))

    @property
    def room(self) -> int:
        return self._capacity - self._filled

    def extend(self, block: Block) -> tuple[Integers, Partial, Partial]:
        """Take the next rows, from one to `MAX_ROWS` of them.

        Returns the old rows that have a new partner and then the new rows, the later partners of all of
        these, and the earlier ones of the new. They are valid until the next call.
        """
        rules, found, values = self._rules, self._found, self._terms.covariance.values
        start = self._filled - rules.window + 1
        self._add(block.values[rules.window - 1 :], block.valid)
        new = NewRows(start, start + len(block.valid), self._by_row, self._by_column)
        if len(values) > 1:
            sweep_many(self._metric, self._diagonals, new, self._network)
        else:
            sweep_one(self._metric, self._diagonals, new)
        # A lone partner is measured as it is collected, which spares a single point a tenth of its time.
        window = rules.window if len(values) == rules.neighbors == 1 else 0
        count = collect(self._diagonals.offered, new, values, self._sides, window, rules.normalize, found)
        total = count + len(block.valid)
        distance, neighbor = found.distance[:total], found.neighbor[:total]
        if not window:
            partners, rows = np.maximum(neighbor - self._first, -1), found.rows[:total] - self._first
            distance, neighbor = measure(self._measurable, self._measurable, partners, rules, rows)
            neighbor[neighbor >= 0] += self._first
        later = Partial(distance[:count], neighbor[:count])
        return found.rows[:count], later, Partial(distance[count:], neighbor[count:])

    def _add(self, points: Floats, valid: Flags) -> None:
        assert len(points) <= self.room
        rules = self._rules
        how = self._filled, rules.window, rules.normalize, rules.flat == "match"
        add_points(self._terms, points.copy(), valid.copy(), *how)  # Copies have the one compiled layout.
        self._filled += len(points)


def _shortlists(ceiling: Floats, places: int, rules: Rules) -> Shortlists:
    """Lists that are full of the keys of these distances, and have no partners."""
    rows, dimensions = ceiling.shape
    roots = ceiling.T / (math.sqrt(2 * rules.window) if rules.normalize else 1)
    keys = roots**2 if dimensions == 1 else roots * np.arange(1, dimensions + 1)[:, None]
    lists = Shortlists.of(np.ones(dimensions * places, bool), rules.neighbors)
    lists.keys.reshape(dimensions, places, -1)[:, MARGIN : MARGIN + rows] = keys[..., None]
    lists.worst[:] = lists.keys[:, -1]
    return lists
