"""A stream's top motif and discord, among the rows in memory and those that have left it."""

from typing import Any, NamedTuple, Self

import numpy as np

from dmp.engines.join import Join
from dmp.engines.partials import from_arrays
from dmp.engines.stream.held import Held
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.stream import Ranking
from dmp.store.layout import Array, Arrays

# Rows that are read at once, when a stored join is opened with most of its rows out of reach.
SCAN_VALUES = 2**20


class Leader(NamedTuple):
    """A row and its neighbour, with the windows and times of both, which may leave memory."""

    row: int
    neighbor: int
    distance: float
    own: Floats
    other: Floats
    times: Array | None

    @classmethod
    def of(cls, join: Join, arrays: Arrays, row: int) -> Self:
        distance, neighbor = (
            array.reshape(join.dimensions, -1).item(-1, 0)
            for array in arrays.read(["distance", "index"], row, row + 1)
        )
        pair, window = (row, neighbor), join.rules.window
        own, other = (join.points(arrays, "series", at, at + window).copy() for at in pair)
        timed = join.layout.series.time_dtype
        times = np.concatenate([arrays.read(["time"], at, at + 1)[0] for at in pair]) if timed else None
        return cls(row, neighbor, distance, own, other, times)


Top = tuple[Leader | None, Leader | None]


class Leaders:
    """`record` is what a store keeps of it: the top two of the rows `before` some row."""

    def __init__(self, join: Join, arrays: Arrays, record: Any) -> None:
        self._join, self._before = join, record["before"] if record else 0
        rows = (record["motif"], record["discord"]) if record else (None, None)
        self._final = self._leaders(arrays, rows)
        self._current: Top = None, None

    @property
    def record(self) -> dict[str, int | None]:
        motif, discord = (leader and leader.row for leader in self._final)
        return {"before": self._before, "motif": motif, "discord": discord}

    def watch(self, held: Held, source: Arrays) -> None:
        """Follow the rows of `held`. Any before them that have not been ranked are read from `source`."""
        join, window = self._join, self._join.rules.window
        while (start := self._before) < held.first_row:
            stop = min(start + max(SCAN_VALUES // join.dimensions, 1), held.first_row)
            (nearest,) = from_arrays(join, source.read(["distance", "index"], start, stop))
            points = join.points(source, "series", start, stop + window - 1)
            found = self._leaders(source, _ranked(nearest, points, range(start, stop), window).top())
            self._final, self._before = _better(self._final, found), stop
        self._held, rows = held, range(held.first_row, held.rows)
        self._ranking = _ranked(held.partials[0], held.values_from(held.first_row), rows, window)

    def update(self, changed: Integers) -> None:
        self._ranking.update(changed, self._held.rows)

    def top(self) -> Top:
        """A leader is the same object for as long as it leads."""
        motif, discord = map(self._renewed, self._current, self._ranking.top())
        self._current = motif, discord
        return _better(self._final, self._current)

    def _renewed(self, leader: Leader | None, row: int | None) -> Leader | None:
        if row is None:
            return None
        neighbor = self._held.partials[0].neighbor[row - self._held.first_row, -1, 0]
        return leader if leader and leader[:2] == (row, neighbor) else Leader.of(self._join, self._held, row)

    def _leaders(self, arrays: Arrays, rows: tuple[int | None, int | None]) -> Top:
        motif, discord = (None if row is None else Leader.of(self._join, arrays, row) for row in rows)
        return motif, discord


def _ranked(nearest: Partial, points: Floats, rows: range, window: int) -> Ranking:
    ranking = Ranking(nearest, points, rows.start, window)
    ranking.update(np.arange(rows.start, rows.stop), rows.stop)
    return ranking


def _better(earlier: Top, later: Top) -> Top:
    """Ties go to the earlier row."""
    motifs, discords = (filter(None, pair) for pair in zip(earlier, later, strict=True))
    return (
        min(motifs, key=lambda leader: leader.distance, default=None),
        max(discords, key=lambda leader: leader.distance, default=None),
    )
