"""What a job needs of a worker, checked in each worker before it takes a task, however late it joins.

This module is sent by value and imports nothing of dmp, so it runs on a worker that has no dmp.
"""

import pickle
import pkgutil
import sys
from dataclasses import dataclass

import cloudpickle  # type: ignore[import-untyped]
from dask.utils import format_bytes
from distributed import Worker, WorkerPlugin

cloudpickle.register_pickle_by_value(sys.modules[__name__])

# The scheduler's log of reasons why a job cannot go on, each as [job, reason].
FAULTS = "dmp-faults"
VERSION, ALLOCATOR = "dmp:__version__", "dmp.cluster.allocator"
# A worker with dmp's libraries and a kernel loaded.
IDLE_BYTES = 250 * 2**20
# Past this share of its limit, Dask pauses a worker, which would then wait for ever.
USABLE_SHARE = 0.8


@dataclass(frozen=True)
class Inspection(WorkerPlugin):
    """`sees_store` is a pickled callable, since it can be loaded only where dmp is."""

    job: str
    version: str
    task_bytes: int = 0
    shared_bytes: int = 0
    store: str = ""
    sees_store: bytes = b""

    async def setup(self, worker: Worker) -> None:
        if fault := self._lacks_memory(worker) or software_fault(self.version) or self._is_blind():
            await worker.scheduler.log_event(
                topic=FAULTS, msg=[self.job, f"The worker {worker.address} {fault}."]
            )
        elif worker.nanny:
            pkgutil.resolve_name(ALLOCATOR).keep_freed_memory(self.job)

    def teardown(self, worker: Worker) -> None:
        if allocator := sys.modules.get(ALLOCATOR):
            allocator.return_freed_memory(self.job)

    def _lacks_memory(self, worker: Worker) -> str | None:
        limit, threads = worker.memory_manager.memory_limit, worker.state.nthreads
        needed = round((IDLE_BYTES + self.shared_bytes + threads * self.task_bytes) / USABLE_SHARE)
        if not self.task_bytes or not limit or limit >= needed:
            return None
        return (
            f"has {format_bytes(limit)} of memory, and needs {format_bytes(needed)} to run "
            f"{'a task' if threads == 1 else f'{threads} tasks at once'}; "
            "give workers more memory or fewer threads, or use a smaller tile"
            + (" or a store" if self.shared_bytes else "")
        )

    def _is_blind(self) -> str | None:
        if not self.sees_store or pickle.loads(self.sees_store)():
            return None
        return (
            f"cannot see the store {self.store}; "
            "put it on a shared file system, or in an object store that workers have the keys to"
        )


def software_fault(version: str) -> str | None:
    """What is wrong with the dmp of the process that calls this."""
    try:
        found = pkgutil.resolve_name(VERSION)
    except Exception as error:
        return f"cannot import dmp ({error}); install dask-matrix-profile {version} for {sys.executable}"
    if found != version:
        return f"has dmp {found}, and the client has {version}; install the same version for {sys.executable}"
    return None
