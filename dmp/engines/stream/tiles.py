"""A long segment, as tiles of the exact engine: on this machine's threads, a cluster or GPUs."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dmp.cluster import executor_for
from dmp.engines.devices import Device, Devices
from dmp.engines.exact.engine import run_tiles
from dmp.engines.exact.sizes import task_bytes, tile_side
from dmp.engines.stream.buffer import Buffer
from dmp.graphs.executors import Executor, Shared
from dmp.graphs.shapes.stream import Extension
from dmp.kernels import cpu
from dmp.kernels.block import Block
from dmp.kernels.partial import Partial, merge
from dmp.kernels.rules import Integers
from dmp.model.join import Join
from dmp.model.layout import Array, Arrays
from dmp.model.memory import MemoryArrays
from dmp.model.partials import Partials, merge_partials
from dmp.plot.subject import describe
from dmp.progress import Tracker
from dmp.progress.dashboard.publisher import Publisher

# About a second of one core. A shorter segment would be over before the dashboard had drawn it.
MIN_SHOWN_PAIRS = 2**32


class Found(NamedTuple):
    """Ascending rows, the last of them all the new ones, with new partners: overall, earlier and later."""

    rows: Integers
    partials: Partials


class Tiles:
    """A whole block goes to a cluster's workers once, and stays there until it is out of reach.

    It takes its rows' distances of that moment along. They only fall, so they remain ceilings.
    """

    def __init__(self, join: Join, device: Device, tile: int | None, client: object) -> None:
        self._join, self._tile, self._device, self._client = join, tile, device, client
        self._placed: dict[tuple[str, range], Shared[Block]] = {}

    def run(self, buffer: Buffer, known: int) -> Found:
        """The pairs of the rows from `known` on."""
        rules, dimensions = self._join.rules, self._join.dimensions
        span = buffer.rows if rules.history is None else min(buffer.rows, rules.history)
        side = self._tile or tile_side(span, rules.window, dimensions, rules.neighbors)
        # Alerts need the earlier partners, whether or not the profile keeps them.
        join = _Extending(
            rules, replace(self._join.layout.grown_to(buffer.points), sides=True, tile=side), known=known
        )
        found = self._run(join, partial(self._share, buffer, join.tiling))
        return _combined(found, range(known, buffer.rows), join)

    def run_against(self, buffer: Buffer, known: int, *, is_short: bool) -> Found:
        """The pairs of those rows with a second series. A short segment is not worth sending anywhere."""
        join, new = self._join, buffer.block(range(known, buffer.rows))
        reference = MemoryArrays(buffer.reference)
        if is_short:
            rules, tiling = replace(join.rules, precision="fp64"), join.tiling
            blocks = (tiling.columns_of(at) for at in range(-(-tiling.columns // tiling.side)))
            nearest = merge(
                *(cpu.join_tile(new, join.block(reference, "against", rows), rules)[0] for rows in blocks)
            )
            return Found(np.arange(known, buffer.rows), (nearest,))
        points = len(new.values)
        arrays = {
            name: buffer.read([name], known, known + points)[0] for name in join.layout.inputs_of("series")
        }
        join = replace(join, layout=join.layout.grown_to(points))
        inputs = MemoryArrays(arrays | dict(buffer.reference))
        found = self._run(join, lambda executor: executor.share(inputs).get)
        rows, partials = _combined(found, range(join.layout.rows), join, sides=1)
        return Found(known + rows, partials)

    def _run(self, join: Join, share: Callable[[Executor], Callable[[], Arrays]]) -> list[Found]:
        rules, tiling = join.rules, join.tiling
        points = min(tiling.side, max(tiling.rows, tiling.columns)) + rules.window
        tracker = Tracker("Segment of a stream", describe(join.layout, rules), tiling.pairs)
        needed = task_bytes(points, points, join.dimensions, rules.neighbors)
        with executor_for(self._client, needed) as executor, tracker.until_end():
            executor.work_left = tracker.work_left
            devices = Devices(self._device, join, executor)
            devices.check()
            if tiling.pairs >= MIN_SHOWN_PAIRS and not executor.shares_memory:
                tracker.subscribe(Publisher(executor))
            collector = _Collector(join, share(executor))
            run_tiles(collector, devices, tracker)
        return collector.found

    def close(self) -> None:
        while self._placed:
            self._placed.popitem()[1].release()

    def _share(self, buffer: Buffer, tiling: Extension, executor: Executor) -> Callable[[], Arrays]:
        """Every block in reach."""
        shared, in_use = {}, set()
        for number in range(tiling.old_blocks.start, tiling.blocks):
            rows, whole = tiling.rows_of(number), range(number * tiling.side, (number + 1) * tiling.side)
            if whole.stop > tiling.known:
                shared[rows.start] = executor.share(_with_ceiling(buffer, rows)).get
                continue
            in_use.add(key := (executor.owner, whole))
            if key not in self._placed:
                self._placed[key] = executor.share(_with_ceiling(buffer, rows), outlives_job=True)
            shared[rows.start] = self._placed[key].get
        for key in self._placed.keys() - in_use:
            self._placed.pop(key).release()
        return partial(_SharedBlocks, shared)


def check_device(join: Join, device: Device, client: object) -> None:
    """Refuse now what the first long segment would."""
    with executor_for(client) as executor:
        if (devices := Devices(device, join, executor)).gpus_only:
            devices.check()


def nothing_found(rows: Integers, join: Join) -> Found:
    counts = join.rules.neighbors, 1, 1
    return Found(rows, tuple(Partial.empty(len(rows), join.dimensions, count) for count in counts))


@dataclass(frozen=True)
class _SharedBlocks:
    """The series as tasks see it. They read the fields of a block, or of the end of one, by its rows."""

    blocks: Mapping[int, Callable[[], Block]]

    def read(self, names: Sequence[str], start: int, stop: int) -> list[Array]:
        starts = list(self.blocks)
        block = self.blocks[starts[bisect_right(starts, start) - 1]]().part(range(start, stop))
        return [getattr(block, name) for name in names]


@dataclass(frozen=True)
class _Extending(Join):
    @property
    def tiling(self) -> Extension:
        rows, rules = self.layout.rows, self.rules
        return Extension(rows, rows, self.layout.tile, rules.exclusion, rules.history, self.known)

    def block(self, arrays: Arrays, name: str, rows: range) -> Block:
        return Block(rows.start, *arrays.read(Block._fields[1:], rows.start, rows.stop))


class _Collector:
    """The sink of a segment's tiles. Tasks return only the rows that found a partner."""

    def __init__(self, join: Join, inputs: Callable[[], Arrays]) -> None:
        self.join, self.position, self._inputs = join, 0, inputs
        self.found: list[Found] = []

    def inputs_for_tasks(self, executor: Executor) -> Callable[[], Arrays]:
        return self._inputs

    def merger(self, block: int, position: int) -> Callable[[Partials], Found]:
        return partial(_with_partners, self.join.tiling.rows_of(block).start)

    def commit(self, position: int, merged: Mapping[int, Found]) -> None:
        self.found += merged.values()
        self.position = position


def _with_ceiling(buffer: Buffer, rows: range) -> Block:
    return buffer.block(rows)._replace(ceiling=buffer.ceiling(rows)[:, 0])


def _with_partners(start: int, partials: Partials) -> Found:
    at = np.flatnonzero((partials[0].neighbor >= 0).any(axis=(1, 2)))
    return Found(start + at, _at(partials, at))


def _combined(parts: Sequence[Found], new: range, join: Join, sides: int = 3) -> Found:
    old = np.unique(
        np.concatenate([np.empty(0, np.int64), *(part.rows[part.rows < new.start] for part in parts)])
    )
    rows, best = nothing_found(np.concatenate([old, np.arange(new.start, new.stop)]), join)
    best = best[:sides]
    for part in parts:
        at = rows.searchsorted(part.rows)
        for into, merged in zip(best, merge_partials(_at(best, at), part.partials), strict=True):
            into.distance[at], into.neighbor[at] = merged
    return Found(rows, best)


def _at(partials: Partials, rows: Integers) -> Partials:
    return tuple(Partial(distance[rows], neighbor[rows]) for distance, neighbor in partials)
