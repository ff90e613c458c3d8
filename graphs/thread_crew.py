"""This machine's GPUs and threads, as a crew."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, cast

from dask.task_spec import DataNode, Task
from dask.typing import Key

from .crew import Crew, Ticket, Tree, Worker
from .threads import ThreadRunner


@dataclass(frozen=True)
class _Ticket:
    key: Key
    future: Future[Any]

    def finished(self) -> bool:
        if not self.future.done():
            return False
        self.future.result()
        return True

    def release(self) -> None:
        self.future.cancel()


class ThreadCrew(Crew):
    """Each of the `cards` takes one of the runner's threads to feed it. The rest make one CPU worker."""

    def __init__(self, runner: ThreadRunner, cards: int) -> None:
        self._runner = runner
        self._workers = [Worker(f"gpu-{card}", 1, card) for card in range(cards)]
        if runner.threads() > cards:
            self._workers.append(Worker("cpu", runner.threads() - cards, None))
        # Its threads end when the crew is dropped. Their tasks write nothing, so nobody need wait for them.
        self._pool = ThreadPoolExecutor(sum(worker.slots for worker in self._workers), "dmp-group")

    def workers(self) -> list[Worker]:
        return self._workers

    def start(self, worker: Worker, task: Task, on_done: Callable[[], None]) -> Ticket:
        future = self._pool.submit(task)
        future.add_done_callback(lambda _: on_done())
        return _Ticket(task.key, future)

    def compute(self, trees: Mapping[int, Tree]) -> dict[int, Any]:
        sources = {cast(_Ticket, source) for tree in trees.values() for source in tree.sources}
        data = [DataNode(source.key, source.future.result()) for source in sources]
        tasks = [task for tree in trees.values() for _, task in tree.tasks]
        results = self._runner.compute([*data, *tasks], [tree.wanted for tree in trees.values()])
        return dict(zip(trees, results, strict=True))
