"""A tile of a collection, as parts whose pairs any kernel can visit.

Kernels take a band of diagonals, and the valid windows of two blocks. In a collection the band holds only
within a member. So a tile is cut where one member ends, until each part lies within one member or between
different ones. Many short members would make many small parts. But pairs that are further apart than the
longest are never of one member, and nearer ones are told apart by a few passes that each leave members out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.partial import Partial, merge
from dmp.kernels.rules import Flags, Integers, Rules

# The partial of a tile's rows, and in a self-join that of its columns.
Sides = tuple[Partial, Partial | None]


class Part(NamedTuple):
    """The arguments of one call of a kernel."""

    rows: Block
    columns: Block
    rules: Rules


def parts_of(rows: Block, columns: Block, rules: Rules) -> Iterator[Part]:
    """Together they have every pair that counts, and no other. A pair may be in several."""
    own, other, exclusion = rows.member, columns.member, rules.exclusion
    # The valid windows of two members are a window apart, so a narrower zone excludes none of their pairs.
    is_plain = (
        exclusion is not None and exclusion < rules.window and rules.history is None and not rules.across
    )
    if own is None or other is None or exclusion is None or is_plain:
        yield Part(rows, columns, rules)
    elif own[-1] < other[0]:
        if rules.history is None:
            yield Part(rows, columns, replace(rules, exclusion=0))
    elif own[0] == other[-1]:
        if not rules.across:
            yield Part(rows, columns, rules)
    elif own[0] < other[-1]:
        yield from _by_passes(rows, columns, rules, own, other) or _by_halves(
            rows, columns, rules, own, other
        )


def assembled(rows: Block, columns: Block, rules: Rules, found: Sequence[tuple[Part, Sides]]) -> Sides:
    """A tile's partials, from those of its parts."""
    if len(found) == 1 and found[0][0].rows is rows and found[0][0].columns is columns:
        return found[0][1]
    sides = [
        Partial.empty(len(block.valid), block.valid.shape[1], rules.neighbors) for block in (rows, columns)
    ]
    for part, partials in found:
        for whole, block, piece, partial in zip(sides, (rows, columns), part[:2], partials, strict=True):
            assert partial
            inside = slice(piece.start - block.start, piece.rows.stop - block.start)
            known = Partial(whole.distance[inside], whole.neighbor[inside])
            known.distance[:], known.neighbor[:] = merge(known, partial)
    return sides[0], sides[1]


def _by_halves(rows: Block, columns: Block, rules: Rules, own: Integers, other: Integers) -> Iterator[Part]:
    seams = np.concatenate(
        [
            block.start
            + 1
            + np.flatnonzero((np.diff(member) > 0) & (member[1:] >= other[0]) & (member[:-1] <= own[-1]))
            for block, member in ((rows, own), (columns, other))
        ]
    )
    middle = (columns.start + rows.rows.stop) // 2
    cut = int(seams[abs(seams - middle).argmin()])
    (upper, lower), (left, right) = (_halves(block, cut) for block in (rows, columns))
    for down, across in ((upper, left), (upper, right), (lower, right)):
        if down and across:
            yield from parts_of(down, across, rules)


def _halves(block: Block, cut: int) -> list[Block | None]:
    at = max(cut - block.start, 0)
    return [block.part(rows) if rows else None for rows in (block.rows[:at], block.rows[at:])]


def _by_passes(rows: Block, columns: Block, rules: Rules, own: Integers, other: Integers) -> list[Part]:
    """None of them, unless they are cheaper than halves."""
    assert rules.exclusion is not None
    places = np.arange(rows.start, rows.rows.stop)
    last_of_member = columns.start + other.searchsorted(own, "right") - 1
    reach = int((last_of_member - places).max(where=own >= other[0], initial=0))
    if not rules.across:
        reach = min(reach, rules.exclusion if rules.history is None else rules.history)
    # Windows within reach of each other are at most so many members apart.
    apart = int(
        (other.take(places + reach - columns.start, mode="clip") - own)[places + reach >= columns.start].max(
            initial=0
        )
    )
    passes = 2 * apart.bit_length() if rules.history is None else apart + 1
    if 4 * passes >= own[-1] - other[0] or 4 * passes * reach >= len(own):
        return []
    if rules.history is not None:
        near = replace(rules, history=reach)
        return [
            Part(_only(rows, own % passes == turn), _only(columns, other % passes == turn), near)
            for turn in range(passes)
        ]
    near = replace(rules, exclusion=0, history=reach)
    # Two numbers that differ by less than 2ⁿ differ in one of their last n bits.
    return [Part(rows, columns, replace(rules, exclusion=reach))] + [
        Part(_only(rows, own >> bit & 1 == value), _only(columns, other >> bit & 1 != value), near)
        for bit in range(apart.bit_length())
        for value in (0, 1)
    ]


def _only(block: Block, kept: Flags) -> Block:
    return block._replace(valid=block.valid & kept[:, None])
