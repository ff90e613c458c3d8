"""Waves on a `distributed` cluster."""

import concurrent.futures
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from threading import Thread
from time import monotonic
from typing import Any, TypeVar
from uuid import uuid4
from weakref import WeakSet

from dask.base import annotate
from dask.task_spec import GraphNode, Task
from dask.tokenize import normalize_token
from dask.typing import Key
from distributed import Client, Future, SchedulerPlugin, WorkerPlugin, get_worker
from distributed.comm.core import CommClosedError

from . import sharing
from .orphans import Orphans
from .runner import POLL_SECONDS, QueuedWave, Runner, Wave, as_graph
from .sweeper import Sweeper, owned_by

T = TypeVar("T")

# Tasks of this priority take turns with those of other jobs. Any higher one goes ahead of them all.
IN_TURN = 0
URGENT = 1
# How often a wait for results looks whether they can still come.
WATCH_SECONDS = 1.0
# A message to the workers is sent so many times, if it fails though the scheduler knows of no dead one.
ATTEMPTS = 3


class ClusterRunner(Runner):
    """Tiles depend on nothing, so the scheduler queues them and gives each to the next free worker."""

    # Each level of a wave's reductions waits for a thread to end a tile, which can add up to a whole wave.
    open_waves = 3

    def __init__(self, client: Client) -> None:
        super().__init__()
        self.client = client
        # The scheduler forgets a task when its future is dropped, so nothing here outlives its use.
        self._futures: WeakSet[Future[Any]] = WeakSet()
        self._unreported: dict[Future[Any], Callable[[Key], None]] = {}
        self._shared: list[str] = []
        self._registered: set[type[SchedulerPlugin]] = set()

    def call(self, method: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
        """Call the client. On its own, such a call never returns if the client is closed meanwhile."""
        return _watched_call(partial(method, *arguments, **keywords), self.raise_if_closed)

    def raise_if_closed(self) -> None:
        # A task that is submitted as the client closes stays pending for ever.
        # One that is "connecting" has lost its scheduler, and with it the job's tasks and shared values.
        if self.client.status in ("connecting", "closing", "closed"):
            raise CommClosedError("The client was closed.")

    def threads(self) -> int:
        return sum(self.call(self.client.nthreads).values())

    def ask_workers(self, question: Callable[..., T], workers: list[str] | None = None) -> dict[str, T]:
        # A worker that dies meanwhile has no answer, and the job can do without it.
        answers = self.call(self.client.run, question, workers=workers, on_error="return")
        for answer in answers.values():
            if isinstance(answer, Exception) and not isinstance(answer, OSError):
                raise answer
        return {worker: answer for worker, answer in answers.items() if not isinstance(answer, OSError)}

    def share(self, value: T) -> Callable[[], T]:
        # Unlike scattered data, a plugin reaches workers that start later and outlives those that die.
        name = owned_by(self.client, f"dmp-shared-{uuid4().hex}")
        self._shared.append(name)
        self.install(_Shared(value), name)
        return partial(_get_shared, name)

    def install(self, plugin: WorkerPlugin, name: str) -> None:
        """Dask gives up at the first worker that has died, when the others may not have the plugin yet."""
        self._register(Sweeper)
        for attempt in count(1):
            workers = set(self.call(self.client.nthreads))
            try:
                self.call(self.client.register_plugin, plugin, name=name)
                return
            except OSError:
                self._cancelled.wait(POLL_SECONDS)
                self.raise_if_stopped()
                if attempt >= ATTEMPTS and workers <= set(self.call(self.client.nthreads)):
                    raise

    def start(self, wave: Wave) -> QueuedWave:
        tiles: dict[Key, Future[Any]] = {}
        for tasks in (wave.full, wave.small):
            # Unless so marked, the tiles of a short job bypass the scheduler's queue, and so their turn.
            roots = [Task(task.key, task.func, *task.args, _data_producer=True) for task in tasks]
            tiles |= {tile.key: tile for tile in self.submit(roots, [task.key for task in roots], IN_TURN)}
        self._unreported |= dict.fromkeys(tiles.values(), wave.on_tile)
        reduced = self.submit(wave.reductions, [key for key in wave.kept if key not in tiles], URGENT)
        kept = [tiles[key] for key in wave.kept if key in tiles]
        return _Queued(self, [*kept, *reduced], wave.on_tile)

    def compute(self, tasks: Sequence[Task], wanted: Sequence[Key]) -> list[Any]:
        return self.gather(self.submit(tasks, wanted, IN_TURN))

    def close(self) -> None:
        for future in list(self._futures):
            future.release()
        if self.client.status == "running":
            for name in self._shared:
                with suppress(OSError):  # What was shared has gone with the scheduler.
                    self.call(self.client.unregister_worker_plugin, name)

    def submit(
        self,
        tasks: Sequence[Task],
        wanted: Sequence[Key],
        priority: int,
        worker: str | Mapping[Key, str | list[str]] | None = None,
        *,
        loosely: bool = False,
    ) -> list[Future[Any]]:
        """`worker` is to run the tasks, or gives those for each task. No other may, unless `loosely`."""
        self.raise_if_stopped()
        if not tasks:
            return []
        annotations: dict[str, Any] = {}
        if worker:
            annotations["workers"] = worker if isinstance(worker, str) else worker.get
            annotations["allow_other_workers"] = loosely
        if priority == IN_TURN:
            annotations[sharing.JOB] = self._token
            self._register(sharing.FairShare)
        if loosely:
            self._register(Orphans)
        with annotate(**annotations):
            # With no FIFO timeout, each submission runs after the earlier ones of its priority.
            futures = self.client.get(
                _Graph(as_graph(tasks)), list(wanted), sync=False, priority=priority, fifo_timeout=0
            )
        self._futures.update(futures)
        return list(futures)

    def gather(self, futures: Sequence[Future[Any]], watch: Callable[[], None] = lambda: None) -> list[Any]:
        """`watch` is called now and then, and may raise to give up."""

        def watch_all() -> None:
            self.raise_if_stopped()
            watch()

        while not self.wait(futures, WATCH_SECONDS):
            watch()
        # A result whose worker dies now is computed again, for which there may be no worker.
        return list(_watched_call(partial(self.client.gather, futures), watch_all))

    def wait(self, futures: Sequence[Future[Any]], seconds: float = math.inf) -> bool:
        """Whether all have finished in time. Raises what a task raised, or what stopped the job."""
        started = reported = monotonic()
        for future in futures:
            while not future.done():
                self.raise_if_stopped()
                if monotonic() - reported > POLL_SECONDS:
                    self._report_tiles()
                    reported = monotonic()
                if (waited := monotonic() - started) > seconds:
                    return False
                # Looking costs no message, and no wait is drawn out by more than a tenth.
                self._cancelled.wait(min(max(waited / 10, 1e-3), POLL_SECONDS))
            if future.status in ("error", "cancelled"):
                self.call(future.result)
        self._report_tiles()
        return True

    def forget_tiles(self, on_tile: Callable[[Key], None]) -> None:
        self._unreported = {tile: report for tile, report in self._unreported.items() if report != on_tile}

    def _register(self, plugin: type[SchedulerPlugin]) -> None:
        if plugin not in self._registered:
            self.call(self.client.register_plugin, plugin())
            self._registered.add(plugin)

    def _report_tiles(self) -> None:
        for future in [future for future in self._unreported if future.status == "finished"]:
            self._unreported.pop(future)(future.key)


@dataclass(frozen=True)
class _Queued(QueuedWave):
    runner: ClusterRunner
    kept: list[Future[Any]]
    on_tile: Callable[[Key], None]

    def wait(self, seconds: float) -> bool:
        return self.runner.wait(self.kept, seconds)

    def merge(self, tasks: Sequence[Task]) -> list[Any]:
        futures = self.runner.submit(tasks, [task.key for task in tasks], URGENT)
        self.kept.clear()  # A partial can now go as soon as it has been merged.
        return self.runner.gather(futures)

    def drop(self) -> None:
        self.kept.clear()
        self.runner.forget_tiles(self.on_tile)


class _Graph(dict[Key, GraphNode]):
    """Dask names a plain graph by hashing its tasks, which takes longer than to schedule them."""


normalize_token.register(_Graph, lambda _: uuid4().hex)


@dataclass
class _Shared(WorkerPlugin):
    value: Any


def _watched_call(function: Callable[[], T], watch: Callable[[], None]) -> T:
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()

    def make_call() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=make_call, name="dmp-client-call", daemon=True).start()
    while not concurrent.futures.wait([outcome], POLL_SECONDS).done:
        watch()
    return outcome.result()


def _get_shared(name: str) -> Any:
    shared = get_worker().plugins[name]
    assert isinstance(shared, _Shared)
    return shared.value
