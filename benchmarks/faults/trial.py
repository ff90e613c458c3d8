"""One run: start a job, strike when it has got so far, do as a user would, and judge the result."""

import os
import shutil
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Literal

from benchmarks.faults.disks import Disk, small_disk
from benchmarks.faults.jobs import Job, Result
from benchmarks.faults.rig import HangError, Rig
from benchmarks.faults.roles import Failure, How, Order

FAULTS = {
    "worker": "a worker killed",
    "workers": "all workers killed",
    "scheduler": "the scheduler killed",
    "client": "the client killed",
    "newcomers": "workers added",
    "disk": "the disk filled",
    "chunk": "a chunk cut short",
}
# A job rides these out, so it needs no store.
HARMLESS = ("worker", "workers", "newcomers")
WORKERS = 2


@dataclass
class Outcome:
    """`landed` says that the job had begun, and was still unfinished once the fault was in place.

    `errors` are those that the job raised, and `cures` what was done after it had stopped.
    """

    kind: str
    fault: str
    seed: int
    landed: bool = False
    on_tmpfs: bool = False
    errors: list[str] = field(default_factory=list)
    cures: list[How] = field(default_factory=list)
    verdict: Literal["right", "wrong", "hung", "unclear", "lost"] = "right"
    detail: str = ""


class Trial:
    """The seed decides all but the timing of the processes."""

    def __init__(self, rig: Rig, kind: str, fault: str, seed: int) -> None:
        self._rig, self._fault, self._random = rig, fault, Random(f"{kind} {fault} {seed}")
        self._job, self._outcome = Job.drawn(kind, self._random), Outcome(kind, fault, seed)
        self._store: Path | None = None
        self._disk: Disk | None = None

    def run(self) -> Outcome:
        with ExitStack() as cleanup:
            folder = Path(tempfile.mkdtemp(dir=self._rig.folder))
            cleanup.callback(shutil.rmtree, folder)
            if self._fault == "disk":
                self._disk = cleanup.enter_context(small_disk(folder))
                self._outcome.on_tmpfs = self._disk.is_mounted
            if self._fault not in HARMLESS or self._random.random() < 0.75:
                self._store = folder / "profile.zarr"
            try:
                self._judge(self._cured(self._disturbed()))
            except HangError:
                self._outcome.verdict = "hung"
                self._rig.close()
        return self._outcome

    def _disturbed(self) -> Result | Failure | None:
        rig, random = self._rig, self._random
        rig.staff(1 if self._fault == "newcomers" else WORKERS)
        rig.send(Order(self._job, self._store, "run"))
        # Some faults come before any progress, while the store is being made. Progress is seen in steps.
        rig.wait_for(random.uniform(-0.1, 0.65))
        time.sleep(random.uniform(0, 0.1))
        has_struck = self._strike()
        is_over = rig.progress.value == 1 or (self._store and self._job.is_finished_in(self._store))
        self._outcome.landed = has_struck and not is_over
        if self._fault == "workers":
            time.sleep(random.uniform(0, 1.5))
            rig.staff(WORKERS)
        return rig.client.answer() if rig.client else None

    def _strike(self) -> bool:
        rig, random = self._rig, self._random
        match self._fault:
            case "worker":
                rig.kill(random.choice(rig.workers))
            case "workers":
                for worker in rig.workers:
                    rig.kill(worker)
            case "scheduler":
                rig.kill(rig.scheduler)
            case "client":
                rig.kill(rig.client)
            case "newcomers":
                rig.staff(WORKERS + 1)
            case "disk":
                assert self._disk
                self._disk.fill(random.randrange(2**13), self._processes())
            case "chunk":
                return self._cut_a_chunk()
        return True

    def _cut_a_chunk(self) -> bool:
        """Of the series, the profile or the working state, each as likely as the others."""
        assert self._store
        patterns = ("series/c/*", "[di]*/c/*", "dmp_work/chunks/*", "dmp_work/undo/*", "dmp_work/ledger")
        while self._rig.progress.value < 1:
            with suppress(FileNotFoundError):  # The job has just deleted it.
                if kinds := [files for files in map(sorted, map(self._store.glob, patterns)) if files]:
                    file = self._random.choice(self._random.choice(kinds))
                    os.truncate(file, self._random.randrange(file.stat().st_size))
                    return True
            time.sleep(0.02)
        return False

    def _cured(self, answer: Result | Failure | None) -> Result | Failure:
        """Resume once, and once more if the error then says how."""
        if self._disk:
            self._disk.clear(self._processes())
        while not isinstance(answer, Result):
            if answer:
                self._outcome.errors.append(answer.text)
            if not (how := self._next_cure(answer)):
                assert answer
                return answer
            self._outcome.cures.append(how)
            self._rig.staff(WORKERS)
            self._rig.send(Order(self._job, self._store, how))
            assert self._rig.client
            answer = self._rig.client.answer()
        return answer

    def _next_cure(self, failure: Failure | None) -> How | None:
        text, tried = failure.text if failure else "", self._outcome.cures
        if (failure and not failure.is_clear) or len(tried) == 2:
            return None
        if "restore its series" in text:
            return "rejoin" if self._job.cuts else "run"
        if "resume the store" in text:
            return "resume"
        if tried:
            return "run" if "start the join again" in text else None
        can_resume = self._store and (self._store / "zarr.json").exists() and not self._job.cuts
        return self._random.choice(["run", "resume"]) if can_resume else "run"

    def _judge(self, answer: Result | Failure) -> None:
        if isinstance(answer, Failure):
            self._outcome.verdict = "lost" if answer.is_clear else "unclear"
        elif flaw := self._job.flaw(answer, self._store):
            self._outcome.verdict, self._outcome.detail = "wrong", flaw

    def _processes(self) -> list[int]:
        return [member.process.pid for member in self._rig.members if member.process.pid]
