"""Deaths at moments too brief for a random fault to find often."""

from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest
from dask.task_spec import Task
from distributed import Client, LocalCluster, get_worker

import dmp
from dmp.cluster import cluster_errors, runner_for
from dmp.graphs.cluster import IN_TURN
from dmp.graphs.cluster_ground import MOST_ATTEMPTS, ClusterGround
from dmp.graphs.forest import Round, Seat
from tests.support import wait_until


@pytest.fixture
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as cluster:
        yield cluster


@pytest.fixture
def runner(cluster):
    with Client(cluster, set_as_default=False) as client, closing(runner_for(client)) as runner:
        yield runner


def lose_before_gather(monkeypatch, cluster, client, count):
    """So many workers go once the first results are ready, and before they are fetched."""
    gather, lost = client.gather, Event()

    def late(futures):
        if not lost.is_set():
            for worker in list(cluster.workers.values())[:count]:
                cluster.sync(worker.close)
            lost.set()
        return gather(futures)

    monkeypatch.setattr(client, "gather", late)
    return lost


def two_groups(attempt):
    tasks = [Task(("where", group, attempt), lambda: get_worker().address) for group in range(2)]
    keys = [task.key for task in tasks]
    return Round(tasks, {key: Seat(group, 0) for group, key in enumerate(keys)}, {}, keys)


def test_a_round_begins_again_if_a_group_dies_with_its_results(cluster, runner, monkeypatch):
    lose_before_gather(monkeypatch, cluster, runner.client, 1)
    assert ClusterGround(runner).run(two_groups) == 2 * list(runner.client.nthreads())


def test_a_task_that_prefers_a_worker_runs_on_a_new_one_after_all_have_gone(cluster, runner):
    preferred = min(runner.client.nthreads())
    cluster.scale(0)
    wait_until(lambda: not cluster.scheduler.workers)
    task = Task("where", lambda: get_worker().address)
    futures = runner.submit([task], ["where"], IN_TURN, preferred, loosely=True)
    wait_until(lambda: cluster.scheduler.unrunnable)
    cluster.scale(1)
    assert runner.wait(futures, 30)
    assert runner.gather(futures) == list(runner.client.nthreads())


def test_a_job_can_be_cancelled_while_its_results_are_lost(cluster, runner, monkeypatch):
    lost = lose_before_gather(monkeypatch, cluster, runner.client, 2)
    with ThreadPoolExecutor() as pool:
        computing = pool.submit(runner.compute, [Task("one", int)], ["one"])
        assert lost.wait(60)
        runner.cancel()
        with pytest.raises(CancelledError):
            computing.result(60)


def test_a_round_that_always_loses_a_group_is_given_up(runner, monkeypatch):
    """As when each worker runs out of memory, and is restarted at a new address."""
    monkeypatch.setattr("dmp.graphs.cluster.WATCH_SECONDS", 0)
    drawn = []
    ground = ClusterGround(runner, lambda: [f"tcp://127.0.0.1:{len(drawn) + 1}"])
    with pytest.raises(dmp.ClusterError, match="kept dying"), cluster_errors(runner):
        ground.run(lambda attempt: drawn.append(attempt) or two_groups(attempt))
    assert len(drawn) == MOST_ATTEMPTS


def test_a_value_is_shared_though_a_worker_dies_as_it_is_sent(cluster, runner):
    worker = cluster.workers[0]

    async def die(**_):
        await worker.close()

    worker.handlers["plugin-add"] = die
    assert runner.compute([Task("shared", runner.share(7))], ["shared"]) == [7]


def test_what_a_client_shared_goes_with_it_and_no_other_clients(cluster, runner):
    def held():
        return [name for name in cluster.workers[0].plugins if name.startswith("dmp-")]

    kept = runner.share(7)
    with Client(cluster, set_as_default=False) as client, cluster_errors(abandoned := runner_for(client)):
        abandoned.share(8)
        assert len(held()) == 3
    wait_until(lambda: len(held()) == 1)
    assert runner.compute([Task("shared", kept)], ["shared"]) == [7]
