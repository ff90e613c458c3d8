"""What runs a job's tasks: this machine's threads, or a `distributed` cluster.

`cluster` is not imported here, since a job on threads does without `distributed`.
"""

from .base import POLL_SECONDS, Executor, Future, Graph, LostError, Shared, Worker
from .threads import ThreadExecutor

__all__ = [
    "POLL_SECONDS",
    "Executor",
    "Future",
    "Graph",
    "LostError",
    "Shared",
    "ThreadExecutor",
    "Worker",
]
