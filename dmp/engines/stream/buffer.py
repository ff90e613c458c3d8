"""The part of a stream that is in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Floats, Integers
from dmp.model.join import Join
from dmp.model.layout import Array, Arrays, Layout
from dmp.model.memory import MemoryArrays
from dmp.model.partials import Partials, from_arrays

# Room is made this seldom at least, since making it copies everything.
MIN_ROOM = 2**12


class Buffer:
    """The rows from `first_row` on, and the points that they and their neighbours cover. It is an `Arrays`.

    It is filled from `source`, which has `points` points, and has room for `more` at least. With `history`
    it leaves out the blocks that are final. Room grows with the length, so a copy is rare.
    `reference` has the arrays of a second series.
    """

    def __init__(
        self, join: Join, source: Arrays | None, points: int, more: int, reference: Mapping[str, Array]
    ) -> None:
        self._join, self.points, self.reference = join, points, reference
        layout, reach = join.layout, self.reach
        self.first_row = reach - reach % layout.tile
        self.first_point = max(self.first_row - (join.rules.history or 0), 0)
        self.end = points + more + max((points + more - self.first_row) // 2, MIN_ROOM)
        self._firsts = dict.fromkeys(layout.inputs, self.first_point) | dict.fromkeys(reference, 0)
        self._firsts |= dict.fromkeys(layout.outputs, self.first_row)
        self._arrays: dict[str, Array] = dict(reference)
        for name, spec in layout.grown_to(points).specs.items():
            if name in reference:
                continue
            first, stop = self._firsts[name], spec.shape[0]
            self._arrays[name] = np.empty((self.end - first, *spec.shape[1:]), spec.dtype)
            if source and first < stop:
                self._arrays[name][: stop - first] = source.read([name], first, stop)[0]
        self.partials = from_arrays(join, [self._arrays[name] for name in layout.outputs])
        self._values = self._arrays["series"].reshape(-1, join.dimensions)

    @property
    def rows(self) -> int:
        return max(self.points - self._join.rules.window + 1, 0)

    @property
    def reach(self) -> int:
        """The first row that the next can be paired with."""
        history = self._join.rules.history
        return 0 if history is None else max(self.rows - history, 0)

    def read(self, names: Sequence[str], start: int, stop: int) -> list[Array]:
        assert all(self._firsts[name] <= start for name in names)
        return [self._arrays[name][start - self._firsts[name] : stop - self._firsts[name]] for name in names]

    def values_from(self, point: int) -> Floats:
        """Shaped (point, dimension), to the end of the room."""
        return self._values[point - self.first_point :]

    def block(self, rows: range) -> Block:
        return self._join.block(self, "series", rows)

    def ceiling(self, rows: range) -> Floats:
        """What a later partner has to beat to change a row, shaped (row, subspace size)."""
        inside = slice(rows.start - self.first_row, rows.stop - self.first_row)
        ceiling = self.partials[0].distance[inside, :, -1]
        return np.maximum(ceiling, self.partials[2].distance[inside, :, 0]) if self.partials[1:] else ceiling

    def extend(self, inputs: Mapping[str, Array]) -> None:
        """Add points. Their rows have no neighbours yet."""
        start, known = self.points - self.first_point, self.rows - self.first_row
        for name, values in inputs.items():
            part = self._arrays[name][start : start + len(values)]
            part[:] = values.reshape(part.shape)
        self.points += len(inputs["series"])
        new = slice(known, self.rows - self.first_row)
        for distance, neighbor in self.partials:
            distance[new], neighbor[new] = np.inf, -1

    def take(self, rows: Integers) -> Partials:
        at = rows - self.first_row
        return tuple(Partial(distance[at], neighbor[at]) for distance, neighbor in self.partials)

    def put(self, rows: Integers, partials: Partials) -> None:
        at = rows - self.first_row
        for (distance, neighbor), partial in zip(self.partials, partials, strict=True):
            distance[at], neighbor[at] = partial

    def snapshot(self) -> Arrays:
        """A copy, in which the rows out of reach have no neighbours, wherever the blocks happen to end."""
        layout, first_row = self._join.layout.grown_to(self.points), self.reach
        firsts = dict.fromkeys(layout.inputs, max(first_row - (self._join.rules.history or 0), 0))
        copies = {
            name: self.read([name], firsts.get(name, first_row), spec.shape[0])[0].copy()
            for name, spec in layout.specs.items()
            if name not in self.reference
        } | dict(self.reference)
        return _Ends(copies, layout) if first_row else MemoryArrays(copies)


@dataclass(frozen=True)
class _Ends(MemoryArrays):
    """The ends of a layout's arrays. What comes before them reads as fill values."""

    layout: Layout

    def read(self, names: Sequence[str], start: int, stop: int) -> list[Array]:
        parts = []
        for name in names:
            spec, end = self.layout.specs[name], self.arrays[name]
            first, part = spec.shape[0] - len(end), spec.filled(stop - start)
            part[max(first - start, 0) :] = end[max(start - first, 0) : max(stop - first, 0)]
            parts.append(part)
        return parts
