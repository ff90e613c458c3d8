"""The shape alone: a partial here is the list of the tiles that went into it."""

import time
from collections import defaultdict
from concurrent.futures import CancelledError
from contextlib import closing
from functools import partial
from operator import neg
from threading import Event, Timer

import dask
import pytest
from distributed import get_task_stream

from dmp.graphs.cluster import ClusterRunner
from dmp.graphs.threads import ThreadRunner
from dmp.graphs.tiling import Tile, Tiling
from dmp.graphs.waves import Waves, map_in_waves

TILING = Tiling(120, 120, 10, exclusion=2)


class Collect:
    def __init__(self, position=0, on_commit=lambda: None):
        self.position, self.on_commit = position, on_commit
        self.tiles, self.commits = defaultdict(list), []

    def merger(self, block, position):
        return sorted

    def commit(self, position, merged):
        self.commits.append(position)
        for block, tiles in merged.items():
            self.tiles[block] += tiles
        self.on_commit()


def run(runner, destination, tiling=TILING, before=lambda tile: None, per_thread=6, until=lambda: False):
    def join(tile):
        before(tile)
        return {block: [tuple(tile)] for block in tiling.blocks_of(tile)}

    pairs = []
    merge = lambda *parts: [tile for part in parts for tile in part]  # noqa: E731
    Waves(runner, tiling, join, merge, per_thread, pairs.append).run(destination, until)
    return sum(pairs)


@pytest.fixture(params=["threads", "cluster"])
def runner(request):
    with dask.config.set(num_workers=2):
        on_threads = request.param == "threads"
        runner = ThreadRunner() if on_threads else ClusterRunner(request.getfixturevalue("client"))
    with closing(runner):
        yield runner


@pytest.mark.parametrize(
    ("tiling", "position"), [(TILING, 0), (TILING, 31), (TILING, 78), (Tiling(15, 200, 10), 0)]
)
def test_each_tile_reaches_its_blocks_once(runner, tiling, position):
    destination, expected = Collect(position), defaultdict(list)
    pairs = run(runner, destination, tiling)
    for tile in tiling.tiles_from(position):
        for block in tiling.blocks_of(tile):
            expected[block].append(tile)
    assert destination.tiles == expected
    assert destination.commits == [min(at + 12, tiling.count) for at in range(position, tiling.count, 12)]
    assert pairs == tiling.pairs - tiling.pairs_before(position)


def test_a_failed_tile_stops_the_job_before_its_wave_is_committed(runner):
    destination = Collect()
    with pytest.raises(ZeroDivisionError):
        run(runner, destination, before=lambda tile: 1 / (tile != (1, 5)))
    assert destination.commits == [12]


def test_cancelling_does_not_wait_for_the_wave(runner):
    destination = Collect()
    Timer(0.1, runner.cancel).start()
    with pytest.raises(CancelledError):
        run(runner, destination, before=lambda tile: time.sleep(0.3))
    assert destination.commits == []


def test_dropped_waves_are_not_committed_and_their_pairs_are_taken_back(runner):
    destination = Collect()
    pairs = run(runner, destination, until=lambda: len(destination.commits) == 2)
    assert destination.commits == [12, 24]
    assert pairs == TILING.pairs_before(24)


def test_map_keeps_the_order(runner):
    assert list(map_in_waves(runner, "negate", neg, range(70))) == [-item for item in range(70)]


def test_threads_go_on_to_the_next_wave_while_a_tile_lingers():
    overtaken = Event()

    def linger(tile):
        if tile.row == 1:
            overtaken.set()
        assert tile != Tile(0, 5) or overtaken.wait(10)

    with dask.config.set(num_workers=2), closing(ThreadRunner()) as runner:
        run(runner, Collect(), before=linger)


def test_small_tiles_start_last():
    order = []
    with dask.config.set(num_workers=1), closing(ThreadRunner()) as runner:
        run(runner, Collect(), Tiling(30, 30, 10, exclusion=2), before=order.append)
    assert order == [(0, 1), (0, 2), (1, 2), (0, 0), (1, 1), (2, 2)]


def test_the_scheduler_holds_a_few_waves_and_then_nothing(client):
    count_tasks = partial(client.run_on_scheduler, lambda dask_scheduler: len(dask_scheduler.tasks))
    held = []
    with closing(ClusterRunner(client)) as runner, get_task_stream(client) as stream:
        run(runner, Collect(on_commit=lambda: held.append(count_tasks())), Tiling(200, 200, 10, exclusion=2))
    # Of over 400 tasks in all. A wave has 27 at most, and is forgotten a moment after it is dropped.
    assert 12 <= max(held) <= 5 * 27
    names = {dask.utils.key_split(task["key"]) for task in stream.data}
    assert names >= {"join-tile", "reduce-block", "merge-block"}
    deadline = time.monotonic() + 10
    while count_tasks():
        assert time.monotonic() < deadline
