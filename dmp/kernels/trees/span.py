"""A series as the tree kernels see it."""

from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.rules import Flags, Floats, Rules
from dmp.kernels.windows import MARGIN, describe


def with_margins(points: int) -> Floats:
    """Room for a series, with NaN on both sides for the vectors that hang over its ends."""
    return np.full(points + 2 * MARGIN, np.nan)[MARGIN:-MARGIN]


class Span(NamedTuple):
    """Consecutive rows from row `first`, described as in `Windows`. Every array begins at that row."""

    first: int
    values: Floats
    mean: Floats
    residue: Floats
    norm: Floats
    flat: Flags
    varying: Flags

    @classmethod
    def of(cls, series: Floats, rows: range, rules: Rules) -> Self:
        windows = describe(series[rows.start : rows.stop + rules.window - 1, None], rules)
        values, mean, residue, norm = (array[0, MARGIN:] for array in windows[:4])
        missing, flat = (flags[0, MARGIN : MARGIN + len(rows)] for flags in windows[4:])
        return cls(rows.start, values, mean, residue, norm, flat, ~(missing | flat))
