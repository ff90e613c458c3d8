"""The executor that runs tasks on this machine's threads."""

import concurrent.futures
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, cast

import dask.config
import dask.threaded
from dask.task_spec import DataNode, GraphNode, Task
from dask.typing import Key

from dmp.limits import cores

from .base import Check, Executor, Future, GpuProbe, Graph, Shared, Worker

T = TypeVar("T")


class ThreadExecutor(Executor):
    """A pool has no priorities, so graphs, which must not queue behind tiles, have one of their own."""

    shares_memory = True

    def __init__(self) -> None:
        super().__init__()
        self.owner = self.token
        self._threads: int = dask.config.get("num_workers", None) or cores()
        self._gpus = 0
        self._tile_pool = ThreadPoolExecutor(self._threads, "dmp-tile")
        self._graph_pool = ThreadPoolExecutor(self._threads, "dmp-graph")
        self._shared: list[list[Any]] = []

    def workers(self) -> list[Worker]:
        """Each GPU takes one of the threads to feed it."""
        gpus, spare = [Worker("local", 1, gpu) for gpu in range(self._gpus)], self._threads - self._gpus
        return [*gpus, Worker("local", spare)] if spare > 0 else gpus

    def threads(self) -> int:
        return self._threads

    def require(self, *checks: Check) -> None:
        """The caller is the only process."""

    def use_gpus(self, probe: GpuProbe) -> None:
        self._gpus = probe.in_this_process()
        self._tile_pool = ThreadPoolExecutor(sum(worker.slots for worker in self.workers()), "dmp-tile")

    def gpu_of_task(self) -> Callable[[int], int | None]:
        return partial(_in_turn, self._gpus)

    def share(self, value: T, *, outlives_job: bool = False) -> Shared[T]:
        """No other executor has this owner, so nothing need outlive it."""
        self._shared.append(cell := [value])
        return Shared(partial(cell.__getitem__, 0), cell.clear, self.owner)

    def submit(
        self, tasks: Sequence[Task], on_done: Callable[[], None], workers: Sequence[Worker] | None = None
    ) -> list[Future]:
        futures = [_ThreadFuture(task.key, self._tile_pool.submit(self._run, task)) for task in tasks]
        for future in futures:
            future.result.add_done_callback(lambda _: on_done())
        return list(futures)

    def compute(self, graph: Graph) -> list[Any]:
        nodes: dict[Key, GraphNode] = {task.key: task for task in graph.tasks}
        nodes |= {
            done.key: DataNode(done.key, cast(_ThreadFuture, done).result.result()) for done in graph.inputs
        }
        callbacks = (None, None, lambda *_: self.raise_if_cancelled(), None, None)
        return list(
            dask.threaded.get(nodes, list(graph.wanted), pool=self._graph_pool, callbacks=[callbacks])
        )

    def close(self) -> None:
        self.cancel()
        self._graph_pool.shutdown(cancel_futures=True)
        # A tile cannot be interrupted, but it writes nothing, so nobody need wait for it.
        self._tile_pool.shutdown(wait=False, cancel_futures=True)
        while self._shared:
            self._shared.pop().clear()

    def _run(self, task: Task) -> Any:
        self.raise_if_cancelled()
        return task()


@dataclass(frozen=True)
class _ThreadFuture:
    key: Key
    result: concurrent.futures.Future[Any]

    def done(self) -> bool:
        if is_done := self.result.done():
            self.result.result()
        return is_done

    def release(self) -> None:
        self.result.cancel()


def _in_turn(gpus: int, task: int) -> int | None:
    return task % gpus if gpus else None
