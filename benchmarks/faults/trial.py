"""One run: start a job, strike when it has got so far, do as a user would, and judge the result."""

import os
import shutil
import signal
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Literal

import dmp
from benchmarks.faults.disks import Disk, small_disk
from benchmarks.faults.jobs import Job, Result
from benchmarks.faults.rig import Client, HangError, Member, Rig
from benchmarks.faults.roles import LEASE_SECONDS, TCP_TIMEOUT_SECONDS, Failure, How, Order

CUTS = {
    "worker-link": "a worker cut off from the scheduler",
    "peer-link": "two workers cut apart",
    "client-link": "the client cut off from the scheduler",
}
STALLS = {
    "worker-stall": "a worker stalled",
    "scheduler-stall": "the scheduler stalled",
    "client-stall": "the client stalled",
    "takeover": "the client stalled, and its store taken over",
}
FAULTS = {
    "worker": "a worker killed",
    "workers": "all workers killed",
    "scheduler": "the scheduler killed",
    "client": "the client killed",
    "newcomers": "workers added",
    "disk": "the disk filled",
    "chunk": "a chunk cut short",
    **CUTS,
    **STALLS,
}
# A job must ride these out with no error, so it needs no store.
HARMLESS = ("worker", "workers", "newcomers", "worker-link", "peer-link", "worker-stall")
# These may last until the job has ended, which it must do all the same.
LASTING = (*CUTS, "worker-stall")
WORKERS = 2
# Cuts and stalls end on either side of each of Dask's timeouts.
LONGEST_SECONDS = TCP_TIMEOUT_SECONDS + 4
# For what a member had been about to write when it stalled or was cut off.
LATE_WRITE_SECONDS = 1.5


@dataclass
class Outcome:
    """`landed` says that the job had begun, and was still unfinished once the fault was in place.

    `seconds` is the longest that a cut or a stall lasted, or None if it outlasted the job in any case.
    `errors` are those that the job raised, and `cures` what was done after it had stopped.
    """

    kind: str
    fault: str
    seed: int
    landed: bool = False
    on_tmpfs: bool = False
    seconds: float | None = None
    errors: list[str] = field(default_factory=list)
    cures: list[How] = field(default_factory=list)
    verdict: Literal["right", "wrong", "hung", "unclear", "lost", "stopped"] = "right"
    detail: str = ""


class Trial:
    """The seed decides all but the timing of the processes. A fault that can last does so at even seeds."""

    def __init__(self, rig: Rig, kind: str, fault: str, seed: int) -> None:
        self._rig, self._fault, self._random = rig, fault, Random(f"{kind} {fault} {seed}")
        self._job, self._outcome = Job.drawn(kind, self._random), Outcome(kind, fault, seed)
        self._for_good = fault in LASTING and seed % 2 == 0
        self._store: Path | None = None
        self._disk: Disk | None = None
        self._client: Client
        self._victim: Member | None = None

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
                self._lift()
                self._rig.close()
        return self._outcome

    def _disturbed(self) -> Result | Failure | None:
        rig, random = self._rig, self._random
        rig.staff(1 if self._fault == "newcomers" else WORKERS, 2 if self._fault == "takeover" else 1)
        client = self._client = rig.clients[0]
        client.send(Order(self._job, self._store, "run"))
        # Some faults come before any progress, while the store is being made. Progress is seen in steps.
        client.wait_for(random.uniform(-0.1, 0.65))
        time.sleep(random.uniform(0, 0.1))
        has_struck = self._strike()
        is_over = client.progress.value == 1 or (self._store and self._job.is_finished_in(self._store))
        self._outcome.landed = has_struck and not is_over
        if self._fault == "workers":
            time.sleep(random.uniform(0, 1.5))
            rig.staff(WORKERS)
        if self._fault == "takeover":
            return self._taken_over()
        if self._victim:
            return self._sat_out()
        return client.answer() if rig.clients else None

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
                rig.kill(self._client)
            case "newcomers":
                rig.staff(WORKERS + 1)
            case "disk":
                assert self._disk
                self._disk.fill(random.randrange(2**13), self._processes())
            case "chunk":
                return self._cut_a_chunk()
            case "worker-link":
                self._cut(random.choice(rig.workers), rig.scheduler)
            case "peer-link":
                self._cut(*rig.workers)
            case "client-link":
                self._cut(self._client, rig.scheduler)
            case "worker-stall":
                self._stall(random.choice(rig.workers))
            case "scheduler-stall":
                self._stall(rig.scheduler)
            case "client-stall" | "takeover":
                self._stall(self._client)
        return True

    def _cut(self, victim: Member, other: Member | None) -> None:
        assert self._rig.network
        assert other
        self._victim = victim
        self._rig.network.cut(victim.host, other.host)

    def _stall(self, victim: Member | None) -> None:
        assert victim
        self._victim = victim
        victim.signal(signal.SIGSTOP)

    def _lift(self) -> None:
        if self._rig.network:
            self._rig.network.restore()
        if self._victim:
            self._victim.signal(signal.SIGCONT)

    def _sat_out(self) -> Result | Failure:
        """The job's answer, with a cut or a stall lifted after a while, or else once the job has ended."""
        assert self._victim
        if not self._for_good:
            # Many are short, since a job that rides its fault out is soon over.
            self._outcome.seconds = round(LONGEST_SECONDS * self._random.random() ** 2, 2)
            self._client.pipe.poll(self._outcome.seconds)
            self._lift()
        answer: Result | Failure = self._client.answer()
        self._lift()
        time.sleep(LATE_WRITE_SECONDS)
        if self._fault in ("worker-link", "client-link"):  # It may have closed itself, or be about to.
            self._rig.kill(self._victim)
        return answer

    def _taken_over(self) -> Result | Failure:
        """The second client's answer. The first wakes in the midst of that one's job, or after it."""
        rival, random = self._rig.clients[1], self._random
        time.sleep(LEASE_SECONDS + 0.5)
        rival.send(Order(self._job, self._store, "run"))
        rival.wait_for(min(random.uniform(0.3, 1.3), 1))
        self._lift()
        answers: list[Result | Failure] = [self._client.answer(), rival.answer()]
        self._outcome.errors += [answer.text for answer in answers[:1] if isinstance(answer, Failure)]
        # The one that woke may have been ousted, but must not be wrong.
        if not (isinstance(answers[0], Failure) and answers[0].is_clear):
            self._judge(answers[0])
        return answers[1]

    def _cut_a_chunk(self) -> bool:
        """Of the series, the profile or the working state, each as likely as the others."""
        assert self._store
        patterns = ("series/c/*", "[di]*/c/*", "dmp_work/chunks/*", "dmp_work/undo/*", "dmp_work/ledger")
        while self._client.progress.value < 1:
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
            self._rig.clients[0].send(Order(self._job, self._store, how))
            answer = self._rig.clients[0].answer()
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
        outcome = self._outcome
        if isinstance(answer, Failure):
            outcome.verdict = "lost" if answer.is_clear else "unclear"
        elif flaw := self._job.flaw(answer, self._store) or self._flaw_in_store():
            outcome.verdict, outcome.detail = "wrong", flaw
        elif self._fault in HARMLESS and outcome.errors:
            outcome.verdict = "stopped"

    def _flaw_in_store(self) -> str | None:
        """The client read its result before the victim of a cut or a stall was back, and could write."""
        if not (self._victim and self._store):
            return None
        try:
            return self._job.flaw(Result.of(dmp.open(self._store)), self._store)
        except dmp.StoreError as error:
            return str(error)

    def _processes(self) -> list[int]:
        return [member.process.pid for member in self._rig.members if member.process.pid]
