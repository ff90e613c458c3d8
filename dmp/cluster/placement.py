"""The choice between this machine's threads and a cluster."""

import sys

from dmp.cluster.checks import HasMemory, HasSoftware
from dmp.errors import ClusterError, InputError
from dmp.graphs.executors import Executor, ThreadExecutor
from dmp.version import __version__


def executor_for(client: object, task_bytes: int = 0, shared_bytes: int = 0) -> Executor:
    """Tasks go to `client`, or else to the current client, or else to this machine's threads.

    A cluster's workers need `task_bytes` for each thread, and `shared_bytes` once.
    """
    if client is None and "distributed" not in sys.modules:
        return ThreadExecutor()
    from distributed import Client

    from dmp.graphs.executors.cluster import ClusterExecutor

    if client is None:
        try:
            client = Client.current()
        except ValueError:
            return ThreadExecutor()
    if not isinstance(client, Client) or client.asynchronous:
        raise InputError(f"client must be a synchronous distributed.Client, not {client!r}.")
    if client.status != "running":
        raise ClusterError(f"The client is {client.status}, so it cannot run a job.")
    return ClusterExecutor(client, HasSoftware(__version__), [HasMemory(task_bytes, shared_bytes)])
