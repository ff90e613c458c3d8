"""What follows from each window's distance to every member of a collection.

MPdist (Gharghabi and others, "Matrix Profile XII", 2018) is a low rank among two members' distances to each
other. A window's greatest distance is its radius as a consensus motif (Kamgar and others, "Matrix Profile
XV", 2019), and its least says how odd it is. Snippets (Imani and others, "Matrix Profile XIII", 2018) are
the members that are near to most others.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.cpu.by_member import nearest_by_member
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Floats, Integers, Rules
from dmp.model.members import Members

# A task takes two groups of whole members. Its memory is the rows of one times the members of the other.
GROUP_POINTS, GROUP_MEMBERS = 2**15, 64


class Reach(NamedTuple):
    """For each of some rows, the least and the greatest distance to another member: inf and -inf if none."""

    start: int
    nearest: Floats
    radius: Floats


class Compared(NamedTuple):
    """Two groups: the MPdist of each member of the first to each of the second, and the reach of both."""

    mpdist: Floats
    reaches: tuple[Reach, ...]


def groups_of(members: Members) -> Iterator[range]:
    """The numbers of consecutive members."""
    first = 0
    while first < len(members):
        stop = int(members.bounds.searchsorted(members.bounds[first] + GROUP_POINTS, "right")) - 1
        yield (group := range(first, min(max(stop, first + 1), first + GROUP_MEMBERS)))
        first = group.stop


def compare_groups(
    rows: Block, columns: Block, own: Integers, other: Integers, rules: Rules, fraction: float
) -> Compared:
    """`own` and `other` are the bounds of the members in each block. The last ones may have no window."""
    by_row, by_column = nearest_by_member(rows, columns, rules)
    mpdist = np.full((len(own) - 1, len(other) - 1), np.inf)
    pooled = np.empty(np.diff(own).max() + np.diff(other).max())
    _mpdists(by_row, by_column, own - own[0], other - other[0], fraction, pooled, mpdist)
    reaches = tuple(
        Reach(block.start, found.min(axis=0), found.max(axis=0, where=found < np.inf, initial=-np.inf))
        for block, found in ((rows, by_row), (columns, by_column))
    )
    return Compared(mpdist, reaches)


@kernel
def _mpdists(
    by_row: Floats,
    by_column: Floats,
    own: Integers,
    other: Integers,
    fraction: float,
    pooled: Floats,
    mpdist: Floats,
) -> None:
    for a in range(len(by_column)):
        for b in range(len(by_row)):
            count = 0
            for distances in (by_row[b, own[a] : own[a + 1]], by_column[a, other[b] : other[b + 1]]):
                for distance in distances:
                    pooled[count] = distance
                    count += distance < np.inf
            rank = int(np.ceil(fraction * (own[a + 1] - own[a] + other[b + 1] - other[b])))
            if count:
                mpdist[a, b] = _select(pooled, count, min(rank, count - 1))


@inlined
def _select(values: Floats, count: int, rank: int) -> float:
    """Hoare's selection, in place."""
    low, high = 0, count - 1
    while low < high:
        pivot, left, right = values[(low + high) // 2], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < rank else low, right if rank < left else high
    return float(values[rank])


def oddness(mpdists: Floats, discords: Floats) -> tuple[Floats, Floats]:
    """Each member's median MPdist to the others, and its score, which is about 1 for a usual member.

    A member may be odd throughout, which MPdist shows, or in one place, which its farthest window does.
    """
    others = np.ma.masked_invalid(mpdists + np.diag(np.full(len(mpdists), np.nan)))
    typical = np.ma.median(others, axis=1).filled(np.nan)
    known, scores = np.isfinite(typical) & np.isfinite(discords), np.full(len(mpdists), np.nan)
    for measure in (typical, discords) if known.any() else ():
        # Where most members are copies, the mean is all that there is to measure by.
        usual = np.median(measure[known]) or measure[known].mean() or 1.0
        scores[known] = np.fmax(scores[known], measure[known] / usual)
    return typical, scores


def covering(mpdists: Floats, count: int) -> tuple[list[int], Integers]:
    """Choose the candidates that most lower the sum of each member's distance to its nearest choice.

    `mpdists` is shaped (candidate, member). With the choices comes each member's rank among them, or -1.
    """
    known = np.isfinite(mpdists)
    ceiling = 2 * mpdists.max(where=known, initial=0) + 1
    nearest, owner, chosen = np.full(mpdists.shape[1], ceiling), np.full(mpdists.shape[1], -1), list[int]()
    while len(chosen) < count:
        gains = (nearest - np.minimum(mpdists, nearest)).sum(axis=1)
        if not gains.any():
            break
        chosen.append(best := int(gains.argmax()))
        owner[mpdists[best] < nearest] = len(chosen) - 1
        nearest = np.minimum(nearest, mpdists[best])
    return chosen, owner
