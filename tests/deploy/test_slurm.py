"""Joins through sbatch, on a real Slurm."""

import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import yaml
from distributed import Client

import dmp
from dmp.cluster.batch import pool
from tests.deploy.support import DEPLOY, listening_hosts, processes_in, queued, trial
from tests.oracle import Oracle
from tests.support import wait_until, walk

DMP = [sys.executable, "-m", "dmp"]
SERIES = walk(600)
# These jobs stay in the queue, and so cost no time.
HELD = {"job_extra_directives": ["--hold"]}


def write_join(**changes):
    """The arguments of a join on a cluster of its own."""
    np.save("series.npy", SERIES)
    Path("recipe.yaml").write_text(yaml.safe_dump(trial(nanny=False, **changes)))
    return ["join", "series.npy", "--window=8", "--out=out.zarr", "--cluster=recipe.yaml"]


def check(store):
    stored = xr.open_zarr(store, consolidated=False)
    Oracle(SERIES, 8).check(stored["distance"].to_numpy(), stored["index"].to_numpy())


def test_slurm_listens_on_loopback_alone_and_the_script_stops_nothing_else(slurm, tmp_path):
    pids = [int(file.read_text()) for file in slurm.glob("*.started")]
    assert listening_hosts(pids) == {"127.0.0.1"}
    for action in ("start", "stop"):
        refused = subprocess.run([DEPLOY / "one-node-slurm", action, tmp_path], capture_output=True)
        assert (refused.returncode, tmp_path.exists()) == (1, True)


def test_a_join_over_tls_outlives_the_cancelling_of_its_worker(slurm, store, tmp_path):
    recipe = trial(maximum_jobs=1, nanny=False, security=True, shared_temp_directory="keys")
    with dmp.start_cluster(recipe) as cluster, Client(cluster, set_as_default=False) as client:
        assert cluster.scheduler_address.startswith("tls://127.0.0.1:")
        keys = [cluster.dask_config, *cluster.dask_config.iterdir()]
        assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in keys} == {0}
        job = dmp.submit(SERIES, 8, store=store, client=client, engine=dmp.Exact(tile=40))
        wait_until(lambda: job.progress.done, 200)
        (first,) = queued()
        subprocess.run(["scancel", first], check=True)
        job.result(timeout=200)
        assert queued() - {first}
        assert listening_hosts(client.run(os.getpid).values()) == {"127.0.0.1"}
        # Another process needs only what `dmp cluster` prints.
        subprocess.run(
            [*DMP, "resume", store, "--scheduler", cluster.scheduler_address],
            env=os.environ | {"DASK_CONFIG": str(cluster.dask_config)},
            check=True,
        )
    assert not list((tmp_path / "keys").iterdir())
    check(store)


def test_a_worker_retires_before_its_time_limit_and_is_replaced(slurm, monkeypatch):
    monkeypatch.setattr(pool, "retirement_margin", lambda seconds: (seconds - 1, 0))
    with dmp.start_cluster(trial(maximum_jobs=1, nanny=False)):
        (first,) = queued()
        wait_until(lambda: first in queued("COMPLETED") and queued(), 200)


@pytest.mark.parametrize(
    "end", ["retires", "is killed", pytest.param("times out", marks=pytest.mark.exhaustive)]
)
def test_a_join_outlives_the_walltime_of_its_worker(slurm, store, end):
    def slow_down():
        import time

        from dmp.kernels import cpu

        join_tile = cpu.join_tile
        cpu.join_tile = lambda rows, *rest: time.sleep(3 * (rows.start >= 160)) or join_tile(rows, *rest)

    def retire(dask_worker):
        """What Dask does when a worker's lifetime is over."""
        dask_worker.loop.add_callback(dask_worker.close_gracefully)

    with dmp.start_cluster(trial(maximum_jobs=1)) as cluster, Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(1)
        client.run(slow_down)
        (first,) = queued()
        job = dmp.submit(SERIES, 8, store=store, client=client, engine=dmp.Exact(tile=40))
        wait_until(lambda: job.progress.done, 200)
        if end == "retires":
            client.run(retire)
        elif end == "is killed":
            subprocess.run(["scancel", "--full", "--signal=KILL", first], check=True)
        else:  # Slurm looks at time limits twice a minute.
            subprocess.run(["scontrol", "update", f"JobId={first}", "EndTime=now+1"], check=True)
        job.result(timeout=300)
        assert queued() - {first}
        state = {"retires": "COMPLETED", "is killed": "FAILED,CANCELLED", "times out": "TIMEOUT"}[end]
        wait_until(lambda: first in queued(state))
    check(store)


def test_a_job_whose_id_was_lost_among_banners_is_found_and_cancelled(slurm, tmp_path, monkeypatch):
    for name, ending in {"sbatch": " > /dev/null", "squeue": "", "scancel": ""}.items():
        real = shutil.which(name)
        (tmp_path / name).write_text(f'#!/bin/sh\necho 2 nodes are down\nexec {real} "$@"{ending}\n')
        (tmp_path / name).chmod(0o700)
    before = queued("CANCELLED")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        dmp.start_cluster(trial(**HELD)).close()
    assert len(queued("CANCELLED") - before) == 1


def test_what_slurm_refuses_is_raised_in_its_words(slurm):
    with pytest.raises(dmp.ClusterError, match=r"sbatch refused the job: .*invalid partition"):
        dmp.start_cluster(trial(queue="absent"))


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_signal_cancels_the_batch_jobs(slurm, number, code):
    command = DMP + write_join(**HELD, minimum_jobs=2, security=True, shared_temp_directory="keys")
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(queued, 200)
            os.killpg(process.pid, number)
            assert "Traceback" not in process.communicate(timeout=200)[1]
        finally:
            process.kill()
    if number == signal.SIGKILL:  # The watchdog does it afterwards.
        wait_until(lambda: not processes_in(Path.cwd()), 200)
    assert (process.returncode, os.listdir("keys")) == (code, [])  # noqa: PTH208


def test_an_error_cancels_the_batch_jobs(slurm, capsys):
    from dmp.cli import main

    Path("out.zarr").write_text("not a store")
    before = queued("CANCELLED")
    with pytest.raises(SystemExit, match=r"^2$"):
        main(write_join(**HELD))
    assert "not a dmp store" in capsys.readouterr().err
    assert queued("CANCELLED") > before


def test_the_client_runs_as_a_batch_job(slurm, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    submit = ["sbatch", "--parsable", DEPLOY / "client.sbatch", *write_join(maximum_jobs=1)]
    client = subprocess.check_output(submit, text=True).strip()
    wait_until(lambda: client not in queued(), 250)
    assert "Dashboard: http://127.0.0.1:" in Path(f"dmp-client-{client}.out").read_text()
    check("out.zarr")
