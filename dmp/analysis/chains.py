"""Chains (Zhu and others, "Matrix Profile VII", 2017): patterns that drift a little each time they recur.

Two rows are linked when each is the other's nearest on that side. A row has at most one link each way.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmp.analysis.coverage import warn_if_missing
from dmp.analysis.joined import Indices, Joined
from dmp.analysis.options import separation_or, size_or_widest
from dmp.analysis.spacing import Taken
from dmp.analysis.subspace import flat_rows
from dmp.arguments import whole_number
from dmp.kernels.jit import kernel
from dmp.kernels.rules import Integers

Slots = NDArray[np.signedinteger[Any]]


def chains(
    joined: Joined,
    left: Indices,
    right: Indices,
    count: int,
    *,
    separation: int | None = None,
    dimensions: int | None = None,
) -> list[tuple[int, ...]]:
    """The rows of the longest chains, earliest first among equals, each `separation` from those before it."""
    count, separation = whole_number("count", count, 0), separation_or(joined.rules.window, separation)
    column, slots = size_or_widest(joined, dimensions) - 1, joined.number_per_row()
    warn_if_missing(joined, column + 1)
    _fill(slots, joined, right, column)
    for block in joined.ranges():
        flat = block.start + np.flatnonzero(flat_rows(joined, block.start, block.stop)[:, column])
        slots[flat] = flat
    for block in reversed(joined.ranges()):
        _count_back(slots, block.start, left(block.start, block.stop)[:, column, 0].copy())
    # Chains share no row, so one of length n rules out at most n·(2·separation - 1) others.
    heads, lengths = _longest(joined, slots, count * int(slots.max(initial=0)) * (2 * separation - 1))
    _fill(slots, joined, right, column)
    chosen: list[tuple[int, ...]] = []
    taken = Taken(separation, joined.continuity.members)
    for head, length in zip(heads.tolist(), lengths.tolist(), strict=True):
        if len(chosen) == count:
            break
        rows = np.fromiter(_follow(slots, head), np.int64, length)
        if taken.clear(rows).all():
            chosen.append(tuple(rows.tolist()))
            for row in chosen[-1]:
                taken.add(row)
    return chosen


def anchored_chain(
    joined: Joined, left: Indices, right: Indices, row: int, dimensions: int | None
) -> tuple[int, ...]:
    """The rows that are linked from one on, which is the first of them."""
    rows, column = [whole_number("anchor", row, 0, joined.rows - 1)], size_or_widest(joined, dimensions) - 1
    while (later := int(right(rows[-1], rows[-1] + 1)[0, column, 0])) >= 0:
        if left(later, later + 1)[0, column, 0] != rows[-1] or flat_rows(joined, later, later + 1)[0, column]:
            break
        rows.append(later)
    return tuple(rows)


def _fill(slots: Slots, joined: Joined, right: Indices, column: int) -> None:
    for block in joined.ranges():
        slots[block.start : block.stop] = right(block.start, block.stop)[:, column, 0]


@kernel
def _count_back(slots: Slots, start: int, earlier: Integers) -> None:
    """Pass each chain's length from its last row back to its first, in the one array.

    A slot holds its row's right neighbour until that links back, and then minus the length from there on.
    Once passed, it holds the length of the chain that begins at its row, or 0. A flat row, which has
    no links, begins by holding itself.
    """
    for at in range(len(earlier) - 1, -1, -1):
        row, before = start + at, earlier[at]
        length = max(-slots[row], 1)
        if before >= 0 and slots[before] == row and slots[row] != row:
            slots[before], length = -(length + 1), 0
        slots[row] = length


def _longest(joined: Joined, lengths: Slots, most: int) -> tuple[Integers, Slots]:
    heads = np.empty(0, np.int64)
    for block in joined.ranges():
        shortest = lengths[heads[-1]] if 0 < len(heads) == most else 1
        heads = np.append(heads, block.start + np.flatnonzero(lengths[block.start : block.stop] > shortest))
        heads = heads[np.argsort(-lengths[heads], kind="stable")[:most]]
    return heads, lengths[heads]


def _follow(right: Slots, row: int) -> Iterator[int]:
    while True:
        yield row
        row = int(right[row])
