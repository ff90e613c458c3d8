"""A scheduler, workers and a client, each a process that can be killed. What lives serves the next run."""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from ctypes import c_double
from pathlib import Path
from typing import Any

from benchmarks.faults import roles

# Nothing in a run takes a tenth of this on an idle machine.
HANG_SECONDS = 120
NOT_STARTED = -1.0

_FORKS = multiprocessing.get_context("forkserver")


class HangError(Exception):
    """A process has not answered."""


class Member:
    """A process, once it is ready, and the pipe to it."""

    def __init__(self, role: Callable[..., None], folder: Path, *arguments: Any) -> None:
        _FORKS.set_forkserver_preload(["benchmarks.faults.warm", roles.__name__])
        self.pipe, theirs = _FORKS.Pipe()
        self.process = _FORKS.Process(target=roles.play, args=(role, folder, theirs, *arguments), daemon=True)
        with theirs:
            self.process.start()
        self.address: str = self.answer()

    def answer(self) -> Any:
        if not self.pipe.poll(HANG_SECONDS):
            assert self.process.pid
            os.kill(self.process.pid, signal.SIGUSR1)
            time.sleep(1)  # For its stacks to reach the log.
            raise HangError
        return self.pipe.recv()

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


class Rig:
    """`progress` is the share of its job that the client has seen done."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.progress = _FORKS.RawValue(c_double)
        self.scheduler: Member | None = None
        self.client: Member | None = None
        self.workers: list[Member] = []

    @property
    def members(self) -> list[Member]:
        return [member for member in (self.client, *self.workers, self.scheduler) if member]

    def staff(self, workers: int) -> None:
        """Start whatever is missing. Workers and a client are of no use without their scheduler."""
        if self.scheduler is None:
            self.close()
            self.scheduler = Member(roles.scheduler, self.folder)
        while len(self.workers) > workers:
            self.kill(self.workers[0])
        while len(self.workers) < workers:
            self.workers.append(Member(roles.worker, self.folder, self.scheduler.address))
        self.client = self.client or Member(roles.client, self.folder, self.scheduler.address, self.progress)

    def send(self, order: roles.Order) -> None:
        assert self.client
        self.progress.value = NOT_STARTED
        self.client.pipe.send(order)

    def wait_for(self, fraction: float) -> None:
        deadline = time.monotonic() + HANG_SECONDS
        while self.progress.value < fraction:
            if time.monotonic() > deadline:
                raise HangError
            time.sleep(0.02)

    def kill(self, member: Member | None) -> None:
        assert member
        member.kill()
        self.workers = [worker for worker in self.workers if worker is not member]
        self.client, self.scheduler = (
            None if one is member else one for one in (self.client, self.scheduler)
        )

    def log_tail(self) -> str:
        """What the processes wrote last."""
        return (self.folder / "log").read_text(errors="replace")[-20_000:]

    def close(self) -> None:
        for member in self.members:
            self.kill(member)
