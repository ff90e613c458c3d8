"""While a job runs, a worker's allocator keeps freed memory as it would outside Dask.

Dask's nanny has glibc give every array back to the system, so each task faults all its pages in anew. That is
a quarter of the time of a tree search.
"""

import ctypes
import os
import platform

# The numbers of two settings in glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_DASKS = {_TRIM_THRESHOLD: 2**16, _MMAP_THRESHOLD: 2**17}
# The most that glibc raises them to by itself.
_GLIBCS = {_TRIM_THRESHOLD: 2**26, _MMAP_THRESHOLD: 2**25}

_jobs: set[str] = set()


def keep_freed_memory(job: str) -> None:
    if _has_dasks_settings():
        _jobs.add(job)
        _apply(_GLIBCS)


def return_freed_memory(job: str) -> None:
    if _jobs == {job}:
        _apply(_DASKS).malloc_trim(0)
    _jobs.discard(job)


def _has_dasks_settings() -> bool:
    """Any others are the user's own choice."""
    settings = {name: value for name, value in os.environ.items() if name.startswith("MALLOC_")}
    is_dasks = settings == {"MALLOC_TRIM_THRESHOLD_": str(_DASKS[_TRIM_THRESHOLD])}
    return is_dasks and platform.libc_ver()[0] == "glibc"


def _apply(settings: dict[int, int]) -> ctypes.CDLL:
    library = ctypes.CDLL(None)
    for setting, value in settings.items():
        library.mallopt(setting, value)
    return library
