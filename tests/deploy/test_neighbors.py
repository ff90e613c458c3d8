"""dmp on a cluster that it shares: it harms nobody's work, and nobody's harms it."""

import ctypes
import os
import signal
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from distributed import Client, Event, LocalCluster, get_task_stream

import dmp
from tests.deploy.support import NO_DMP, OLD_DMP, worker
from tests.support import assert_same_bits, values_held, wait_until, walk

EXACT = {"series": walk(700), "window": 8, "engine": dmp.Exact(tile=40)}
ENDLESS = EXACT | {"series": walk(20_000)}
TREES = {"series": walk(135_000), "window": 128, "engine": dmp.Trees(iterations=6, pipeline=1, forest=1)}


@pytest.fixture(scope="module")
def shared():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        for job in (EXACT, TREES):
            dmp.join(**job, client=client)
        yield client


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def traces(client):
    """All that a job could leave behind it."""
    scheduler = client.cluster.scheduler
    return (
        [name for name in (*scheduler.plugins, *scheduler.worker_plugins) if "dmp" in name],
        [
            name
            for names in client.run(lambda dask_worker: list(dask_worker.plugins)).values()
            for name in names
            if "dmp" in name
        ],
        [thread.name for thread in threading.enumerate() if thread.name.startswith("dmp-")],
        [
            handler
            for handler in (*scheduler.handlers.values(), *scheduler.stream_handlers.values())
            if "graphs" in str(handler.__module__)
        ],
        list(scheduler.tasks),
        sum(client.run(values_held).values()),
    )


def test_no_engine_leaves_anything_running(shared, store, monkeypatch):
    monkeypatch.setattr("dmp.api.search.TASK_VALUES", 100)
    dmp.join(**EXACT, client=shared, store=store)
    dmp.search(walk(8), walk(700), client=shared)
    with dmp.Stream(8, engine=dmp.Exact(tile=40), client=shared) as stream:
        for segment in np.split(walk(300), 3):
            stream.append(segment)
    with Client(shared.scheduler.address, set_as_default=False) as leaving:
        abandoned = dmp.submit(**ENDLESS, client=leaving)
        wait_until(lambda: abandoned.progress.done)
        assert any(traces(shared))
    wait_until(lambda: not any(traces(shared)))


def test_other_tasks_run_during_a_job_with_the_allocator_that_they_had(shared):
    def reuses_freed_memory():
        libc = ctypes.CDLL(None)
        libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
        block = libc.malloc(2**22)
        is_mapped = ctypes.c_size_t.from_address(block - 8).value & 2
        libc.free(block)
        return not is_mapped

    before = shared.run(reuses_freed_memory)
    job = dmp.submit(**ENDLESS, client=shared)
    try:
        wait_until(lambda: job.progress.done)
        assert shared.run(reuses_freed_memory) == before
        assert shared.submit(abs, -7).result(60) == 7
    finally:
        job.cancel()


@pytest.mark.parametrize("job", [EXACT, TREES], ids=["exact", "trees"])
def test_a_job_starts_and_ends_while_a_worker_is_stalled(shared, store, logged, job):
    address, pid = min(shared.run(os.getpid).items())
    with stopped(pid):
        profile = dmp.submit(**job, client=shared, store=store).result(100)
    assert f"The worker {address} has stopped answering. The job goes on without it." in logged()
    assert_same_bits(profile, dmp.join(**job))


@pytest.mark.parametrize("job", [EXACT, TREES], ids=["exact", "trees"])
def test_a_job_ends_though_a_worker_stalls_with_its_tasks_and_results(shared, logged, job):
    (address, pid), scheduler = min(shared.run(os.getpid).items()), shared.cluster.scheduler
    running = dmp.submit(**job, client=shared)
    wait_until(lambda: scheduler.workers[address].has_what and scheduler.workers[address].processing)
    with stopped(pid):
        profile = running.result(100)
    assert address in logged()
    assert_same_bits(profile, dmp.join(**job))
    wait_until(lambda: not any(traces(shared)))


def slow_down(gate):
    """On a worker: its kernels wait for an event."""
    from dmp.engines.trees.phases import Iterations
    from dmp.kernels import cpu

    def slowed(function):
        return lambda *arguments: gate.wait(120) and function(*arguments)

    cpu.originals = cpu.join_tile, Iterations.extend
    cpu.join_tile, Iterations.extend = map(slowed, cpu.originals)


def restore_speed():
    from dmp.engines.trees.phases import Iterations
    from dmp.kernels import cpu

    cpu.join_tile, Iterations.extend = cpu.originals


@pytest.mark.parametrize("job", [EXACT, TREES], ids=["exact", "trees"])
def test_a_job_ends_before_a_slow_worker_has_run_one_task(shared, store, logged, job):
    address, gate = min(shared.nthreads()), Event(client=shared)
    shared.run(slow_down, gate, workers=[address])
    try:
        profile = dmp.submit(**job, client=shared, store=store).result(100)
    finally:
        gate.set()
        shared.run(restore_speed, workers=[address])
    assert f"The worker {address} is holding the job up" in logged()
    assert_same_bits(profile, dmp.join(**job))
    wait_until(lambda: not any(shared.run(lambda dask_worker: dask_worker.state.executing_count).values()))


@pytest.mark.parametrize(
    ("options", "fault", "is_late"),
    [
        (NO_DMP, "cannot import dmp", False),
        (NO_DMP, "cannot import dmp", True),
        (OLD_DMP, "has dmp 0.0.1", False),
        ({"memory": "300MiB"}, "has 300.00 MiB", True),
    ],
)
def test_an_unfit_worker_gets_no_task_and_still_serves_others(shared, logged, options, fault, is_late):
    fit = set(shared.nthreads())
    jobs = [dmp.submit(**ENDLESS, client=shared)] if is_late else []
    with worker(shared, **options), get_task_stream(shared) as stream:
        shared.wait_for_workers(3)
        (unfit,) = set(shared.nthreads()) - fit
        assert_same_bits(dmp.join(**EXACT, client=shared), dmp.join(**EXACT))
        wait_until(lambda: logged().count(f"The worker {unfit} {fault}") == 1 + is_late)
        for job in jobs:
            assert not job.done()
            job.cancel()
        assert shared.submit(time.time, workers=unfit).result(60)
    assert [task["key"][:4] for task in stream.data if task["worker"] == unfit] == ["time"]


def test_a_worker_that_cannot_see_the_store_is_left_out(shared, store, logged):
    blind = "import dmp.store.local as local; local.LocalFolder.get = lambda self, key: None"
    with worker(shared, first=blind):
        shared.wait_for_workers(3)
        job = dmp.submit(**ENDLESS, client=shared, store=store)
        wait_until(lambda: f"cannot see the store {store}" in logged())
        wait_until(lambda: (job.snapshot().index >= 0).sum() > 2000)
        assert not job.done()
        job.cancel()
