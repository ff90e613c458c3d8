"""What a job learns of its data on the way, and the warnings that follow."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from dmp.kernels.partial import Partial
from dmp.model.join import Join
from dmp.model.layout import Arrays


@dataclass(frozen=True)
class RowCounts:
    """Counts of finished rows: those with a neighbour, and those that are not flat but have a flat one."""

    matched_rows: int = 0
    capped_rows: int = 0

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(self.matched_rows + other.matched_rows, self.capped_rows + other.capped_rows)

    @classmethod
    def restore(cls, recorded: Mapping[str, Any]) -> Self:
        return cls(*(recorded.get(field.name, 0) for field in fields(cls)))

    @classmethod
    def of_block(cls, join: Join, inputs: Arrays, block: int, final: Partial) -> Self:
        return cls(int((final.neighbor[:, 0, 0] >= 0).sum()), _count_capped(join, inputs, block, final))

    def warnings(self, join: Join) -> Iterator[str]:
        if not self.matched_rows:
            yield f"No window has a match, so every distance is inf: {_why_unmatched(join)}."
        if self.capped_rows:
            yield (
                f"Flat windows are the nearest neighbours of {self.capped_rows:,} rows that are not flat, "
                f"which caps distances at {math.sqrt(join.rules.window):.4g} and can hide discords; "
                'if they are gaps or a stuck sensor, pass flat="missing".'
            )


def constant_warnings(join: Join, constant: tuple[int, ...]) -> Iterator[str]:
    if constant and join.dimensions > 1:
        columns = join.layout.series.columns
        names = ", ".join(repr(columns[at] if columns else at) for at in constant)
        subject = f"Dimensions {names} are" if len(constant) > 1 else f"Dimension {names} is"
        yield f"{subject} constant, which tells no two windows apart; choose the others with columns=."


def _count_capped(join: Join, inputs: Arrays, block: int, final: Partial) -> int:
    rules, tiling = join.rules, join.tiling
    if not rules.normalize or rules.flat == "missing":
        return 0
    # A correlation of one half gives this distance too, so the windows themselves must confirm it.
    row, size, rank = np.nonzero(final.distance == math.sqrt(rules.window))
    if not len(row):
        return 0
    varying = ~join.block(inputs, "series", tiling.rows_of(block)).flat()
    neighbor, suspect = final.neighbor[row, size, rank], np.count_nonzero(varying, axis=1)[row] > 0
    row, neighbor = row[suspect], neighbor[suspect]
    capped = np.zeros(len(varying), bool)
    for number in np.unique(neighbor // tiling.side).tolist():
        partners = join.block(inputs, join.layout.partner, tiling.columns_of(number))
        here = neighbor // tiling.side == number
        flat = partners.flat()[neighbor[here] - partners.start]
        capped[row[here][(flat & varying[row[here]]).any(axis=1)]] = True
    return int(capped.sum())


def _why_unmatched(join: Join) -> str:
    rules, rows = join.rules, join.layout.rows
    if rules.across:
        return "across=True needs two members that each have a valid window"
    if rules.exclusion is not None and rows - 1 <= rules.exclusion:
        return (
            f"no two of the series' {rows:,} windows are more than exclusion={rules.exclusion} apart, "
            "so it needs a shorter window or a smaller exclusion"
        )
    if not join.tiling.pairs:
        return f"history={rules.history} does not reach past exclusion={rules.exclusion}"
    masks = ", or a masked point or a gap" if join.cleaning else ""
    flats = ', or a flat window, which flat="missing" leaves out' if rules.flat == "missing" else ""
    return f"each pair of windows has NaN or an infinity in it{masks}{flats}"
