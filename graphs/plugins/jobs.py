"""The one plugin that dmp's jobs keep in a scheduler. It comes with the first and goes with the last."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from time import monotonic
from typing import Any

from dask.typing import Key
from distributed import Scheduler, SchedulerPlugin

from ..executors.base import action_and_token
from ..internals import SchedulerState
from . import fairness, shared
from .demand import Demand
from .job import News, ScheduledJob

HANDLER = "dmp_jobs"
# The annotation that names a task's job.
JOB = "dmp_job"
# A new worker takes nobody's tasks while it is checked, but for no longer than this.
HOLD_SECONDS = 10.0


def open_job(token: str, client: str, dask_scheduler: Scheduler) -> None:
    (Jobs.of(dask_scheduler) or Jobs(dask_scheduler)).open(token, client)


class Jobs(SchedulerPlugin):
    """Serves the requests of every client's executors, and passes the scheduler's events on to their jobs."""

    name = "dmp-jobs"

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._state = scheduler, SchedulerState(scheduler)
        self.jobs: dict[str, ScheduledJob] = {}
        self._owners: dict[Key, ScheduledJob] = {}
        self._queue, self._demand = fairness.FairQueue(), Demand(self._state)
        self._shared = shared.SharedValues(self._state)
        self._new = {address for address, worker in self._state.workers().items() if worker.is_new}
        self._held: dict[str, Callable[[], None]] = {}
        self._undo = [
            self._state.serve(HANDLER, self._serve),
            self._state.serve(shared.HANDLER, self._shared.send),
            self._state.intercept_status(self._hold),
            self._state.intercept_target(self._target),
        ]
        scheduler.add_plugin(self)

    @classmethod
    def of(cls, scheduler: Scheduler) -> "Jobs | None":
        plugin = SchedulerState(scheduler).plugin(cls.name)
        return plugin if isinstance(plugin, cls) else None

    def work_left(self) -> dict[str, float]:
        """The thread-seconds of each job that needs workers, by its token."""
        return {token: work for token, job in self.jobs.items() if (work := job.work_left) is not None}

    def fail(self, token: str, reason: str | None) -> None:
        if token in self.jobs:
            self.jobs[token].fault = reason

    def open(self, token: str, client: str) -> None:
        self.jobs[token] = ScheduledJob(self._state, client, self._release_if_checked)
        if not self._state.has_client(client):  # The request was on its way as the client left.
            self._close(token)

    def update_graph(
        self,
        scheduler: Scheduler,
        *,
        annotations: Mapping[str, Mapping[Key, Any]],
        priority: Mapping[Key, Any],
        **_: Any,
    ) -> None:
        """The scheduler calls this after it has ranked new tasks, and before it places them."""
        tokens = annotations.get(JOB, {})
        for key in sorted(tokens.keys() - self._owners.keys(), key=priority.__getitem__):
            if job := self.jobs.get(tokens[key]):
                self._owners[key] = job
                job.add_task(key)
                if annotations[fairness.IN_TURN].get(key):
                    stamped = self._queue.stamp(job.clock, action_and_token(key)[0], priority[key])
                    self._state.set_priority(key, stamped)

    def transition(self, key: Key, start: str, finish: str, *_: Any, **details: Any) -> None:
        if (job := self._owners.get(key)) is None:
            return
        if finish == "forgotten":
            self._owners.pop(key).tasks.discard(key)
        elif (start, finish) == ("processing", "memory"):
            spans = [span for span in details.get("startstops", ()) if span["action"] == "compute"]
            action, seconds = action_and_token(key)[0], sum(span["stop"] - span["start"] for span in spans)
            self._queue.finish(job.clock, action, self._state.priority(key), seconds)
            job.stragglers.finish(details["worker"], action, seconds, monotonic())

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self._new.add(worker)
        self._demand.add_worker(worker)
        for job in self.jobs.values():
            job.admission.check(worker)

    def remove_worker(self, scheduler: Scheduler, worker: str, **_: Any) -> None:
        self._new.discard(worker)
        self._held.pop(worker, None)
        self._demand.remove_worker(worker)
        for job in self.jobs.values():
            job.admission.forget(worker)
            job.stragglers.forget(worker)
            job.links.forget(worker)

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        self._shared.release_all(client)
        for token in [token for token, job in self.jobs.items() if job.client == client]:
            self._close(token)
        self._leave_if_unused()

    async def _serve(self, request: str, **arguments: Any) -> Any:
        reply = getattr(self, f"_{request}")(**arguments)
        return await reply if inspect.isawaitable(reply) else reply

    async def _require(self, token: str, checks: Sequence[bytes] = (), probe: bytes | None = None) -> None:
        if job := self.jobs.get(token):  # Or else its client was dropped, as its next news will say.
            await job.require(checks, probe)

    def _news(self, token: str, work: float | None) -> bytes:
        return (self.jobs[token].news(work) if token in self.jobs else News(fault=News.GONE)).encode()

    def _share(self, token: str, name: str, value: Any, keep: bool) -> None:
        if job := self.jobs.get(token):
            self._shared.add(name, value, job.client if keep else token)

    def _release(self, name: str) -> None:
        self._shared.release(name)
        self._leave_if_unused()

    def _close(self, token: str) -> None:
        if job := self.jobs.pop(token, None):
            job.admission.close()
            job.links.close()
            for key in job.tasks:
                del self._owners[key]
        self._shared.release_all(token)
        for address in list(self._held):
            self._release_if_checked(address)
        self._leave_if_unused()

    def _leave_if_unused(self) -> None:
        if not self.jobs and not self._shared and self._undo:
            self._scheduler.remove_plugin(self.name)
            while self._undo:
                self._undo.pop()()

    def _target(self, dasks: int, duration: float | str | None) -> int:
        work = self.work_left()
        left_out = max((len(job.left_out()) for job in self.jobs.values()), default=0)
        return self._demand.target(dasks, duration, sum(work.values()) if work else None, left_out)

    def _hold(self, address: str, change_status: Callable[[], None]) -> None:
        """The scheduler's queue knows no restrictions, so a new worker would take tiles from it unchecked."""
        if address not in self._new:
            return change_status()
        if address not in self._held:
            asyncio.get_running_loop().call_later(HOLD_SECONDS, self._release_worker, address)
        self._held[address] = change_status
        self._release_if_checked(address)

    def _release_if_checked(self, address: str) -> None:
        if all(address in job.admission.verdicts for job in self.jobs.values()):
            self._release_worker(address)

    def _release_worker(self, address: str) -> None:
        if change_status := self._held.pop(address, None):
            self._new.discard(address)
            for job in self.jobs.values():
                job.confine(starting=address)
            change_status()
