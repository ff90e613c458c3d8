"""Waves on workers with GPUs, where a task is a group of tiles.

    group ─┬─▶ reduce(block 0, worker) ─▶ merge(block 0) ─┐
    group ─┤                                              ├─▶ commit
    tile ──┴─▶ reduce(block 1, worker) ─▶ merge(block 1) ─┘

A group's partials are reduced by block where they lie, so that only one block's share crosses the network.
One thread merges and commits; another deals tiles meanwhile.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice
from threading import Condition, Event, Thread
from time import monotonic
from typing import Any, Generic, TypeVar

from dask.task_spec import Task, TaskRef
from dask.typing import Key

from .crew import Crew, Ticket, Tree, Worker
from .dealer import Dealer, Hand, OpenWave
from .runner import POLL_SECONDS, Runner
from .tiling import Tile, Tiling
from .waves import Destination, merge_tree, reduce_block

P = TypeVar("P")

# Longer than a CPU takes for a tile, and little to lose to a kill.
WAVE_SECONDS = 20.0
# Time for a nanny to restart the last GPU worker.
PATIENCE_SECONDS = 30.0
# The scheduler is asked this often for its workers.
ROLL_CALL_SECONDS = 0.5

# A tile or a merge that is run again is a new task.
_numbers = count()


class NoGpuError(RuntimeError):
    """There has been no GPU worker for `PATIENCE_SECONDS`."""


@dataclass(frozen=True)
class Groups(Generic[P]):
    """A tiled join. `join` takes a worker's card and tiles, and gives their partials by block.

    A wave has `tiles_per_thread` tiles for each slot, and up to `tiles_per_gpu` more for each GPU.
    """

    runner: Runner
    crew: Crew
    tiling: Tiling
    join: Callable[[int | None, Sequence[Tile]], Mapping[int, P]]
    merge: Callable[..., P]
    tiles_per_thread: int
    tiles_per_gpu: int
    with_cpus: bool
    on_pairs: Callable[[int], None]

    def workers(self) -> list[Worker]:
        return [worker for worker in self.crew.workers() if worker.has_gpu or self.with_cpus]

    def run(self, destination: Destination[P]) -> None:
        """Run every tile that the destination has not committed."""
        _Run(self, destination).run()


class _Run(Generic[P]):
    def __init__(self, job: Groups[P], destination: Destination[P]) -> None:
        self._job, self._destination = job, destination
        self._dealer = Dealer(job.tiling, self._start, job.on_pairs)
        self._workers = job.workers()
        self._opened = destination.position
        self._remaining = job.tiling.tiles_from(destination.position)
        self._changed = Condition()  # Guards the dealer.
        self._wake, self._over = Event(), Event()
        self._failure: Exception | None = None

    def run(self) -> None:
        dealing = Thread(target=self._deal_until_failure, name="dmp-dealer", daemon=True)
        dealing.start()
        try:
            while wave := self._open_waves():
                self._destination.commit(wave.end, self._merge_wave(wave))
                with self._changed:
                    self._dealer.drop(wave)
        finally:
            self._over.set()
            self._wake.set()
            dealing.join()
            self._dealer.abandon()

    def _deal_until_failure(self) -> None:
        try:
            self._keep_dealing()
        except Exception as error:
            self._failure = error

    def _keep_dealing(self) -> None:
        called = last_gpu = monotonic()
        while not self._over.is_set():
            if monotonic() - called > ROLL_CALL_SECONDS:
                self._workers, called = self._job.workers(), monotonic()
            if any(worker.has_gpu for worker in self._workers):
                last_gpu = monotonic()
            elif monotonic() - last_gpu > PATIENCE_SECONDS:
                raise NoGpuError
            with self._changed:
                self._dealer.collect(self._workers)
                self._dealer.deal(self._workers)
                self._changed.notify()
            self._wake.wait(POLL_SECONDS)
            self._wake.clear()

    def _start(self, worker: Worker, tiles: list[Tile]) -> tuple[Key, Ticket]:
        key = self._job.runner.key("join-group" if worker.has_gpu else "join-tile", next(_numbers))
        task = Task(key, self._job.join, worker.card, tiles)
        return key, self._job.crew.start(worker, task, self._wake.set)

    def _open_waves(self) -> OpenWave | None:
        """Keep two waves open, and return the earlier."""
        with self._changed:
            waves = self._dealer.waves
            while len(waves) < 2 and (tiles := list(self._next_tiles())):
                self._opened += len(tiles)
                waves.append(OpenWave(tiles, self._opened))
            self._wake.set()
            return waves[0] if waves else None

    def _next_tiles(self) -> Iterator[Tile]:
        job, workers = self._job, self._workers
        for_threads = job.tiles_per_thread * max(sum(worker.slots for worker in workers), 1)
        for_gpus = job.tiles_per_gpu * sum(worker.has_gpu for worker in workers)
        # The first waves are opened before any rate is known, and even a slow card soon runs this many.
        least, most = for_threads + for_gpus // 4, for_threads + for_gpus
        pairs = self._dealer.rate(workers) * WAVE_SECONDS
        for taken, tile in enumerate(islice(self._remaining, most), 1):
            yield tile
            pairs -= job.tiling.pairs_in(tile)
            if taken >= least and pairs < 0:
                return

    def _merge_wave(self, wave: OpenWave) -> dict[int, Any]:
        """A merge that loses a source is made anew, once the lost tiles have been run again."""
        merged: dict[int, Any] = {}
        while True:
            sources = self._sources(wave)
            trees = {
                block: self._tree(block, wave, sources[block]) for block in sources if block not in merged
            }
            merged |= self._job.crew.compute(trees)
            if len(merged) == len(sources):
                return merged

    def _sources(self, wave: OpenWave) -> dict[int, set[Hand]]:
        """Wait until every tile has a winner, and give the winners by block."""
        with self._changed:
            while not wave.finished:
                self._job.runner.raise_if_cancelled()
                if self._failure:
                    raise self._failure
                self._changed.wait(POLL_SECONDS)
            sources: dict[int, set[Hand]] = defaultdict(set)
            for tile, hand in wave.winners.items():
                for block in self._job.tiling.blocks_of(tile):
                    sources[block].add(hand)
            return sources

    def _tree(self, block: int, wave: OpenWave, hands: set[Hand]) -> Tree:
        runner, merge = self._job.runner, self._job.merge
        by_worker: dict[Worker, list[TaskRef]] = defaultdict(list)
        for hand in hands:
            by_worker[hand.worker].append(TaskRef(hand.key))
        reduced = [
            Task(runner.key("reduce-block", block, next(_numbers)), reduce_block, merge, block, *sources)
            for sources in by_worker.values()
        ]
        merger, keys = self._destination.merger(block, wave.end), [task.key for task in reduced]
        label = self._job.tiling.count + 1 + next(_numbers)  # `Waves` labels its trees by position.
        tree = merge_tree(runner, merge, merger, block, label, keys)
        return Tree([*reduced, *tree], [hand.ticket for hand in hands])
