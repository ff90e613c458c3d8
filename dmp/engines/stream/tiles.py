"""A long segment, as tiles of the exact engine: on this machine's threads, a cluster or GPUs."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dmp.cluster import cluster_errors, declare_work, runner_for
from dmp.engines import devices
from dmp.engines.destination import Destination
from dmp.engines.exact import task_bytes, tile_side
from dmp.engines.join import Join
from dmp.engines.observer import Observer
from dmp.engines.partials import Partials, merge_partials
from dmp.engines.stream.held import Held
from dmp.graphs.runner import Runner
from dmp.graphs.stream import Extension
from dmp.graphs.threads import ThreadRunner
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Block, Integers
from dmp.store.layout import Array, Arrays

# Shows the work for a destination on the dashboard for as long as its context lasts.
Show = Callable[[Destination, Runner], AbstractContextManager[Observer]]


class Found(NamedTuple):
    """Ascending rows, the last of them all the new ones, with new partners: overall, earlier and later."""

    rows: Integers
    partials: Partials


class Tiles:
    """A whole block goes to a cluster's workers once, and stays there until it is out of reach.

    It takes its rows' distances of that moment along. They only fall, so they remain ceilings.
    """

    def __init__(
        self, join: Join, device: devices.Device, tile: int | None, client: object, show: Show
    ) -> None:
        self._join, self._tile, self._device, self._client = join, tile, device, client
        self._show = show
        self._placed: dict[tuple[object, range], tuple[Runner, Callable[[], Block]]] = {}

    def run(self, held: Held, known: int) -> Found:
        """The pairs of the rows from `known` on."""
        rules, dimensions = self._join.rules, self._join.dimensions
        span = held.rows if rules.history is None else min(held.rows, rules.history)
        side = self._tile or tile_side(span, rules.window, dimensions, rules.neighbors)
        # Alerts need the earlier partners, whether or not the profile keeps them.
        join = _Extending(
            rules, replace(self._join.layout.grown_to(held.points), sides=True, tile=side), known
        )
        done: list[int] = []
        points = min(side, held.rows) + rules.window
        with closing(runner_for(self._client)) as runner:
            needed = task_bytes(points, points, dimensions, rules.neighbors)
            declare_work(runner, needed, lambda: (sum(done), join.tiling.pairs))
            with cluster_errors(runner):
                collector = _Collector(join, self._share(held, join.tiling, runner))
                devices.check(self._device, collector, runner)
                with self._show(collector, runner) as observer:
                    devices.run(self._device, collector, runner, partial(_count, done, observer))
        return _combined(collector.found, range(known, held.rows), join)

    def close(self) -> None:
        while self._placed:
            self._placed.popitem()[1][0].close()

    def _share(self, held: Held, tiling: Extension, runner: Runner) -> dict[int, Callable[[], Block]]:
        """Every block in reach, by its first row."""
        shared, in_use = {}, set()
        for number in range(tiling.old_blocks.start, tiling.blocks):
            rows, whole = tiling.rows_of(number), range(number * tiling.side, (number + 1) * tiling.side)
            if isinstance(runner, ThreadRunner) or whole.stop > tiling.known:
                shared[rows.start] = runner.share(_with_ceiling(held, rows))
                continue
            in_use.add(key := (getattr(runner, "client", None), whole))
            if key not in self._placed:
                own = runner_for(key[0])  # What a runner shares goes when it is closed.
                self._placed[key] = own, own.share(_with_ceiling(held, rows))
            shared[rows.start] = self._placed[key][1]
        for key in self._placed.keys() - in_use:
            self._placed.pop(key)[0].close()
        return shared


def check_device(join: Join, device: devices.Device, client: object) -> None:
    """Refuse now what the first long segment would."""
    with closing(runner_for(client)) as runner, cluster_errors(runner):
        devices.check(device, _Collector(join, {}), runner)


def nothing_found(rows: Integers, join: Join) -> Found:
    counts = join.rules.neighbors, 1, 1
    return Found(rows, tuple(Partial.empty(len(rows), join.dimensions, count) for count in counts))


@dataclass(frozen=True)
class _SharedBlocks:
    """The series as tasks see it: they ask only for a block, or for the end of one."""

    blocks: Mapping[int, Callable[[], Block]]

    def read(self, names: Sequence[str], start: int, stop: int) -> list[Array]:
        starts = list(self.blocks)
        block = self.blocks[starts[bisect_right(starts, start) - 1]]()
        assert block.ceiling is not None
        arrays = {"series": block.values, "ceiling": block.ceiling}
        return [arrays[name][start - block.start : stop - block.start] for name in names]


@dataclass(frozen=True)
class _Extending(Join):
    known: int

    @property
    def tiling(self) -> Extension:
        rows, rules = self.layout.rows, self.rules
        return Extension(rows, rows, self.layout.tile, rules.exclusion, rules.history, self.known)

    def block(self, arrays: Arrays, name: str, rows: range) -> Block:
        (ceiling,) = arrays.read(["ceiling"], rows.start, rows.stop)
        return super().block(arrays, name, rows)._replace(ceiling=ceiling)


class _Collector(Destination):
    """Tasks return only the rows that found a partner. The stream commits them when it has them all."""

    def __init__(self, join: Join, blocks: Mapping[int, Callable[[], Block]]) -> None:
        super().__init__(join)
        self._blocks = blocks
        self.found: list[Found] = []

    @property
    def name(self) -> str:
        return "Segment of a stream"

    def prepare(self, runner: Runner) -> None:
        """The blocks are shared already."""

    def inputs_for_tasks(self, runner: Runner) -> Callable[[], Arrays]:
        return partial(_SharedBlocks, self._blocks)

    def merger(self, block: int, position: int) -> Callable[[Partials], Found]:
        return partial(_with_partners, self.join.tiling.rows_of(block).start)

    def commit(self, position: int, merged: Mapping[int, Found]) -> None:
        self.found += merged.values()
        self.position = position

    def complete(self) -> None:
        """A stream has no end."""

    def snapshot(self) -> tuple[Arrays, bool]:
        return _SharedBlocks(self._blocks), False

    def close(self) -> None:
        """The runners hold all that there is to let go of."""


def _count(done: list[int], observer: Observer, pairs: int) -> None:
    done.append(pairs)
    observer.add(pairs)


def _with_ceiling(held: Held, rows: range) -> Block:
    return held.block(rows)._replace(ceiling=held.ceiling(rows)[:, 0])


def _with_partners(start: int, partials: Partials) -> Found:
    at = np.flatnonzero((partials[0].neighbor >= 0).any(axis=(1, 2)))
    return Found(start + at, _at(partials, at))


def _combined(parts: Sequence[Found], new: range, join: Join) -> Found:
    old = np.unique(
        np.concatenate([np.empty(0, np.int64), *(part.rows[part.rows < new.start] for part in parts)])
    )
    rows, best = nothing_found(np.concatenate([old, np.arange(new.start, new.stop)]), join)
    for part in parts:
        at = rows.searchsorted(part.rows)
        for into, merged in zip(best, merge_partials(_at(best, at), part.partials), strict=True):
            into.distance[at], into.neighbor[at] = merged
    return Found(rows, best)


def _at(partials: Partials, rows: Integers) -> Partials:
    return tuple(Partial(distance[rows], neighbor[rows]) for distance, neighbor in partials)
