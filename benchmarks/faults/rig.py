"""A scheduler, workers and clients, each a process that can be killed. What lives serves the next run."""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from ctypes import c_double
from pathlib import Path
from typing import Any

from benchmarks.faults import roles
from benchmarks.faults.network import LOOPBACK, Host, Network, why_no_network

# Nothing in a run takes a fifth of this on an idle machine.
HANG_SECONDS = 120
NOT_STARTED = -1.0

_FORKS = multiprocessing.get_context("forkserver")


class HangError(Exception):
    """A process has not answered."""


class Member:
    """A process on a host, once it is ready, and the pipe to it."""

    def __init__(self, role: Callable[..., None], folder: Path, host: Host, *arguments: Any) -> None:
        _FORKS.set_forkserver_preload(["benchmarks.faults.warm", roles.__name__])
        self.host, (self.pipe, theirs) = host, _FORKS.Pipe()
        arguments = (role, folder, host, theirs, *arguments)
        self.process = _FORKS.Process(target=roles.play, args=arguments, daemon=True)
        with theirs:
            self.process.start()
        self.address: str = self.answer()

    def answer(self) -> Any:
        if not self.pipe.poll(HANG_SECONDS):
            self.signal(signal.SIGUSR1)
            time.sleep(1)  # For its stacks to reach the log.
            raise HangError
        return self.pipe.recv()

    def signal(self, number: int) -> None:
        if self.process.pid and self.process.is_alive():
            os.kill(self.process.pid, number)

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


class Client(Member):
    """A member that runs jobs. `progress` is the share of its job that it has seen done."""

    def __init__(self, folder: Path, host: Host, scheduler: str) -> None:
        self.progress = _FORKS.RawValue(c_double)
        super().__init__(roles.client, folder, host, scheduler, self.progress)

    def send(self, order: roles.Order) -> None:
        self.progress.value = NOT_STARTED
        self.pipe.send(order)

    def wait_for(self, fraction: float) -> None:
        deadline = time.monotonic() + HANG_SECONDS
        while self.progress.value < fraction:
            if time.monotonic() > deadline:
                raise HangError
            time.sleep(0.02)


class Rig:
    """The members of one cluster. Each has a host of its own, unless there is no `network`."""

    def __init__(self, folder: Path, network: Network | None) -> None:
        self.folder, self.network = folder, network
        self.scheduler: Member | None = None
        self.clients: list[Client] = []
        self.workers: list[Member] = []

    @property
    def members(self) -> list[Member]:
        return [member for member in (*self.clients, *self.workers, self.scheduler) if member]

    def staff(self, workers: int, clients: int = 1) -> None:
        """Start whatever is missing. Workers and clients are of no use without their scheduler."""
        if self.scheduler is None:
            self.close()
            self.scheduler = Member(roles.scheduler, self.folder, self._free_host())
        for member in (*self.workers[workers:], *self.clients[clients:]):
            self.kill(member)
        while len(self.workers) < workers:
            self.workers.append(Member(roles.worker, self.folder, self._free_host(), self.scheduler.address))
        while len(self.clients) < clients:
            self.clients.append(Client(self.folder, self._free_host(), self.scheduler.address))

    def kill(self, member: Member | None) -> None:
        assert member
        member.kill()
        self.workers = [worker for worker in self.workers if worker is not member]
        self.clients = [client for client in self.clients if client is not member]
        self.scheduler = None if self.scheduler is member else self.scheduler

    def log_tail(self) -> str:
        """What the processes wrote last."""
        return (self.folder / "log").read_text(errors="replace")[-20_000:]

    def close(self) -> None:
        for member in self.members:
            self.kill(member)

    def _free_host(self) -> Host:
        if self.network is None:
            return LOOPBACK
        free = set(self.network.hosts) - {member.host for member in self.members}
        return min(free) if free else self.network.add_host()


@contextmanager
def open_rig(folder: Path) -> Iterator[Rig]:
    """On a network of its own, where one can be made."""
    with ExitStack() as cleanup:
        rig = Rig(folder, None if why_no_network() else cleanup.enter_context(Network()))
        cleanup.callback(rig.close)
        yield rig
