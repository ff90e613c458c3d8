import os
import shlex
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import yaml

from benchmarks.faults.network import why_no_network
from tests.support import wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"
# The commands that submit, list and cancel.
COMMANDS = {
    "slurm": ("sbatch", "squeue", "scancel"),
    "pbs": ("qsub", "qselect", "qdel"),
    "lsf": ("bsub", "bjobs", "bkill"),
    "sge": ("qsub", "qstat", "qdel"),
    "htcondor": ("condor_submit", "condor_q", "condor_rm"),
}
KINDS = list(COMMANDS)
POOL = {"cores": 2, "memory": "4GB", "maximum_jobs": 5, "target_duration": "100ms"}
POOL["scheduler_options"] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}


class Site:
    """Stand-ins for one batch system's commands, in the working directory, which is on the PATH."""

    def __init__(self, kind, folder):
        self._kind, self._folder = kind, folder
        self._commands = dict(zip(("submit", "list", "cancel"), COMMANDS[kind], strict=True))
        (folder / "queue").mkdir()
        for role in self._commands:
            self.make(role, "real")

    def make(self, role, behaviour):
        """Give a command a behaviour, as shell text in which `real` is the ordinary one."""
        program = [sys.executable, "-IS", str(Path(__file__).with_name("standin.py")), self._kind, role]
        draft = self._folder / "draft"
        lines = ["#!/bin/bash", 'given=("$@")', f'real() {{ {shlex.join(program)} "${{given[@]}}"; }}']
        draft.write_text("\n".join([*lines, f"echo >> {role}.calls", behaviour, ""]))
        draft.chmod(0o700)
        draft.rename(self._folder / self._commands[role])

    def jobs(self):
        """A file for each job, which holds its script."""
        return sorted((self._folder / "queue").iterdir())

    def calls(self, role):
        log = self._folder / f"{role}.calls"
        return log.stat().st_size if log.exists() else 0


def processes_in(folder):
    """The other processes whose working directory it is, such as a cluster's watchdog and its commands."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.cwd() == str(folder):
                found.append(process)
    return found


def require(found, name):
    if not found:
        _do_without(f"{name} is not installed; .ci/install-services installs it")


def require_network():
    if obstacle := why_no_network():
        _do_without(f"Network namespaces need root, iproute2 and nftables ({obstacle})")


def _do_without(reason):
    (pytest.fail if os.environ.get("DMP_REQUIRE_TOOLCHAINS") == "1" else pytest.skip)(reason)


def trial(**changes):
    """The recipe for the one-node Slurm, with its dashboard on any free port."""
    keys = yaml.safe_load((DEPLOY / "slurm-trial.yaml").read_text())["slurm"]
    keys["scheduler_options"]["dashboard_address"] = "127.0.0.1:0"
    return {"slurm": keys | changes}


def queued(states="PENDING,RUNNING"):
    """The ids of the batch jobs that nobody has cancelled."""
    command = ["squeue", "--noheader", "--format=%i", f"--states={states}"]
    return set(subprocess.check_output(command, text=True).split())


def listening_hosts(pids):
    sockets = [socket for socket in psutil.net_connections() if socket.pid in pids]
    return {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN}


@contextmanager
def worker(client, first="", memory="4GB"):
    """One more worker process, which runs some code `first`."""
    before = len(client.nthreads())
    code = f"import sys, types\n{first}\nfrom distributed.cli.dask_worker import main\nmain()"
    options = ["--no-nanny", "--no-dashboard", "--host=127.0.0.1", "--nthreads=2", f"--memory-limit={memory}"]
    command = [sys.executable, "-c", code, client.scheduler.address, *options]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()
    wait_until(lambda: len(client.nthreads()) == before)


NO_DMP = {"first": "sys.modules['dmp'] = None"}
OLD_DMP = {"first": "sys.modules['dmp'] = types.SimpleNamespace(__version__='0.0.1')"}
