"""One append: find the new pairs, merge them into the rows in memory, and commit those that changed."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dmp.engines.stream.buffer import MIN_ROOM, Buffer
from dmp.engines.stream.tiles import Found, Tiles, nothing_found
from dmp.engines.stream.top_pairs import Top, TopPairs
from dmp.kernels.partial import Partial, merge
from dmp.kernels.rules import Integers
from dmp.kernels.stream import MAX_ROWS, IncrementalJoin
from dmp.model.join import Join
from dmp.model.layout import Array, Arrays
from dmp.model.partials import Partials, to_arrays

if TYPE_CHECKING:
    from dmp.store.stream import StreamWriter


class Appended(NamedTuple):
    """The `rows` that have a new partner, with the `nearest` of each. The last are the `new` ones."""

    rows: Integers
    nearest: Partial
    new: range
    earlier: Partial


class _Pairs(NamedTuple):
    """New partners of some `rows`, which end with the new ones. `earlier` is for those alone."""

    rows: Integers
    overall: Partial
    later: Partial
    earlier: Partial


class Settled(NamedTuple):
    """The stream after its last whole append, for threads that cannot wait for the next to finish."""

    buffer: Buffer
    points: int
    top: Top


class Appender:
    """A stream whose shape is known. It starts from what `writer` has committed, or from nothing."""

    def __init__(
        self,
        join: Join,
        tile: int | None,
        tiles: Tiles,
        writer: "StreamWriter | None",
        reference: Mapping[str, Array],
    ) -> None:
        self.join, self._writer = join, writer
        self._short_rows = min(tile or MAX_ROWS, MAX_ROWS)
        self._tiles = tiles
        self._incremental: IncrementalJoin | None = None
        stored = writer.arrays if writer else None
        self.buffer = Buffer(join, stored, join.layout.series.points, 0, reference)
        self.top_pairs = TopPairs(join, stored or self.buffer, stored and stored.header.top_pairs)
        self.top_pairs.watch(self.buffer, stored or self.buffer)
        self._settle()
        # Set while the store may differ from the memory.
        self.in_doubt = False

    def append(self, inputs: Mapping[str, Array], withheld: Mapping[str, Any] | None = None) -> Appended:
        """If it fails, or is interrupted, the memory is as it was. The store keeps `withheld` too."""
        buffer = self._with_room(len(inputs["series"]))
        points, known, reach = buffer.points, buffer.rows, buffer.reach
        before: Found | None = None
        try:
            buffer.extend(inputs)
            pairs = self._find(known, reach)
            rows, old = pairs.rows, len(pairs.rows) - (buffer.rows - known)
            before = Found(rows, buffer.take(rows))
            after = _merged(before.partials, pairs, old)
            buffer.put(rows, after)
            self.top_pairs.update(rows)
            if self._writer:
                self._commit(inputs, before, after, old, withheld)
        except BaseException:
            buffer.points, self._incremental = points, None
            if before:
                buffer.put(*before)
                self.top_pairs.update(before.rows)
            raise
        self._settle()
        return Appended(rows, after[0], range(known, buffer.rows), pairs.earlier)

    def snapshot(self) -> tuple[Join, Arrays]:
        """The profile as it is now, whatever is appended later."""
        join = replace(self.join, layout=self.join.layout.grown_to(self.buffer.points))
        if self._writer is None or not self.buffer.reach:
            return join, self.buffer.snapshot()
        names, stored = list(join.layout.outputs), self._writer.arrays
        recent = (array.copy() for array in self.buffer.read(names, self.buffer.reach, self.buffer.rows))
        return join, type(stored)(stored.folder, stored.header, dict(zip(names, recent, strict=True)))

    def nothing(self) -> Appended:
        rows, (nearest, earlier, _) = nothing_found(np.empty(0, np.int64), self.join)
        return Appended(rows, nearest, range(self.buffer.rows, self.buffer.rows), earlier)

    def buffered_points(self, start: int, stop: int) -> tuple[int, Array]:
        """The first of these points that has not been dropped, and the values from there on."""
        if self._writer and start < self.buffer.first_point:
            return start, self._writer.arrays.read(["series"], start, stop)[0]
        start = max(start, self.buffer.first_point)
        return start, self.buffer.read(["series"], start, max(start, stop))[0]

    def count_capped(self, appended: Appended) -> int:
        """How many of its rows are not flat, and have a flat neighbour."""
        buffer, rules = self.buffer, self.join.rules
        suspect = appended.nearest.distance == math.sqrt(rules.window)
        if not np.count_nonzero(suspect) or not rules.normalize or rules.flat == "missing":
            return 0
        row, neighbor = appended.rows[np.nonzero(suspect)[0]], appended.nearest.neighbor[suspect]
        flat = flat_partners = buffer.block(range(buffer.first_point, buffer.rows)).flat()
        if not rules.self_join:
            flat_partners = self.join.block(buffer, "against", range(int(neighbor.max()) + 1)).flat()
        capped = (flat_partners[neighbor - buffer.first_point] & ~flat[row - buffer.first_point]).any(axis=1)
        return len(np.unique(row[capped]))

    def close(self) -> None:
        self._incremental = None
        self._tiles.close()

    def _settle(self) -> None:
        self.settled = Settled(self.buffer, self.buffer.points, self.top_pairs.top)

    def _with_room(self, more: int) -> Buffer:
        if self.buffer.points + more > self.buffer.end:
            moved = Buffer(self.join, self.buffer, self.buffer.points, more, self.buffer.reference)
            self.top_pairs.watch(moved, self.buffer)
            self.buffer = moved
        return self.buffer

    def _find(self, known: int, reach: int) -> _Pairs:
        buffer, rules = self.buffer, self.join.rules
        count = buffer.rows - known
        if count and not rules.self_join:
            rows, (overall,) = self._tiles.run_against(buffer, known, is_short=count <= self._short_rows)
            return _Pairs(rows, overall, overall, overall.nearest(1))
        if not 0 < count <= self._short_rows:
            self._incremental = None
            found = (
                self._tiles.run(buffer, known) if count else nothing_found(np.empty(0, np.int64), self.join)
            )
            overall, earlier, later = found.partials
            return _Pairs(found.rows, overall, later, Partial._make(a[len(a) - count :] for a in earlier))
        if self._incremental is None or self._incremental.room < count:
            self._incremental = None  # Its memory is free before the next takes any.
            old, sides = range(reach, known), self.join.layout.sides
            room = count + max(len(old) // 2, MIN_ROOM)
            self._incremental = IncrementalJoin(buffer.block(old), buffer.ceiling(old), room, rules, sides)
        rows, later, earlier = self._incremental.extend(buffer.block(range(known, buffer.rows)))
        return _Pairs(rows, later, later, earlier)

    def _commit(
        self,
        inputs: Mapping[str, Array],
        before: Found,
        after: Partials,
        old: int,
        withheld: Mapping[str, Any] | None,
    ) -> None:
        from dmp.store.undo import Record

        assert self._writer
        changed = np.zeros(old, bool)
        for then, now in zip(before.partials, after, strict=True):
            changed |= (then.neighbor[:old] != now.neighbor[:old]).any(axis=(1, 2))
        values = {name: array[:old][changed] for name, array in to_arrays(self.join, before.partials).items()}
        self.in_doubt = True
        self._writer.append(
            inputs, Record(before.rows[:old][changed], values), self.buffer, self.top_pairs.record, withheld
        )
        self.in_doubt = False


def _merged(before: Partials, pairs: _Pairs, old: int) -> Partials:
    """A new row had no partners, so it can start from its earlier ones."""
    for distance, neighbor in before[:2]:
        count = min(distance.shape[-1], pairs.earlier.distance.shape[-1])
        distance[old:, :, :count], neighbor[old:, :, :count] = pairs.earlier.nearest(count)
    overall = merge(before[0], pairs.overall)
    return (overall, before[1], merge(before[2], pairs.later.nearest(1))) if before[1:] else (overall,)
