"""The wave loop: tiles are joined, reduced by block, merged into the profile and committed, a wave at a time.

    tile ─┬─▶ reduce ─▶ merge(block 0) ─┐
    tile ─┤                             ├─▶ commit
    tile ─┴───────────▶ merge(block 1) ─┘

One thread merges and commits, while another keeps the workers supplied with the next waves' tiles. Merges
alone write, and get what they need of earlier waves as plain values. No task depends on another wave, so the
scheduler holds a few waves at most, however long the job.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from threading import Condition, Event, Thread
from typing import Any, Generic, Protocol, TypeVar

from dask.task_spec import Task
from dask.typing import Key

from ..executors import POLL_SECONDS, Executor, Graph, Worker
from .assignments import Assignment, Assignments, OpenWave
from .policies import ByRate, Choice, by_scheduler
from .reductions import FAN_IN, merge_graph
from .tiling import Tile, Tiling

P = TypeVar("P")
P_contra = TypeVar("P_contra", contravariant=True)
T = TypeVar("T")
R = TypeVar("R")

# One is merged, workers are on the next, and the quickest may need the one after.
OPEN_WAVES = 3
# A wave is sized for at least this many threads, so that workers that start later find work.
MIN_THREADS = 2
# So many would idle for long during the last merges, so their last wave has one tile for each.
MANY_THREADS = 128
# With GPUs: longer than a CPU takes for a tile, and little to lose to a kill.
WAVE_SECONDS = 10.0
# Of such a wave, for the job's last: enough to hide the merge before it, and little to merge as workers idle.
LAST_SHARE = 0.4
# Between assignments, for each slot: a large cluster's tasks are then started dozens at a time.
PAUSE_SECONDS = 2e-4


class Sink(Protocol[P_contra]):
    """Takes the partials of each wave. A position is a count of tiles, in the tiling's order."""

    @property
    def position(self) -> int:
        """The tiles that are committed."""

    def merger(self, block: int, position: int) -> Callable[[P_contra], Any]:
        """The task that takes a block's partial from the wave that ends at `position`."""

    def commit(self, position: int, merged: Mapping[int, Any]) -> None:
        """Accept a wave, given what its mergers returned, by block."""


@dataclass(frozen=True)
class Waves(Generic[P]):
    """A tiled join. `join_tile` runs on a CPU, and `join_group` on a GPU, whose number it takes.

    Both give partials by block, and `merge` combines any number of partials. `workers` gives those that take
    part: only GPUs, if there is no `join_tile`. A wave has `tiles_per_thread` tiles for each slot, and more
    for each GPU: up to `tiles_per_gpu` columns of a band of rows, since each column brings a partial.
    With no GPU, a reduction takes the results of up to `fan_in` tiles.
    """

    executor: Executor
    workers: Callable[[], list[Worker]]
    tiling: Tiling
    join_tile: Callable[[Tile], Mapping[int, P]] | None
    join_group: Callable[[int, Sequence[Tile]], Mapping[int, P]]
    merge: Callable[..., P]
    tiles_per_thread: int
    tiles_per_gpu: int
    on_pairs: Callable[[int], None]
    fan_in: int = FAN_IN

    @property
    def band(self) -> int:
        """The rows of tiles that a group lies across, and the blocks in a bundle."""
        return max(self.tiles_per_gpu // 32, 1)

    def run(self, sink: Sink[P]) -> None:
        """Run every tile that the sink has not committed."""
        if sink.position < self.tiling.count:
            _WaveLoop(self, sink).run()


class _WaveLoop(Generic[P]):
    """One run of `Waves`."""

    def __init__(self, job: Waves[P], sink: Sink[P]) -> None:
        self._job, self._sink = job, sink
        self._record = Assignments(job.tiling, job.on_pairs)
        self._by_rate = ByRate(job.tiling, self._record, least=2 * job.band)
        self._workers = job.executor.wait_for(job.workers)
        self._opened, self._remaining = sink.position, job.tiling.tiles_from(sink.position)
        self._changed = Condition()  # Guards the record and the rates.
        self._wake, self._over = Event(), Event()
        self._failure: Exception | None = None

    def run(self) -> None:
        assigning = Thread(target=self._keep_assigning, name="dmp-assigner", daemon=True)
        assigning.start()
        try:
            while wave := self._open_waves():
                self._sink.commit(wave.end, self._merge(wave))
                with self._changed:
                    self._record.close(wave)
        finally:
            self._over.set()
            self._wake.set()
            assigning.join()
            self._record.abandon()

    def _keep_assigning(self) -> None:
        try:
            while not self._over.is_set():
                workers = self._workers = self._job.workers()
                with self._changed:
                    self._by_rate.measure(self._record.collect())
                    for choices in self._choose(workers):
                        self._start(choices)
                    self._changed.notify()
                self._over.wait(min(PAUSE_SECONDS * sum(worker.slots for worker in workers), POLL_SECONDS))
                self._wake.wait(POLL_SECONDS)
                self._wake.clear()
        except Exception as error:
            self._failure = error

    def _choose(self, workers: Sequence[Worker]) -> Iterable[list[Choice]]:
        """The scheduler cannot queue tiles for only some workers: it would give them all out at once."""
        job = self._job
        if job.join_tile and not job.executor.leaves_workers_out and not _gpus(workers):
            return by_scheduler(job.tiling, self._record)
        if _gpus(workers):  # The scheduler would give them to a GPU worker's CPU thread too.
            self._record.withdraw_queued()
        return [self._by_rate.choose(workers)]

    def _start(self, choices: list[Choice]) -> None:
        if choices:
            named = [worker for worker, _, _ in choices if worker]
            futures = self._job.executor.submit(list(map(self._task, choices)), self._wake.set, named or None)
            self._record.running += [
                Assignment(*each, future) for each, future in zip(choices, futures, strict=True)
            ]

    def _task(self, choice: Choice) -> Task:
        job, (worker, _, tiles) = self._job, choice
        if worker and worker.gpu is not None:
            return Task(
                job.executor.key("join-group", job.executor.label()), job.join_group, worker.gpu, tiles
            )
        assert job.join_tile
        return Task(job.executor.key("join-tile", *tiles[0], job.executor.label()), job.join_tile, tiles[0])

    def _open_waves(self) -> OpenWave | None:
        """Keep enough waves open, and return the earliest."""
        waves = self._record.waves
        while len(waves) < OPEN_WAVES and (tiles := list(self._next_tiles(self._workers))):
            self._opened += len(tiles)
            wave = OpenWave(tiles, self._opened, self._job.band)
            with self._changed:
                waves.append(wave)
            self._wake.set()
        return waves[0] if waves else None

    def _next_tiles(self, workers: Sequence[Worker]) -> Iterator[Tile]:
        job = self._job
        for_threads = job.tiles_per_thread * max(sum(worker.slots for worker in workers), MIN_THREADS)
        left = job.tiling.count - self._opened
        if not _gpus(workers):
            threads = for_threads // job.tiles_per_thread
            last = threads if threads >= MANY_THREADS else 0
            yield from islice(self._remaining, int(_wave_size(for_threads, left, last)))
            return
        for_gpus = job.tiles_per_gpu * _gpus(workers)
        with self._changed:
            paced = self._by_rate.rate(workers) * WAVE_SECONDS
        # The first waves are opened before any rate is known, and even a slow GPU soon runs this many.
        size, columns = max(paced, for_threads + for_gpus // 4), set()
        size = _wave_size(size, left, LAST_SHARE * size)
        for taken, tile in enumerate(self._remaining, 1):
            yield tile
            columns.add((tile.row // job.band, tile.column))
            if taken >= size or len(columns) >= for_threads + for_gpus:
                return

    def _merge(self, wave: OpenWave) -> dict[int, Any]:
        """Merges that lose a source are made anew, once the lost tiles have been run again."""
        job, mergers = self._job, {}

        def draw(label: int) -> Graph:
            sources = self._sources(wave)
            mergers.update({block: self._sink.merger(block, wave.end) for block in sources})
            gpus = [
                each.worker for each in set().union(*sources.values()) if each.worker and each.worker.has_gpu
            ]
            shape = (job.band, self._workers or gpus, FAN_IN) if gpus else (1, [], job.fan_in)
            return merge_graph(partial(_key, job.executor, label), job.merge, mergers, sources, *shape)

        merged = job.executor.compute_again_if_lost("the merges of a wave", draw)
        return dict(zip(mergers, merged, strict=True))

    def _sources(self, wave: OpenWave) -> dict[int, set[Assignment]]:
        """Wait until every tile has a winner, and give the winners by block."""
        with self._changed:
            self._by_rate.measure(self._record.collect())
            while not wave.finished:
                self._job.executor.raise_if_stopped()
                if failure := self._failure or wave.failure:
                    raise failure
                self._changed.wait(POLL_SECONDS)
            winners = wave.winners.copy()
        sources: dict[int, set[Assignment]] = defaultdict(set)
        for tile, assignment in winners.items():
            for block in self._job.tiling.blocks_of(tile):
                sources[block].add(assignment)
        return sources


def map_in_waves(
    executor: Executor,
    action: str,
    function: Callable[[T], R],
    items: Iterable[T],
    per_thread: int = 16,
    only: Callable[[], list[Worker]] | None = None,
) -> Iterator[R]:
    """Like `map`, in tasks named for `action`, with a bounded number of them on the scheduler.

    They run on any worker, or on the `only` ones that may have them.
    """
    remaining = iter(items)

    def draw(wave: list[T], label: int) -> Graph:
        tasks = [Task(executor.key(action, label, n), function, item) for n, item in enumerate(wave)]
        keys = [task.key for task in tasks]
        if only is None:
            return Graph(tasks, keys)
        workers = executor.wait_for(only)
        return Graph(
            tasks, keys, placement={key: [each] for key, each in zip(keys, cycle(workers))}, strict=True
        )

    while wave := list(islice(remaining, per_thread * max(executor.threads(), MIN_THREADS))):
        yield from executor.compute_again_if_lost(action, partial(draw, wave))


def _wave_size(usual: float, left: int, last: float) -> float:
    """Near the end of a job, one that leaves `last` of the tiles that are `left` to a short final wave."""
    return left - last if 1.5 * last < left < usual + last else usual


def _key(executor: Executor, label: int, action: str, *numbers: int) -> Key:
    return executor.key(action, *numbers, label)


def _gpus(workers: Sequence[Worker]) -> int:
    return sum(worker.has_gpu for worker in workers)
