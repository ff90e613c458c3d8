"""Waves on a `distributed` cluster."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4
from weakref import WeakSet

from dask.task_spec import Task
from dask.typing import Key
from distributed import Client, Future, WorkerPlugin, get_worker

from .runner import POLL_SECONDS, Finish, Runner, Wave, as_graph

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

    def threads(self) -> int:
        return sum(self.client.nthreads().values())

    def ask_workers(self, question: Callable[[], T]) -> dict[str, T]:
        # A worker that dies meanwhile has no answer, and the job can do without it.
        answers = self.client.run(question, on_error="return")
        for answer in answers.values():
            if isinstance(answer, Exception) and not isinstance(answer, OSError):
                raise answer
        return {worker: answer for worker, answer in answers.items() if not isinstance(answer, OSError)}

    def share(self, value: T) -> Callable[[], T]:
        # Unlike scattered data, a plugin reaches workers that start later and outlives those that die.
        name = f"dmp-shared-{uuid4().hex}"
        self._shared.append(name)
        self.client.register_plugin(_Shared(value), name=name)
        return partial(_get_shared, name)

    def start(self, wave: Wave) -> Finish:
        tiles = self._submit(wave.full_tiles) + self._submit(wave.small_tiles)
        reductions = self._submit(wave.reductions, priority=1)
        self._unreported |= dict.fromkeys(tiles, wave.on_tile)
        wanted = set(wave.outputs)
        outputs = [future for future in tiles + reductions if future.key in wanted]

        def finish(tasks: Sequence[Task]) -> list[Any]:
            results = self.compute(tasks)
            outputs.clear()
            return results

        return finish

    def compute(self, tasks: Sequence[Task]) -> list[Any]:
        self.raise_if_cancelled()
        futures = self._submit(tasks, priority=1)
        for future in futures:
            self._wait(future)
        self._report_tiles()
        return list(self.client.gather(futures))

    def close(self) -> None:
        for future in list(self._futures):
            future.release()
        if self.client.status == "running":
            for name in self._shared:
                with suppress(OSError):  # What was shared has gone with the scheduler.
                    self.client.unregister_worker_plugin(name)

    def _submit(self, tasks: Sequence[Task], priority: int = 0) -> list[Future[Any]]:
        if not tasks:
            return []
        keys = [task.key for task in tasks]
        # With no FIFO timeout, each submission runs after the earlier ones of its priority.
        futures = self.client.get(as_graph(tasks), keys, sync=False, priority=priority, fifo_timeout=0)
        self._futures.update(futures)
        return list(futures)

    def _wait(self, future: Future[Any]) -> None:
        while not future.done():
            self.raise_if_cancelled()
            self._report_tiles()
            with suppress(TimeoutError):
                future.exception(POLL_SECONDS)
        if future.status != "finished":
            future.result()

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
