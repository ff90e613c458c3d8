"""Which pairs of a tile count."""

from typing import NamedTuple, Self

from dmp.kernels.rules import Block, Rules


class Region(NamedTuple):
    """The pairs (i, j) of a tile with `lowest <= j - i <= highest`, counting from the tile's own corner."""

    rows: int
    columns: int
    lowest: int
    highest: int

    @classmethod
    def of(cls, rows: Block, columns: Block, rules: Rules) -> Self:
        height, width = (len(block.values) - rules.window + 1 for block in (rows, columns))
        lowest, highest, lag = 1 - height, width - 1, columns.start - rows.start
        if rules.exclusion is not None:
            lowest = max(lowest, rules.exclusion + 1 - lag)
        if rules.history is not None:
            highest = min(highest, rules.history - lag)
        return cls(height, width, lowest, highest)

    @property
    def diagonals(self) -> int:
        return max(self.highest - self.lowest + 1, 0)

    def transposed(self) -> "Region":
        return Region(self.columns, self.rows, -self.highest, -self.lowest)
