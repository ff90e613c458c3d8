"""Regimes by FLUSS (Gharghabi and others, "Matrix Profile VIII", 2017).

An arc joins each row to its neighbour. Few arcs cross the point where one behaviour gives way to another.
"""

from typing import NamedTuple

import numpy as np

from dmp.analysis.joined import Joined
from dmp.analysis.options import separation_or, size_or_widest
from dmp.analysis.spacing import Scored, Spacing
from dmp.analysis.subspace import flat_among
from dmp.arguments import whole_number
from dmp.errors import InputError
from dmp.kernels.rules import Floats, Integers

# Arcs are too few to judge near the ends, and a boundary's valley is several windows wide.
SEPARATION_WINDOWS = 5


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
    arcs = _Arcs(joined, size_or_widest(joined, dimensions) - 1)
    spacing, found = Spacing(count - 1, separation), Scored.none()
    for block in joined.ranges():
        curve = Scored(np.arange(block.start, block.stop), arcs.corrected(block))
        inside = (curve.row >= separation) & (curve.row < joined.rows - separation)
        low = (curve.score < 1) & (curve.score <= spacing.cutoff(found))
        found = spacing.sift(spacing.merge(found, curve.take(inside & low)), range(block.stop))
    return sorted(map(Boundary, *(part.tolist() for part in spacing.choose(found))))


class _Arcs:
    """Rows that are flat or have no neighbour have no arc, and none is expected of them."""

    def __init__(self, joined: Joined, column: int) -> None:
        self._rules, self._rows = joined.rules, joined.rows
        # How many more arcs begin than end at each row, and packed flags for the rows that have an arc.
        self._changes = joined.number_per_row()
        self._has_arc = {}
        self._total = self._crossing = self._passed = 0
        for start, distances, neighbors in joined.blocks():
            at = np.flatnonzero(neighbors[:, column] >= 0)
            at = at[~flat_among(joined, start + at, distances[at, column], column)]
            neighbor = neighbors[at, column]
            forward = np.sign(neighbor - (start + at)).astype(self._changes.dtype)
            self._changes[start + at] += forward
            np.subtract.at(self._changes, neighbor, forward)
            self._has_arc[start] = np.packbits(np.bincount(at, minlength=len(neighbors)))
            self._total += len(at)

    def corrected(self, block: range) -> Floats:
        """The corrected arc curve of the next block."""
        crossing = self._crossing + self._changes[block.start : block.stop].cumsum(dtype=np.int64)
        has_arc = np.unpackbits(self._has_arc[block.start], count=len(block))
        passed = self._passed + has_arc.cumsum(dtype=np.int64)
        self._crossing, self._passed = int(crossing[-1]), int(passed[-1])
        expected = self._expected(passed)
        curve: Floats = np.divide(crossing, expected, out=np.ones(len(block)), where=expected > 0)
        return curve

    def _expected(self, passed: Integers) -> Floats:
        """A parabola, whose top is cut off where `history` keeps the arcs short."""
        expected = 2.0 * passed * (self._total - passed) / max(self._total, 1)
        if self._rules.history is None:
            return expected
        mean_length = (self._rules.history + (self._rules.exclusion or 0) + 1) / 2
        return np.minimum(expected, mean_length * self._total / self._rows)
