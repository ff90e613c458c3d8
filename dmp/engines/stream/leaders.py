"""A stream's top motif and discord, among the rows in memory and those that have left it."""

from typing import Any, NamedTuple, Self

import numpy as np

from dmp.engines.join import Join
from dmp.engines.partials import from_arrays
from dmp.engines.stream.held import Held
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
    """`record` is what a store keeps of it: the top two of the rows `before` some row.

    `top` is those of the whole stream. It is the same object for as long as they lead.
    """

    def __init__(self, join: Join, arrays: Arrays, record: Any) -> None:
        self._join, self._before = join, record["before"] if record else 0
        self._final = self._leaders(arrays, (record["motif"], record["discord"]) if record else (-1, -1))
        self._pairs: tuple[int, ...] = ()
        self.top = self._final

    @property
    def record(self) -> dict[str, int]:
        motif, discord = (leader.row if leader else -1 for leader in self._final)
        return {"before": self._before, "motif": motif, "discord": discord}

    def watch(self, held: Held, source: Arrays) -> None:
        """Follow the rows of `held`. Any before them that have not been ranked are read from `source`."""
        join, window = self._join, self._join.rules.window
        while (start := self._before) < held.first_row:
            stop = min(start + max(SCAN_VALUES // join.dimensions, 1), held.first_row)
            (nearest,) = from_arrays(join, source.read(["distance", "index"], start, stop))
            ranking = Ranking(nearest, join.points(source, "series", start, stop + window - 1), start, window)
            found = self._leaders(source, ranking.update(np.arange(start, stop), stop)[::2])
            self._final, self._before = _better(self._final, found), stop
        self._held, self._pairs = held, ()
        self._ranking = Ranking(held.partials[0], held.values_from(held.first_row), held.first_row, window)
        self.update(np.arange(held.first_row, held.rows))

    def update(self, changed: Integers) -> None:
        pairs = self._ranking.update(changed, self._held.rows)
        if pairs != self._pairs:
            self._pairs, self.top = pairs, _better(self._final, self._leaders(self._held, pairs[::2]))

    def _leaders(self, arrays: Arrays, rows: tuple[int, ...]) -> Top:
        motif, discord = (None if row < 0 else Leader.of(self._join, arrays, row) for row in rows)
        return motif, discord


def _better(earlier: Top, later: Top) -> Top:
    """Ties go to the earlier row."""
    motifs, discords = (filter(None, pair) for pair in zip(earlier, later, strict=True))
    return (
        min(motifs, key=lambda leader: leader.distance, default=None),
        max(discords, key=lambda leader: leader.distance, default=None),
    )
