"""The batch jobs of one pool. Each is submitted, replaced when it ends, and cancelled when not needed."""

import logging
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from dask_jobqueue.core import Job

from dmp.cluster.pools import Pool
from dmp.errors import ClusterError, InputError

logger = logging.getLogger("dmp")

# After so many batch jobs in a row have given no worker, the fault is the recipe's or the site's.
MAX_FAILURES = 3
# The queue is listed, and a failed submission repeated, soon at first and then ever more rarely.
PAUSE_SECONDS = (1, 60)
# A job that has had no worker for so long, having had one, will get no other.
LOST_SECONDS = 120


@dataclass
class _Submitted:
    id: str
    has_started: bool = False
    # When it was submitted, or last had a worker.
    seen: float = field(default_factory=time.monotonic)


class Fleet:
    """`new_job` gives a job whose name, which its workers' names begin with, is unique in the cluster."""

    def __init__(self, pool: Pool, new_job: Callable[[], Job]) -> None:
        self.pool, self._new_job = pool, new_job
        self.jobs: dict[str, _Submitted] = {}
        self._failures, self._last_failure = 0, ""
        self._listed = self._retry_at = 0.0

    @property
    def fault(self) -> str | None:
        return self._last_failure if self._failures >= MAX_FAILURES else None

    def forgive(self) -> None:
        self._failures, self._retry_at = 0, 0.0

    async def review(self, working: Collection[str]) -> None:
        """Forget the jobs that have ended, given the names of those that have a worker now."""
        now = time.monotonic()
        for name, job in self.jobs.items():
            if name in working:
                if not job.has_started:
                    self.forgive()
                job.has_started, job.seen = True, now
        absent = {name: job for name, job in self.jobs.items() if name not in working}
        if not absent or now - self._listed < _pause(min(now - job.seen for job in absent.values()) / 4):
            return
        self._listed, unfinished = now, await self.pool.unfinished()
        ended = [] if unfinished is None else [name for name in absent if absent[name].id not in unfinished]
        if stillborn := [job.id for job in map(self.jobs.pop, ended) if not job.has_started]:
            logs = (self.pool.logs or Path()).absolute()
            self._fail(f"Batch job {stillborn[0]} ended before any worker started; its log is in {logs}.")
        await self._cancel(
            [name for name, job in self.jobs.items() if job.has_started and now - job.seen > LOST_SECONDS]
        )

    async def submit(self) -> None:
        try:
            job = self._new_job()
        except InputError as error:
            raise ClusterError(str(error)) from error
        try:
            await job.start()
        except (RuntimeError, ValueError, OSError) as error:
            said = " ".join(str(error).rpartition("stderr:")[2].split()).rstrip(".")
            raise ClusterError(
                f"{job.submit_command} refused the job: {said or 'no reason given'}."
            ) from error
        self.jobs[job.name] = _Submitted(job.job_id)

    async def grow(self, count: int, wanted: Callable[[], bool]) -> None:
        while len(self.jobs) < count and time.monotonic() >= self._retry_at and wanted():
            try:
                await self.submit()
            except ClusterError as error:
                self._fail(str(error))

    async def shrink(self, count: int, *, spare_started: bool) -> None:
        """Those that are still queued go first, and of them the newest."""
        names = sorted(self.jobs, key=lambda name: not self.jobs[name].has_started)[count:]
        await self._cancel([name for name in names if not (spare_started and self.jobs[name].has_started)])

    async def _cancel(self, names: list[str]) -> None:
        await self.pool.cancel([self.jobs[name].id for name in names])
        for name in names:
            del self.jobs[name]

    def _fail(self, reason: str) -> None:
        self._retry_at = time.monotonic() + _pause(2 ** min(self._failures, 10))
        self._failures, self._last_failure = self._failures + 1, reason
        if self._failures == 1:
            logger.warning("%s Trying again.", reason)


def _pause(seconds: float) -> float:
    return min(max(seconds, PAUSE_SECONDS[0]), PAUSE_SECONDS[1])
