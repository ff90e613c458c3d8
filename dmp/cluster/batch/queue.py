"""One pool's jobs in a batch system's queue: submitting, listing and cancelling them, and losing none."""

import asyncio
import os
import re
import shlex
import shutil
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from dmp.cluster.batch.commands import Answer, kill, run
from dmp.cluster.batch.systems import BatchSystem, JobId, Listing
from dmp.errors import ClusterError

# A command's time limit. It doubles whenever it is reached, since the site may be merely slow.
COMMAND_SECONDS = (30.0, 240.0)
# A controller may act on a request for so long after the command that sent it has ended.
LATE_SECONDS = 60


class BusyError(ClusterError):
    """The batch system cannot do it now, and may later."""


class Queue:
    """`jobs` are those that may still be in the queue. `changed` is called whenever `clear` has more to do.

    A submission that gave no id may have queued a job all the same: a stray, which is sought by its `mark`.
    """

    def __init__(self, system: BatchSystem, mark: str, changed: Callable[[], None]) -> None:
        self._system, self._mark, self._changed = system, mark, changed
        self.jobs: set[JobId] = set()
        self._sites, self._numbers_seen = set(system.sites), set[str]()
        # How many strays there may be, and until when one may yet appear.
        self._strays, self._strays_until = 0, 0.0
        self._submitting: int | None = None
        self._seconds: dict[str, float] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A copy, such as the watchdog's, tells no one of its changes."""
        return vars(self) | {"_changed": _ignore}

    @property
    def may_have_strays(self) -> bool:
        return self._strays > 0

    @property
    def is_clear(self) -> bool:
        return not self.jobs and not self.may_have_strays

    async def submit(self, script: str) -> JobId:
        """After an error, try the same script again: a stray of it may then be returned."""
        if self.may_have_strays and (job := await self._adopt_stray()):
            return job
        system, program = self._system, self._system.submit_command[0]
        answer = await self._send(script)
        if job := self._submitted_job(answer):
            return self._add(job)
        if answer.code is None or (answer.code and re.search(system.unreachable, answer.text, re.IGNORECASE)):
            raise BusyError(_failure(program, answer))
        if answer.code == 0:
            if job := await self._adopt_stray():
                return job
            raise ClusterError(f"{program} gave no job's id: {answer.said or 'it printed nothing'}.")
        if re.search(system.full, answer.text, re.IGNORECASE):
            self._strays -= 1
            raise BusyError(f"{program} takes no more jobs for now: {answer.said}.")
        with suppress(BusyError):  # A site's wrapper may fail after it has queued the job.
            if job := await self._adopt_stray():
                return job
        self._strays -= 1
        raise ClusterError(f"{program} refused the job: {answer.said or 'no reason given'}.")

    async def live(self, jobs: Collection[JobId]) -> set[JobId]:
        """Those of the jobs that run, or may yet."""
        found: set[JobId] = set()
        for site in {job.site for job in jobs}:
            found |= await self._ask(self._system.live(site), site)
        return {job for job in jobs if job in found}

    async def cancel(self, jobs: Collection[JobId]) -> None:
        """Raises if any of the jobs may have survived."""
        if doubtful := await self._cancel(jobs):
            await asyncio.sleep(1)  # The command also fails if one job had ended, and cancels the others.
            survivors = await self.live(doubtful)
            self.jobs -= doubtful - survivors
            if survivors:
                raise BusyError(f"{self._system.cancel_command[0]} failed.")

    async def forget(self, jobs: Collection[JobId]) -> None:
        """Of jobs that are not live. One that has failed may stay in the queue until it is cancelled."""
        await self._cancel(jobs)
        self.jobs -= set(jobs)

    async def cancel_strays(self) -> None:
        if self.may_have_strays:
            is_last_look = time.time() > self._strays_until
            await self.cancel(strays := await self._find_strays())
            self._numbers_seen |= {job.number for job in strays}
            self._strays = 0 if is_last_look else max(self._strays - len(strays), 0)

    async def clear(self) -> bool:
        """Cancel every job, and say whether that worked. Even so a stray may appear, until it `is_clear`."""
        if self._submitting:
            kill(self._submitting)
            self._end_submission()
        with suppress(BusyError):
            await self.cancel(list(self.jobs))
        with suppress(BusyError):
            await self.cancel_strays()
            return not self.jobs
        return False

    def advice(self) -> str:
        """How the user can do what `clear` could not."""
        if self.jobs:
            commands = [self._system.cancel(jobs, site) for site, jobs in _by_site(self.jobs).items()]
            return f"cancel them with {' and '.join(map(shlex.join, commands))}"
        search = self._system.marked(self._mark, min(self._sites, default=""))
        return f"look for {self._mark} with {shlex.join(search.command)}"

    async def _send(self, script: str) -> Answer:
        """Counts a stray, until the answer says otherwise."""
        command = self._system.submit_command
        self._strays += 1
        try:
            with NamedTemporaryFile("w+", prefix=f"dmp-{self._mark}-", suffix=".sh") as file:
                file.write(script)
                file.seek(0)
                self._strays_until = time.time() + LATE_SECONDS
                self._changed()
                if self._system.reads_stdin:
                    return await self._run(command, stdin=file, started=self._begin_submission)
                return await self._run([*command, file.name], started=self._begin_submission)
        except OSError as error:
            self._strays -= 1
            raise ClusterError(f"Cannot run {command[0]}: {error}.") from error
        finally:
            self._end_submission()

    def _begin_submission(self, pid: int) -> None:
        self._submitting = pid
        self._changed()

    def _end_submission(self) -> None:
        self._submitting, self._strays_until = None, time.time() + LATE_SECONDS
        self._changed()

    def _submitted_job(self, answer: Answer) -> JobId | None:
        """If several lines could be the id, none is trusted. After a failure, only the surest pattern is."""
        site = min(self._system.sites) if len(self._system.sites) == 1 else ""
        for pattern in self._system.submitted if answer.code == 0 else self._system.submitted[:1]:
            if jobs := _jobs_in(answer.out, pattern, site):
                return jobs.pop() if len(jobs) == 1 else None
        return None

    def _add(self, job: JobId) -> JobId:
        self._strays = max(self._strays - 1, 0)
        self.jobs.add(job)
        self._numbers_seen.add(job.number)
        self._sites |= {job.site} - {""}
        self._changed()
        return job

    async def _adopt_stray(self) -> JobId | None:
        strays = await self._find_strays()
        return self._add(max(strays, key=lambda job: int(job.number))) if strays else None

    async def _find_strays(self) -> list[JobId]:
        found: set[JobId] = set()
        for site in sorted(self._sites or {""}):
            found |= await self._ask(self._system.marked(self._mark, site), site)
        return [job for job in found if job.number not in self._numbers_seen]

    async def _cancel(self, jobs: Collection[JobId]) -> set[JobId]:
        """Returns the jobs whose command failed."""
        doubtful = set(jobs)
        for site, some in _by_site(jobs).items():
            with suppress(BusyError):
                if (await self._manage(self._system.cancel(some, site))).code == 0:
                    self.jobs -= some
                    doubtful -= some
        return doubtful

    async def _ask(self, listing: Listing, site: str) -> set[JobId]:
        answer = await self._manage(listing.command)
        if answer.code is None or (answer.code and not re.search(self._system.none_found, answer.text)):
            raise BusyError(_failure(listing.command[0], answer))
        return _jobs_in(answer.out, listing.pattern, site)

    async def _manage(self, command: list[str]) -> Answer:
        unfiltered = {
            name: os.environ[name] for name in os.environ if not re.fullmatch(self._system.filters, name)
        }
        try:
            return await self._run(command, environment=unfiltered)
        except OSError as error:
            raise BusyError(f"Cannot run {command[0]}: {error}.") from error

    async def _run(self, command: list[str], **options: Any) -> Answer:
        seconds = self._seconds.get(command[0], COMMAND_SECONDS[0])
        answer = await run(command, seconds, **options)
        if answer.code is None:
            self._seconds[command[0]] = min(2 * seconds, COMMAND_SECONDS[1])
        return answer


def clean_up(queues: Sequence[Queue], keys: Path | None, pauses: Sequence[float]) -> None:
    """The watchdog's work: remove a cluster's keys, and try after each pause to clear its queues."""

    async def clear(queue: Queue) -> None:
        for pause in pauses:
            await asyncio.sleep(pause)
            await queue.clear()
            if queue.is_clear:
                return

    async def clear_all() -> None:
        await asyncio.gather(*map(clear, queues))

    if keys:
        shutil.rmtree(keys, ignore_errors=True)
    asyncio.run(clear_all())


def _ignore() -> None:
    pass


def _jobs_in(text: str, pattern: str, site: str) -> set[JobId]:
    found = (match.groupdict("") for match in re.finditer(pattern, text, re.MULTILINE))
    return {JobId(job["number"], job.get("site") or site, job.get("suffix", "")) for job in found}


def _by_site(jobs: Collection[JobId]) -> dict[str, set[JobId]]:
    return {site: {job for job in jobs if job.site == site} for site in sorted({job.site for job in jobs})}


def _failure(program: str, answer: Answer) -> str:
    what = "did not answer in time" if answer.code is None else "failed"
    return f"{program} {what}{answer.said and ': '}{answer.said}."
