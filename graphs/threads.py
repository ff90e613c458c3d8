"""Waves on Dask's threaded scheduler."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from threading import Event
from typing import Any, TypeVar

import dask.config
import dask.threaded
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, GraphNode, Task
from dask.typing import Key

from .runner import POLL_SECONDS, QueuedWave, Runner, Wave, as_graph

T = TypeVar("T")


class ThreadRunner(Runner):
    """Each wave is one call of the scheduler, on a pool that all waves share.

    A wave begins once the last tile of the one before it has started, so no thread waits for a wave to drain.
    """

    def __init__(self) -> None:
        super().__init__()
        self._threads: int = dask.config.get("num_workers", None) or CPU_COUNT
        self._schedulers = ThreadPoolExecutor(2, "dmp-wave")
        self._tile_pool = ThreadPoolExecutor(self._threads, "dmp-tile")
        # A pool has no priorities, so tasks that must not queue behind tiles have their own.
        self._urgent_pool = ThreadPoolExecutor(self._threads, "dmp-merge")
        self._all_started = Event()
        self._all_started.set()

    def threads(self) -> int:
        return self._threads

    def ask_workers(self, question: Callable[[], T]) -> dict[str, T]:
        return {}

    def share(self, value: T) -> Callable[[], T]:
        return lambda: value

    def start(self, wave: Wave) -> QueuedWave:
        while not self._all_started.wait(POLL_SECONDS):
            self.raise_if_cancelled()
        self._all_started = Event()
        return _Queued(self, wave, self._schedulers.submit(self._run, wave, self._all_started))

    def compute(self, tasks: Sequence[GraphNode], wanted: Sequence[Key]) -> list[Any]:
        self.raise_if_cancelled()
        return list(dask.threaded.get(as_graph(tasks), list(wanted), pool=self._urgent_pool, callbacks=[]))

    def close(self) -> None:
        self.cancel()
        self._urgent_pool.shutdown(cancel_futures=True)
        # A tile cannot be interrupted, but it writes nothing, so nobody need wait for it.
        self._tile_pool.shutdown(wait=False, cancel_futures=True)
        self._schedulers.shutdown(wait=False)

    def _run(self, wave: Wave, all_started: Event) -> list[tuple[Key, Any]]:
        graph = as_graph(wave.full + wave.small)
        keys = list(graph)

        def keep_order(_: object, state: dict[str, Any]) -> None:
            state["ready"][:] = reversed(keys)

        def before_tile(key: Key, *_: object) -> None:
            self.raise_if_cancelled()
            if key == keys[-1]:
                all_started.set()

        callbacks = (None, keep_order, before_tile, lambda key, *_: wave.on_tile(key), None)
        try:
            results = dask.threaded.get(graph, keys, pool=self._tile_pool, callbacks=[callbacks])
        finally:
            all_started.set()
        return list(zip(keys, results, strict=True))


@dataclass(frozen=True)
class _Queued(QueuedWave):
    runner: ThreadRunner
    wave: Wave
    tiles: Future[list[tuple[Key, Any]]]

    def wait(self, seconds: float) -> bool:
        self.runner.raise_if_cancelled()
        return bool(wait([self.tiles], seconds).done)

    def merge(self, tasks: Sequence[Task]) -> list[Any]:
        while not self.wait(POLL_SECONDS):
            pass
        tiles = [DataNode(*tile) for tile in self.tiles.result()]
        return self.runner.compute([*tiles, *self.wave.reductions, *tasks], [task.key for task in tasks])

    def drop(self) -> None:
        self.tiles.cancel()  # One that has begun runs on, to no effect.
