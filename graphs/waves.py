"""Tiles a wave at a time: join, reduce by block, merge into the profile, commit.

    tile ─┬─▶ reduce ─▶ merge(block 0) ─┐
    tile ─┤                             ├─▶ commit
    tile ─┴───────────▶ merge(block 1) ─┘

Reductions are queued with their tiles. Merges alone write, and start only once their sources are there,
so until then a wave can be dropped. They get what they need of earlier waves as plain values. No task depends
on another wave, so the scheduler holds a few waves at most, however long the job.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from threading import Lock
from typing import Any, Generic, Protocol, TypeVar

from dask.task_spec import Task
from dask.typing import Key

from .reductions import merge_task, reduce_tree
from .runner import Runner, Wave
from .tiling import Tile, Tiling

P = TypeVar("P")
P_contra = TypeVar("P_contra", contravariant=True)
T = TypeVar("T")
R = TypeVar("R")

# A wave is sized for at least this many threads, so that workers that start later find work.
MIN_THREADS = 2
# The scheduler is asked this often for its workers.
ROLL_CALL_SECONDS = 0.5


class Destination(Protocol[P_contra]):
    """Where the partials of each wave end up. A position is a count of tiles, in the tiling's order."""

    @property
    def position(self) -> int:
        """The tiles that are committed."""

    def merger(self, block: int, position: int) -> Callable[[P_contra], Any]:
        """The task that takes a block's partial from the wave that ends at `position`."""

    def commit(self, position: int, merged: Mapping[int, Any]) -> None:
        """Accept a wave, given what its mergers returned, by block."""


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
        """Run every tile that the destination has not committed, or drop the open waves if `until` holds."""
        coming, waves = self._waves_from(destination.position), deque[_OpenWave]()
        while not until():
            waves.extend(islice(coming, self.runner.open_waves - len(waves)))
            if not waves:
                return
            # The last wave is not worth dropping, so its merges need not wait for its last tile.
            if waves[0].end == self.tiling.count or waves[0].queued.wait(ROLL_CALL_SECONDS):
                self._commit(waves.popleft(), destination)
        for wave in waves:
            wave.drop()

    def _waves_from(self, position: int) -> Iterator["_OpenWave"]:
        remaining = self.tiling.tiles_from(position)
        while position < self.tiling.count:
            tiles = list(islice(remaining, _wave_size(self.runner, self.tiles_per_thread)))
            position += len(tiles)
            yield _OpenWave(self, tiles, position)

    def _commit(self, wave: "_OpenWave", destination: Destination[P]) -> None:
        merges = [
            merge_task(self.runner, self.merge, destination.merger(block, wave.end), block, wave.end, keys)
            for block, keys in wave.sources.items()
        ]
        destination.commit(wave.end, dict(zip(wave.sources, wave.queued.merge(merges), strict=True)))


class _OpenWave:
    """Queued tiles and reductions. `sources` are the few results that each block's merge is to take."""

    def __init__(self, job: Waves[Any], tiles: Sequence[Tile], end: int) -> None:
        self.end, self._tally = end, _Tally(job.on_pairs)
        full: list[Task] = []
        small: list[Task] = []
        self.sources: dict[int, list[Key]] = defaultdict(list)
        for tile in tiles:
            key = job.runner.key("join-tile", *tile)
            self._tally.to_come[key] = pairs = job.tiling.pairs_in(tile)
            (full if 4 * pairs > 3 * job.tiling.side**2 else small).append(Task(key, job.join, tile))
            for block in job.tiling.blocks_of(tile):
                self.sources[block].append(key)
        reductions: list[Task] = []
        for block, keys in self.sources.items():
            tasks, self.sources[block] = reduce_tree(job.runner, job.merge, [block], end, keys)
            reductions += tasks
        kept = list(dict.fromkeys(key for keys in self.sources.values() for key in keys))
        self.queued = job.runner.start(Wave(full, small, reductions, kept, self._tally.add))

    def drop(self) -> None:
        self.queued.drop()
        self._tally.take_back()


class _Tally:
    """Tells `on_pairs` of a wave's tiles as they finish."""

    def __init__(self, on_pairs: Callable[[int], None]) -> None:
        self.to_come: dict[Key, int] = {}
        self._on_pairs, self._told, self._lock = on_pairs, 0, Lock()

    def add(self, tile: Key) -> None:
        with self._lock:
            pairs = self.to_come.pop(tile, 0)
            self._told += pairs
            self._on_pairs(pairs)

    def take_back(self) -> None:
        with self._lock:
            self.to_come.clear()
            self._on_pairs(-self._told)


def map_in_waves(runner: Runner, action: str, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, in tasks named for `action`, with a bounded number of them on the scheduler."""
    numbered = enumerate(items)
    while wave := list(islice(numbered, _wave_size(runner, 16))):
        tasks = [Task(runner.key(action, number), function, item) for number, item in wave]
        yield from runner.compute(tasks, [task.key for task in tasks])


def _wave_size(runner: Runner, tasks_per_thread: int) -> int:
    return tasks_per_thread * max(runner.threads(), MIN_THREADS)
