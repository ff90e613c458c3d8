"""Clusters that users make themselves, and set to adapt from no workers."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import dmp
from tests.deploy.support import queued
from tests.oracle import Oracle
from tests.support import assert_same_bits, wait_until, walk

SERIES = walk(300)
TILES = dmp.Exact(tile=40)


def exact(client):
    return dmp.join(SERIES, 8, engine=TILES, client=client).index


def trees(client):
    return dmp.join(walk(20_000), 64, engine=dmp.Trees(iterations=2, pipeline=1), client=client).index


def stream(client):
    with dmp.Stream(8, engine=TILES, client=client) as live:
        for segment in np.split(SERIES, 2):
            live.append(segment)
        return live.profile.index


def search(client):
    return [match.row for match in dmp.search(SERIES[:8], SERIES, client=client)]


@pytest.fixture
def local():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp", "silence_logs": 60}
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("engine", [exact, trees, stream, search])
def test_each_engine_starts_a_worker_and_lets_it_go(local, engine, monkeypatch):
    monkeypatch.setattr("dmp.api.search.TASK_VALUES", 64)
    adaptive = local.cluster.adapt(maximum=2, interval="50ms")
    np.testing.assert_array_equal(engine(local), engine(None))
    assert adaptive.log[0][1] == {"status": "up", "n": 1}
    wait_until(lambda: not local.cluster.scheduler.workers)


@pytest.mark.parametrize(("maximum", "first"), [(5, 5), (float("inf"), 1)])
def test_a_long_job_asks_at_once_for_all_that_it_may_have_and_with_no_limit_for_a_few(local, maximum, first):
    job = dmp.submit(walk(10**6), 8, engine=TILES, client=local)
    try:
        wait_until(lambda: local.cluster.scheduler.adaptive_target())
        adaptive = local.cluster.adapt(maximum=maximum, interval="1h")
        assert local.sync(adaptive.safe_target) == first
    finally:
        job.cancel()


def test_a_job_that_is_complete_asks_for_no_worker(local, store):
    expected = dmp.join(SERIES, 8, store=store)
    adaptive = local.cluster.adapt(maximum=2, interval="10ms")
    assert_same_bits(dmp.join(SERIES, 8, store=store, client=local), expected)
    assert not adaptive.log


SCRIPT = """
import sys

from dask_jobqueue import SLURMCluster
from distributed import Client

import dmp

cluster = SLURMCluster(
    cores=2,
    memory="4GB",
    scheduler_options={{"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}},
    worker_extra_args=["--host 127.0.0.1", "--no-dashboard", "--dashboard-address 127.0.0.1:0"],
    **{more},
)
cluster.adapt(maximum_jobs={jobs})
client = Client(cluster)
dmp.join("series.npy", 8, store="out.zarr", engine=dmp.Exact(tile=40))
print("joined", flush=True)
sys.stdin.read()
"""


@contextmanager
def run_script(points, jobs, **more):
    np.save("series.npy", walk(points))
    command = [sys.executable, "-c", SCRIPT.format(jobs=jobs, more=more)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as script:
        try:
            yield script
        except BaseException:
            script.send_signal(signal.SIGINT)
            raise


@pytest.mark.parametrize("more", [{}, {"processes": 2}], ids=str)
def test_dask_jobqueues_own_cluster_runs_a_join_through_the_end_of_a_batch_job(
    slurm, monkeypatch, tmp_path, more
):
    """By itself, Dask never replaces a batch job of several workers."""
    monkeypatch.setenv("DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT", "1s")
    with run_script(1200, jobs=1, **more) as script:
        wait_until(lambda: list(tmp_path.glob("out.zarr/dmp_work/chunks/*")), 200)
        (first,) = queued()
        subprocess.run(["scancel", first], check=True)
        wait_until(lambda: queued() - {first}, 200)
        assert script.stdout.readline() == "joined\n"
        wait_until(lambda: not queued())
    stored = xr.open_zarr("out.zarr", consolidated=False)
    Oracle(walk(1200), 8).check(stored["distance"].to_numpy(), stored["index"].to_numpy())


def test_a_batch_job_that_waits_in_the_queue_keeps_its_place(slurm, monkeypatch):
    """Asked for one of its two workers, Dask would cancel it at every third look."""
    monkeypatch.setenv("DASK_DISTRIBUTED__ADAPTIVE__INTERVAL", "10ms")
    with run_script(100, jobs=1, processes=2, job_extra_directives=["--hold"]) as script:
        wait_until(queued, 200)
        (first,) = queued()
        subprocess.run(["scontrol", "release", first], check=True)
        assert script.stdout.readline() == "joined\n"
        wait_until(lambda: not queued())
    assert max(queued("all"), key=int) == first
