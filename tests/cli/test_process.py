"""What only a process of its own can show: exit codes, signals and the workers' lives."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest

import dmp
from tests.deploy.support import listening_hosts

DMP = [sys.executable, "-m", "dmp"]
# Small tiles make this last some seconds, however fast the kernel is.
LONG_JOIN = "join long.npy --window 16 --tile 256 --out p.zarr"


@pytest.fixture
def start(monkeypatch):
    """Start the long join in a process group, as a shell does."""
    np.save("long.npy", np.random.default_rng(0).normal(size=7_000))
    monkeypatch.setenv("DASK_NUM_WORKERS", "2")
    started = []

    def start(options=""):
        words = f"{LONG_JOIN} {options}".split()
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(process := subprocess.Popen(DMP + words, start_new_session=True, **pipes))
        return process

    yield start
    for process in started:
        with process, suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def has_begun():
    with suppress(dmp.StoreError):
        return np.isfinite(dmp.open("p.zarr", partial=True).distance).any()
    return False


def test_bad_input_exits_2():
    result = subprocess.run([*DMP, "join", "walk.npy", "--window", "2"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "Error: The window must span at least 3 points, not 2.\n"


def test_a_scheduler_that_does_not_answer_exits_1():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        result = subprocess.run(
            [*DMP, "join", "walk.npy", "--window", "8", "--scheduler", address],
            env=os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "0.2s"},
            capture_output=True,
            text=True,
        )
    assert (result.returncode, result.stderr) == (1, f"Error: No Dask scheduler answers at {address}.\n")


@pytest.mark.parametrize("options", ["", "--workers 2"])
def test_ctrl_c_exits_130_and_leaves_a_store_to_resume(start, run, options):
    process = start(options)
    while not has_begun():
        assert process.poll() is None, process.communicate()
        time.sleep(0.1)
    os.killpg(process.pid, signal.SIGINT)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (130, "")
    # On a busy machine a worker may be slow enough to be left out for a while.
    assert [line for line in err.splitlines() if not line.startswith(("Dashboard: ", "The worker "))] == []
    assert "--partial" in run("show p.zarr").err
    assert "unfinished" in run("show p.zarr --partial").out
    if not options:
        assert run(LONG_JOIN) == run("join long.npy --window 16")


def test_workers_listen_on_loopback_and_die_with_their_client(start):
    process = start("--workers 2")
    assert process.stderr.readline().startswith("Dashboard: http://127.0.0.1:")
    client = psutil.Process(process.pid)
    children = client.children(recursive=True)
    assert listening_hosts([each.pid for each in (client, *children)]) == {"127.0.0.1"}
    assert sum("spawn_main" in " ".join(child.cmdline()) for child in children) == 2
    process.kill()
    # The pipes close only when every process that inherited them has gone.
    process.communicate(timeout=30)
