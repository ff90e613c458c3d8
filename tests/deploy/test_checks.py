"""Workers that cannot run a job are named, whenever they join."""

import numpy as np
import pytest
from distributed import Client, LocalCluster

import dmp
from dmp.cluster import placement
from tests.deploy.support import NO_DMP, OLD_DMP, worker
from tests.support import walk


@pytest.fixture(scope="module")
def empty():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (NO_DMP, "cannot import dmp .* install dask-matrix-profile"),
        ({"memory": "300MiB"}, "has 300.00 MiB of memory, and needs .* to run 2 tasks at once"),
    ],
)
def test_a_worker_that_is_there_is_checked_before_anything_is_written(empty, store, options, message):
    with worker(empty, **options):
        empty.wait_for_workers(1)
        with pytest.raises(dmp.ClusterError, match=f"The worker tcp://.* {message}"):
            dmp.submit(walk(100), 8, store=store, client=empty)
    assert not store.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (NO_DMP, "cannot import dmp"),
        (OLD_DMP, f"has dmp 0.0.1, and the client has {dmp.__version__}"),
        ({}, "cannot see the store memory://"),
    ],
)
def test_a_late_worker_is_checked_too_and_the_store_resumes(empty, tmp_path, options, message):
    url = f"memory://{tmp_path}"
    job = dmp.submit(walk(100), 8, store=url, client=empty, device="cpu")
    with worker(empty, **options), pytest.raises(dmp.ClusterError, match=message):
        job.result(timeout=200)
    assert dmp.resume(url).complete


def test_a_series_with_no_store_counts_against_the_memory_of_a_worker(empty):
    job = {"series": walk(20), "window": 8, "against": np.zeros(8_000_000), "engine": dmp.Exact(tile=1000)}
    with worker(empty, memory="420MiB"):
        empty.wait_for_workers(1)
        with pytest.raises(dmp.ClusterError, match=r"has 420\.00 MiB of memory, .* or a store"):
            dmp.join(**job, client=empty)


def test_the_scheduler_is_checked_too(empty, monkeypatch):
    monkeypatch.setattr(placement, "__version__", "99")
    with pytest.raises(dmp.ClusterError, match=r"The scheduler has dmp .* the client has 99"):
        dmp.submit(walk(100), 8, client=empty)
