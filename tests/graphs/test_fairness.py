"""Jobs that take turns on worker processes. A task here sleeps, and gives the time at which it began."""

import time
from contextlib import ExitStack, contextmanager
from itertools import count

import pytest
from dask.task_spec import Task, TaskRef
from distributed import Client, Event

from dmp.cluster import executor_for
from dmp.graphs.executors import Graph
from tests.support import wait_until

numbers = count()


def queue(executor, tiles, seconds):
    """Queue a wave, and return a function that waits for it and gives the times at which its tiles began."""

    def tile():
        began = time.monotonic()
        time.sleep(seconds)
        return began

    tasks = [Task(executor.key("tile", next(numbers)), tile) for _ in range(tiles)]
    keys = [task.key for task in tasks]
    futures = executor.submit(tasks, lambda: None)
    merge = Task(executor.key("merge", next(numbers)), lambda *times: sorted(times), *map(TaskRef, keys))
    return lambda: executor.compute(Graph([merge], [merge.key], futures, urgent=True))[0]


@contextmanager
def all_at_once(client, tiles):
    """Keep the workers busy until so many tiles are on the scheduler."""
    gate = Event(client=client)
    blockers = [client.submit(gate.wait, 60, workers=worker, pure=False) for worker in client.nthreads()]
    wait_until(lambda: all(client.run(lambda dask_worker: dask_worker.state.executing_count).values()))
    yield
    wait_until(
        lambda: client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.queued)) >= tiles - 2
    )
    gate.set()
    client.gather(blockers)


@pytest.fixture
def executors(client):
    with ExitStack() as stack:
        second = stack.enter_context(Client(client.scheduler.address, set_as_default=False))
        yield [stack.enter_context(executor_for(each)) for each in (client, second)]


def test_jobs_get_equal_time_whatever_their_tiles_take(client, executors):
    quick, slow = executors
    queue(quick, 4, 0.1)(), queue(slow, 2, 0.4)()
    with all_at_once(client, 32):
        waves = queue(quick, 24, 0.1), queue(slow, 8, 0.4)
    of_quick, of_slow = (wave() for wave in waves)
    # It would be none in the order of arrival, and all eight by turns of one tile each.
    assert 2 <= sum(began < of_quick[15] for began in of_slow) <= 6


def test_a_new_job_and_other_work_go_ahead_of_queued_waves(client, executors):
    old, new = executors
    queue(old, 2, 0.05)()
    with all_at_once(client, 30):
        waves = queue(old, 24, 0.05), queue(new, 6, 0)
        other = client.submit(lambda: time.monotonic())
    of_old, of_new = (wave() for wave in waves)
    assert max(of_new[-1], other.result()) < of_old[12]


def test_a_job_gets_no_credit_for_the_time_when_it_asked_for_nothing(client, executors):
    busy, idle = executors
    for executor, tiles in [(idle, 2), (busy, 2), (busy, 20)]:
        queue(executor, tiles, 0.05)()
    with all_at_once(client, 32):
        waves = queue(busy, 16, 0.05), queue(idle, 16, 0.05)
    of_busy, of_idle = (wave() for wave in waves)
    assert of_busy[4] < of_idle[-1]
