"""One kind of batch job: its script, which dask-jobqueue writes, and the commands that manage it."""

import asyncio
import getpass
import math
import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import dask
from dask_jobqueue.core import Job
from dask_jobqueue.lsf import LSFJob
from dask_jobqueue.pbs import PBSJob
from dask_jobqueue.slurm import SLURMJob
from distributed.deploy.utils import nprocesses_nthreads

from dmp.cluster.recipe import LOOPBACK
from dmp.errors import ClusterError, InputError

JOB_CLASSES = {"slurm": SLURMJob, "pbs": PBSJob, "lsf": LSFJob}
# Each prints the ids of the user's unfinished jobs, one to a line.
LIST_COMMANDS = {
    "slurm": "squeue --all --noheader --format=%i --user",
    "pbs": "qselect -u",
    "lsf": "bjobs -noheader -o jobid -u",
}

# In a session of its own, a command is spared the terminal's Ctrl-C, which could lose the id of a new job.
_call = partial(Job._call, start_new_session=True)


class Pool:
    def __init__(self, kind: str, keys: Mapping[str, Any]) -> None:
        self._kind, self._keys = kind, dict(keys)
        if "name" in self._keys:  # As the configuration file spells it.
            self._keys.setdefault("job_name", self._keys.pop("name"))
        for key in ("cores", "memory"):
            if self.setting(key) is None:
                raise InputError(f"The recipe's {kind} section must give the {key} of one batch job.")
        self.cores: int = self.setting("cores")
        self.processes: int = self.setting("processes") or nprocesses_nthreads(self.cores)[0]
        if self.processes > self.cores:
            raise InputError("The recipe asks for more processes than cores.")
        for_workers = math.ceil(self._keys.pop("n_workers", 0) / self.processes)
        self.minimum: int = self._keys.pop("minimum_jobs", for_workers)
        self.maximum: int = self._keys.pop("maximum_jobs", max(self.minimum, 1))
        if self.minimum > self.maximum:
            raise InputError("The recipe's minimum_jobs is more than its maximum_jobs.")
        logs = self.setting("log_directory")
        self.logs = Path(os.path.expandvars(str(logs))).expanduser() if logs else None

    def setting(self, key: str) -> Any:
        """From the recipe, or else from the user's or the site's dask-jobqueue configuration."""
        return self._keys.get(key, dask.config.get(f"jobqueue.{self._kind}.{key}", None))

    def confine_to_loopback(self) -> None:
        """Left alone, a worker listens on every interface, wherever its scheduler is."""
        if not self.setting("interface"):
            self._keys["worker_extra_args"] = ["--host", LOOPBACK, *self.setting("worker_extra_args")]

    def job(self, scheduler: str, name: str, key_files: Mapping[str, str]) -> Job:
        """A job that is not yet submitted. Making one makes the log directory."""
        # A worker's status pages have no password either.
        arguments = ["--dashboard-address", f"{LOOPBACK}:0", "--no-dashboard"]
        for role, path in key_files.items():
            arguments += [f"--tls-{role}", shlex.quote(path)]
        changes = {
            "python": self.setting("python") or shlex.quote(sys.executable),
            "log_directory": self.logs and str(self.logs),
            "worker_extra_args": [*arguments, *self.setting("worker_extra_args")],
            "job_script_prologue": [*self._retirement(), *self.setting("job_script_prologue")],
            "protocol": "tls" if key_files else None,
        }
        try:
            job = JOB_CLASSES[self._kind](scheduler, name=name, **self._keys | changes)
        except OSError as error:
            raise InputError(f"Cannot make the log directory {self.logs}: {error.strerror}.") from error
        job._call = _call
        return job

    def script(self, scheduler: str, name: str, key_files: Mapping[str, str]) -> str:
        """Leaves no log directory that was not there."""
        missing = (
            [folder for folder in (self.logs, *self.logs.parents) if not folder.exists()] if self.logs else []
        )
        script = str(self.job(scheduler, name, key_files).job_script())
        for folder in missing:
            folder.rmdir()
        return script

    @property
    def allows_loopback(self) -> bool:
        """Whether the recipe leaves workers free to be confined to it."""
        arguments = " ".join(self.setting("worker_extra_args"))
        return self.setting("interface") in (None, "lo") and not re.search(
            "--(host|interface|listen)", arguments
        )

    def check_commands(self) -> None:
        command = JOB_CLASSES[self._kind].submit_command
        if not shutil.which(command):
            raise ClusterError(f"There is no {command} on this machine; start the cluster on a login node.")

    async def unfinished(self) -> set[str] | None:
        """The ids of the user's jobs, or None if the batch system will not say."""
        with suppress(RuntimeError, OSError):
            listing = await _call([*LIST_COMMANDS[self._kind].split(), getpass.getuser()])
            return set(re.findall(r"^\s*(\d+)", listing, re.MULTILINE))
        return None

    async def cancel(self, ids: Collection[str]) -> None:
        """Raises if any of the jobs may have survived."""
        if not ids:
            return
        command = [JOB_CLASSES[self._kind].cancel_command, *ids]
        try:
            await _call(command)
        except (RuntimeError, OSError) as error:
            await asyncio.sleep(1)  # The command also fails if one job had ended, and cancels the others.
            unfinished = await self.unfinished()
            if unfinished is None or not unfinished.isdisjoint(ids):
                raise ClusterError(f"Some batch jobs may be left; run: {shlex.join(command)}") from error

    def _retirement(self) -> list[str]:
        """Through the environment, since dask-cuda's worker has no --lifetime."""
        walltime = self.setting("walltime")
        seconds = walltime and walltime_seconds(self._kind, str(walltime))
        if not seconds:
            return []
        margin, stagger = retirement_margin(seconds)
        return [
            f"export DASK_DISTRIBUTED__WORKER__LIFETIME__DURATION={seconds - margin}s",
            f"export DASK_DISTRIBUTED__WORKER__LIFETIME__STAGGER={stagger}s",
        ]


def retirement_margin(seconds: int) -> tuple[int, int]:
    """How long before a time limit workers retire, give or take the second number, so not all at once.

    The margin covers a slow start, since a worker's clock starts after its job's, and handing on results.
    """
    margin = min(max(seconds // 10, 60), 600, seconds // 2)
    return margin, margin // 4


def walltime_seconds(kind: str, walltime: str) -> int:
    """Two numbers are minutes and seconds to Slurm and PBS, but hours and minutes to LSF."""
    days, _, clock = walltime.rpartition("-")
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", walltime):
        return 0  # Such as UNLIMITED, from the site's configuration.
    parts = [int(part) for part in clock.split(":")]
    if (days and kind != "slurm") or (kind == "lsf" and len(parts) == 3):
        form = "hours:minutes" if kind == "lsf" else "hours:minutes:seconds"
        raise InputError(f"{kind.upper()} takes a walltime as {form}, not {walltime!r}.")
    if days:
        last_unit = 60 ** (3 - len(parts))
    else:
        last_unit = 60 if kind == "lsf" or (kind == "slurm" and len(parts) == 1) else 1
    clock_seconds: int = last_unit * sum(part * 60**place for place, part in enumerate(reversed(parts)))
    return 86400 * int(days or 0) + clock_seconds
