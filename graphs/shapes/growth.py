"""The tiles that are left of a self-join whose first rows have been joined with one another.

known ▼
.  .  0  1        Blocks lie where they would in the whole join, so each is still one chunk of the profile.
   .  2  3        Tiles of the column in which `known` falls begin there, and no pair is run twice.
      4  5
         6
"""

from dataclasses import dataclass, replace

from .tiling import Tile, Tiling


@dataclass(frozen=True)
class GrownTiling(Tiling):
    """Its tiles have the pairs with a window from row `known` on. The other pairs count as done."""

    known: int = 0

    def sides_of(self, tile: Tile) -> tuple[range, range]:
        rows, columns = super().sides_of(tile)
        return rows, range(max(columns.start, self.known), columns.stop)

    def pairs_in(self, tile: Tile) -> int:
        return self._pairs_between(*self.sides_of(tile))

    def pairs_before(self, position: int) -> int:
        tile = next(self.tiles_from(position), None)
        if tile is None:
            return self.pairs
        rows, columns = self.sides_of(tile)
        in_row = self._pairs_between(rows, range(columns.start, self.columns))
        below = self._pairs_between(range(rows.stop, self.rows), range(self.known, self.columns))
        return self.pairs - in_row - below

    def _columns_in_row(self, row: int) -> range:
        columns = super()._columns_in_row(row)
        return range(max(columns.start, self.known // self.side), columns.stop)

    def _tiles_above(self, row: int) -> int:
        whole_blocks = self.known // self.side
        done = replace(self, rows=whole_blocks * self.side, columns=whole_blocks * self.side)
        return super()._tiles_above(row) - Tiling._tiles_above(done, min(row, whole_blocks))
