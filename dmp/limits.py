"""The memory and cores that this process may use, which in a batch job or a container are not the machine's.

Dask's own figures miss a limit on a parent cgroup, which is where batch systems set theirs.
"""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from dask.system import CPU_COUNT

PROCESS = Path("/proc/self")
# For cgroup v2 and v1: the files of the limit and of the usage, and the prefix of totals in memory.stat.
_MEMORY_FILES = [
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
]


def free_memory() -> int:
    """The bytes that this process can still allocate."""
    left = [limit - used for limit, used in (*_cgroup_memory(), *_process_memory())]
    return max(min([psutil.virtual_memory().available, *left]), 0)


def memory_each(processes: int) -> int:
    """The bytes that each of so many child processes may hold."""
    shared = min([psutil.virtual_memory().total, *(limit for limit, _ in _cgroup_memory())])
    return min([shared // processes, *(limit for limit, _ in _process_memory())])


def cores() -> int:
    """How many threads can run at once."""
    # Not every Slurm binds a job to the cores that it was given.
    allotted = os.environ.get("SLURM_CPUS_ON_NODE", "")
    counts = [CPU_COUNT, int(allotted) if allotted.isdecimal() else CPU_COUNT]
    for group in _cgroups("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # No limit is spelled "max", or -1.
                quota, period = (int(word) for name in files for word in (group / name).read_text().split())
                counts.append(math.ceil(quota / period))
    return min(count for count in counts if count > 0)


def _cgroup_memory() -> Iterator[tuple[int, int]]:
    """Each limit on a group of processes, and its use. Cached files give way, so they do not count."""
    for group in _cgroups("memory"):
        for limit_file, usage_file, total in _MEMORY_FILES:
            with suppress(OSError, ValueError):
                limit, used = int((group / limit_file).read_text()), 0
                with suppress(OSError):
                    used = int((group / usage_file).read_text())
                    stat = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
                    used -= sum(int(stat.get(f"{total}{age}_file", 0)) for age in ("active", "inactive"))
                yield limit, used


def _process_memory() -> Iterator[tuple[int, int]]:
    """The limits of `ulimit -v` and `ulimit -d`, which Grid Engine and LSF set, and their use."""
    if sys.platform == "linux":
        process = psutil.Process()
        size = process.memory_info()
        for resource, used in ((psutil.RLIMIT_AS, size.vms), (psutil.RLIMIT_DATA, size.data)):
            if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                yield limit, used


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of its ancestors, as far up as they are mounted."""
    try:
        groups = [line.split(":", 2) for line in (PROCESS / "cgroup").read_text().splitlines()]
        mounts = (PROCESS / "mountinfo").read_text(errors="replace").splitlines()
    except OSError:
        return
    # The one hierarchy of v2 names no controller.
    paths = {name: Path(path) for _, names, path in groups for name in names.split(",")}
    for mount in mounts:
        _, _, _, root, mounted_at, *_, kind, _, options = mount.split(" ")
        is_v1 = kind == "cgroup" and controller in options.split(",")
        path = paths.get(controller) if is_v1 else paths.get("") if kind == "cgroup2" else None
        if path and path.is_relative_to(root):
            inside = path.relative_to(root)
            yield from (Path(mounted_at, group) for group in (inside, *inside.parents))
