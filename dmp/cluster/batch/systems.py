"""What differs from one batch system to another. A new one is a class here, and an entry in `SYSTEMS`."""

import getpass
import os
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from dmp.cluster.forms import ASSIGNMENTS, FLAG, LINE, LINES, SIZE, WALLTIME, WORD, Form, at_least
from dmp.errors import InputError

if TYPE_CHECKING:
    from dask_jobqueue.core import Job


@dataclass(frozen=True)
class JobId:
    """A batch job's id. `site` is the Slurm cluster or PBS server that has it, or "" for the default one."""

    number: str
    site: str = ""
    # PBS appends a server's name, which its commands spell in several ways.
    suffix: str = field(default="", compare=False)

    def __str__(self) -> str:
        return self.number + self.suffix


class Listing(NamedTuple):
    """A command that lists jobs, and the pattern of one job in its output. No banner should match that."""

    command: list[str]
    pattern: str


class BatchSystem(ABC):
    """The commands that manage one pool's jobs, and how to read their answers.

    A pattern of a job has the group `number`, and may have `site` and `suffix`. A pool's jobs all bear its
    mark, a random word, by which one can be found when its submission gave no id.
    """

    job_class: ClassVar[str]
    # The recipe's keys that not every system takes.
    keys: ClassVar[Mapping[str, Form]]
    # The patterns of a job that was submitted, the surest first.
    submitted: ClassVar[tuple[str, ...]]
    # A refusal that lasts only while too many jobs are queued.
    full: ClassVar[str]
    # A failure to reach the controller, or to hear its answer.
    unreachable: ClassVar[str]
    # A listing that fails only because it found no job.
    none_found: ClassVar[str] = "(?!)"
    # Environment variables that would hide jobs from a listing or a cancellation.
    filters: ClassVar[str] = "(?!)"
    # By the count of a walltime's numbers, the seconds of the last.
    clock_units: ClassVar[Mapping[int, int]] = {1: 1, 2: 1, 3: 1}
    clock_form: ClassVar[str] = "hours:minutes:seconds"

    def __init__(self, job: "Job") -> None:
        self.submit_command: list[str] = shlex.split(job.submit_command)
        self.cancel_command: list[str] = shlex.split(job.cancel_command)
        self.reads_stdin: bool = getattr(job, "use_stdin", False)
        self.job_name: str = job.job_name
        self.sites = self.sites_in(job.job_script())
        self.user = getpass.getuser()

    @classmethod
    def job_keywords(cls, settings: Mapping[str, Any], mark: str) -> dict[str, Any]:
        """Changes to the keywords of dask-jobqueue's job, which mark it. None removes a keyword."""
        return {"job_name": f"{settings['job_name']}-{mark}"}

    @classmethod
    def walltime_seconds(cls, walltime: str) -> int:
        if not WALLTIME.holds(walltime):
            return 0  # Such as UNLIMITED, from the site's configuration.
        parts = walltime.split(":")
        if "-" in walltime or len(parts) not in cls.clock_units:
            raise InputError(f"{cls.__name__} takes a walltime as {cls.clock_form}, not {walltime!r}.")
        units: int = sum(int(part) * 60**place for place, part in enumerate(reversed(parts)))
        return units * cls.clock_units[len(parts)]

    def sites_in(self, script: str) -> set[str]:
        """Those that the script is sent to, if not the default one."""
        return set()

    @abstractmethod
    def live(self, site: str) -> Listing:
        """The user's jobs that run, or may yet."""

    @abstractmethod
    def marked(self, mark: str, site: str) -> Listing:
        """The jobs in the queue that bear the mark."""

    def cancel(self, jobs: Collection[JobId], site: str) -> list[str]:
        return [*self.cancel_command, *sorted(map(str, jobs))]


class Slurm(BatchSystem):
    """Slurm lists the path of a job's script, which has the mark, so the job keeps its name."""

    job_class = "dask_jobqueue.slurm.SLURMJob"
    keys: ClassVar = {"queue": WORD, "account": WORD, "job_cpu": at_least(1), "job_mem": WORD}
    submitted = (
        r"Submitted batch job (?P<number>\d+)(?: on cluster (?P<site>\S+))?",
        r"^(?P<number>\d+)(?:;(?P<site>\S+))?$",  # With --parsable.
    )
    full = r"(Max|Grp)SubmitJob|temporarily unable|(Resource|creation) temporarily|queue full|job record"
    unreachable = (
        r"(Socket|Connection) timed out|contact slurm|Zero Bytes|standby mode|Communication \w+ failure"
    )
    filters = r"(SQUEUE|SCANCEL)_(ACCOUNT|INTERACTIVE|LICENSES|NAMES?|PARTITION|QOS|STATES?|WCKEY)"
    clock_units: ClassVar = {1: 60, 2: 1, 3: 1}

    @classmethod
    def job_keywords(cls, settings: Mapping[str, Any], mark: str) -> dict[str, Any]:
        return {}

    @classmethod
    def walltime_seconds(cls, walltime: str) -> int:
        days, _, clock = walltime.rpartition("-")
        if not days.isdecimal():
            return super().walltime_seconds(walltime)
        return 86400 * int(days) + super().walltime_seconds(clock + ":0" * (2 - clock.count(":")))

    def sites_in(self, script: str) -> set[str]:
        named = re.findall(r"^#SBATCH.*\s(?:-M\s*|--clusters?[= ])([\w.,-]+)", script, re.MULTILINE)
        return set(os.environ.get("SBATCH_CLUSTERS", ",".join(named)).split(",")) - {"", "all"}

    def live(self, site: str) -> Listing:
        return Listing(self._squeue("%i", site), r"^(?P<number>\d+)(?:_\S+)?$")

    def marked(self, mark: str, site: str) -> Listing:
        return Listing(self._squeue("%i %o", site), rf"^(?P<number>\d+)(?:_\S+)? .*{mark}")

    def cancel(self, jobs: Collection[JobId], site: str) -> list[str]:
        return [*self.cancel_command, *(["-M", site] if site else []), *sorted(map(str, jobs))]

    def _squeue(self, columns: str, site: str) -> list[str]:
        where = ["-M", site] if site else []
        return ["squeue", *where, "--all", "--noheader", f"--format={columns}", "--user", self.user]


class PBS(BatchSystem):
    """PBS Professional, OpenPBS and Torque."""

    job_class = "dask_jobqueue.pbs.PBSJob"
    keys: ClassVar = {"queue": WORD, "account": WORD, "resource_spec": LINE}
    _job = r"^(?P<number>\d+)(?P<suffix>(?:\[\])?(?:\.[\w-]+)*)$"
    submitted = (r"^(?P<number>\d+)(?P<suffix>(?:\[\])?\.(?=\S*[a-z])[\w.-]*\w)$", r"^(?P<number>\d+)$")
    full = r"would exceed|Maximum number of jobs"
    unreachable = (
        r"cannot connect to|Communication failure|timed out|End of File|too busy|Server shutting down"
    )

    def sites_in(self, script: str) -> set[str]:
        return set(re.findall(r"^#PBS.*\s-q\s*\S*@(\S+)", script, re.MULTILINE)[-1:])

    def live(self, site: str) -> Listing:
        return Listing(["qselect", "-u", self.user, *(["-q", f"@{site}"] if site else [])], self._job)

    def marked(self, mark: str, site: str) -> Listing:
        return Listing([*self.live(site).command, "-N", self.job_name], self._job)


class LSF(BatchSystem):
    """IBM Spectrum LSF. While it is full or unreachable, bsub says so and keeps trying."""

    job_class = "dask_jobqueue.lsf.LSFJob"
    keys: ClassVar = {
        **dict.fromkeys(["queue", "project", "lsf_units"], WORD),
        **dict.fromkeys(["ncpus", "mem"], at_least(1)),
        "use_stdin": FLAG,
    }
    submitted = (r"Job <(?P<number>\d+)> is submitted",)
    full = r"threshold reached"
    unreachable = r"not responding|LSF is down|LIM is down|processing your request|try later|timed? ?out"
    none_found = r"No (unfinished )?job found|is not found"
    clock_units: ClassVar = {1: 60, 2: 60}
    clock_form = "hours:minutes"

    def live(self, site: str) -> Listing:
        return Listing(["bjobs", "-noheader", "-o", "jobid", "-u", self.user], r"^(?P<number>\d+)$")

    def marked(self, mark: str, site: str) -> Listing:
        command, pattern = self.live(site)
        return Listing([*command, "-J", f"*-{mark}"], pattern)


class SGE(BatchSystem):
    """Grid Engine. A job in the state E stays in the queue, and will never run."""

    job_class = "dask_jobqueue.sge.SGEJob"
    keys: ClassVar = {"queue": WORD, "project": WORD, "resource_spec": LINE}
    submitted = (r"Your job(?:-array)? (?P<number>\d+)\S* \(", r"^(?P<number>\d+)$")  # Or with -terse.
    full = r"jobs are allowed per"
    unreachable = r"unable to (contact|send message to) qmaster|failed receiving gdi|commlib error"
    clock_units: ClassVar = {1: 1, 3: 1}
    # Its id, priority, name and user.
    _row = r"^(?P<number>\d+) +\d\.\d+ +\S+ +\S+ +"

    @classmethod
    def job_keywords(cls, settings: Mapping[str, Any], mark: str) -> dict[str, Any]:
        # Queues ignore the script's first line, and by default run it with csh.
        directives = settings["job_extra_directives"]
        shell = [] if any("-S" in line.split() for line in directives) else ["-S /bin/bash"]
        return super().job_keywords(settings, mark) | {"job_extra_directives": [*shell, *directives]}

    def live(self, site: str) -> Listing:
        return Listing(["qstat", "-u", self.user], rf"{self._row}[^Ed ]")

    def marked(self, mark: str, site: str) -> Listing:
        return Listing(["qstat", "-r", "-u", self.user], rf"{self._row}.*\nFull jobname: +\S*{mark}")


class HTCondor(BatchSystem):
    """HTCondor. A job that fails is put on hold, and stays in the queue."""

    job_class = "dask_jobqueue.htcondor.HTCondorJob"
    keys: ClassVar = {
        **dict.fromkeys(["submit_command_extra", "cancel_command_extra"], LINES),
        "job_extra_directives": ASSIGNMENTS,
        "disk": SIZE,
    }
    submitted = (r"submitted to cluster (?P<number>\d+)", r"^(?P<number>\d+)\.0 - \d+\.\d+$")  # Or -terse.
    full = r"MAX_JOBS_(PER_OWNER|SUBMITTED)"
    unreachable = r"Failed to connect(?![\s\S]*AUTHENTICATE)|Can't find address|timed out"

    @classmethod
    def job_keywords(cls, settings: Mapping[str, Any], mark: str) -> dict[str, Any]:
        directives = {"batch_name": settings["job_name"], "MY.DmpMark": f'"{mark}"'}
        if walltime := settings.get("walltime"):
            directives["allowed_execute_duration"] = cls.walltime_seconds(str(walltime))
        directives |= settings["job_extra_directives"]
        return {"job_extra_directives": directives, "walltime": None, "disk": settings["disk"] or "1GB"}

    def live(self, site: str) -> Listing:
        # Idle, running or suspended; or held by its user, by its script, or while its files are spooled.
        return self._condor_q(
            "member(JobStatus, {1, 2, 6, 7}) || (JobStatus == 5 && member(HoldReasonCode, {1, 15, 16}))"
        )

    def marked(self, mark: str, site: str) -> Listing:
        return self._condor_q(f'DmpMark == "{mark}"')

    def _condor_q(self, constraint: str) -> Listing:
        where = [
            word for pair in pairwise(self.cancel_command) if pair[0] in ("-name", "-pool") for word in pair
        ]
        return Listing(
            ["condor_q", *where, "-constraint", constraint, "-af", "ClusterId"], r"^(?P<number>\d+)$"
        )


SYSTEMS: dict[str, type[BatchSystem]] = {
    "slurm": Slurm,
    "pbs": PBS,
    "lsf": LSF,
    "sge": SGE,
    "htcondor": HTCondor,
}
