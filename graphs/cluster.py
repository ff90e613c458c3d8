"""Waves on a `distributed` cluster."""

import concurrent.futures
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from threading import Thread
from typing import Any, TypeVar
from uuid import uuid4
from weakref import WeakSet

from dask.task_spec import Task
from dask.typing import Key
from distributed import Client, Future, WorkerPlugin, get_worker
from distributed.comm.core import CommClosedError

from .runner import POLL_SECONDS, Compute, Runner, Wave, as_graph

T = TypeVar("T")


class ClusterRunner(Runner):
    """Tiles depend on nothing, so the scheduler queues them and gives each to the next free worker."""

    def __init__(self, client: Client) -> None:
        super().__init__()
        self.client = client
        # The scheduler forgets a task when its future is dropped, so nothing here outlives its use.
        self._futures: WeakSet[Future[Any]] = WeakSet()
        self._unreported: dict[Future[Any], Callable[[Key], None]] = {}
        self._shared: list[str] = []

    def call(self, method: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
        """Call the client. On its own, such a call never returns if the client is closed meanwhile."""
        outcome: concurrent.futures.Future[T] = concurrent.futures.Future()

        def make_call() -> None:
            try:
                outcome.set_result(method(*arguments, **keywords))
            except BaseException as error:
                outcome.set_exception(error)

        Thread(target=make_call, name="dmp-client-call", daemon=True).start()
        while not concurrent.futures.wait([outcome], POLL_SECONDS).done:
            self._raise_if_closed()
        return outcome.result()

    def raise_if_cancelled(self) -> None:
        super().raise_if_cancelled()
        self._raise_if_closed()  # A task that is submitted as the client closes stays pending for ever.

    def _raise_if_closed(self) -> None:
        if self.client.status in ("closing", "closed"):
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
        name = f"dmp-shared-{uuid4().hex}"
        self._shared.append(name)
        self.call(self.client.register_plugin, _Shared(value), name=name)
        return partial(_get_shared, name)

    def start(self, wave: Wave) -> Compute:
        tiles = [
            future
            for tasks in (wave.full, wave.small)
            for future in self.submit(tasks, [task.key for task in tasks], priority=0)
        ]
        self._unreported |= dict.fromkeys(tiles, wave.on_tile)

        def compute(tasks: Sequence[Task], wanted: Sequence[Key]) -> list[Any]:
            futures = self.submit(tasks, wanted, priority=1)
            tiles.clear()  # A tile's partials can now go as soon as they have been merged.
            return self._gather(futures)

        return compute

    def compute(self, tasks: Sequence[Task], wanted: Sequence[Key]) -> list[Any]:
        return self._gather(self.submit(tasks, wanted, priority=1))

    def close(self) -> None:
        for future in list(self._futures):
            future.release()
        if self.client.status == "running":
            for name in self._shared:
                with suppress(OSError):  # What was shared has gone with the scheduler.
                    self.call(self.client.unregister_worker_plugin, name)

    def submit(
        self, tasks: Sequence[Task], wanted: Sequence[Key], priority: int, worker: str | None = None
    ) -> list[Future[Any]]:
        self.raise_if_cancelled()
        if not tasks:
            return []
        # With no FIFO timeout, each submission runs after the earlier ones of its priority.
        futures = self.client.get(
            as_graph(tasks), list(wanted), sync=False, priority=priority, fifo_timeout=0, workers=worker
        )
        self._futures.update(futures)
        return list(futures)

    def _gather(self, futures: list[Future[Any]]) -> list[Any]:
        for future in futures:
            while not future.done():
                self.raise_if_cancelled()
                self._report_tiles()
                with suppress(TimeoutError):
                    self.call(future.exception, POLL_SECONDS)
            if future.status != "finished":
                self.call(future.result)
        self._report_tiles()
        return list(self.call(self.client.gather, futures))

    def _report_tiles(self) -> None:
        for future in [future for future in self._unreported if future.status == "finished"]:
            self._unreported.pop(future)(future.key)


@dataclass
class _Shared(WorkerPlugin):
    value: Any


def _get_shared(name: str) -> Any:
    shared = get_worker().plugins[name]
    assert isinstance(shared, _Shared)
    return shared.value
