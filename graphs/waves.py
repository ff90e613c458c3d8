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

from .runner import Compute, Runner, Wave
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
    tiles_by_block: dict[int, list[Key]]
    compute: Compute


@dataclass(frozen=True)
class Waves(Generic[P]):
    """A tiled join. `join` gives a tile's partials by block; `merge` combines any number of partials."""

    runner: Runner
    tiling: Tiling
    join: Callable[[Tile], Mapping[int, P]]
    merge: Callable[..., P]
    tiles_per_thread: int
    on_pairs: Callable[[int], None]

    def run(self, destination: Destination[P], until: Callable[[], bool] = lambda: False) -> None:
        """Run every tile that the destination has not committed. No wave is queued once `until` holds."""
        queued = self._queue_waves(destination.position, until)
        wave = next(queued, None)
        while wave is not None:
            following = next(queued, None)
            destination.commit(wave.end, self._merge_wave(wave, destination))
            wave = following

    def _queue_waves(self, position: int, until: Callable[[], bool]) -> Iterator[_Queued]:
        remaining = self.tiling.tiles_from(position)
        while position < self.tiling.count and not until():
            tiles = list(islice(remaining, _wave_size(self.runner, self.tiles_per_thread)))
            position += len(tiles)
            yield self._queue(tiles, position)

    def _queue(self, tiles: Sequence[Tile], end: int) -> _Queued:
        full: list[Task] = []
        small: list[Task] = []
        pairs: dict[Key, int] = {}
        tiles_by_block: dict[int, list[Key]] = defaultdict(list)
        for tile in tiles:
            key = self.runner.key("join-tile", *tile)
            pairs[key] = self.tiling.pairs_in(tile)
            is_full = 4 * pairs[key] > 3 * self.tiling.side**2
            (full if is_full else small).append(Task(key, self.join, tile))
            for block in self.tiling.blocks_of(tile):
                tiles_by_block[block].append(key)
        compute = self.runner.start(Wave(full, small, lambda key: self.on_pairs(pairs[key])))
        return _Queued(end, tiles_by_block, compute)

    def _merge_wave(self, wave: _Queued, destination: Destination[P]) -> dict[int, Any]:
        trees = {
            block: merge_tree(
                self.runner, self.merge, destination.merger(block, wave.end), block, wave.end, tiles
            )
            for block, tiles in wave.tiles_by_block.items()
        }
        tasks = [task for tree in trees.values() for task in tree]
        return dict(zip(trees, wave.compute(tasks, [tree[-1].key for tree in trees.values()]), strict=True))


def merge_tree(
    runner: Runner,
    merge: Callable[..., P],
    merger: Callable[[P], Any],
    block: int,
    label: int,
    keys: list[Key],
) -> list[Task]:
    """The reductions of one block, and last its merge. No two trees of a block have the same `label`."""
    tasks, sources = [], [TaskRef(key) for key in keys]
    while len(sources) > FAN_IN:
        key = runner.key("reduce-block", block, label, len(sources))
        tasks.append(Task(key, reduce_block, merge, block, *sources[:FAN_IN]))
        sources = [*sources[FAN_IN:], TaskRef(key)]
    return [
        *tasks,
        Task(runner.key("merge-block", block, label), _merge_block, merger, merge, block, *sources),
    ]


def map_in_waves(runner: Runner, action: str, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, in tasks named for `action`, with a bounded number of them on the scheduler."""
    numbered = enumerate(items)
    while wave := list(islice(numbered, _wave_size(runner, 16))):
        tasks = [Task(runner.key(action, number), function, item) for number, item in wave]
        yield from runner.compute(tasks, [task.key for task in tasks])


def _wave_size(runner: Runner, tasks_per_thread: int) -> int:
    return tasks_per_thread * max(runner.threads(), MIN_THREADS)


def reduce_block(merge: Callable[..., P], block: int, *sources: Mapping[int, P]) -> dict[int, P]:
    return {block: merge(*(source[block] for source in sources))}


def _merge_block(
    merger: Callable[[P], R], merge: Callable[..., P], block: int, *sources: Mapping[int, P]
) -> R:
    return merger(reduce_block(merge, block, *sources)[block])
