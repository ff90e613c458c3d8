"""Each function of graphs/internals.py on a real scheduler, and that no other module does the like.

When a release of Dask drops a private name, the test that fails here says which.
"""

import ast
import inspect
import operator
import pickle
import re
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import dask
import pytest
from dask.task_spec import Task
from dask_jobqueue import SLURMCluster
from distributed import Client, Event, LocalCluster, Scheduler, SchedulerPlugin, Worker

import dmp
from dmp.graphs import internals
from dmp.graphs.internals import SchedulerState
from tests.support import wait_until

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
IN_PROCESS = LOCAL | {"processes": False, "protocol": "tcp", "threads_per_worker": 1}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, memory_limit=0, **IN_PROCESS) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster, set_as_default=False) as client:
        yield client
    wait_until(lambda: not SchedulerState(cluster.scheduler).has_tasks)


@pytest.fixture
def state(cluster):
    return SchedulerState(cluster.scheduler)


@pytest.fixture
def workers(cluster):
    return [worker.address for worker in cluster.workers.values()]


def in_loop(node, function, *arguments, **keywords):
    async def call():
        result = function(*arguments, **keywords)
        return await result if inspect.isawaitable(result) else result

    return node.sync(call)


@contextmanager
def busy(client, state, workers):
    """Each worker runs one task, whose keys this gives, until the block ends."""
    gate = Event(client=client)
    blockers = [client.submit(gate.wait, 60, workers=address, pure=False) for address in workers]
    wait_until(lambda: all(in_loop(client, state.assigned_to, address) for address in workers))
    try:
        yield [blocker.key for blocker in blockers]
    finally:
        gate.set()
        client.gather(blockers)


def test_workers_and_clients(cluster, client, state, workers):
    assert state.workers().keys() == set(workers)
    *facts, silence = state.worker(workers[1])
    assert facts == ["1", 1, 0, False, True, True]
    assert abs(silence) < 400
    assert 0 < state.heartbeat_seconds <= 5
    assert state.has_client(client.id)
    assert not state.has_client("another")
    assert state.contact_address == cluster.scheduler_address


def test_a_connection_has_one_name_and_a_loop(cluster, client):
    with Client(cluster, set_as_default=False) as other:
        assert (
            internals.connection_of(client)
            == internals.connection_of(client)
            != internals.connection_of(other)
        )
    assert internals.event_loop(client).is_running()
    assert internals.event_loop(cluster.workers[0]).is_running()


def test_a_gpu_worker_is_known_by_its_resource_or_its_preload(cluster, tmp_path, monkeypatch):
    (tmp_path / "dask_cuda").mkdir()
    (tmp_path / "dask_cuda/__init__.py").touch()
    (tmp_path / "dask_cuda/initialize.py").touch()
    monkeypatch.syspath_prepend(tmp_path)

    async def is_gpu_worker(**options):
        async with Worker(cluster.scheduler_address, nthreads=1, **LOCAL, **options) as worker:
            return internals.is_gpu_worker(worker)

    assert not internals.is_gpu_worker(cluster.workers[0])
    assert cluster.sync(is_gpu_worker, resources={"GPU": 1})
    try:
        assert cluster.sync(is_gpu_worker, preload=["dask_cuda.initialize"])
    finally:
        for name in ("dask_cuda", "dask_cuda.initialize"):
            sys.modules.pop(name, None)


def test_tasks_and_where_their_results_are(cluster, client, state, workers):
    here, there = workers
    source = client.submit(operator.neg, 1, workers=there)
    assert source.result() == -1
    stuck = client.submit(operator.neg, source, workers="nobody")
    last = client.submit(operator.neg, stuck)
    wait_until(lambda: last.key in cluster.scheduler.tasks)
    assert state.has_tasks
    assert in_loop(client, state.without_worker) == [stuck.key]
    assert state.with_dependents([stuck.key]) == {stuck.key, last.key}
    assert (state.held_by(here), state.held_by(there)) == ([], [source.key])
    assert list(state.holders_of_inputs(here, [stuck.key])) == [there]
    assert not list(state.holders_of_inputs(there, [stuck.key]))
    assert state.arguments(source.key) == (1,)
    with busy(client, state, [here]) as (key,):
        wait_until(lambda: in_loop(client, state.assigned_to, here)[key] > 0)
        assert not state.worker(here).is_idle


def test_a_task_is_moved_to_other_workers(client, state, workers):
    with dask.annotate(workers=["nobody"], allow_other_workers=False):
        future = client.get({"moved": Task("moved", operator.neg, 1)}, "moved", sync=False)
    wait_until(lambda: in_loop(client, state.without_worker))
    assert state.placement("moved") == ({"nobody"}, True)

    def restrict(allowed):
        state.restrict("moved", allowed, strict=True)
        state.place_again(["moved"])
        return state.without_worker()

    assert in_loop(client, restrict, set()) == ["moved"]
    assert in_loop(client, restrict, {workers[1]}) == []
    assert future.result() == -1
    assert state.held_by(workers[1]) == ["moved"]


def test_even_one_root_task_is_queued_and_a_plugin_may_change_its_turn(cluster, client, state, workers):
    class Reverse(SchedulerPlugin):
        def update_graph(self, scheduler, *, priority, **_):
            for key in priority.keys() & {("root", 0), ("root", 1)}:
                state.set_priority(key, (0.5, key[1]))

        def transition(self, key, start, finish, *_, **__):
            if (start, finish) == ("queued", "processing"):
                started.append(key)

    plugin, started = Reverse(), []
    cluster.scheduler.add_plugin(plugin, name="reverse")
    assert state.plugin("reverse") is plugin
    # A worker is given one task more than it has threads.
    with busy(client, state, workers * 2):
        futures = [
            client.get({key: internals.as_queued_root(Task(key, operator.neg, 1))}, key, sync=False)
            for key in [("root", 1), ("root", 0)]
        ]
        wait_until(lambda: len(cluster.scheduler.queued) == 2)
        assert state.priority(("root", 1)) == (0.5, 1)
    assert client.gather(futures) == [-1, -1]
    assert started == [("root", 0), ("root", 1)]
    cluster.scheduler.remove_plugin("reverse")
    assert state.plugin("reverse") is None


def test_calls_between_a_client_the_scheduler_and_workers(cluster, client, state, workers):
    worker, heard = cluster.workers[0], []
    undo = state.serve("double", lambda number: 2 * number)
    assert [in_loop(client, internals.ask, node, "double", number=3) for node in (client, worker)] == [6, 6]
    undo()
    assert "double" not in cluster.scheduler.handlers
    internals.listen(worker, "note", lambda word: heard.append(word))
    in_loop(client, state.tell, worker.address, "note", word="hello")
    wait_until(lambda: heard == ["hello"])
    assert in_loop(client, state.run_on, workers[0], pickle.dumps(divmod), 7, 2) == (3, 1)
    assert in_loop(client, state.reaches, *workers)


def test_a_new_worker_starts_only_when_it_is_let(cluster, client, state):
    changes = {}
    undo = state.intercept_status(changes.__setitem__)
    worker = in_loop(client, Worker, cluster.scheduler_address, nthreads=1, **LOCAL)
    try:
        wait_until(lambda: worker.address in changes)
        assert state.worker(worker.address).is_new
        in_loop(client, changes[worker.address])
        assert state.worker(worker.address).is_running
    finally:
        undo()
        in_loop(client, worker.close)


def test_the_dashboard_takes_a_page(cluster, client, state):
    documents = []
    is_watched = in_loop(client, state.add_page, "added", documents.append)
    assert not is_watched()
    assert state.bound_dashboard_link == cluster.dashboard_link
    with urlopen(cluster.dashboard_link.replace("/status", "/added")) as page:
        assert 'href="added"' in page.read().decode()
    assert len(documents) == 1
    state.extensions["added"] = documents
    assert SchedulerState(cluster.scheduler).extensions.pop("added") is documents


def test_an_adaptive_cluster_follows_a_changed_target():
    made = []

    def noted(worker_class):
        return lambda *arguments, **options: made.append(1) or worker_class(*arguments, **options)

    with LocalCluster(n_workers=0, **IN_PROCESS | {"threads_per_worker": 3}) as cluster:
        state = SchedulerState(cluster.scheduler)
        assert state.adaptive_cluster() is None
        internals.wrap_worker_class(cluster, noted)
        undo = state.intercept_target(lambda dasks, _: dasks + 1)
        adaptive = cluster.adapt(maximum=4, interval="20ms")
        wait_until(lambda: len(cluster.workers) == len(made) == 1)
        assert cluster.scheduler.adaptive_target() == 1
        seen = state.adaptive_cluster()
        assert (seen.most_workers, seen.groups, seen.group_size, seen.threads_per_worker) == (4, [0], 1, 3)
        adaptive.stop()
        undo()
        assert cluster.scheduler.adaptive_target() == 0
        cluster.sync(seen.remove, [0])
        assert not cluster.workers


def test_the_workers_of_a_batch_job_are_counted_as_dask_jobqueue_does():
    with SLURMCluster(cores=12, memory="12GB", scheduler_options=LOCAL) as cluster:
        cluster.adapt(maximum=8)
        seen = SchedulerState(cluster.scheduler).adaptive_cluster()
        assert f"--nworkers {seen.group_size} " in cluster.job_script()
        assert seen.group_size == internals.default_processes(12) > 1
        assert seen.group_size * seen.threads_per_worker == 12


def test_a_cluster_is_told_before_it_closes():
    class Cluster(internals.ClosingCluster):
        async def before_closing(self):
            statuses.append(self.scheduler.status.name)

    statuses = []
    with Cluster(scheduler={"cls": Scheduler, "options": LOCAL}):
        assert not statuses
    assert statuses == ["running"]


def test_every_function_is_tried_here():
    nodes = ast.walk(ast.parse(inspect.getsource(internals)))
    owners = [node for node in nodes if isinstance(node, ast.Module | ast.ClassDef)]
    kinds = ast.FunctionDef | ast.AsyncFunctionDef
    defined = {node.name for owner in owners for node in owner.body if isinstance(node, kinds)}
    used = set(re.findall(r"(?:\.|def )(\w+)", Path(__file__).read_text()))
    assert not {name for name in defined - used if not name.startswith("_")}


# The modules whose names Dask and dask-jobqueue document.
PUBLIC_MODULES = {
    *("dask", "dask.array", "dask.base", "dask.config", "dask.system", "dask.task_spec", "dask.threaded"),
    *("dask.tokenize", "dask.typing", "dask.utils", "dask_jobqueue", "dask_jobqueue.core", "distributed"),
    *("distributed.comm", "distributed.deploy", "distributed.protocol"),
}
# Nearly all of a scheduler or a worker, and whatever has an underscore in a client, a cluster or a batch job.
PRIVATE_ATTRIBUTE = (
    r"(scheduler|dask_worker)\.(?!(add_plugin|remove_plugin|status)$)\w+$"
    r"|(client|cluster|job|Job)\._[a-z]\w*$"
)
# These are known wherever they stand, even in a string.
PRIVATE_NAMES = {
    *("asyncio_loop", "handlers", "has_what", "http_application", "loose_restrictions", "memory_manager"),
    *("new_spec", "preloads", "rpc", "run_spec", "scheduler_comm", "stream_handlers", "total_resources"),
    *("unrunnable", "worker_plugins", "worker_process_threads", "worker_processes", "worker_restrictions"),
    *("worker_spec", "_adaptive", "_data_producer", "_dummy_job", "_instances"),
}


def private_uses(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names=names):
                yield from (name.name for name in names if is_private_module(name.name))
            case ast.ImportFrom(module=str(module)) if is_private_module(module):
                yield module
            case ast.Attribute(attr=name) | ast.keyword(arg=name) | ast.Constant(value=str(name)) if (
                name in PRIVATE_NAMES
            ):
                yield name
            case ast.Attribute() if re.search(PRIVATE_ATTRIBUTE, ast.unparse(node)):
                yield ast.unparse(node)


def is_private_module(name):
    return name.partition(".")[0] in ("dask", "dask_jobqueue", "distributed") and name not in PUBLIC_MODULES


def test_no_other_module_uses_a_private_name():
    folders = [Path(package.__file__).parent.resolve() for package in (dmp, dmp.graphs)]
    sources = {path.resolve() for folder in folders for path in folder.rglob("*.py")}
    found = {path: uses for path in sources if (uses := set(private_uses(path.read_text("utf-8"))))}
    # That these are found shows that the search works.
    allowed = found.pop(Path(internals.__file__).resolve())
    assert {"distributed.scheduler", "self._scheduler.tasks", "_data_producer"} <= allowed
    assert not found
