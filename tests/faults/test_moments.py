"""Deaths at moments too brief for a random fault to find often."""

from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event

import pytest
from dask.task_spec import Task
from distributed import Client, LocalCluster, get_worker

import dmp
from dmp.cluster import executor_for
from dmp.graphs.executors import Graph, Worker
from dmp.graphs.executors.base import MOST_DEATHS
from tests.support import values_held, wait_until


@pytest.fixture
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as cluster:
        yield cluster


@pytest.fixture
def executor(cluster):
    with Client(cluster, set_as_default=False) as client, executor_for(client) as executor:
        yield executor


def lose_before_gather(monkeypatch, cluster, client, count):
    """So many workers go once the first results are ready, and before they are fetched."""
    gather, lost = client.gather, Event()

    async def late(futures):
        await gather(futures)
        if not lost.is_set():
            for worker in list(cluster.workers.values())[:count]:
                await worker.close()
            lost.set()
        return await gather(futures)

    monkeypatch.setattr(client, "gather", late)
    return lost


def where(executor, workers, label, strict=True):
    """A task for each of these workers, which says where it ran."""
    tasks = [Task(executor.key("where", label, n), lambda: get_worker().address) for n in range(len(workers))]
    keys = [task.key for task in tasks]
    return Graph(tasks, keys, (), {key: [w] for key, w in zip(keys, workers, strict=True)}, strict)


def test_a_graph_is_drawn_again_if_its_only_worker_dies_with_the_results(cluster, executor, monkeypatch):
    lose_before_gather(monkeypatch, cluster, executor.client, 1)
    ran_on = executor.compute_again_if_lost("", lambda label: where(executor, executor.workers(), label))
    assert ran_on == list(executor.client.nthreads())
    assert len(ran_on) == 1


def test_a_task_that_prefers_a_worker_runs_on_a_new_one_after_all_have_gone(cluster, executor):
    graph = where(executor, executor.workers()[:1], 0, strict=False)
    cluster.scale(0)
    wait_until(lambda: not cluster.scheduler.workers)
    with ThreadPoolExecutor() as pool:
        computing = pool.submit(executor.compute, graph)
        wait_until(lambda: cluster.scheduler.unrunnable)
        cluster.scale(1)
        assert computing.result(60) == list(executor.client.nthreads())


def test_another_programs_task_keeps_the_worker_that_it_prefers(cluster, executor):
    graph, preferred = (
        where(executor, executor.workers()[:1], 0, strict=False),
        min(cluster.scheduler.workers),
    )
    cluster.scale(0)
    wait_until(lambda: not cluster.scheduler.workers)
    theirs = executor.client.submit(int, workers=preferred, allow_other_workers=True)
    wait_until(lambda: cluster.scheduler.unrunnable)
    cluster.scale(1)
    executor.compute(graph)
    assert cluster.scheduler.tasks[theirs.key].worker_restrictions == {preferred}


def test_a_job_can_be_cancelled_while_its_results_are_lost(cluster, executor, monkeypatch):
    lost = lose_before_gather(monkeypatch, cluster, executor.client, 2)
    with ThreadPoolExecutor() as pool:
        computing = pool.submit(executor.compute, Graph([Task("one", int)], ["one"]))
        assert lost.wait(60)
        executor.cancel()
        with pytest.raises(CancelledError):
            computing.result(60)


def test_a_graph_that_always_loses_its_worker_is_given_up(executor):
    """As when each worker runs out of memory, and is restarted at a new address."""
    drawn = []

    def draw(label):
        drawn.append(label)
        return where(executor, [Worker(f"tcp://127.0.0.1:{len(drawn)}", 1)], label)

    with pytest.raises(dmp.ClusterError, match="kept dying while they ran a round"):
        executor.compute_again_if_lost("a round", draw)
    assert len(drawn) == MOST_DEATHS


def test_what_a_client_shared_goes_with_it_and_no_other_clients(cluster, executor):
    def read(each, shared):
        return each.compute(Graph([task := Task(each.key("read", each.label()), shared.get)], [task.key]))

    def held():
        return sum(executor.client.run(values_held).values())

    cluster.scale(1)
    wait_until(lambda: len(cluster.scheduler.workers) == 1)
    kept = executor.share(7)
    assert read(executor, kept) == [7]
    with Client(cluster, set_as_default=False) as client:
        abandoned = executor_for(client).__enter__()
        for outlives_job in (False, True):
            assert read(abandoned, abandoned.share(8, outlives_job=outlives_job)) == [8]
        assert held() == 3
    wait_until(lambda: held() == 1)
    assert read(executor, kept) == [7]
    abandoned.close()
