"""The shape alone: a partial here is the list of the tiles that went into it."""

import time
from collections import defaultdict
from concurrent.futures import CancelledError
from functools import partial
from operator import neg
from threading import Event, Timer

import dask
import pytest
from distributed import get_task_stream

from dmp.cluster import executor_for
from dmp.graphs.executors import ThreadExecutor
from dmp.graphs.shapes.tiling import Tile, Tiling
from dmp.graphs.shapes.waves import Waves, map_in_waves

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


def run(executor, destination, tiling=TILING, before=lambda tile: None, per_thread=6):
    def join(tile):
        before(tile)
        return {block: [tuple(tile)] for block in tiling.blocks_of(tile)}

    pairs = []
    merge = lambda *parts: [tile for part in parts for tile in part]  # noqa: E731
    Waves(executor, executor.workers, tiling, join, None, merge, per_thread, 0, pairs.append).run(destination)
    return sum(pairs)


@pytest.fixture(params=["threads", "cluster"])
def executor(request):
    with dask.config.set(num_workers=2):
        on_threads = request.param == "threads"
        executor = ThreadExecutor() if on_threads else executor_for(request.getfixturevalue("client"))
    with executor:
        yield executor


@pytest.mark.parametrize(
    ("tiling", "position"), [(TILING, 0), (TILING, 31), (TILING, 78), (Tiling(15, 200, 10), 0)]
)
def test_each_tile_reaches_its_blocks_once(executor, tiling, position):
    destination, expected = Collect(position), defaultdict(list)
    pairs = run(executor, destination, tiling)
    for tile in tiling.tiles_from(position):
        for block in tiling.blocks_of(tile):
            expected[block].append(tile)
    assert destination.tiles == expected
    assert destination.commits == [min(at + 12, tiling.count) for at in range(position, tiling.count, 12)]
    assert pairs == tiling.pairs - tiling.pairs_before(position)


def test_many_threads_end_with_a_short_wave(executor, monkeypatch):
    monkeypatch.setattr("dmp.graphs.shapes.waves.MANY_THREADS", 2)
    assert run(executor, destination := Collect()) == TILING.pairs
    assert destination.commits == [*range(12, 73, 12), 76, 78]


def test_a_failed_tile_stops_the_job_before_its_wave_is_committed(executor):
    destination = Collect()
    with pytest.raises(ZeroDivisionError):
        run(executor, destination, before=lambda tile: 1 / (tile != (1, 5)))
    assert destination.commits == [12]


def test_cancelling_does_not_wait_for_the_wave(executor):
    destination = Collect()
    Timer(0.1, executor.cancel).start()
    with pytest.raises(CancelledError):
        run(executor, destination, before=lambda tile: time.sleep(0.3))
    assert destination.commits == []


def test_the_pairs_of_waves_that_are_not_committed_are_taken_back(executor):
    destination, pairs = Collect(on_commit=lambda: 1 / (len(destination.commits) < 3)), []
    waves = Waves(executor, executor.workers, TILING, blocks_of, None, lambda *_: [], 6, 0, pairs.append)
    with pytest.raises(ZeroDivisionError):
        waves.run(destination)
    assert sum(pairs) == TILING.pairs_before(24)


def blocks_of(tile):
    return {block: [] for block in tile}


def test_map_keeps_the_order(executor):
    assert list(map_in_waves(executor, "negate", neg, range(70))) == [-item for item in range(70)]


def test_threads_go_on_to_the_next_wave_while_a_tile_lingers():
    overtaken = Event()

    def linger(tile):
        if tile.row == 1:
            overtaken.set()
        assert tile != Tile(0, 5) or overtaken.wait(10)

    with dask.config.set(num_workers=2), ThreadExecutor() as executor:
        run(executor, Collect(), before=linger)


def test_small_tiles_start_last():
    order = []
    with dask.config.set(num_workers=1), ThreadExecutor() as executor:
        run(executor, Collect(), Tiling(30, 30, 10, exclusion=2), before=order.append)
    assert order == [(0, 1), (0, 2), (1, 2), (0, 0), (1, 1), (2, 2)]


def test_the_scheduler_holds_a_few_waves_and_then_nothing(client):
    count_tasks = partial(client.run_on_scheduler, lambda dask_scheduler: len(dask_scheduler.tasks))
    held = []
    with executor_for(client) as executor, get_task_stream(client) as stream:
        run(
            executor, Collect(on_commit=lambda: held.append(count_tasks())), Tiling(200, 200, 10, exclusion=2)
        )
    # Of over 400 tasks in all. A wave has 27 at most, and is forgotten a moment after it is dropped.
    assert 12 <= max(held) <= 5 * 27
    names = {dask.utils.key_split(task["key"]) for task in stream.data}
    assert names >= {"join-tile", "reduce-block", "merge-block"}
    deadline = time.monotonic() + 10
    while count_tasks():
        assert time.monotonic() < deadline
