"""One kind of batch job, whose script dask-jobqueue writes."""

import math
import os
import pkgutil
import re
import secrets
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dask
from dask.utils import parse_bytes
from dask_jobqueue.core import Job

from dmp.cluster.batch.systems import SYSTEMS
from dmp.cluster.malloc import untrimmed_in_script
from dmp.cluster.recipe import LOOPBACK
from dmp.errors import InputError
from dmp.graphs.internals import default_processes


class Pool:
    """The settings of a pool. `mark` tells its jobs from all others in the queue."""

    def __init__(self, kind: str, keys: Mapping[str, Any]) -> None:
        self.system, self._keys = SYSTEMS[kind], _as_keywords(keys)
        self._defaults = _as_keywords(dask.config.get(f"jobqueue.{kind}"))
        self.mark = secrets.token_hex(4)
        for key in ("cores", "memory"):
            if self.setting(key) is None:
                raise InputError(f"The recipe's {kind} section must give the {key} of one batch job.")
        self.cores: int = self.setting("cores")
        self.processes: int = self.setting("processes") or default_processes(self.cores)
        if self.processes > self.cores:
            raise InputError("The recipe asks for more processes than cores.")
        for_workers = math.ceil(self._keys.pop("n_workers", 0) / self.processes)
        self.minimum: int = self._keys.pop("minimum_jobs", for_workers)
        self.maximum: int = self._keys.pop("maximum_jobs", max(self.minimum, 1))
        self._recipe_maximum = self.maximum
        if self.minimum > self.maximum:
            raise InputError("The recipe's minimum_jobs is more than its maximum_jobs.")
        logs = self.setting("log_directory")
        self.logs = Path(os.path.expandvars(str(logs))).expanduser() if logs else None

    def setting(self, key: str) -> Any:
        """From the recipe, or else from the user's or the site's dask-jobqueue configuration."""
        return self._keys.get(key, self._defaults.get(key))

    def bound(self, bounds: Mapping[str, float | str | None]) -> None:
        """Set the fewest and most jobs from the keywords of `adapt`. With no maximum, the recipe's holds."""
        memory = parse_bytes(self.setting("memory"))
        per_job = {"": self.processes, "_jobs": 1, "_cores": self.cores, "_memory": memory}
        jobs: dict[str, list[float]] = {"minimum": [], "maximum": []}
        for name, value in bounds.items():
            end, unit = name[: len("minimum")], name[len("minimum") :]
            if end not in jobs or unit not in per_job:
                raise InputError(
                    f"adapt takes minimum and maximum, of workers, _jobs, _cores or _memory, and not {name}."
                )
            if value is not None and value != math.inf:
                jobs[end].append((parse_bytes(value) if isinstance(value, str) else value) / per_job[unit])
        least = math.ceil(max(jobs["minimum"], default=0))
        most = min(jobs["maximum"], default=max(self._recipe_maximum, least))
        if 0 < most < 1:
            raise InputError(f"The maximum is less than one batch job, which has {self.processes} workers.")
        self.minimum, self.maximum = min(least, int(most)), int(most)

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
        prologue = self.setting("job_script_prologue")
        changes = {
            "python": self.setting("python") or shlex.quote(sys.executable),
            "log_directory": self.logs and str(self.logs),
            "worker_extra_args": [*arguments, *self.setting("worker_extra_args")],
            "job_script_prologue": [*self._retirement(), *untrimmed_in_script(prologue), *prologue],
            "protocol": "tls" if key_files else None,
            **self.system.job_keywords(self._defaults | self._keys, self.mark),
        }
        keywords = {key: value for key, value in (self._keys | changes).items() if value is not None}
        try:
            return pkgutil.resolve_name(self.system.job_class)(scheduler, name=name, **keywords)
        except OSError as error:
            raise InputError(f"Cannot make the log directory {self.logs}: {error.strerror}.") from error
        except KeyError as error:  # From HTCondor's class alone.
            if error.args[0] not in self.setting("job_directives_skip"):
                raise
            raise InputError(
                f"The recipe's job_directives_skip names {error}, which is no directive."
            ) from error

    def example(self, scheduler: str, key_files: Mapping[str, str]) -> Job:
        """A job to look at. It leaves no log directory that was not there."""
        missing = (
            [folder for folder in (self.logs, *self.logs.parents) if not folder.exists()] if self.logs else []
        )
        try:
            return self.job(scheduler, "worker0", key_files)
        finally:
            for folder in filter(Path.exists, missing):
                folder.rmdir()

    @property
    def allows_loopback(self) -> bool:
        """Whether the recipe leaves workers free to be confined to it."""
        arguments = " ".join(self.setting("worker_extra_args"))
        return self.setting("interface") in (None, "lo") and not re.search(
            "--(host|interface|listen)", arguments
        )

    def _retirement(self) -> list[str]:
        """Through the environment, since dask-cuda's worker has no --lifetime."""
        walltime = self.setting("walltime")
        seconds = walltime and self.system.walltime_seconds(str(walltime))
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


def _as_keywords(settings: Mapping[str, Any]) -> dict[str, Any]:
    """dask-jobqueue's configuration has hyphens, and calls the job's name `name`."""
    keywords = {key.replace("-", "_"): value for key, value in settings.items()}
    if "name" in keywords:
        keywords.setdefault("job_name", keywords.pop("name"))
    return keywords
