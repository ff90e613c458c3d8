"""Connections that fail while both of their ends live."""

import socket
from itertools import combinations
from random import Random

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster, Worker

import dmp
from dmp.graphs.plugins.links import fewest_left_out
from tests.oracle import Oracle
from tests.support import wait_until, walk

SERIES, WINDOW, TILES = walk(4000), 16, dmp.Exact(tile=500)


@pytest.fixture
def cluster():
    """In this process, so that a test can reach into it, but connected by TCP."""
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster.scheduler_address, set_as_default=False) as client:
        yield client


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{bound.getsockname()[1]}"


async def refuse(*_, **__):
    """As when a link is cut for longer than Dask tries to connect, and older connections outlast it."""
    raise OSError("Timed out trying to connect")


def check(profile):
    Oracle(SERIES, WINDOW).check(
        np.asarray(profile.distance), np.asarray(profile.index), rows=range(0, 3985, 40)
    )


def test_a_stream_goes_on_once_its_client_has_reconnected(cluster, client):
    with dmp.Stream(WINDOW, engine=TILES, client=client) as stream:
        stream.append(SERIES[:1500])
        stream.append(SERIES[1500:2800])
        old = client.scheduler_comm
        cluster.loop.add_callback(cluster.scheduler.client_comms[client.id].comm.abort)
        wait_until(lambda: client.scheduler_comm not in (old, None) and client.status == "running")
        stream.append(SERIES[2800:])
        check(stream.profile)


@pytest.mark.parametrize("request_name", ["run_function", "dmp_jobs", "gather"])
def test_a_client_that_cannot_connect_anew_has_a_cluster_error(client, request_name):
    setattr(client.scheduler, request_name, refuse)
    with pytest.raises(dmp.ClusterError, match="lost before the job finished"):
        dmp.join(SERIES, WINDOW, engine=TILES, client=client)


def test_a_job_that_can_get_no_news_stops_waiting_for_workers(cluster, client):
    cluster.scale(0)
    wait_until(lambda: not client.nthreads())
    job = dmp.submit(SERIES, WINDOW, client=client)
    client.scheduler.dmp_jobs = refuse
    with pytest.raises(dmp.ClusterError, match="lost before the job finished"):
        job.result(200)


def test_a_worker_asks_again_for_a_shared_value(cluster, client, monkeypatch):
    send, refusals = cluster.scheduler.handlers, []

    class Handlers(dict):
        def __getitem__(self, name):
            if name == "dmp_fetch" and not refusals:
                refusals.append(name)
                return lambda comm, **_: comm.abort()
            return super().__getitem__(name)

    monkeypatch.setattr(cluster.scheduler, "handlers", Handlers(send))
    check(dmp.join(SERIES, WINDOW, engine=TILES, client=client))
    assert refusals


def test_a_worker_that_the_scheduler_cannot_reach_is_named(cluster, client, closed_port):
    async def start():
        return await Worker(cluster.scheduler_address, contact_address=closed_port, **options)

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "nthreads": 1}
    cluster.scale(0)
    wait_until(lambda: not client.nthreads())
    worker = cluster.sync(start)
    try:
        with (
            dask.config.set({"distributed.comm.timeouts.connect": "200ms"}),
            pytest.raises(dmp.ClusterError, match=f"{closed_port} cannot be reached from the scheduler"),
        ):
            dmp.join(SERIES, WINDOW, client=client)
    finally:
        cluster.sync(worker.close)


def test_a_worker_that_is_cut_off_from_all_is_the_one_left_out():
    for lonely in "abcd":
        assert set(fewest_left_out([(other, lonely) for other in "abcd" if other != lonely])) == {lonely}


@pytest.mark.parametrize("seed", range(20))
def test_workers_are_left_out_until_no_cut_remains_and_no_further(seed):
    random = Random(seed)
    cuts = random.sample(list(combinations("abcdefgh", 2)), random.randint(1, 28))
    left_out = fewest_left_out(cuts)
    assert all(one in left_out or other in left_out for one, other in cuts)
    for worker, kept in left_out.items():
        assert kept not in left_out
        assert tuple(sorted((worker, kept))) in cuts
