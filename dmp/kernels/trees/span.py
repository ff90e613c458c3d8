"""A series as the tree kernels see it: whole and bare, or a span of rows at a time with their statistics."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.rules import Flags, Floats, Rules
from dmp.kernels.windows import MARGIN, describe


def whole_series(blocks: Iterable[Block], points: int, rules: Rules) -> Block:
    """One block from those that cover a series, with NaN around it for vectors that hang over its ends."""
    values = np.full((points + 2 * MARGIN, 1), np.nan)[MARGIN:-MARGIN]
    whole = Block(0, values, np.zeros((points - rules.window + 1, 1), bool))
    for block in blocks:
        part = whole.part(range(block.start, block.start + len(block.valid)))
        part.values[:], part.valid[:] = block.values, block.valid
        if rules.flat == "missing" and not rules.normalize:
            # Plain walks, unlike the others, do not know a flat partner when they meet one.
            part.valid[block.flat()] = False
    return whole


class Varying(NamedTuple):
    """As much of a `Span` as its landmarks need."""

    first: int
    values: Floats
    varying: Flags


class Span(NamedTuple):
    """The `Windows` of consecutive rows from row `first`. A `varying` one is neither flat nor missing.

    Plain distance has no rule for flat windows, so there they count as varying.
    """

    first: int
    values: Floats
    mean: Floats
    residue: Floats
    norm: Floats
    flat: Flags
    varying: Flags

    @property
    def bare(self) -> Varying:
        return Varying(self.first, self.values, self.varying)

    @classmethod
    def of(cls, block: Block, rules: Rules) -> Self:
        windows = describe(block, rules)
        values, mean, residue, norm = (array[0, MARGIN:] for array in windows[:4])
        missing, flat = (flags[0, MARGIN : MARGIN + len(block.valid)] for flags in windows[4:])
        flat = flat & rules.normalize
        return cls(block.start, values, mean, residue, norm, flat, ~(missing | flat))
