"""A task that only prefers a worker is to run on any other, as Dask documents.

Dask forgets that once the task has found no running worker at all. It then waits for the preferred one, which
may be dead.
"""

from typing import Any

from dask.typing import Key
from distributed import Scheduler, SchedulerPlugin


class Orphans(SchedulerPlugin):
    name = "dmp-orphans"
    idempotent = True

    def start(self, scheduler: Scheduler) -> None:  # type: ignore[override]
        self._tasks = scheduler.tasks

    def transition(self, key: Key, start: str, finish: str, *_: Any, **__: Any) -> None:
        if finish == "no-worker" and self._tasks[key].loose_restrictions:
            self._tasks[key].worker_restrictions = None
