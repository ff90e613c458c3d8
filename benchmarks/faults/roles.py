"""What the scheduler, worker and client processes do."""

import asyncio
import faulthandler
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from ctypes import c_double
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Thread
from typing import Any, Literal, NamedTuple

import dask
from distributed import Client, Scheduler, Worker

import dmp
from benchmarks.faults.jobs import Job, Result
from benchmarks.faults.network import Host
from dmp.store import lease

# The shortest that Dask allows, in place of 30.
TCP_TIMEOUT_SECONDS = 11
# In place of a minute.
LEASE_SECONDS = 6
CONFIG = {
    # Dask tries a dead address for 30 seconds, and a run would be little but that wait.
    "distributed.comm.timeouts.connect": "5s",
    "distributed.comm.timeouts.tcp": f"{TCP_TIMEOUT_SECONDS}s",
    # Its watch on itself would cost more than the jobs.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "1m",
}

# The same script again, `dmp.resume`, or a join of the points that a stream holds. A stream then goes on.
How = Literal["run", "resume", "rejoin"]


class Order(NamedTuple):
    job: Job
    store: Path | None
    how: How


class Failure(NamedTuple):
    """A clear failure is one of dmp's own errors, and `text` is its message. Any other has its traceback."""

    is_clear: bool
    text: str


def play(role: Callable[..., None], folder: Path, host: Host, *arguments: Any) -> None:
    """The body of a process. It logs to the folder, its stacks too on SIGUSR1, and ends with its parent."""
    host.enter()
    log = os.open(folder / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 2)
    faulthandler.register(signal.SIGUSR1, log)
    Thread(target=_end_with_parent, daemon=True).start()
    dask.config.set(CONFIG | {"temporary-directory": str(folder)})
    lease.EXPIRY_SECONDS, lease.HEARTBEAT_SECONDS = LEASE_SECONDS, LEASE_SECONDS / 6
    role(host.address, *arguments)


def scheduler(host: str, pipe: Connection) -> None:
    asyncio.run(_serve(pipe, lambda: Scheduler(host=host, dashboard=False, dashboard_address=f"{host}:0")))


def worker(host: str, pipe: Connection, address: str) -> None:
    options = {"nthreads": 1, "memory_limit": 0, "host": host, "dashboard_address": f"{host}:0"}
    asyncio.run(_serve(pipe, lambda: Worker(address, **options)))


def client(_: str, pipe: Connection, address: str, progress: c_double) -> None:
    """Answer each order with a `Result` or a `Failure`."""

    def report(fraction: float) -> None:
        progress.value = fraction

    with Client(address, set_as_default=False) as connected:
        pipe.send(address)
        while True:
            job, store, how = pipe.recv()
            answer: Result | Failure
            try:
                report(0)
                if how == "resume":
                    answer = Result.of(dmp.resume(store, client=connected))
                if how == "rejoin":
                    job.rejoin(store, connected)
                if how != "resume" or job.cuts:
                    answer = job.run(store, connected, report)
            except (dmp.ClusterError, dmp.StoreError) as error:
                answer = Failure(True, str(error))
            except Exception:
                answer = Failure(False, traceback.format_exc())
            report(1)
            pipe.send(answer)


async def _serve(pipe: Connection, new_server: Callable[[], Scheduler | Worker]) -> None:
    async with new_server() as server:
        pipe.send(server.address)
        await server.finished()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
