"""What the scheduler counts of a job's tasks. Its size depends on neither the tiles nor the time taken."""

from collections import deque
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dmp.graphs.shapes.tiling import Tile, Tiling
from dmp.plot.extremes import Floats
from dmp.progress.dashboard.envelope import Envelope
from dmp.progress.snapshot import Snapshot

# The most cells along a side of the map: about a third of its pixels.
CELLS = 96
# A worker's rate is that of the last few stretches of this length.
STRETCH_SECONDS, STRETCHES = 15, 4


class Kind(IntEnum):
    """Who did a tile. EARLIER is work that is committed, and that this scheduler did not see done."""

    CPU = 0
    GPU = 1
    EARLIER = 2


class TileMap:
    """Pairs done, by kind of worker, in cells that are each a square of whole tiles."""

    def __init__(self, tiling: Tiling) -> None:
        self.tiling = tiling
        self.tiles_across = -(-max(tiling.rows, tiling.columns) // (CELLS * tiling.side))
        self.cells = replace(tiling, side=tiling.side * self.tiles_across)
        self.shape = (self.cells.blocks, -(-tiling.columns // self.cells.side))
        self._done = np.zeros((2, *self.shape))
        self.count = 0

    def add(self, tile: Tile, kind: Kind) -> None:
        """A tile that is run twice cannot overfill its cell."""
        pairs, cell = self.tiling.pairs_in(tile), Tile(*(block // self.tiles_across for block in tile))
        done = self._done[:, cell.row, cell.column]
        done[kind] += min(pairs, self.cells.pairs_in(cell) - done[0] - done[1])
        self.count += 1

    def shares(self, position: int) -> Floats:
        """Of each cell's pairs, shaped (kind, row, column), and NaN where a cell has none."""
        earlier = np.maximum(self._committed(position) - self._done.sum(axis=0), 0)
        pairs: Floats = np.concatenate([self._done, [earlier]])
        return pairs / np.where(self._pairs > 0, self._pairs, np.nan)

    @cached_property
    def _pairs(self) -> Floats:
        pairs = np.zeros(self.shape)
        for cell in self.cells.tiles_from(0):
            pairs[cell] = self.cells.pairs_in(cell)
        return pairs

    def _committed(self, position: int) -> Floats:
        """Tiles are committed row by row, so only one row of cells can be partly so."""
        pairs = self._pairs.copy()
        if tile := next(self.tiling.tiles_from(position), None):
            rows, columns = self.tiling.rows_of(tile.row), self.tiling.columns_of(tile.column)
            above = replace(self.cells, rows=rows.start)
            left = replace(self.cells, rows=rows.stop, columns=columns.start)
            both = replace(above, columns=columns.start)
            row = tile.row // self.tiles_across
            for column in np.flatnonzero(pairs[row]).tolist():
                cell = Tile(row, column)
                pairs[cell] = above.pairs_in(cell) + left.pairs_in(cell) - both.pairs_in(cell)
            pairs[row + 1 :] = 0
        return pairs


class _Total(NamedTuple):
    time: float
    amount: int


class Pace:
    """A worker's recent rate, by its own clock."""

    def __init__(self, name: str, kind: Kind, start: float) -> None:
        self.name, self.kind = name, kind
        self._now = _Total(start, 0)
        self._before = deque([self._now], maxlen=STRETCHES)

    def add(self, amount: int, stop: float) -> None:
        if self._now.time - self._before[-1].time > STRETCH_SECONDS:
            self._before.append(self._now)
        self._now = _Total(max(stop, self._now.time), self._now.amount + amount)

    @property
    def rate(self) -> float:
        seconds = self._now.time - self._before[0].time
        return (self._now.amount - self._before[0].amount) / seconds if seconds > 0 else 0.0


@dataclass
class Entry:
    """One job on the page. By workers' addresses, `pairs` has rates of tiles, and `tasks` of the rest."""

    client: str
    snapshot: Snapshot
    token: str = ""
    profile: Envelope | None = None
    tiles: TileMap | None = None
    pairs: dict[str, Pace] = field(default_factory=dict)
    tasks: dict[str, Pace] = field(default_factory=dict)
