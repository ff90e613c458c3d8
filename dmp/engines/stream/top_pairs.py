"""A stream's top motif and discord, among the rows in memory and those that have left it."""

from typing import Any, NamedTuple, Self

import numpy as np

from dmp.engines.stream.buffer import Buffer
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.stream import Ranking
from dmp.model.join import Join
from dmp.model.layout import TIME_OF, Array, Arrays
from dmp.model.partials import from_arrays

# Rows that are read at once, when a stored join is opened with most of its rows out of reach.
SCAN_VALUES = 2**20


class TopPair(NamedTuple):
    """A row and its neighbour, with the windows and times of both, which may leave memory."""

    row: int
    neighbor: int
    distance: float
    own: Floats
    other: Floats
    times: tuple[Array | None, ...]

    @classmethod
    def of(cls, join: Join, arrays: Arrays, row: int) -> Self:
        distance, neighbor = (
            array.reshape(join.dimensions, -1).item(-1, 0)
            for array in arrays.read(["distance", "index"], row, row + 1)
        )
        layout, window = join.layout, join.rules.window
        pair = ("series", row), (layout.partner, neighbor)
        own, other = (join.points(arrays, name, at, at + window).copy() for name, at in pair)
        times = tuple(
            arrays.read([TIME_OF[name]], at, at + 1)[0].copy() if layout.metadata[name].time_dtype else None
            for name, at in pair
        )
        return cls(row, neighbor, distance, own, other, times)


Top = tuple[TopPair | None, TopPair | None]


class TopPairs:
    """`record` is what a store keeps of it: the top two of the rows `before` some row.

    `top` is those of the whole stream. It is the same object for as long as they lead.
    """

    def __init__(self, join: Join, arrays: Arrays, record: Any) -> None:
        self._join, self._before = join, record["before"] if record else 0
        self._final = self._pairs_at(arrays, (record["motif"], record["discord"]) if record else (-1, -1))
        self._pairs: tuple[int, ...] = ()
        self.top = self._final

    @property
    def record(self) -> dict[str, int]:
        motif, discord = (pair.row if pair else -1 for pair in self._final)
        return {"before": self._before, "motif": motif, "discord": discord}

    def watch(self, buffer: Buffer, source: Arrays) -> None:
        """Follow the rows of `buffer`. Any before them that have not been ranked are read from `source`."""
        join, window = self._join, self._join.rules.window
        while (start := self._before) < buffer.first_row:
            stop = min(start + max(SCAN_VALUES // join.dimensions, 1), buffer.first_row)
            (nearest,) = from_arrays(join, source.read(["distance", "index"], start, stop))
            ranking = Ranking(
                nearest, join.points(source, "series", start, stop + window - 1), start, join.rules
            )
            found = self._pairs_at(source, ranking.update(np.arange(start, stop), stop)[::2])
            self._final, self._before = _better(self._final, found), stop
        self._buffer, self._pairs = buffer, ()
        self._ranking = Ranking(
            buffer.partials[0], buffer.values_from(buffer.first_row), buffer.first_row, join.rules
        )
        self.update(np.arange(buffer.first_row, buffer.rows))

    def update(self, changed: Integers) -> None:
        pairs = self._ranking.update(changed, self._buffer.rows)
        if pairs != self._pairs:
            self._pairs, self.top = pairs, _better(self._final, self._pairs_at(self._buffer, pairs[::2]))

    def _pairs_at(self, arrays: Arrays, rows: tuple[int, ...]) -> Top:
        motif, discord = (None if row < 0 else TopPair.of(self._join, arrays, row) for row in rows)
        return motif, discord


def _better(earlier: Top, later: Top) -> Top:
    """Ties go to the earlier row."""
    motifs, discords = (filter(None, pair) for pair in zip(earlier, later, strict=True))
    return (
        min(motifs, key=lambda pair: pair.distance, default=None),
        max(discords, key=lambda pair: pair.distance, default=None),
    )
