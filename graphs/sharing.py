"""Equal shares of a cluster for its jobs, whichever clients they come from.

Dask runs graphs in the order of their arrival, so a job would wait for every wave queued before its own,
and the job with the longest waves would get the most. This is start-time fair queueing (Goyal, Vin and Cheng,
1996) instead. Each job has a clock, of the thread-seconds that it has asked for. A task is stamped with
its job's clock, and the lowest stamp runs first.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from dask.typing import Key
from distributed import Scheduler, SchedulerPlugin
from distributed.collections import LRU

# The annotation that names the job of a task that is to take its turn.
JOB = "dmp_job"
# In place of a task's negated priority: behind Dask's default, so that other work is not held up.
RANK = 0.5
# What a kind of task is taken to cost until one has run. A new job therefore goes first for its first waves,
# which are all of a short one.
FIRST_GUESS_SECONDS = 1e-3
# Nothing tells the scheduler that a job has ended. To be forgotten too soon only makes a job new again.
REMEMBERED = 1000


class FairShare(SchedulerPlugin):
    name = "dmp-fair-share"
    idempotent = True

    def start(self, scheduler: Scheduler) -> None:  # type: ignore[override]
        self._tasks = scheduler.tasks
        self._now = (
            0.0  # The latest stamp that has run. A job gets no credit for time when it asked for nothing.
        )
        self._clocks: LRU[str, float] = LRU(REMEMBERED)
        self._seconds: LRU[str, float] = LRU(REMEMBERED)

    def update_graph(
        self,
        scheduler: Scheduler,
        *,
        annotations: Mapping[str, Mapping[Key, Any]],
        priority: Mapping[Key, Any],
        **_: Any,
    ) -> None:
        """The scheduler calls this after it has ranked new tasks, and before it queues them."""
        jobs = annotations.get(JOB, {})
        for key in sorted(jobs, key=priority.__getitem__):
            task, stamp = self._tasks[key], max(self._clocks.get(jobs[key], 0.0), self._now)
            task.priority = (RANK, stamp, priority[key][-1])
            self._clocks[jobs[key]] = stamp + self._seconds.get(task.group.name, FIRST_GUESS_SECONDS)

    def transition(  # type: ignore[override]
        self, key: Key, start: str, finish: str, *, startstops: Sequence[Mapping[str, Any]] = (), **_: Any
    ) -> None:
        task = self._tasks.get(key) if finish == "memory" else None
        if task is None or task.priority is None or task.priority[0] != RANK:
            return
        self._now = max(self._now, task.priority[1])
        seconds = sum(span["stop"] - span["start"] for span in startstops if span["action"] == "compute")
        mean = self._seconds.get(task.group.name, seconds)
        self._seconds[task.group.name] = mean + (seconds - mean) / 8
