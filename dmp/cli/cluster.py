"""The options that say which workers run a join, and the command that starts a cluster."""

import logging
import shlex
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import dmp
from dmp.cli.messages import tell

if TYPE_CHECKING:
    from distributed import Client
    from distributed.deploy import Cluster as DaskCluster

# A batch system ends a job with the first, and logging out sends the second.
ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@dataclass(frozen=True)
class Cluster:
    workers: Annotated[
        int | None, Option(metavar="N", min=1, help="Start N worker processes, in place of threads.")
    ] = None
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Use this running Dask cluster.")] = None
    cluster: Annotated[
        str | None, Option(metavar="RECIPE.yaml", help="Start this cluster, and stop it afterwards.")
    ] = None

    def __post_init__(self) -> None:
        given = [f"--{name}" for name, value in vars(self).items() if value is not None]
        if len(given) > 1:
            raise dmp.InputError(f"Give {given[0]} or {given[1]}, not both.")

    @property
    def wanted(self) -> bool:
        return any(value is not None for value in vars(self).values())

    def client(self) -> AbstractContextManager["Client | None"]:
        if self.workers is not None:
            return _own_client({"local": {"n_workers": self.workers}})
        if self.cluster is not None:
            return _own_client(self.cluster)
        return nullcontext() if self.scheduler is None else _remote_client(self.scheduler)


def cluster(
    recipe: Annotated[str, Argument(metavar="RECIPE.yaml", help="Such as those in dmp's deploy folder.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Print the job script, and start nothing.")] = False,
) -> None:
    """Start a cluster, print its addresses, and keep it until Ctrl-C."""
    if dry_run:
        print(dmp.start_cluster(recipe, dry_run=True), end="")
        return
    with _running(recipe) as started:
        lines = [f"Scheduler: {started.scheduler_address}", f"Dashboard: {started.dashboard_link}"]
        if folder := getattr(started, "dask_config", None):
            lines.append(f"Keys:      export DASK_CONFIG={shlex.quote(str(folder))}")
        lines.append(f"Jobs:      {started.dashboard_link.removesuffix('status')}dmp")
        print(*lines, sep="\n", flush=True)
        while started.scheduler.status.name == "running":  # type: ignore[attr-defined]
            time.sleep(0.2)


@contextmanager
def _own_client(recipe: Any) -> Iterator["Client"]:
    from distributed import Client

    # A client that closes in the midst of a gather leaves its cancellations unread, which asyncio logs.
    logging.getLogger("asyncio").addFilter(lambda record: "exception=AllExit" not in record.getMessage())
    with _running(recipe) as started, ExitStack() as connected:
        with _signals_deferred():  # A client that is half made hangs for a minute as the process exits.
            client = connected.enter_context(Client(started, set_as_default=False))
        tell(f"Dashboard: {started.dashboard_link}")
        yield client


@contextmanager
def _running(recipe: Any) -> Iterator["DaskCluster"]:
    """A cluster that is closed however the command ends. After SIGKILL, its watchdog cancels its jobs."""
    with ExitStack() as running:
        for number in (signal.SIGINT, *ENDING_SIGNALS):
            running.callback(signal.signal, number, signal.getsignal(number))
        for number in ENDING_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, lambda number, _: sys.exit(128 + number))
        with _interrupts_held():
            started = running.enter_context(dmp.start_cluster(recipe))
            running.callback(_ignore_signals)
        yield started


@contextmanager
def _signals_deferred() -> Iterator[None]:
    caught: list[int] = []
    numbers = (signal.SIGINT, *ENDING_SIGNALS)
    handlers = [signal.signal(number, lambda number, _: caught.append(number)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)
        for number in caught:
            signal.raise_signal(number)


def _ignore_signals() -> None:
    """A second Ctrl-C must not cut short the cancelling of batch jobs."""
    for number in (signal.SIGINT, *ENDING_SIGNALS):
        signal.signal(number, signal.SIG_IGN)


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
    from distributed import Client, Security
    from distributed.comm import resolve_address

    if address.startswith("tls://") and not Security().get_tls_config_for_role("client")["cert"]:
        raise dmp.InputError(f"{address} needs keys; set DASK_CONFIG as `dmp cluster` printed it.")
    try:
        resolve_address(address)  # A client that fails on this itself hangs for a minute as it closes.
        return Client(address, set_as_default=False)
    except ValueError as error:
        raise dmp.InputError(f"{address!r} is not a scheduler's address, such as tcp://host:8786.") from error
    except OSError as error:
        keys = " to these keys" if address.startswith("tls://") else ""
        raise dmp.ClusterError(f"No Dask scheduler answers at {address}{keys}.") from error
