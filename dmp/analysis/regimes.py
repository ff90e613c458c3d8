"""Regimes by FLUSS (Gharghabi and others, "Matrix Profile VIII", 2017).

An arc joins each row to its neighbour. Few arcs cross the point where one behaviour gives way to another,
so the curve of their number has a valley there. A valley gets one cut, and a slope or a shelf none.
"""

from typing import NamedTuple

import numpy as np

from dmp.analysis.coverage import warn_if_missing
from dmp.analysis.joined import Joined
from dmp.analysis.options import separation_or, size_or_widest
from dmp.analysis.spacing import Taken
from dmp.analysis.subspace import flat_among
from dmp.arguments import whole_number
from dmp.errors import InputError
from dmp.kernels.jit import kernel
from dmp.kernels.rules import Floats, Integers

# Arcs are too few to judge near the ends, and a boundary's valley is several windows wide.
SEPARATION_WINDOWS = 5
# A valley's bottom is under this share of the curve on both sides.
DEPTH = 0.95
# A dip beside a lower point is part of that one's slope, unless the ridge between them rises above the dip
# by so many times their difference.
RIDGE = 2
# A bottom comes up to a window before its change, so a cut may move by most of one to keep its separation.
SHIFT_WINDOWS = 0.8


class Boundary(NamedTuple):
    """`crossings` is the arcs that cross a row, as a share of those that would if neighbours were random."""

    row: int
    crossings: float


def boundaries(
    joined: Joined, count: int, *, separation: int | None = None, dimensions: int | None = None
) -> list[Boundary]:
    """Where `count` regimes meet, in order of row: `separation` from each other and from the ends."""
    if not joined.rules.self_join:
        raise InputError("Regimes need a self-join, and this profile was joined against another series.")
    count = whole_number("count", count, 1)
    separation = separation_or(SEPARATION_WINDOWS * joined.rules.window, separation)
    size = size_or_widest(joined, dimensions)
    warn_if_missing(joined, size)
    arcs, taken, shift = _Arcs(joined, size - 1), Taken(separation), int(SHIFT_WINDOWS * joined.rules.window)
    for end in (0, joined.rows - 1):
        taken.add(end)
    found: list[Boundary] = []
    for first, last in _valleys(joined, arcs):
        if len(found) == count - 1:
            break
        rows = np.arange(max(first - shift, 0), min(last + shift + 1, joined.rows))
        if not (clear := taken.clear(rows)).any() or not arcs.stands_alone(first, last, separation):
            continue
        curve = np.where(clear, arcs.corrected(int(rows[0]), int(rows[-1]) + 1), 1)
        if curve.min() < 1:
            found.append(Boundary(int(rows[curve.argmin()]), float(curve.min())))
            taken.add(found[-1].row)
    return sorted(found)


def arc_curve(joined: Joined, dimensions: int | None) -> Floats:
    """The corrected arc curve, at each row."""
    arcs = _Arcs(joined, size_or_widest(joined, dimensions) - 1)
    curve: Floats = np.concatenate([arcs.corrected(block.start, block.stop) for block in joined.ranges()])
    return curve.clip(max=1)


def _valleys(joined: Joined, arcs: "_Arcs") -> Integers:
    """The first and last row of each one's bottom, shaped (valley, 2), lowest first."""
    state, found = np.array([-np.inf, 0, -1, -1]), [np.empty((0, 3))]
    for block in joined.ranges():
        closed = np.empty((len(block), 3))
        count = _follow(arcs.corrected(block.start, block.stop), block.start, DEPTH, state, closed)
        found.append(closed[:count][closed[:count, 0] < 1])
    valleys = np.concatenate(found)
    return valleys[np.argsort(valleys[:, 0], kind="stable"), 1:].astype(np.int64)


@kernel
def _follow(curve: Floats, start: int, depth: float, state: Floats, closed: Floats) -> int:
    """Follow a block of the curve, and list the height, first row and last row of each bottom that it leaves.

    `state` carries the height of the last peak, and those three of the valley since, whose rows may be -1.
    """
    peak, low, first, last, count = state[0], state[1], state[2], state[3], 0
    for at in range(len(curve)):
        height = curve[at]
        if height < (depth * peak if first < 0 else low):
            low, first, last = height, start + at, start + at
        elif first < 0:
            peak = max(peak, height)
        elif height == low:
            last = start + at
        elif low < depth * height:
            closed[count, 0], closed[count, 1], closed[count, 2] = low, first, last
            peak, first, count = height, -1, count + 1
    state[0], state[1], state[2], state[3] = peak, low, first, last
    return count


class _Arcs:
    """Rows that are flat or have no neighbour have no arc, and none is expected of them."""

    def __init__(self, joined: Joined, column: int) -> None:
        self._rules, self._rows = joined.rules, joined.rows
        self._side = joined.block_rows
        # At first, how many more arcs begin than end at each row.
        self._crossing = joined.number_per_row()
        # For each block, the arcs of the rows before it, and packed flags for its rows that have one.
        self._blocks, self._total = [], 0
        for start, distances, neighbors in joined.blocks():
            at = np.flatnonzero(neighbors[:, column] >= 0)
            at = at[~flat_among(joined, joined.series, start + at, distances[at, column], column + 1)]
            neighbor = neighbors[at, column]
            forward = np.sign(neighbor - (start + at)).astype(self._crossing.dtype)
            self._crossing[start + at] += forward
            np.subtract.at(self._crossing, neighbor, forward)
            self._blocks.append((self._total, np.packbits(np.bincount(at, minlength=len(neighbors)))))
            self._total += len(at)
        np.cumsum(self._crossing, dtype=self._crossing.dtype, out=self._crossing)

    def corrected(self, start: int, stop: int) -> Floats:
        """Part of the corrected arc curve."""
        first, skipped = divmod(start, self._side)
        blocks = self._blocks[first : -(-stop // self._side)]
        has_arc = np.concatenate([np.unpackbits(flags)[: self._side] for _, flags in blocks])
        before = blocks[0][0] + np.count_nonzero(has_arc[:skipped])
        expected = self._expected(before + has_arc[skipped : skipped + stop - start].cumsum(dtype=np.int64))
        crossing = self._crossing[start:stop]
        curve: Floats = np.divide(crossing, expected, out=np.ones(stop - start), where=expected > 0)
        return curve

    def stands_alone(self, first: int, last: int, separation: int) -> bool:
        """Whether a bottom is more than a dip in the slope of a lower point within `separation` of it."""
        start, stop = max(first - separation, 0), min(last + separation + 1, self._rows)
        curve = self.corrected(start, stop)
        # Arcs of one length make a bowl of the curve, though no fewer of them cross anywhere.
        if self._crossing[start:stop].max() == self._crossing[first]:
            return False
        for side in (curve[first - start :: -1], curve[last - start :]):
            lowest = side.argmin()
            if side[: lowest + 1].max() - side[0] < RIDGE * (side[0] - side[lowest]):
                return False
        return True

    def _expected(self, passed: Integers) -> Floats:
        """A parabola, whose top is cut off where `history` keeps the arcs short."""
        expected = 2.0 * passed * (self._total - passed) / max(self._total, 1)
        if self._rules.history is None:
            return expected
        mean_length = (self._rules.history + (self._rules.exclusion or 0) + 1) / 2
        return np.minimum(expected, mean_length * self._total / self._rows)
