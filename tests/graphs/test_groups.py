"""Dealing and waves of groups, with no kernel: a partial here is the set of the tiles that went into it."""

import time
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass

import dask
import pytest

from dmp.graphs import dealer, groups
from dmp.graphs.crew import Worker
from dmp.graphs.dealer import DeadlyTileError, Dealer, OpenWave
from dmp.graphs.groups import Groups
from dmp.graphs.thread_crew import ThreadCrew
from dmp.graphs.threads import ThreadRunner
from dmp.graphs.tiling import Tiling

# An AB-join, so that every tile has 100 pairs.
TILING = Tiling(200, 200, 10)
TILES = list(TILING.tiles_from(0))
GPU, CPU = Worker("gpu", 1, 0), Worker("cpu", 1, None)


@dataclass(eq=False)
class Ticket:
    worker: Worker
    tiles: list
    done: bool = False

    def finished(self):
        return self.done

    def release(self):
        self.done = False


class Table:
    """A dealer whose tasks finish when the test says so, by a clock that the test moves."""

    def __init__(self, monkeypatch, least=1):
        self.now, self.tickets, self.pairs = 0.0, [], []
        monkeypatch.setattr(dealer, "monotonic", lambda: self.now)
        self.dealer = Dealer(TILING, self._start, self.pairs.append, least)

    def _start(self, hands):
        tickets = [Ticket(*hand) for hand in hands]
        self.tickets += tickets
        return [(id(ticket), ticket) for ticket in tickets]

    def open(self, start, end):
        self.dealer.waves.append(OpenWave(TILES[start:end], end, band=4))
        return self.dealer.waves[-1]

    def turn(self, *workers, finish=(), seconds=1.0):
        """Returns the tickets that were dealt."""
        self.now, before = self.now + seconds, len(self.tickets)
        for ticket in finish:
            ticket.done = True
        self.dealer.collect(workers)
        self.dealer.deal(workers)
        return self.tickets[before:]


@pytest.fixture
def table(monkeypatch):
    return Table(monkeypatch)


@pytest.mark.parametrize(("seconds", "size"), [(1 / 32, 64), (1 / 4, 8), (5, 1)])
def test_a_group_follows_its_gpus_pace_and_covers_few_blocks(table, seconds, size):
    table.open(0, 160)
    first = table.turn(GPU)
    assert [len(ticket.tiles) for ticket in first] == [1, 1]
    group = table.turn(GPU, finish=first, seconds=seconds)[0]
    assert len(group.tiles) == size
    assert len({tile.column for tile in group.tiles}) <= size / 4 + 1
    assert len({tile.row for tile in group.tiles}) <= 4


def test_slow_messages_do_not_shrink_a_group_below_the_least(monkeypatch):
    table = Table(monkeypatch, least=8)
    table.open(0, 160)
    tickets = table.turn(GPU)
    for _ in range(4):
        tickets = table.turn(GPU, finish=tickets, seconds=60)
        assert [len(ticket.tiles) for ticket in tickets] == [8, 8]


@pytest.mark.parametrize(("end", "sizes"), [(400, [7, 4]), (399, [14])])
def test_gpus_share_the_end_of_a_job_and_not_of_a_wave(table, end, sizes):
    table.open(end - 16, end)
    dealt = table.turn(GPU, finish=table.turn(GPU), seconds=1 / 8)
    assert [len(ticket.tiles) for ticket in dealt] == sizes


def test_a_cpu_takes_the_tile_that_a_gpu_will_reach_last(table):
    table.open(0, 10), table.open(10, 20)
    assert [ticket.tiles for ticket in table.turn(GPU, CPU)] == [[TILES[0]], [TILES[1]], [TILES[19]]]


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
    first[0].done = False
    assert not wave.finished
    assert [ticket.tiles for ticket in table.turn(GPU)] == [first[0].tiles]
    assert sum(table.pairs) == 100


def test_a_tile_that_kills_every_worker_stops_the_job(table):
    table.open(0, 1)
    for life in range(dealer.MAX_DEATHS + 1):
        assert len(table.turn(Worker(f"gpu-{life}", 1, 0))) == 1
    with pytest.raises(DeadlyTileError):
        table.turn(GPU)


def test_a_result_that_is_always_lost_stops_the_job(table):
    def finish_and_lose():
        table.turn(GPU, finish=table.tickets[-1:])
        table.tickets[-1].done = False
        return table.turn(GPU)

    table.open(0, 1)
    table.turn(GPU)
    for _ in range(dealer.MAX_DEATHS):
        assert len(finish_and_lose()) == 1
    with pytest.raises(DeadlyTileError):
        finish_and_lose()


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
    with dask.config.set(num_workers=3), closing(ThreadRunner()) as runner:
        crew = ThreadCrew(runner, 2)
        Groups(runner, crew, tiling, join, set.union, 2, per_gpu, True, pairs.append).run(destination)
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
    monkeypatch.setattr(groups, "WAVE_SECONDS", 0.01)
    destination = run(Tiling(100, 100, 10), before=lambda card, tiles: time.sleep(0.01 * len(tiles)))
    assert destination.sizes == [25, 25, 25, 15, 10]


def test_a_failed_group_stops_the_job():
    with pytest.raises(ZeroDivisionError):
        run(TILING, before=lambda card, tiles: 1 / (card != 1))
