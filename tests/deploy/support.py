import os
import subprocess
from pathlib import Path

import psutil
import pytest
import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"


def require(found, name):
    if not found:
        stop = pytest.fail if os.environ.get("DMP_REQUIRE_TOOLCHAINS") == "1" else pytest.skip
        stop(f"{name} is not installed; .ci/install-services installs it")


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
    sockets = [socket for pid in pids for socket in psutil.Process(pid).net_connections()]
    return {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN}
