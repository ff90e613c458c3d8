"""Waves on workers with GPUs, where a task is a group of tiles.

One thread merges and commits; another deals tiles meanwhile.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, cycle
from threading import Condition, Event, Thread
from time import monotonic
from typing import Any, Generic, TypeVar

from dask.task_spec import Task
from dask.typing import Key

from .bundles import bundled_trees
from .crew import Crew, Ticket, Worker
from .dealer import Dealer, Hand, OpenWave
from .runner import POLL_SECONDS, Runner
from .tiling import Tile, Tiling
from .waves import ROLL_CALL_SECONDS, Destination

P = TypeVar("P")

# Longer than a CPU takes for a tile, and little to lose to a kill.
WAVE_SECONDS = 10.0
# Of a wave, for the job's last: enough to hide the merge before it, and little to merge while workers idle.
LAST_SHARE = 0.4
# One is merged, GPUs work on the next, and CPUs may need the one after.
OPEN_WAVES = 3
# Time for a nanny to restart the last GPU worker.
PATIENCE_SECONDS = 30.0
# Between deals, for each slot: a large cluster's tasks are then started dozens at a time.
PAUSE_SECONDS = 2e-4

# A tile that is run again is a new task.
_numbers = count()


class NoGpuError(RuntimeError):
    """There have been workers for `PATIENCE_SECONDS`, and none with a GPU."""


@dataclass(frozen=True)
class Groups(Generic[P]):
    """A tiled join. `join` takes a worker's card and tiles, and gives their partials by block.

    A wave has `tiles_per_thread` tiles for each slot, and more for each GPU: up to `tiles_per_gpu` columns
    of a band of rows, since each column brings a partial.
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

    @property
    def band(self) -> int:
        """The rows of tiles that a group lies across, and the blocks in a bundle."""
        return max(self.tiles_per_gpu // 32, 1)

    def taking_part(self, workers: Sequence[Worker]) -> list[Worker]:
        return [worker for worker in workers if worker.has_gpu or self.with_cpus]

    def run(self, destination: Destination[P]) -> None:
        """Run every tile that the destination has not committed."""
        _Run(self, destination).run()


class _Run(Generic[P]):
    def __init__(self, job: Groups[P], destination: Destination[P]) -> None:
        self._job, self._destination = job, destination
        self._dealer = Dealer(job.tiling, self._start, job.on_pairs, least=2 * job.band)
        self._workers = job.taking_part(job.crew.workers())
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
        called = hopeful = monotonic()
        while not self._over.is_set():
            if monotonic() - called > ROLL_CALL_SECONDS:
                everyone, called = self._job.crew.workers(), monotonic()
                self._workers = self._job.taking_part(everyone)
                # A batch system may take hours to replace the workers of an empty cluster.
                if not everyone or any(worker.has_gpu for worker in everyone):
                    hopeful = called
                elif called - hopeful > PATIENCE_SECONDS:
                    raise NoGpuError
            with self._changed:
                self._dealer.collect(self._workers)
                self._dealer.deal(self._workers)
                self._changed.notify()
            self._over.wait(min(PAUSE_SECONDS * sum(worker.slots for worker in self._workers), POLL_SECONDS))
            self._wake.wait(POLL_SECONDS)
            self._wake.clear()

    def _start(self, hands: list[tuple[Worker, list[Tile]]]) -> list[tuple[Key, Ticket]]:
        job, tasks = self._job, []
        for worker, tiles in hands:
            key = job.runner.key("join-group" if worker.has_gpu else "join-tile", next(_numbers))
            tasks.append((worker, Task(key, job.join, worker.card, tiles)))
        tickets = job.crew.start_all(tasks, self._wake.set)
        return [(task.key, ticket) for (_, task), ticket in zip(tasks, tickets, strict=True)]

    def _open_waves(self) -> OpenWave | None:
        """Keep enough waves open, and return the earliest. The dealer carries on meanwhile."""
        waves = self._dealer.waves
        while len(waves) < OPEN_WAVES and (tiles := list(self._next_tiles())):
            self._opened += len(tiles)
            wave = OpenWave(tiles, self._opened, self._job.band)
            with self._changed:
                waves.append(wave)
            self._wake.set()
        return waves[0] if waves else None

    def _next_tiles(self) -> Iterator[Tile]:
        job, workers = self._job, self._workers
        for_threads = job.tiles_per_thread * max(sum(worker.slots for worker in workers), 1)
        for_gpus = job.tiles_per_gpu * sum(worker.has_gpu for worker in workers)
        with self._changed:
            paced = self._dealer.rate(workers) * WAVE_SECONDS
        # The first waves are opened before any rate is known, and even a slow card soon runs this many.
        size, columns = max(paced, for_threads + for_gpus // 4), set()
        left, last = job.tiling.count - self._opened, LAST_SHARE * size
        size = left - last if 1.5 * last < left < size + last else size
        for taken, tile in enumerate(self._remaining, 1):
            yield tile
            columns.add((tile.row // job.band, tile.column))
            if taken >= size or len(columns) >= for_threads + for_gpus:
                return

    def _merge_wave(self, wave: OpenWave) -> dict[int, Any]:
        """A merge that loses a source is made anew, once the lost tiles have been run again."""
        job = self._job
        merged: dict[int, Any] = {}
        while True:
            sources = {block: hands for block, hands in self._sources(wave).items() if block not in merged}
            mergers = {block: self._destination.merger(block, wave.end) for block in sources}
            hosts = cycle(self._workers or [hand.worker for hands in sources.values() for hand in hands])
            trees = bundled_trees(job.runner, job.merge, mergers, sources, job.band, hosts)
            merged |= job.crew.compute(trees)
            if merged.keys() >= sources.keys():
                return merged

    def _sources(self, wave: OpenWave) -> dict[int, set[Hand]]:
        """Wait until every tile has a winner, and give the winners by block."""
        with self._changed:
            while not wave.finished:
                self._job.runner.raise_if_stopped()
                if self._failure:
                    raise self._failure
                self._changed.wait(POLL_SECONDS)
            winners = wave.winners.copy()
        sources: dict[int, set[Hand]] = defaultdict(set)
        for tile, hand in winners.items():
            for block in self._job.tiling.blocks_of(tile):
                sources[block].add(hand)
        return sources
