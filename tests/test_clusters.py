"""Jobs on worker processes."""

import asyncio
import os
import signal
import warnings
from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from dask.utils import key_split
from distributed import Client, LocalCluster, get_task_stream

import dmp
from dmp.cluster import executor_for
from dmp.engines.destinations import staging
from tests.oracle import Oracle
from tests.support import assert_same_bits, contents, values_held, wait_until, walk

JOB = {"series": walk(300), "window": 8, "engine": dmp.Exact(tile=40)}
# It is still running some time after its first tile.
LONGER = JOB | {"series": walk(480)}
ENDLESS = {"series": walk(20_000), "window": 8, "engine": dmp.Exact(tile=40)}


def task_names(stream):
    return {key_split(task["key"]) for task in stream.data}


def local_cluster(**options):
    return LocalCluster(
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        **options,
    )


@pytest.mark.parametrize(
    ("stored", "options"), [(True, {"sides": True, "neighbors": 2}), (False, {"against": walk(130, seed=1)})]
)
def test_a_cluster_gives_the_bits_that_threads_give(client, store, stored, options):
    with get_task_stream(client) as stream:
        profile = dmp.join(**JOB, **options, client=client, store=store if stored else None)
    assert_same_bits(profile, dmp.join(**JOB, **options))
    assert task_names(stream) >= {"join-tile", "merge-block"}
    assert len({task["worker"] for task in stream.data}) == 2


def test_the_current_client_is_used_and_a_relative_store_is_the_clients(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with client.as_current(), get_task_stream(client) as stream:
        profile = dmp.join(walk(100), 8, store="here.zarr")
    assert "join-tile" in task_names(stream)
    Oracle(walk(100), 8).check(profile.distance, profile.index)


def test_a_large_series_reaches_the_workers_outside_the_graph_and_is_dropped_after(client):
    long = walk(1_400_000)  # Dask warns of a graph of 10 MB.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert dmp.join(long[-500:-490], 10, against=long, client=client).distance[0] == 0
    assert not caught
    wait_until(lambda: not any(client.run(values_held).values()))


def test_workers_stage_a_file_that_they_can_read(client, store, tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "CLIENT_BYTES", 0)
    np.save(tmp_path / "series.npy", walk(100))
    with get_task_stream(client) as stream:
        profile = dmp.join(tmp_path / "series.npy", 8, store=store, client=client)
    assert task_names(stream) >= {"survey-series", "stage-series"}
    assert_same_bits(profile, dmp.join(walk(100), 8))


def test_the_client_stages_what_only_it_can_read(client, store, monkeypatch):
    import dask.array

    def only_here(block, pid=os.getpid()):  # noqa: B008
        if os.getpid() != pid:
            raise FileNotFoundError
        return block

    monkeypatch.setattr(staging, "CLIENT_BYTES", 0)
    series = dask.array.from_array(walk(100)).map_blocks(only_here)
    assert_same_bits(dmp.join(series, 8, store=store, client=client), dmp.join(walk(100), 8))


def test_a_store_that_workers_cannot_see_is_refused_unharmed(client, tmp_path):
    url = f"memory://{tmp_path}"
    dmp.join(walk(100), 8, store=url)
    with pytest.raises(dmp.ClusterError, match="cannot see the store"):
        dmp.join(walk(100), 9, store=url, overwrite=True, client=client)
    assert dmp.open(url).distance.shape == (93,)


def test_cancelling_frees_the_cluster_and_the_store(client, store):
    job = dmp.submit(**ENDLESS, store=store, client=client)
    wait_until(lambda: job.progress.done)
    job.cancel()
    before = contents(store)
    with pytest.raises(CancelledError):
        job.result()
    wait_until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
    assert not (store / "dmp_work/writers").exists()
    assert set(contents(store)) == set(before)


def test_jobs_of_two_clients_run_at_once_and_one_is_cancelled_alone(client):
    def jobs_on_scheduler(dask_scheduler):
        return {key[0].rpartition("-")[2] for key in dask_scheduler.tasks}

    with Client(client.scheduler.address, set_as_default=False) as second:
        cancelled, kept = (dmp.submit(**ENDLESS, client=each) for each in (client, second))
        wait_until(lambda: cancelled.progress.done and kept.progress.done)
        short = dmp.join(walk(100), 8, client=client)
        cancelled.cancel()
        wait_until(lambda: len(client.run_on_scheduler(jobs_on_scheduler)) == 1)
        before = kept.progress.done
        wait_until(lambda: kept.progress.done > before)
        kept.cancel()
    assert_same_bits(short, dmp.join(walk(100), 8))


def test_jobs_wait_for_their_first_worker_and_outlive_it(store):
    with (
        local_cluster(n_workers=0, silence_logs=60) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        jobs = [dmp.submit(**LONGER, client=client, store=where) for where in (None, store)]
        cluster.scale(1)
        wait_until(lambda: all(job.progress.done for job in jobs), 300)  # The kernel may be compiled first.
        os.kill(*client.run(os.getpid).values(), signal.SIGKILL)
        assert not any(job.done() for job in jobs)
        for job in jobs:
            assert_same_bits(job.result(timeout=120), dmp.join(**LONGER))


def test_a_closed_client_is_a_cluster_error_and_the_store_resumes(client, store):
    with Client(client.scheduler.address, set_as_default=False) as second:
        job = dmp.submit(**LONGER, store=store, client=second)
        wait_until(lambda: job.progress.done)
    with pytest.raises(dmp.ClusterError, match="before the job finished"):
        job.result(timeout=60)
    with pytest.raises(dmp.ClusterError, match="closed"):
        dmp.resume(store, client=second)
    assert_same_bits(dmp.resume(store, client=client), dmp.join(**LONGER))


def test_a_call_that_a_closed_client_never_answers_is_given_up(client):
    second, began = Client(client.scheduler.address, set_as_default=False), Event()
    with executor_for(second) as executor, ThreadPoolExecutor() as pool:
        call = pool.submit(executor.call, lambda: began.set() or asyncio.sleep(1000))
        assert began.wait(60)
        second.close()
        with pytest.raises(dmp.ClusterError, match="closed"):
            call.result(60)
