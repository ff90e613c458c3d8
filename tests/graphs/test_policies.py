"""Assignment by rate, with no kernel: a partial here is the set of the tiles that went into it."""

import time
from collections import defaultdict
from dataclasses import dataclass
from types import SimpleNamespace

import dask
import pytest

import dmp
from dmp.graphs.executors import LostError, ThreadExecutor, Worker
from dmp.graphs.shapes import assignments, policies, waves
from dmp.graphs.shapes.assignments import Assignment, Assignments, OpenWave
from dmp.graphs.shapes.policies import ByRate
from dmp.graphs.shapes.tiling import Tiling
from dmp.graphs.shapes.waves import Waves

# An AB-join, so that every tile has 100 pairs.
TILING = Tiling(200, 200, 10)
TILES = list(TILING.tiles_from(0))
GPU, CPU = Worker("gpu", 1, 0), Worker("cpu", 1, None)


@dataclass(eq=False)
class Future:
    worker: Worker
    tiles: list
    is_done: bool = False
    died: bool | None = None

    def done(self):
        if self.died is not None:
            raise LostError(self.died)
        return self.is_done

    def release(self):
        pass


class Table:
    """Open waves whose tasks finish when the test says so, by a clock that the test moves."""

    def __init__(self, monkeypatch, least=1):
        self.now, self.futures, self.pairs = 0.0, [], []
        for module in (assignments, policies):
            monkeypatch.setattr(module, "monotonic", lambda: self.now)
        self.record = Assignments(TILING, self.pairs.append)
        self.policy = ByRate(TILING, self.record, least)

    def open(self, start, end):
        self.record.waves.append(OpenWave(TILES[start:end], end, band=4))
        return self.record.waves[-1]

    def turn(self, *workers, finish=(), seconds=1.0):
        """Returns the futures of the new tasks. Workers that are not named have died."""
        self.now += seconds
        for future in self.futures:
            future.is_done |= future in finish
            future.died = future.died if future.worker in workers else True
        self.policy.measure(self.record.collect())
        new = [Assignment(*each, Future(each.worker, each.tiles)) for each in self.policy.choose(workers)]
        self.record.running += new
        self.futures += [each.future for each in new]
        return [each.future for each in new]


@pytest.fixture
def table(monkeypatch):
    return Table(monkeypatch)


@pytest.mark.parametrize(("seconds", "size"), [(1 / 32, 64), (1 / 4, 8), (5, 1)])
def test_a_group_follows_its_gpus_pace_and_covers_few_blocks(table, seconds, size):
    table.open(0, 160)
    first = table.turn(GPU)
    assert [len(future.tiles) for future in first] == [1, 1]
    group = table.turn(GPU, finish=first, seconds=seconds)[0]
    assert len(group.tiles) == size
    assert len({tile.column for tile in group.tiles}) <= size / 4 + 1
    assert len({tile.row for tile in group.tiles}) <= 4


def test_slow_messages_do_not_shrink_a_group_below_the_least(monkeypatch):
    table = Table(monkeypatch, least=8)
    table.open(0, 160)
    futures = table.turn(GPU)
    for _ in range(4):
        futures = table.turn(GPU, finish=futures, seconds=60)
        assert [len(future.tiles) for future in futures] == [8, 8]


@pytest.mark.parametrize(("end", "sizes"), [(400, [7, 4]), (399, [14])])
def test_gpus_share_the_end_of_a_job_and_not_of_a_wave(table, end, sizes):
    table.open(end - 16, end)
    dealt = table.turn(GPU, finish=table.turn(GPU), seconds=1 / 8)
    assert [len(future.tiles) for future in dealt] == sizes


def test_a_cpu_takes_the_tile_that_a_gpu_will_reach_last(table):
    table.open(0, 10), table.open(10, 20)
    assert [future.tiles for future in table.turn(GPU, CPU)] == [[TILES[0]], [TILES[1]], [TILES[19]]]


@pytest.mark.parametrize(("seconds", "wave"), [(0.01, 0), (100, 1)])
def test_a_cpu_takes_from_the_first_wave_that_leaves_it_time(table, seconds, wave):
    table.open(0, 40), table.open(40, 80)
    on_gpu = table.turn(GPU)
    table.turn(GPU, finish=on_gpu)
    (first,) = table.turn(GPU, CPU)
    (second,) = table.turn(GPU, CPU, finish=[first], seconds=seconds)
    assert first.tiles[0] in TILES[40:80]
    assert second.tiles[0] in TILES[40 * wave : 40 * wave + 40]


@pytest.mark.parametrize("winner", [GPU, CPU])
def test_a_gpu_redoes_what_a_cpu_holds_and_the_first_result_wins(table, winner):
    wave = table.open(0, 3)
    *on_gpu, on_cpu = table.turn(GPU, CPU)
    (redone,) = table.turn(GPU, CPU, finish=on_gpu)
    assert redone.tiles == on_cpu.tiles
    table.turn(GPU, CPU, finish=[redone if winner == GPU else on_cpu])
    assert wave.finished
    table.turn(GPU, CPU, finish=[redone, on_cpu])
    assert wave.winners[TILES[2]].worker == winner
    assert sum(table.pairs) == 300


def test_a_result_that_is_lost_is_run_again(table):
    wave = table.open(0, 2)
    first = table.turn(GPU)
    table.turn(GPU, finish=first)
    first[0].died = True
    assert [future.tiles for future in table.turn(GPU)] == [first[0].tiles]
    assert not wave.finished
    assert sum(table.pairs) == 100


def test_a_tile_that_kills_every_worker_stops_the_job(table):
    table.open(0, 1)
    for life in range(assignments.MAX_DEATHS + 1):
        assert len(table.turn(Worker(f"gpu-{life}", 1, 0))) == 1
    with pytest.raises(dmp.ClusterError, match="kept dying while they ran tile"):
        table.turn(GPU)


def test_a_result_that_is_always_lost_stops_the_job(table):
    def finish_and_lose():
        table.turn(GPU, finish=table.futures[-1:])
        table.futures[-1].died = True
        return table.turn(GPU)

    table.open(0, 1)
    table.turn(GPU)
    for _ in range(assignments.MAX_DEATHS):
        assert len(finish_and_lose()) == 1
    with pytest.raises(dmp.ClusterError, match="kept dying while they ran tile"):
        finish_and_lose()


def test_a_tile_may_be_taken_from_any_number_of_stragglers(table):
    table.open(0, 1)
    for _ in range(2 * assignments.MAX_DEATHS):
        (future,) = table.turn(CPU)
        future.died = False


def test_cpus_alone_finish_each_wave_before_they_begin_the_next(table):
    table.open(0, 3), table.open(3, 6)
    order = table.turn(CPU)
    for _ in range(5):
        order += table.turn(CPU, finish=order)
    assert [TILES.index(future.tiles[0]) // 3 for future in order] == [0, 0, 0, 1, 1, 1]


class Collect:
    def __init__(self, position):
        self.position, self.tiles, self.sizes = position, defaultdict(set), []

    def merger(self, block, position):
        return set

    def commit(self, position, merged):
        self.sizes.append(position - self.position)
        self.position = position
        for block, tiles in merged.items():
            self.tiles[block] |= tiles


def run(tiling, position=0, before=lambda card, tiles: None, per_gpu=30):
    def join(card, tiles):
        before(card, tiles)
        blocks = {block for tile in tiles for block in tiling.blocks_of(tile)}
        return {block: {tile for tile in tiles if block in tiling.blocks_of(tile)} for block in blocks}

    destination, pairs = Collect(position), []
    with dask.config.set(num_workers=3), ThreadExecutor() as executor:
        executor.use_gpus(SimpleNamespace(in_this_process=lambda: 2))
        tasks = (lambda tile: join(None, [tile])), join, set.union
        Waves(executor, executor.workers, tiling, *tasks, 2, per_gpu, pairs.append).run(destination)
    assert sum(pairs) == tiling.pairs - tiling.pairs_before(position)
    return destination


def tiles_by_block(tiling, position=0):
    tiles = defaultdict(set)
    for tile in tiling.tiles_from(position):
        for block in tiling.blocks_of(tile):
            tiles[block].add(tile)
    return tiles


@pytest.mark.parametrize("per_gpu", [96, 256])
@pytest.mark.parametrize("tiling", [TILING, Tiling(500, 500, 10, 2), Tiling(900, 900, 10, 2, history=15)])
def test_every_tile_reaches_its_blocks_through_bundles(tiling, per_gpu):
    assert run(tiling, 7, per_gpu=per_gpu).tiles == tiles_by_block(tiling, 7)


@pytest.mark.parametrize("position", [0, 31])
@pytest.mark.parametrize("tiling", [TILING, Tiling(300, 300, 10, 2), Tiling(900, 900, 10, 2, history=15)])
def test_every_tile_reaches_its_blocks_in_waves_that_grow_to_a_bound(tiling, position):
    destination = run(tiling, position)
    assert destination.tiles == tiles_by_block(tiling, position)
    assert destination.sizes[:3] == [25] * 3
    assert max(destination.sizes) == 10 + 2 * 30


def test_slow_workers_keep_their_waves_short_and_the_last_is_shorter(monkeypatch):
    monkeypatch.setattr(waves, "WAVE_SECONDS", 0.01)
    destination = run(Tiling(100, 100, 10), before=lambda card, tiles: time.sleep(0.01 * len(tiles)))
    assert destination.sizes == [25, 25, 25, 15, 10]


def test_a_failed_group_stops_the_job():
    with pytest.raises(ZeroDivisionError):
        run(TILING, before=lambda card, tiles: 1 / (card != 1))
