"""Pipelines and forests on worker processes, as the scheduler's task stream shows them."""

from collections import defaultdict
from itertools import combinations

import pytest
from dask.task_spec import DataNode, Task, TaskRef
from dask.threaded import get
from distributed import Client, LocalCluster, get_task_stream

import dmp
from dmp.graphs.executors import ThreadExecutor
from dmp.graphs.shapes.shuffle import FAN, Shuffle
from tests.oracle import Oracle
from tests.support import assert_same_bits, wait_until, walk

SERIES, WINDOW = walk(135_000), 128
PHASES = ("mark-windows", "plant-tree", "search-subtree", "extend-seeds")


def join(client=None, store=None, **options):
    return dmp.join(SERIES, WINDOW, engine=dmp.Trees(**options), client=client, store=store)


def tasks_by_iteration(stream):
    tasks = defaultdict(list)
    for task in stream.data:
        if task["key"][0].startswith(PHASES):
            tasks[task["key"][1]].append(task)
    return tasks


@pytest.mark.parametrize("depth", [1, 3])
def test_a_pipeline_keeps_so_many_iterations_in_flight(monkeypatch, depth):
    """By what its tasks wait for, since what happens to overlap depends on the machine."""
    monkeypatch.setattr("dmp.engines.trees.pacing.Pacing.round_length", lambda *_: 5)
    graphs, compute = [], ThreadExecutor.compute
    monkeypatch.setattr(
        ThreadExecutor, "compute", lambda self, graph: graphs.append(graph) or compute(self, graph)
    )
    join(iterations=5, pipeline=depth)
    (tasks,) = [graph.tasks for graph in graphs if graph.placement]
    awaited = {}
    for task in tasks:
        awaited[task.key] = set(task.dependencies).union(*(awaited[key] for key in task.dependencies))

    def of(phase, t):
        return {key for key in awaited if key[0].startswith(phase) and key[1] == t}

    assert all(of(phase, 0) for phase in PHASES)
    for t, later in combinations(range(5), 2):
        for mark in of("mark", later):
            assert awaited[mark] & of("extend", t) == (of("extend", t) if later - t >= depth else set())


def test_groups_stay_apart_and_give_the_bits_of_threads(client, store):
    with get_task_stream(client) as stream:
        profile = join(client, store, iterations=4, pipeline=1, forest=2)
    workers = {t: {task["worker"] for task in tasks} for t, tasks in tasks_by_iteration(stream).items()}
    assert workers[0] == workers[2] != workers[1] == workers[3]
    assert len(workers[0]) == len(workers[1]) == 1
    assert_same_bits(profile, join(iterations=4, pipeline=1, forest=2))
    rows = range(0, profile.rows, 20_000)
    Oracle(SERIES, WINDOW).check(profile.distance, profile.index, rows=rows, exact=False)


@pytest.mark.parametrize(("forest", "losses"), [(2, 1), (1, 2)])
def test_a_forest_survives_a_lost_group_and_takes_in_a_new_worker(store, forest, losses):
    options = {"iterations": 8, "pipeline": 1, "forest": forest}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        first = set(client.nthreads())
        lost = sorted(first)[:losses]
        # With a store, a round has no scattered inputs whose loss would make it begin again.
        engine, kept_in = dmp.Trees(**options), store if forest == 1 else None
        job = dmp.submit(SERIES, WINDOW, engine=engine, client=client, store=kept_in)
        wait_until(lambda: job.progress.done and client.processing()[lost[0]])
        client.restart_workers(lost)
        profile = job.result()

        def has_used_a_newcomer():
            with get_task_stream(client) as stream:
                join(client, iterations=2, forest=2)
            return {task["worker"] for tasks in tasks_by_iteration(stream).values() for task in tasks} - first

        wait_until(has_used_a_newcomer, 300)  # A job does not wait for a worker that is still starting.
    assert_same_bits(profile, join(**options))


@pytest.mark.parametrize(
    ("senders", "addresses"), [(1, 1), (3, 1), (1, 5), (4, 4), (40, 3), (3, 40), (37, 290)]
)
def test_an_exchange_delivers_all_mail_in_order_through_narrow_tasks(senders, addresses):
    mail = {("sent", n): [(address, n) for address in range(addresses)] for n in range(senders)}
    exchange = Shuffle(
        lambda number: ("move", number),
        lambda letters, wanted: [letter for letter in letters if letter[0] in wanted],
        lambda *parts: [letter for part in parts for letter in part],
    )
    parcels = exchange.deliver(list(mail), range(addresses))
    moves = [task for stage in exchange.stages.values() for task in stage]
    ends = [
        Task(("read", address), parcel.unpack, *map(TaskRef, parcel.senders))
        for address, parcel in enumerate(parcels)
    ]
    graph = {node.key: node for node in [*ends, *moves, *(DataNode(*item) for item in mail.items())]}
    assert list(get(graph, [task.key for task in ends])) == [
        [(address, n) for n in range(senders)] for address in range(addresses)
    ]
    assert all(len(task.dependencies) <= FAN for task in [*ends, *moves])
    assert len(moves) < 3 * max(senders, addresses)
