"""The tiles of a join in one fixed order, counted in closed form and generated from any position."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple


class Tile(NamedTuple):
    """The pairs between two blocks, given by their numbers."""

    row: int
    column: int


@dataclass(frozen=True)
class Tiling:
    """Square tiles over `rows` by `columns` windows, ordered by row block and then by column block.

    A self-join has an `exclusion`. It counts the pairs with exclusion < column - row <= history,
    and has only the tiles from the diagonal to the far edge of that band.

    No tile touches a block after the block's own row of tiles, so blocks finish in order.
    """

    rows: int
    columns: int
    side: int
    exclusion: int | None = None
    history: int | None = None

    @property
    def blocks(self) -> int:
        return _ceil_divide(self.rows, self.side)

    @property
    def count(self) -> int:
        return self._tiles_above(self.blocks)

    @property
    def pairs(self) -> int:
        return self._pairs_between(range(self.rows), range(self.columns))

    def rows_of(self, block: int) -> range:
        return range(self.rows)[block * self.side : (block + 1) * self.side]

    def columns_of(self, block: int) -> range:
        return range(self.columns)[block * self.side : (block + 1) * self.side]

    def sides_of(self, tile: Tile) -> tuple[range, range]:
        """A tile's rows and its columns."""
        return self.rows_of(tile.row), self.columns_of(tile.column)

    def blocks_of(self, tile: Tile) -> set[int]:
        """The blocks of the profile that a tile has a partial for."""
        return {tile.row} if self.exclusion is None else set(tile)

    def tiles_of(self, block: int) -> list[Tile]:
        """The tiles that have a partial for a block."""
        above = () if self.exclusion is None else range(max(block + 1 - self._width, 0), block)
        return [Tile(row, block) for row in above] + [Tile(block, n) for n in self._columns_in_row(block)]

    def pairs_in(self, tile: Tile) -> int:
        row, column, side = tile.row * self.side, tile.column * self.side, self.side
        # Nearly every tile is whole, and GPUs finish thousands a second.
        if (
            row + side <= self.rows
            and column + side <= self.columns
            and (self.exclusion is None or column - row - side >= self.exclusion)
            and (self.history is None or column - row + side <= self.history)
        ):
            return side * side
        return self._pairs_between(self.rows_of(tile.row), self.columns_of(tile.column))

    def tiles_from(self, position: int) -> Iterator[Tile]:
        first = self.blocks_finished(position)
        skipped = position - self._tiles_above(first)
        for row in range(first, self.blocks):
            for column in self._columns_in_row(row)[skipped if row == first else 0 :]:
                yield Tile(row, column)

    def blocks_finished(self, position: int) -> int:
        """How many blocks need no tile from `position` on."""
        return bisect_right(range(1, self.blocks + 1), position, key=self._tiles_above)

    def pairs_before(self, position: int) -> int:
        tile = next(self.tiles_from(position), None)
        if tile is None:
            return self.pairs
        rows, columns = self.rows_of(tile.row), self.columns_of(tile.column)
        above = self._pairs_between(range(rows.start), range(self.columns))
        return above + self._pairs_between(rows, range(columns.start))

    @property
    def _width(self) -> int:
        """The most tiles in one row."""
        across = _ceil_divide(self.columns, self.side)
        return across if self.history is None else min(across, _ceil_divide(self.history, self.side) + 1)

    def _columns_in_row(self, row: int) -> range:
        if self.exclusion is None:
            return range(self._width)
        return range(row, min(row + self._width, self.blocks))

    def _tiles_above(self, row: int) -> int:
        beyond_edge = 0 if self.exclusion is None else _triangle(row + self._width - 1 - self.blocks)
        return row * self._width - beyond_edge

    def _pairs_between(self, rows: range, columns: range) -> int:
        if self.exclusion is None:
            return len(rows) * len(columns)
        too_far = 0 if self.history is None else _pairs_beyond(self.history, rows, columns)
        return max(0, _pairs_beyond(self.exclusion, rows, columns) - too_far)


def _pairs_beyond(lag: int, rows: range, columns: range) -> int:
    """How many pairs have column - row > lag, by inclusion and exclusion of four triangles."""

    def corner(row: int, column: int) -> int:
        return _triangle(column - row - lag - 1)

    return (
        corner(rows.start, columns.stop)
        - corner(rows.stop, columns.stop)
        - corner(rows.start, columns.start)
        + corner(rows.stop, columns.start)
    )


def _triangle(side: int) -> int:
    return max(side, 0) * (side + 1) // 2


def _ceil_divide(count: int, size: int) -> int:
    return -(-count // size)
