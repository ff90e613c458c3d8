"""One append: find the new pairs, merge them into the rows in memory, and commit those that changed."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dmp.engines.join import Join
from dmp.engines.partials import Partials, to_arrays
from dmp.engines.stream.held import MIN_ROOM, Held
from dmp.engines.stream.leaders import Leaders, Top
from dmp.engines.stream.tiles import Found, Tiles, nothing_found
from dmp.kernels.partial import Partial, merge
from dmp.kernels.rules import Integers
from dmp.kernels.stream import MAX_ROWS, Frontier
from dmp.kernels.windows import flat_windows
from dmp.store.layout import Array, Arrays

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

    held: Held
    points: int
    top: Top


class Growth:
    """A stream whose shape is known. It starts from what `writer` has committed, or from nothing."""

    def __init__(self, join: Join, tile: int | None, tiles: Tiles, writer: "StreamWriter | None") -> None:
        self.join, self._writer = join, writer
        self._short_rows = min(tile or MAX_ROWS, MAX_ROWS)
        self._tiles = tiles
        self._frontier: Frontier | None = None
        stored = writer.arrays if writer else None
        self.held = Held(join, stored, join.layout.series.points, 0)
        self.leaders = Leaders(join, stored or self.held, stored and stored.header.leaders)
        self.leaders.watch(self.held, stored or self.held)
        self._settle()
        # Set while the store may differ from the memory.
        self.in_doubt = False

    def append(self, inputs: Mapping[str, Array]) -> Appended:
        """If it fails, or is interrupted, the memory is as it was."""
        held = self._with_room(len(inputs["series"]))
        points, known, reach = held.points, held.rows, held.reach
        before: Found | None = None
        try:
            held.extend(inputs)
            pairs = self._find(known, reach, points)
            rows, old = pairs.rows, len(pairs.rows) - (held.rows - known)
            before = Found(rows, held.take(rows))
            after = _merged(before.partials, pairs, old)
            held.put(rows, after)
            self.leaders.update(rows)
            if self._writer:
                self._commit(inputs, before, after, old)
        except BaseException:
            held.points, self._frontier = points, None
            if before:
                held.put(*before)
                self.leaders.update(before.rows)
            raise
        self._settle()
        return Appended(rows, after[0], range(known, held.rows), pairs.earlier)

    def snapshot(self) -> tuple[Join, Arrays]:
        """The profile as it is now, whatever is appended later."""
        join = Join(self.join.rules, self.join.layout.grown_to(self.held.points))
        if self._writer is None or not self.held.reach:
            return join, self.held.snapshot()
        names, stored = list(join.layout.outputs), self._writer.arrays
        recent = (array.copy() for array in self.held.read(names, self.held.reach, self.held.rows))
        return join, type(stored)(stored.folder, stored.header, dict(zip(names, recent, strict=True)))

    def nothing(self) -> Appended:
        rows, (nearest, earlier, _) = nothing_found(np.empty(0, np.int64), self.join)
        return Appended(rows, nearest, range(self.held.rows, self.held.rows), earlier)

    def held_points(self, start: int, stop: int) -> tuple[int, Array]:
        """The first of these points that has not been dropped, and the values from there on."""
        if self._writer and start < self.held.first_point:
            return start, self._writer.arrays.read(["series"], start, stop)[0]
        start = max(start, self.held.first_point)
        return start, self.held.read(["series"], start, max(start, stop))[0]

    def count_capped(self, appended: Appended) -> int:
        """How many of its rows are not flat, and have a flat neighbour."""
        held, rules = self.held, self.join.rules
        suspect = appended.nearest.distance == math.sqrt(rules.window)
        if not np.count_nonzero(suspect) or not rules.normalize or rules.flat == "missing":
            return 0
        row, neighbor = appended.rows[np.nonzero(suspect)[0]], appended.nearest.neighbor[suspect]
        flat = flat_windows(held.block(range(held.first_point, held.rows)).values, rules.window)
        capped = (flat[neighbor - held.first_point] & ~flat[row - held.first_point]).any(axis=1)
        return len(np.unique(row[capped]))

    def close(self) -> None:
        self._frontier = None
        self._tiles.close()

    def _settle(self) -> None:
        self.settled = Settled(self.held, self.held.points, self.leaders.top)

    def _with_room(self, more: int) -> Held:
        if self.held.points + more > self.held.end:
            moved = Held(self.join, self.held, self.held.points, more)
            self.leaders.watch(moved, self.held)
            self.held = moved
        return self.held

    def _find(self, known: int, reach: int, old_points: int) -> _Pairs:
        held, rules = self.held, self.join.rules
        count = held.rows - known
        if not 0 < count <= self._short_rows:
            self._frontier = None
            found = self._tiles.run(held, known) if count else nothing_found(np.empty(0, np.int64), self.join)
            overall, earlier, later = found.partials
            return _Pairs(found.rows, overall, later, Partial._make(a[len(a) - count :] for a in earlier))
        new = held.values_from(old_points)[: held.points - old_points]
        if self._frontier is None or self._frontier.room < len(new):
            self._frontier = None  # Its memory is free before the next takes any.
            history, room = held.block(range(reach, known)), len(new) + max((known - reach) // 2, MIN_ROOM)
            history = history._replace(values=history.values[: old_points - reach])
            ceiling = held.ceiling(range(reach, known))
            self._frontier = Frontier(history, ceiling, room, rules, self.join.layout.sides)
        rows, later, earlier = self._frontier.extend(new)
        return _Pairs(rows, later, later, earlier)

    def _commit(self, inputs: Mapping[str, Array], before: Found, after: Partials, old: int) -> None:
        from dmp.store.undo import Record

        assert self._writer
        changed = np.zeros(old, bool)
        for then, now in zip(before.partials, after, strict=True):
            changed |= (then.neighbor[:old] != now.neighbor[:old]).any(axis=(1, 2))
        values = {name: array[:old][changed] for name, array in to_arrays(self.join, before.partials).items()}
        self.in_doubt = True
        self._writer.append(
            inputs, Record(before.rows[:old][changed], values), self.held, self.leaders.record
        )
        self.in_doubt = False


def _merged(before: Partials, pairs: _Pairs, old: int) -> Partials:
    """A new row had no partners, so it can start from its earlier ones."""
    for distance, neighbor in before[:2]:
        count = min(distance.shape[-1], pairs.earlier.distance.shape[-1])
        distance[old:, :, :count], neighbor[old:, :, :count] = pairs.earlier.nearest(count)
    overall = merge(before[0], pairs.overall)
    return (overall, before[1], merge(before[2], pairs.later.nearest(1))) if before[1:] else (overall,)
