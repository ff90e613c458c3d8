"""What the workers that dmp starts are given: memory, cores and the allocator's settings."""

import copy
import os
import subprocess
import sys

import dask
import pytest
from distributed import Client

import dmp
from dmp import limits

TRIM = "MALLOC_TRIM_THRESHOLD_"
SETTING = "distributed.nanny.pre-spawn-environ"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    """Without what the nannies of other tests have left in it."""
    for name in [*dask.config.get(SETTING), "PYTHONHASHSEED", "MALLOC_ARENA_MAX"]:
        monkeypatch.setenv(name, "")  # So that it is restored even if it was not set.
        monkeypatch.delenv(name)


def test_local_workers_share_the_jobs_limits_and_keep_freed_memory(monkeypatch, tmp_path):
    (tmp_path / "cgroup").write_text("0::/\n")
    (tmp_path / "mountinfo").write_text(f"30 25 0:26 / {tmp_path} rw - cgroup2 cgroup2 rw\n")
    (tmp_path / "memory.max").write_text("900000000\n")
    (tmp_path / "cpu.max").write_text("100000 100000\n")
    monkeypatch.setattr(limits, "PROCESS", tmp_path)
    # Dask notes its parent's id there for any process that it starts.
    before = {*os.environ, "__DASK_PARENT_PID"}, copy.deepcopy(dask.config.get(SETTING))
    with (
        dmp.start_cluster({"local": {"dashboard_address": "127.0.0.1:0"}}) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        assert ({*os.environ, "__DASK_PARENT_PID"}, dask.config.get(SETTING)) == before
        (worker,) = client.scheduler_info()["workers"].values()
        assert worker["memory_limit"] == 900_000_000
        cluster.scale(2)
        client.wait_for_workers(2)
        found = client.run(lambda: (os.environ.get(TRIM), os.environ["OMP_NUM_THREADS"]))
        assert list(found.values()) == [(None, "1")] * 2


def test_batch_workers_keep_freed_memory():
    script = dmp.start_cluster({"slurm": {"cores": 1, "memory": "1GB"}}, dry_run=True)
    program = f"""
import dask, distributed
print(*map(dask.config.get({SETTING!r}).get, [{TRIM!r}, "MKL_NUM_THREADS"]))
"""
    in_place_of_worker = "\n".join([*script.splitlines()[:-1], '"$0" -c "$1"'])
    assert subprocess.check_output(["bash", "-c", in_place_of_worker, sys.executable, program]) == b"None 1\n"


@pytest.mark.parametrize("choice", ["variable", "setting", "prologue"])
def test_the_users_choice_of_allocator_settings_stands(choice, monkeypatch):
    if choice == "variable":
        monkeypatch.setenv("MALLOC_ARENA_MAX", "2")
    prologue = ["export MALLOC_ARENA_MAX=2"] if choice == "prologue" else []
    with dask.config.set({f"{SETTING}.{TRIM}": 0} if choice == "setting" else {}):
        recipe = {"slurm": {"cores": 1, "memory": "1GB", "job_script_prologue": prologue}}
        assert TRIM not in dmp.start_cluster(recipe, dry_run=True)
