"""The workers of a `distributed` cluster, as a crew."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from typing import Any

import distributed
from dask.task_spec import Task
from distributed import Future, secede

from .cluster import URGENT, ClusterRunner
from .crew import Crew, Ticket, Tree, Worker
from .runner import POLL_SECONDS


@dataclass(frozen=True)
class _Ticket:
    runner: ClusterRunner
    future: Future[Any]

    def finished(self) -> bool:
        if self.future.status in ("error", "cancelled"):
            self.runner.call(self.future.result)
        return bool(self.future.status == "finished")

    def release(self) -> None:
        self.future.release()


class ClusterCrew(Crew):
    """`card_of` is called once in each worker, with `dask_worker`, and gives its `Worker.card`."""

    def __init__(self, runner: ClusterRunner, card_of: Callable[[distributed.Worker], int | None]) -> None:
        self._runner, self._card_of = runner, card_of
        self._cards: dict[str, int | None] = {}

    def workers(self) -> list[Worker]:
        threads = self._runner.call(self._runner.client.nthreads)
        if newcomers := [name for name in threads if name not in self._cards]:
            self._cards |= self._runner.ask_workers(self._card_of, newcomers)
        return [Worker(name, threads[name], self._cards[name]) for name in threads if name in self._cards]

    def start(self, worker: Worker, task: Task, on_done: Callable[[], None]) -> Ticket:
        return self.start_all([(worker, task)], on_done)[0]

    def start_all(self, tasks: Sequence[tuple[Worker, Task]], on_done: Callable[[], None]) -> list[Ticket]:
        """In one graph, since the scheduler takes longer over a graph than over a task."""
        seceding = [Task(task.key, _outside_pool, task.func, *task.args) for _, task in tasks]
        places = {task.key: worker.name for worker, task in tasks}
        # Ahead of merges, which would leave the card idle, and which it holds up for no time.
        futures = self._runner.submit(seceding, list(places), URGENT + 1, places)
        for future in futures:
            future.add_done_callback(lambda _: on_done())
        return [_Ticket(self._runner, future) for future in futures]

    def compute(self, trees: Mapping[int, Tree]) -> dict[int, Any]:
        tasks = [task for tree in trees.values() for _, task in tree.tasks]
        places = {task.key: worker.name for tree in trees.values() for worker, task in tree.tasks}
        wanted = [tree.wanted for tree in trees.values()]
        futures = self._runner.submit(tasks, wanted, URGENT, places, loosely=True)
        # A blocking gather would wait for ever for a source that only a lost worker may run.
        loop = self._runner.client.loop.asyncio_loop  # type: ignore[union-attr]
        fetches = [asyncio.run_coroutine_threadsafe(_fetch(future), loop) for future in futures]
        results = {}
        try:
            for (number, tree), fetch in zip(trees.items(), fetches, strict=True):
                while not fetch.done() and all(source.finished() for source in tree.sources):
                    self._runner.raise_if_stopped()
                    wait([fetch], POLL_SECONDS)
                if fetch.done():
                    results[number] = fetch.result()
        finally:
            for future in futures:
                future.release()
        return results


async def _fetch(future: Future[Any]) -> Any:
    return await future


def _outside_pool(function: Callable[..., Any], *arguments: Any) -> Any:
    """Leave the worker's threads to merges, and to the task that is to overlap this one."""
    secede()
    return function(*arguments)
