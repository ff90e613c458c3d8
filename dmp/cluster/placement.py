"""Choosing threads or a cluster, and saying clearly when the cluster is at fault."""

import sys
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from dmp.errors import ClusterError, InputError, StoreError
from dmp.graphs.runner import Runner
from dmp.graphs.threads import ThreadRunner

if TYPE_CHECKING:
    from dmp.store.folder import Folder


def runner_for(client: object) -> Runner:
    """Tasks go to `client`, or else to the current client, or else to this machine's threads."""
    if client is None and "distributed" not in sys.modules:
        return ThreadRunner()
    from distributed import Client

    from dmp.graphs.cluster import ClusterRunner

    if client is None:
        try:
            client = Client.current()
        except ValueError:
            return ThreadRunner()
    if not isinstance(client, Client) or client.asynchronous:
        raise InputError(f"client must be a synchronous distributed.Client, not {client!r}.")
    if client.status != "running":
        raise ClusterError(f"The client is {client.status}, so it cannot run a job.")
    return ClusterRunner(client)


def check_workers_see(runner: Runner, folder: "Folder") -> None:
    """A new lease can be read only in the store itself, and not in a folder that merely has its name."""
    blind = [worker for worker, sees in runner.ask_workers(partial(_sees_lease, folder)).items() if not sees]
    if blind:
        raise ClusterError(
            f"{len(blind)} of the workers, {blind[0]} among them, cannot see the store {folder}; "
            "put it on a shared file system or an object store."
        )


@contextmanager
def cluster_errors(runner: Runner) -> Iterator[None]:
    """Turn the ways in which a cluster fails into `ClusterError`."""
    if isinstance(runner, ThreadRunner):
        yield
        return
    from distributed import KilledWorker
    from distributed.comm.core import CommClosedError

    from dmp.graphs.cluster import ClusterRunner

    assert isinstance(runner, ClusterRunner)
    try:
        yield
    except KilledWorker as error:
        raise ClusterError(
            f"Workers kept dying while they ran {error.task}; their logs may show a lack of memory."
        ) from error
    except Exception as error:
        with suppress(CommClosedError):
            runner.raise_if_cancelled()
        if isinstance(error, CancelledError | CommClosedError) or runner.client.status != "running":
            raise ClusterError(
                "The cluster was closed, restarted or lost before the job finished."
            ) from error
        raise


def _sees_lease(folder: "Folder") -> bool:
    try:
        return folder.holds_lease()
    except StoreError:
        return False
