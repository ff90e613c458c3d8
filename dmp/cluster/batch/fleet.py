"""The batch jobs of one pool. Each is submitted, replaced when it ends, and cancelled when not needed."""

import asyncio
import logging
import re
import time
from collections.abc import Callable, Collection, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from dmp.cluster.batch.pool import Pool
from dmp.cluster.batch.queue import BusyError, Queue
from dmp.cluster.batch.systems import JobId
from dmp.errors import ClusterError, InputError

logger = logging.getLogger("dmp")

# After so many batch jobs in a row have given no worker, the fault is the recipe's or the site's.
MAX_FAILURES = 3
# The queue is listed, and a failed command repeated, soon at first and then ever more rarely.
PAUSE_SECONDS = (1.0, 60.0)
# A job that has had no worker for so long, having had one, will get no other.
LOST_SECONDS = 120
# The longest that starting or closing a cluster waits for the batch system.
WAIT_SECONDS = 20.0


class Size(NamedTuple):
    """Jobs are submitted up to `wanted`. Queued ones are cancelled beyond `queued`, and any beyond `most`."""

    wanted: int
    queued: int
    most: int


@dataclass
class _Submitted:
    id: JobId
    has_started: bool = False
    # When it was submitted, or last had a worker.
    seen: float = field(default_factory=time.monotonic)


class _Activity:
    """Work that runs in the background, one run at a time, and backs off while it fails."""

    def __init__(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._work = work
        self.task: asyncio.Task[None] | None = None
        self._setbacks, self._next = 0, 0.0

    def start_if_due(self) -> None:
        if (not self.task or self.task.done()) and time.monotonic() >= self._next:
            self.task = asyncio.create_task(self._work())

    def back_off(self) -> None:
        self._next = time.monotonic() + _pause(2 ** min(self._setbacks, 10))
        self._setbacks += 1

    def reset(self) -> None:
        self._setbacks, self._next = 0, 0.0

    async def wait(self, seconds: float) -> None:
        if self.task:
            await asyncio.wait([self.task], timeout=seconds)


class Fleet:
    """Submitting, cancelling and listing go on apart, so that a slow command holds up no other.

    `new_name` gives a name that is unique in the cluster. Those of a job's workers begin with the job's.
    """

    def __init__(
        self, pool: Pool, queue: Queue, new_name: Callable[[], str], script: Callable[[str], str]
    ) -> None:
        self.pool, self.queue, self._new_name, self._script = pool, queue, new_name, script
        self.jobs: dict[str, _Submitted] = {}
        self._next_name, self._size = new_name(), Size(0, 0, 0)
        self._working: Collection[str] = ()
        self._growing, self._shrinking = _Activity(self._grow), _Activity(self._shrink)
        self._reviewing = _Activity(self._review)
        self._failures, self._last_failure = 0, ""
        self._listed, self._is_launching = 0.0, False
        self._told: set[str] = set()

    @property
    def fault(self) -> str | None:
        return self._last_failure if self._failures >= MAX_FAILURES else None

    def forgive(self) -> None:
        """For new work, try afresh, and say afresh what it waits for."""
        self._failures = 0
        self._growing.reset()
        self._told.clear()

    async def launch(self) -> None:
        """Submit one job, and raise if it is refused for good."""
        self._size, self._is_launching = Size(1, 1, 1), True
        self._growing.start_if_due()
        await self._growing.wait(WAIT_SECONDS)
        self._is_launching = False
        if self._failures:
            raise ClusterError(self._last_failure)

    def step(self, working: Collection[str], size: Size) -> None:
        """Start whatever is due, given the names of the jobs that have a worker now."""
        self._working, self._size, now = working, size, time.monotonic()
        for name, job in self.jobs.items():
            if name in working:
                if not job.has_started:
                    self._failures = 0
                    self._growing.reset()
                job.has_started, job.seen = True, now
        if len(self.jobs) < size.wanted or self.queue.may_have_strays:
            self._growing.start_if_due()
        if self._surplus():
            self._shrinking.start_if_due()
        absences = [now - job.seen for job in self._absent().values()]
        if absences and now - self._listed >= _pause(min(absences) / 4):
            self._reviewing.start_if_due()

    async def close(self) -> None:
        """Cancel every job, or say that some may be left."""
        self._size = Size(0, 0, 0)
        await self._growing.wait(WAIT_SECONDS / 4)  # A submission under way may be about to give its id.
        tasks = [each.task for each in (self._growing, self._shrinking, self._reviewing) if each.task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self.jobs.clear()
        with suppress(TimeoutError):
            if await asyncio.wait_for(self.queue.clear(), WAIT_SECONDS * 3 / 4):
                return
        logger.warning(
            "Some batch jobs may be left. dmp goes on trying to cancel them for ten minutes; after that, %s",
            self.queue.advice(),
        )

    async def _grow(self) -> None:
        try:
            while len(self.jobs) < self._size.wanted:
                job = await self.queue.submit(self._script(self._next_name))
                self.jobs[self._next_name], self._next_name = _Submitted(job), self._new_name()
            if self.queue.may_have_strays:
                await self.queue.cancel_strays()
                self._growing.back_off()
        except BusyError as error:
            self._growing.back_off()
            self._tell(f"{error} Waiting to try again.")
        except (ClusterError, InputError) as error:
            self._fail(str(error))

    async def _shrink(self) -> None:
        surplus = self._surplus()
        try:
            await self.queue.cancel([self.jobs[name].id for name in surplus])
        except BusyError as error:
            self._shrinking.back_off()
            self._tell(f"{error} Waiting to try again.")
        else:
            self._shrinking.reset()
            for name in surplus:
                self.jobs.pop(name, None)

    async def _review(self) -> None:
        """Forget the jobs that have ended."""
        absent = self._absent()
        try:
            live = await self.queue.live([job.id for job in absent.values()])
        except BusyError as error:
            self._tell(f"{error} Waiting to try again.")
            return
        finally:
            self._listed = time.monotonic()
        ended = [
            self.jobs.pop(name) for name in self._absent() if name in absent and absent[name].id not in live
        ]
        if stillborn := [job.id for job in ended if not job.has_started]:
            logs = (self.pool.logs or Path()).absolute()
            self._fail(f"Batch job {stillborn[0]} ended before any worker started; its log is in {logs}.")
        elif ended:
            self._growing.reset()  # There is room under a limit on jobs.
        await self.queue.forget([job.id for job in ended])

    def _absent(self) -> dict[str, _Submitted]:
        return {name: job for name, job in self.jobs.items() if name not in self._working}

    def _surplus(self) -> list[str]:
        """Those that are still queued go first, and of them the newest. Lost ones go in any case."""
        now = time.monotonic()
        lost = {name for name, job in self.jobs.items() if job.has_started and now - job.seen > LOST_SECONDS}
        names = sorted(self.jobs, key=lambda name: not self.jobs[name].has_started)
        return [
            name
            for place, name in enumerate(names)
            if name in lost
            or place >= (self._size.most if self.jobs[name].has_started else self._size.queued)
        ]

    def _fail(self, reason: str) -> None:
        self._growing.back_off()
        self._failures, self._last_failure = self._failures + 1, reason
        if self._failures == 1 and not self._is_launching:
            logger.warning("%s Trying again.", reason)

    def _tell(self, message: str) -> None:
        """Once, though the counts and dates in it change."""
        if (gist := re.sub(r"\d+", "", message)) not in self._told:
            self._told.add(gist)
            logger.warning("%s", message)


def _pause(seconds: float) -> float:
    return min(max(seconds, PAUSE_SECONDS[0]), PAUSE_SECONDS[1])
