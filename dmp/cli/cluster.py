"""The options that say which workers run a join."""

import logging
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Annotated

from typer import Option

import dmp
from dmp.cli.messages import tell

if TYPE_CHECKING:
    from distributed import Client

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Cluster:
    workers: Annotated[
        int | None, Option(metavar="N", min=1, help="Start N worker processes, in place of threads.")
    ] = None
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Use this running Dask cluster.")] = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler is not None:
            raise dmp.InputError("Give --workers or --scheduler, not both.")

    @property
    def wanted(self) -> bool:
        return self.workers is not None or self.scheduler is not None

    def client(self) -> AbstractContextManager["Client | None"]:
        if self.workers is not None:
            return _local_client(self.workers)
        return nullcontext() if self.scheduler is None else _remote_client(self.scheduler)


@contextmanager
def _local_client(workers: int) -> Iterator["Client"]:
    from distributed import Client, LocalCluster

    with ExitStack() as running:
        with warnings.catch_warnings(), _interrupts_held():
            # Dask then takes a free port, whose address is printed below.
            warnings.filterwarnings("ignore", "Port 8787 is already in use")
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=LOOPBACK,
                dashboard_address=f"{LOOPBACK}:8787",
                silence_logs=logging.CRITICAL,
            )
            client = running.enter_context(Client(running.enter_context(cluster), set_as_default=False))
        tell(f"Dashboard: {client.dashboard_link}")
        yield client


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Workers inherit this mask, so the Ctrl-C that a terminal sends to them all stops only the client."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Starting it later would lift the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _remote_client(address: str) -> "Client":
    from distributed import Client
    from distributed.comm.addressing import resolve_address

    try:
        resolve_address(address)  # A client that fails on this itself hangs for a minute as it closes.
        return Client(address, set_as_default=False)
    except ValueError as error:
        raise dmp.InputError(f"{address!r} is not a scheduler's address, such as tcp://host:8786.") from error
    except OSError as error:
        raise dmp.ClusterError(f"No Dask scheduler answers at {address}.") from error
