"""What a job needs of each worker. A check says what is wrong with one, as the rest of a sentence.

This module is sent by value and imports nothing of dmp, so it runs on a worker that has no dmp.
"""

import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
from dask.utils import format_bytes

cloudpickle.register_pickle_by_value(sys.modules[__name__])

# A worker with dmp's libraries and a kernel loaded.
IDLE_BYTES = 250 * 2**20
# Past this share of its limit, Dask pauses a worker, which would then wait for ever.
USABLE_SHARE = 0.8


@dataclass(frozen=True)
class HasSoftware:
    """The client's version of dmp."""

    version: str

    def __call__(self, *_: object) -> str | None:
        cure = f"install dask-matrix-profile {self.version} for {sys.executable}"
        try:
            found = pkgutil.resolve_name("dmp:__version__")
        except Exception as error:
            return f"cannot import dmp ({error}); {cure}"
        if found == self.version:
            return None
        return f"has dmp {found}, and the client has {self.version}; {cure}"


@dataclass(frozen=True)
class HasMemory:
    """Room for a task on each thread, and for the values that the job shares."""

    task_bytes: int
    shared_bytes: int

    def __call__(self, _: object, facts: Mapping[str, Any]) -> str | None:
        limit, threads = facts["memory_limit"], facts["threads"]
        needed = round((IDLE_BYTES + self.shared_bytes + threads * self.task_bytes) / USABLE_SHARE)
        if not (limit and self.task_bytes) or limit >= needed:
            return None
        return (
            f"has {format_bytes(limit)} of memory, and needs {format_bytes(needed)} to run "
            f"{'a task' if threads == 1 else f'{threads} tasks at once'}; "
            "give workers more memory or fewer threads, or use a smaller tile"
            + (" or a store" if self.shared_bytes > self.task_bytes else "")
        )


@dataclass(frozen=True)
class SeesStore:
    """`probe` finds what can be read only in the store itself, and not in a folder that has its name."""

    store: str
    probe: Callable[[], bool]

    def __call__(self, *_: object) -> str | None:
        try:
            if self.probe():
                return None
        except Exception:  # Each file system has errors of its own.
            pass
        return (
            f"cannot see the store {self.store}; "
            "put it on a shared file system, or in an object store that workers have the keys to"
        )
