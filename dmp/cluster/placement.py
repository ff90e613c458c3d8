"""Choosing threads or a cluster, and saying clearly when the cluster is at fault."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from dmp.errors import ClusterError, InputError, StoreError
from dmp.graphs.runner import Runner
from dmp.graphs.threads import ThreadRunner

if TYPE_CHECKING:
    from dmp.cluster.watch import WatchedRunner
    from dmp.store.folder import Folder


def runner_for(client: object) -> Runner:
    """Tasks go to `client`, or else to the current client, or else to this machine's threads."""
    if client is None and "distributed" not in sys.modules:
        return ThreadRunner()
    from distributed import Client

    from dmp.cluster.watch import WatchedRunner

    if client is None:
        try:
            client = Client.current()
        except ValueError:
            return ThreadRunner()
    if not isinstance(client, Client) or client.asynchronous:
        raise InputError(f"client must be a synchronous distributed.Client, not {client!r}.")
    if client.status != "running":
        raise ClusterError(f"The client is {client.status}, so it cannot run a job.")
    return WatchedRunner(client)


def declare_work(runner: Runner, task_bytes: int, pairs: Callable[[], tuple[int, int]]) -> None:
    """Give the memory of a task, to check workers by, and the pairs done and in all, to size a cluster by."""
    if watched := _watched(runner):
        watched.need_memory(task_bytes)
        watched.pairs = pairs


def check_workers_see(runner: Runner, folder: "Folder") -> None:
    """A new lease can be read only in the store itself, and not in a folder that merely has its name."""
    if watched := _watched(runner):
        watched.need_store(str(folder), partial(_sees_lease, folder))


@contextmanager
def cluster_errors(runner: Runner) -> Iterator[None]:
    """Watch the workers, and turn the ways in which a cluster fails into `ClusterError`."""
    watched = _watched(runner)
    if watched is None:
        yield
        return
    from distributed import KilledWorker
    from distributed.comm.core import CommClosedError

    from dmp.graphs.cluster_ground import DeadlyRoundError

    try:
        with watched.watching():
            yield
    except ClusterError:
        raise
    except (KilledWorker, DeadlyRoundError) as error:
        work = error.task if isinstance(error, KilledWorker) else "a round of trees"
        raise ClusterError(
            f"Workers kept dying while they ran {work}; their logs may show a lack of memory."
        ) from error
    except Exception as error:
        runner.raise_if_cancelled()
        if isinstance(error, CancelledError | CommClosedError) or watched.client.status != "running":
            raise ClusterError(
                "The cluster was closed, restarted or lost before the job finished."
            ) from error
        raise


def _watched(runner: Runner) -> "WatchedRunner | None":
    if isinstance(runner, ThreadRunner):
        return None
    from dmp.cluster.watch import WatchedRunner

    return runner if isinstance(runner, WatchedRunner) else None


def _sees_lease(folder: "Folder") -> bool:
    try:
        return folder.holds_lease()
    except StoreError:
        return False
