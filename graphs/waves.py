"""Tiles a wave at a time: join, reduce by block, merge into the profile, commit.

    tile ─┬─▶ reduce ─▶ merge(block 0) ─┐
    tile ─┤                             ├─▶ commit
    tile ─┴───────────▶ merge(block 1) ─┘

A wave's merges get what they need of earlier waves as plain values. No task depends on another wave,
so the scheduler holds two waves at most, however long the job.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from dask.task_spec import Task, TaskRef
from dask.typing import Key

from .runner import Finish, Runner, Wave
from .tiling import Tile, Tiling

P = TypeVar("P")
P_contra = TypeVar("P_contra", contravariant=True)
T = TypeVar("T")
R = TypeVar("R")

# The most partials that one task holds at once.
FAN_IN = 8
# A wave is sized for at least this many threads, so that workers that start later find work.
MIN_THREADS = 2


class Destination(Protocol[P_contra]):
    """Where the partials of each wave end up. A position is a count of tiles, in the tiling's order."""

    @property
    def position(self) -> int:
        """The tiles that are committed."""

    def merger(self, block: int, position: int) -> Callable[[P_contra], Any]:
        """The task that takes a block's partial from the wave that ends at `position`."""

    def commit(self, position: int, merged: Mapping[int, Any]) -> None:
        """Accept a wave, given what its mergers returned, by block."""


class _Queued(NamedTuple):
    end: int
    sources: dict[int, list[Key]]
    finish: Finish


@dataclass(frozen=True)
class Waves(Generic[P]):
    """A tiled join. `join` gives a tile's partials by block; `merge` combines any number of partials."""

    runner: Runner
    tiling: Tiling
    join: Callable[[Tile], Mapping[int, P]]
    merge: Callable[..., P]
    tiles_per_thread: int
    on_pairs: Callable[[int], None]

    def run(self, destination: Destination[P]) -> None:
        """Run every tile that the destination has not committed."""
        queued = self._queue_waves(destination.position)
        wave = next(queued, None)
        while wave is not None:
            following = next(queued, None)
            merged = wave.finish([self._merge_task(destination, wave, block) for block in wave.sources])
            destination.commit(wave.end, dict(zip(wave.sources, merged, strict=True)))
            wave = following

    def _queue_waves(self, position: int) -> Iterator[_Queued]:
        remaining = self.tiling.tiles_from(position)
        while position < self.tiling.count:
            tiles = list(islice(remaining, _wave_size(self.runner, self.tiles_per_thread)))
            position += len(tiles)
            yield self._queue(tiles, position)

    def _queue(self, tiles: Sequence[Tile], end: int) -> _Queued:
        full: list[Task] = []
        small: list[Task] = []
        pairs: dict[Key, int] = {}
        sources: dict[int, list[Key]] = defaultdict(list)
        for tile in tiles:
            key = self.runner.key("join-tile", *tile)
            pairs[key] = self.tiling.pairs_in(tile)
            is_full = 4 * pairs[key] > 3 * self.tiling.side**2
            (full if is_full else small).append(Task(key, self.join, tile))
            for block in self.tiling.blocks_of(tile):
                sources[block].append(key)
        reductions = [task for block in sources for task in self._reduce(block, sources[block], end)]
        outputs = list({key for keys in sources.values() for key in keys})
        wave = Wave(full, small, reductions, outputs, lambda key: self.on_pairs(pairs[key]))
        return _Queued(end, sources, self.runner.start(wave))

    def _reduce(self, block: int, keys: list[Key], end: int) -> list[Task]:
        """Build a tree over `keys`, and leave in that list the few tasks at its top."""
        tasks: list[Task] = []
        while len(keys) > FAN_IN:
            key = self.runner.key("reduce-block", block, end, len(tasks))
            tasks.append(Task(key, _reduce_block, self.merge, block, *map(TaskRef, keys[:FAN_IN])))
            keys[:] = [*keys[FAN_IN:], key]
        return tasks

    def _merge_task(self, destination: Destination[P], wave: _Queued, block: int) -> Task:
        key = self.runner.key("merge-block", block, wave.end)
        merger = destination.merger(block, wave.end)
        return Task(key, _merge_block, merger, self.merge, block, *map(TaskRef, wave.sources[block]))


def map_in_waves(runner: Runner, action: str, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, in tasks named for `action`, with a bounded number of them on the scheduler."""
    numbered = enumerate(items)
    while wave := list(islice(numbered, _wave_size(runner, 16))):
        yield from runner.compute([Task(runner.key(action, number), function, item) for number, item in wave])


def _wave_size(runner: Runner, tasks_per_thread: int) -> int:
    return tasks_per_thread * max(runner.threads(), MIN_THREADS)


def _reduce_block(merge: Callable[..., P], block: int, *sources: Mapping[int, P]) -> dict[int, P]:
    return {block: merge(*(source[block] for source in sources))}


def _merge_block(
    merger: Callable[[P], R], merge: Callable[..., P], block: int, *sources: Mapping[int, P]
) -> R:
    return merger(_reduce_block(merge, block, *sources)[block])
