"""A store whose recording has grown computes only the new pairs, and survives a kill at any moment."""

import json
import os
import shutil
import tarfile
from contextlib import suppress
from itertools import count

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import dmp
from dmp.kernels import cpu
from dmp.store import lease
from tests.fixtures import make_released
from tests.oracle import Oracle
from tests.store.test_faults import die_after
from tests.support import contents, walk

SERIES = walk(400)
TILES = dmp.Exact(tile=32)


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    with dask.config.set(num_workers=2):
        yield


@pytest.fixture
def pairs(monkeypatch):
    """Each pair of rows that a tile has had."""
    seen, join_tile = [], cpu.join_tile

    def noting(rows, columns, rules):
        down, across = (block.start + np.arange(len(block.valid)) for block in (rows, columns))
        seen.extend((i, j) for i in down.tolist() for j in across.tolist() if i < j)
        return join_tile(rows, columns, rules)

    monkeypatch.setattr(cpu, "join_tile", noting)
    return seen


def check(store, series, window, *, sides=False, **keywords):
    """The profile is that of brute force, and Zarr reads what dmp reads."""
    profile, oracle = dmp.open(store), Oracle(series, window, **keywords)
    oracle.check(profile.distance, profile.index)
    for side in ("left", "right") if sides else ():
        oracle.check(getattr(profile, f"{side}_distance"), getattr(profile, f"{side}_index"), side=side)
    dataset = xr.open_zarr(store, consolidated=False)
    assert np.array_equal(dataset["index"], profile.index)
    assert np.array_equal(dataset.series, series, equal_nan=True)
    assert not (store / "dmp_work").exists()


def attribute(store):
    return json.loads((store / "zarr.json").read_bytes())["attributes"]["dmp"]


@pytest.mark.parametrize("points", [43, 139, 150, 199])
def test_each_new_pair_is_computed_once_and_no_old_one(store, pairs, points):
    dmp.join(SERIES[:points], 12, engine=TILES, store=store)
    pairs.clear()
    job = dmp.submit(SERIES[:200], 12, store=store)
    job.result()
    assert sorted(pairs) == [(i, j) for i in range(189) for j in range(max(i + 1, points - 11), 189)]
    assert job.progress.done == job.progress.total
    check(store, SERIES[:200], 12)
    assert attribute(store)["format"] == 1


@pytest.mark.filterwarnings("ignore::dmp.DataWarning")
@pytest.mark.parametrize("seed", range(16))
def test_any_join_grows_to_the_store_of_the_whole(tmp_path, seed):
    random = np.random.default_rng(seed)
    series = walk(130, *[(), (2,)][seed % 4 == 3], seed=seed)
    series[random.integers(130)] = np.nan
    series[40:55] = series[40]
    keywords = {
        "history": [None, 0, 9, 40][random.integers(4)],
        "neighbors": int(random.integers(1, 3)),
        "sides": bool(random.integers(2)),
        "normalize": seed % 4 != 1,
    }
    engine = dmp.Exact(tile=int(random.choice([16, 31, 64, 500])))
    for points in (*sorted(random.integers(8, 130, 2).tolist()), 130):
        dmp.join(series[:points], 8, engine=engine, store=tmp_path / "grown", **keywords)
    check(tmp_path / "grown", series, 8, **keywords)
    dmp.join(series, 8, engine=engine, store=tmp_path / "whole", **keywords)
    assert attribute(tmp_path / "grown") | {"id": 0} == attribute(tmp_path / "whole") | {"id": 0}


def test_a_series_of_several_chunks_grows_on_a_cluster(store, client):
    series, job = walk(2**18 + 300), {"window": 10, "history": 40, "time": (0, 5)}
    dmp.join(series[: 2**17 + 50], **job, store=store)
    first = (store / "series/c/0").stat().st_mtime_ns, (store / "distance/c/0").stat().st_mtime_ns
    grown = dmp.join(series, **job, store=store, client=client)
    assert grown.to_xarray().equals(dmp.join(series, **job).to_xarray())
    assert first == ((store / "series/c/0").stat().st_mtime_ns, (store / "distance/c/0").stat().st_mtime_ns)


@pytest.mark.slow
def test_a_kill_between_any_two_writes_loses_nothing(tmp_path, monkeypatch, pairs):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", -1)
    monkeypatch.setattr("dmp.engines.exact.engine.tiles_per_thread", lambda join: 1)
    old = dmp.join(SERIES[:81], 12, engine=TILES, store=tmp_path / "old").distance
    expected = {points: dmp.join(SERIES[:points], 12) for points in (120, 150)}
    for changes in count():
        shutil.copytree(tmp_path / "old", store := tmp_path / str(changes))
        with monkeypatch.context() as patch, suppress(dmp.StoreError):
            seen = die_after(patch, changes)
            dmp.join(SERIES[:120], 12, store=store)
        so_far = dmp.open(store, partial=True)
        assert (so_far.distance[:70] <= old).all()
        # dmp 0.1.0 would take the ledger's tiles for those of the whole join.
        assert attribute(store)["format"] == (1 if so_far.complete else 2)
        pairs.clear()
        if changes % 3 == 0:
            assert dmp.resume(store).rows == so_far.rows
            assert np.array_equal(xr.open_zarr(store, consolidated=False).series, SERIES[: so_far.rows + 11])
        points = 150 if changes % 3 == 1 else 120  # The recording may have grown again meanwhile.
        grown = dmp.join(SERIES[:points], 12, store=store)
        assert np.array_equal(grown.index, expected[points].index)
        assert np.array_equal(grown.distance, expected[points].distance)
        assert np.array_equal(xr.open_zarr(store, consolidated=False)["index"], grown.index)
        assert all(j >= 70 for _, j in pairs)
        if next(seen) <= changes:
            break
    assert changes > 30


@pytest.mark.parametrize("name", ["exact-killed", "stream-killed"])
def test_a_released_store_grows_from_what_it_had_committed(tmp_path, pairs, name):
    with tarfile.open(make_released.ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    job = (make_released.EXACT | make_released.STREAMS)[name] | {"series": make_released.WALK[:360]}
    dmp.join(**job, store=tmp_path / name)
    assert (0, 20) not in pairs
    assert len(set(pairs)) == len(pairs)
    check(tmp_path / name, **job)


def test_joins_and_streams_take_turns_at_one_store(store):
    with dmp.Stream(12, store=store) as stream:
        for start in range(0, 100, 20):
            stream.append(SERIES[start : start + 20])
    dmp.join(SERIES[:200], 12, store=store)
    check(store, SERIES[:200], 12)
    with dmp.Stream(12, store=store) as stream:
        stream.append(SERIES[200:210])
    dmp.join(SERIES[:250], 12, store=store)
    check(store, SERIES[:250], 12)


@pytest.mark.parametrize("chunk", ["series/c/0", "distance/c/1"])
def test_damage_is_repaired_first(store, chunk):
    dmp.join(SERIES[:100], 12, engine=TILES, store=store)
    (store / chunk).write_bytes(b"damaged")
    dmp.join(SERIES[:150], 12, store=store)
    check(store, SERIES[:150], 12)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"series": np.where(np.arange(400) == 99, 0, SERIES)}, "another series"),
        ({"series": SERIES[1:]}, "another series"),
        ({"window": 13}, "give its keywords"),
        ({"sides": True}, "give its keywords"),
        ({"engine": dmp.Trees()}, "another series"),
        ({"time": None}, "other times"),
        ({"time": (1, 1)}, "other times"),
    ],
)
def test_anything_else_is_another_job(store, change, cause):
    dmp.join(SERIES[:100], 12, time=(0, 1), store=store)
    before = contents(store)
    with pytest.raises(dmp.StoreError, match=f"another job.*{cause}"):
        dmp.join(**{"series": SERIES, "window": 12, "time": (0, 1)} | change, store=store)
    assert contents(store) == before


def test_overwrite_starts_afresh(store, pairs):
    dmp.join(SERIES[:100], 12, store=store)
    pairs.clear()
    dmp.join(SERIES[:110], 12, store=store, overwrite=True)
    assert (0, 20) in pairs


def test_times_may_be_added_and_names_are_kept(store):
    series = pd.Series(SERIES, pd.date_range("2025", periods=400, freq="min", tz="Asia/Tokyo"), name="new")
    earlier = dmp.join(pd.Series(SERIES[:100], name="old"), 12, store=store)
    with pytest.warns(dmp.DataWarning, match="other times or names"):
        grown = dmp.join(series, "12min", store=store)
    assert grown.columns == ("old",)
    assert grown.to_pandas().index.equals(series.index[:389])
    with pytest.raises(dmp.StoreError, match="extended since it was opened"):
        earlier.motifs(1)


def test_a_scan_grows_at_every_window(store, pairs):
    dmp.scan(SERIES[:100], [8, 12], store=store)
    pairs.clear()
    dmp.scan(SERIES[:150], [8, 12], store=store)
    assert min(j for _, j in pairs) == 89
    for window in dmp.Scan.open(store):
        check(store / str(window), SERIES[:150], window)
