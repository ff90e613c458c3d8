"""What the scheduler counts and the client sketches, against brute force."""

import pickle
from itertools import islice

import numpy as np
import pytest

from dmp.graphs.shapes.tiling import Tile, Tiling
from dmp.progress.dashboard import envelope, tally
from dmp.progress.dashboard.envelope import EnvelopeReader
from dmp.progress.dashboard.tally import Kind, Pace, TileMap


def random_tiling(random):
    rows, side = int(random.integers(5, 90)), int(random.integers(1, 9))
    if random.random() < 0.3:
        return Tiling(rows, int(random.integers(1, 90)), side)
    return Tiling(rows, rows, side, int(random.integers(4)), random.choice([None, 7, 30]))


@pytest.mark.parametrize("seed", range(40))
def test_each_cell_shows_who_did_its_pairs(seed, monkeypatch):
    monkeypatch.setattr(tally, "CELLS", 7)
    random = np.random.default_rng(seed)
    tiling = random_tiling(random)
    lag = np.arange(tiling.columns) - np.arange(tiling.rows)[:, None]
    counts = np.full(lag.shape, True)
    if tiling.exclusion is not None:
        counts = (lag > tiling.exclusion) & (lag <= (tiling.history or np.inf))
    tiles, who = TileMap(tiling), np.full(lag.shape, -1)
    resumed = int(random.integers(tiling.count + 1))
    # Earlier work is the committed less the seen, so all that is seen here is committed.
    committed = int(random.integers(resumed, tiling.count + 1))
    for position, tile in enumerate(islice(tiling.tiles_from(0), committed)):
        kind = Kind.EARLIER if position < resumed else Kind(random.integers(2))
        who[tuple(slice(block * tiling.side, (block + 1) * tiling.side) for block in tile)] = kind
        if kind is not Kind.EARLIER:
            tiles.add(tile, kind)

    shares, side = tiles.shares(committed), tiles.cells.side
    assert max(shares.shape[1:]) <= 7
    for row, column in np.ndindex(shares.shape[1:]):
        cell = np.s_[row * side : (row + 1) * side, column * side : (column + 1) * side]
        pairs = who[cell][counts[cell]]
        expected = [np.mean(pairs == kind) if len(pairs) else np.nan for kind in Kind]
        np.testing.assert_allclose(shares[:, row, column], expected)


def test_the_first_to_finish_a_tile_keeps_it():
    tiles = TileMap(Tiling(20, 20, 10))
    tiles.add(Tile(0, 1), Kind.GPU)
    tiles.add(Tile(0, 1), Kind.CPU)
    assert tiles.shares(0)[:, 0, 1].tolist() == [0, 1, 0]


@pytest.mark.parametrize("blocks", [1414, 10**6])
def test_the_map_of_a_million_tiles_or_of_far_more_is_small(blocks):
    tiling = Tiling(blocks * 2**17, blocks * 2**17, 2**17, 64)
    tiles = TileMap(tiling)
    shares = tiles.shares(tiling.count // 2)
    assert tiling.count > 10**6
    assert np.nanmean(shares[Kind.EARLIER]) == pytest.approx(0.5, abs=0.01)
    assert len(pickle.dumps(tiles)) < 250_000


def test_a_pace_follows_a_worker_that_slows_down():
    pace = Pace("a", Kind.CPU, start=1000)
    for second in range(1, 201):
        pace.add(50, 1000 + second)
    assert pace.rate == 50
    for second in range(201, 301):
        pace.add(10, 1000 + second)
    assert pace.rate == 10


def test_a_sketch_keeps_to_its_share_of_the_time_and_reads_nothing_twice(monkeypatch):
    clock, distance = [0.0], np.random.default_rng(0).random((512 * 20, 1))
    distance[:40] = np.inf
    reads = []

    def read(start, stop):
        clock[0] += 0.5
        reads.append(start)
        return distance[start:stop]

    def sweep(version):
        while not drawing.advance(version):
            clock[0] += 1

    monkeypatch.setattr(envelope, "monotonic", lambda: clock[0])
    drawing = EnvelopeReader(len(distance), 333, read)
    sweep(1)
    sweep(1)
    assert reads == list(range(0, len(distance), 333))
    assert 0.5 * len(reads) < 0.06 * clock[0]

    distance[7777] = -1
    sweep(2)
    bins = np.where(np.isfinite(distance), distance, np.nan).reshape(512, 20)
    np.testing.assert_array_equal(drawing.envelope.low, bins.min(axis=1))
    np.testing.assert_array_equal(drawing.envelope.high, bins.max(axis=1))
