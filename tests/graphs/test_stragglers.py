"""Who is left out, by a clock that the test moves."""

import pytest

from dmp.graphs.internals import WorkerState
from dmp.graphs.plugins.stragglers import BAN_SECONDS, Stragglers

TICK, HEARTBEAT = 0.25, 0.5


class Cluster:
    """Workers a and b, each of which has run ten tiles of a second."""

    def __init__(self):
        self.stragglers, self.now = Stragglers(), 100.0
        for name in "ab" * 10:
            self.stragglers.finish(name, "tile", 1.0, self.now)

    def wait(self, seconds, running=(), busy=(), silent=(), present="ab", action="tile"):
        """Those that are `running` have one task throughout, and the `busy` ones finish one each tick."""
        for tick in range(round(seconds / TICK)):
            self.now += TICK
            for name in busy:
                self.stragglers.finish(name, "tile", 1.0, self.now)
            workers = {
                name: WorkerState(
                    name, 1, 0, False, True, name not in (*running, *busy), tick * TICK * (name in silent)
                )
                for name in present
            }
            tasks = {name: {action: tick * TICK} for name in running} | {name: {"tile": 0} for name in busy}
            self.stragglers.review(workers, tasks, HEARTBEAT, self.now)
        return self.stragglers.left_out


@pytest.fixture
def cluster():
    return Cluster()


def test_a_worker_is_slow_only_if_the_others_wait_for_it(cluster):
    assert cluster.wait(100, running="a", busy="b") == {}
    cluster.wait(1)
    assert cluster.wait(5, running="a") == {}
    cluster.wait(1)
    assert cluster.wait(8, running="a") == {"a": "slow"}


def test_a_task_that_nobody_else_has_run_may_take_any_time(cluster):
    assert cluster.wait(1000, running="a", action="plant") == {}


def test_a_task_that_is_long_on_every_worker_is_given_ever_more_time(cluster):
    assert cluster.wait(8, running="a") == {"a": "slow"}
    assert cluster.wait(BAN_SECONDS["slow"] + 1) == {}
    assert cluster.wait(8, running="b") == {}


def test_a_silent_worker_is_left_out_until_it_has_answered_again(cluster):
    assert cluster.wait(2, silent="a") == {}
    assert cluster.wait(100, silent="a") == {"a": "stalled"}
    assert cluster.wait(1) == {}


def test_silence_from_all_is_the_schedulers(cluster):
    assert cluster.wait(100, silent="ab") == {}


def test_a_slow_worker_is_better_than_none(cluster):
    assert cluster.wait(8, running="a") == {"a": "slow"}
    assert cluster.wait(100, running="a", present="a") == {}
