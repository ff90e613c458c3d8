"""Workers that join and leave a running job. They are in this process, so they share its spy."""

import pytest
from dask.utils import key_split
from distributed import Worker

import dmp
from dmp.engines import devices
from dmp.graphs.executors.cluster import ClusterExecutor
from tests.gpu_workers.support import GPU, JOB, TILES, check, cluster_of, needs_shim, rescale, spec
from tests.support import assert_same_bits, wait_until

pytestmark = needs_shim


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(devices, "PATIENCE_SECONDS", 1.0)


def kill(client, name):
    """Unlike a worker that retires, this one takes its results with it."""
    client.sync(client.cluster.workers[name].close, executor_wait=False)


def test_a_cluster_with_no_workers_is_waited_for(local):
    with cluster_of({}) as client:
        job = dmp.submit(**JOB, device="gpu", client=client)
        with pytest.raises(TimeoutError):
            job.result(timeout=1.5)
        rescale(client, gpu=spec(Worker, **GPU))
        check(job.result(timeout=60))
    assert local.counts == {"gpu": TILES}


def test_a_gpu_that_comes_late_waits_for_no_wave_of_the_cpus(local, store):
    local.held.update({"stuck", "cpu"})
    with cluster_of({"stuck": spec(Worker)}) as client:
        job = dmp.submit(**JOB, client=client, store=store)
        wait_until(lambda: local.counts)
        rescale(client, gpu=spec(Worker, **GPU))
        # Until the job hears of its card, the scheduler gives queued tiles to the new worker's CPU.
        wait_until(
            lambda: any(key_split(key) == "join-group" for key in list(client.cluster.scheduler.tasks))
        )
        local.held.discard("cpu")
        wait_until(lambda: job.progress.fraction == 1)
        assert local.counts["gpu"] > TILES / 2
        local.held.clear()  # The scheduler may have given it a merge.
        check(job.result(timeout=60))


def test_a_cluster_that_loses_all_its_workers_is_waited_for(local):
    local.held.add("gpu")
    with cluster_of({"first": spec(Worker, **GPU)}) as client:
        job = dmp.submit(**JOB, device="gpu", client=client)
        wait_until(lambda: local.counts)
        kill(client, "first")
        local.held.clear()
        with pytest.raises(TimeoutError):
            job.result(timeout=2.5)
        rescale(client, first=None, second=spec(Worker, **GPU))
        check(job.result(timeout=60))


def test_merges_that_lose_their_sources_are_made_anew(local, store, monkeypatch):
    expected, rounds = dmp.join(**JOB, device="gpu"), []

    def kill_and_compute(executor, graph, compute=ClusterExecutor.compute):
        if not rounds:
            kill(client, "doomed")
        rounds.append(graph)
        return compute(executor, graph)

    monkeypatch.setattr(ClusterExecutor, "compute", kill_and_compute)
    with cluster_of({"doomed": spec(Worker, **GPU), "spared": spec(Worker, **GPU)}) as client:
        assert_same_bits(dmp.submit(**JOB, device="gpu", client=client, store=store).result(60), expected)
    assert len(rounds) > 1


@pytest.mark.parametrize("device", ["gpu", "auto"])
def test_the_last_gpu_leaves(local, store, device):
    local.held.update({"gpu", "cpu"})
    with cluster_of({"cpu": spec(Worker), "gpu": spec(Worker, **GPU)}) as client:
        job = dmp.submit(**JOB, device=device, client=client, store=store)
        wait_until(lambda: local.counts["gpu"])
        client.retire_workers(names=["gpu"])
        local.held.discard("cpu")
        if device == "gpu":
            with pytest.raises(dmp.ClusterError, match="no GPU worker now"):
                job.result(timeout=60)
            assert not local.counts["cpu"]
        else:
            check(job.result(timeout=60))
        local.held.clear()
