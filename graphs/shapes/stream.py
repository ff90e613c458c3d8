"""The tiles that new rows add to a self-join.

old blocks   new blocks
  .  .  .      0  1        A tile's column block is always new, so no pair is run twice,
     .  .      2  3        and each tile serves both of its blocks.
        .      4  5
               6  7
                  8
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from .tiling import Tile, Tiling


@dataclass(frozen=True)
class Extension(Tiling):
    """The pairs of a self-join that have a window from row `known` on.

    Old blocks keep their places as the series grows. New ones start at `known`, so that none is a sliver.
    """

    known: int = 0

    @property
    def reach(self) -> int:
        """The first row that a new one can be paired with."""
        return 0 if self.history is None else max(self.known - self.history, 0)

    @property
    def old_blocks(self) -> range:
        """Those in reach."""
        return range(self.reach // self.side if self.reach < self.known else self._first_new, self._first_new)

    @property
    def blocks(self) -> int:
        return self._block_of(self.rows - 1) + 1

    @cached_property
    def count(self) -> int:
        return sum(len(self._partners(block)) for block in range(self.old_blocks.start, self.blocks))

    @property
    def pairs(self) -> int:
        whole, known = (
            Tiling(n, n, self.side, self.exclusion, self.history) for n in (self.rows, self.known)
        )
        return whole.pairs - known.pairs

    def rows_of(self, block: int) -> range:
        if block < self._first_new:
            return range(max(block * self.side, self.reach), min((block + 1) * self.side, self.known))
        start = self.known + (block - self._first_new) * self.side
        return range(start, min(start + self.side, self.rows))

    def columns_of(self, block: int) -> range:
        return self.rows_of(block)

    def pairs_in(self, tile: Tile) -> int:
        return self._pairs_between(self.rows_of(tile.row), self.rows_of(tile.column))

    def tiles_from(self, position: int) -> Iterator[Tile]:
        blocks = range(self.old_blocks.start, self.blocks)
        return islice((Tile(row, column) for row in blocks for column in self._partners(row)), position, None)

    @property
    def _first_new(self) -> int:
        return -(-self.known // self.side)

    def _block_of(self, new_row: int) -> int:
        return self._first_new + (new_row - self.known) // self.side

    def _partners(self, block: int) -> range:
        last = self.rows - 1
        if self.history is not None:
            last = min(last, self.rows_of(block)[-1] + self.history)
        return range(max(block, self._first_new), self._block_of(last) + 1)
