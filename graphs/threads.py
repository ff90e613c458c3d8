"""Waves on Dask's threaded scheduler."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import Any, TypeVar

import dask.config
import dask.threaded
from dask.system import CPU_COUNT
from dask.task_spec import Task
from dask.typing import Key

from .runner import POLL_SECONDS, Finish, Runner, Wave, as_graph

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

    def start(self, wave: Wave) -> Finish:
        while not self._all_started.wait(POLL_SECONDS):
            self.raise_if_cancelled()
        self._all_started = Event()
        outputs = self._schedulers.submit(self._run, wave, self._all_started)

        def finish(tasks: Sequence[Task]) -> list[Any]:
            while not wait([outputs], POLL_SECONDS).done:
                self.raise_if_cancelled()
            return self._compute(tasks, outputs.result())

        return finish

    def compute(self, tasks: Sequence[Task]) -> list[Any]:
        return self._compute(tasks, {})

    def close(self) -> None:
        self.cancel()
        self._urgent_pool.shutdown(cancel_futures=True)
        # A tile cannot be interrupted, but it writes nothing, so nobody need wait for it.
        self._tile_pool.shutdown(wait=False, cancel_futures=True)
        self._schedulers.shutdown(wait=False)

    def _compute(self, tasks: Sequence[Task], known: dict[Key, Any]) -> list[Any]:
        self.raise_if_cancelled()
        keys = [task.key for task in tasks]
        return list(dask.threaded.get(as_graph(tasks), keys, known, pool=self._urgent_pool, callbacks=[]))

    def _run(self, wave: Wave, all_started: Event) -> dict[Key, Any]:
        tiles = wave.full_tiles + wave.small_tiles
        rank = {task.key: place for place, task in enumerate(tiles)}
        unstarted = set(rank)

        def order_tiles(graph: object, state: dict[str, Any]) -> None:
            state["ready"].sort(key=rank.get, reverse=True)

        def before_task(key: Key, *_: object) -> None:
            self.raise_if_cancelled()
            unstarted.discard(key)
            if not unstarted:
                all_started.set()

        def after_task(key: Key, *_: object) -> None:
            if key in rank:
                wave.on_tile(key)

        try:
            results = dask.threaded.get(
                as_graph(tiles + wave.reductions),
                wave.outputs,
                {},
                pool=self._tile_pool,
                callbacks=[(None, order_tiles, before_task, after_task, None)],
            )
        finally:
            all_started.set()
        return dict(zip(wave.outputs, results, strict=True))
