"""Resuming a damaged store makes it whole, and repeats only what it must."""

import errno
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import dmp
from dmp.graphs.shapes.tiling import Tiling
from dmp.kernels import cpu
from dmp.store.local import LocalFolder
from tests.oracle import Oracle
from tests.support import assert_same_bits, contents, wait_until, walk

SERIES, WINDOW, ENGINE = walk(600), 8, dmp.Exact(tile=40)


@pytest.fixture
def tiles(monkeypatch):
    """Those that are run."""
    run, join_tile = [], cpu.join_tile
    monkeypatch.setattr(cpu, "join_tile", lambda *blocks: run.append(blocks[0].start) or join_tile(*blocks))
    return run


@pytest.mark.parametrize(
    "tiling", [Tiling(95, 95, 10, 2), Tiling(95, 95, 10, 2, 25), Tiling(95, 33, 10), Tiling(5, 5, 10, 2)]
)
def test_a_block_knows_its_tiles(tiling):
    for block in range(tiling.blocks):
        assert tiling.tiles_of(block) == [t for t in tiling.tiles_from(0) if block in tiling.blocks_of(t)]


@pytest.mark.parametrize(
    ("options", "count"),
    [({}, 15), ({"sides": True}, 15), ({"history": 70}, 5), ({"against": walk(100, seed=1)}, 3)],
)
def test_only_a_damaged_block_is_computed_again(store, tiles, options, count):
    expected = dmp.join(SERIES, WINDOW, engine=ENGINE, **options)
    dmp.join(SERIES, WINDOW, engine=ENGINE, store=store, **options)
    os.truncate(store / "index/c/6", 50)
    with pytest.raises(dmp.StoreError, match=r"index/c/6 .* is damaged; resume the store"):
        dmp.open(store).to_xarray().load()
    tiles.clear()
    assert_same_bits(dmp.resume(store), expected)
    assert len(tiles) == count
    assert not (store / "dmp_work").exists()


def test_a_damaged_series_is_restored_with_no_tile_run(store, tiles):
    dmp.join(SERIES, WINDOW, engine=ENGINE, store=store)
    before = contents(store)
    (store / "series/c/0").unlink()
    tiles.clear()
    dmp.join(SERIES, WINDOW, engine=ENGINE, store=store)
    assert contents(store) == before
    assert not tiles


def test_a_file_that_cannot_be_read_is_not_taken_for_damage(store, monkeypatch):
    dmp.join(SERIES, WINDOW, engine=ENGINE, store=store)
    before, get = contents(store), LocalFolder._get

    def flaky(folder, key):
        if key == "index/c/6":
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return get(folder, key)

    monkeypatch.setattr(LocalFolder, "_get", flaky)
    with pytest.raises(dmp.StoreError, match="Cannot read"):
        dmp.join(SERIES, WINDOW, engine=ENGINE, store=store, overwrite=True)
    assert contents(store) == before


def test_a_damaged_tree_search_begins_again_with_its_limits(store):
    series, engine = walk(3000), dmp.Trees(iterations=2, pipeline=1, forest=1)
    dmp.join(series, 128, engine=engine, store=store)
    os.truncate(store / "distance/c/0", 50)
    assert_same_bits(dmp.resume(store), dmp.join(series, 128, engine=engine))


@pytest.mark.parametrize("pattern", ["distance/c/2", "dmp_work/undo/1-*"])
def test_a_stream_that_was_cut_off_and_damaged_is_mended_and_goes_on(store, monkeypatch, pattern):
    def die(*_):
        raise dmp.StoreError("killed")

    with dmp.Stream(WINDOW, engine=ENGINE, store=store) as stream, monkeypatch.context() as patch:
        stream.append(SERIES[:300])
        patch.setattr("dmp.store.stream.write_header", die)
        with pytest.raises(dmp.StoreError, match="killed"):
            stream.append(SERIES[300:])
    os.truncate(*store.glob(pattern), 50)
    with pytest.raises(dmp.StoreError, match="is damaged; resume the store"):
        dmp.Stream(WINDOW, engine=ENGINE, store=store)
    mended = dmp.resume(store)
    Oracle(SERIES[:300], WINDOW).check(mended.distance, mended.index)
    with dmp.Stream(WINDOW, engine=ENGINE, store=store) as stream:
        stream.append(SERIES[300:], start=300)
    Oracle(SERIES, WINDOW).check(dmp.open(store).distance, dmp.open(store).index)


def garble(path):
    path.write_text(path.read_text().replace('"codecs"', '"codacs"'))


LOSSES = [Path.unlink, lambda path: os.truncate(path, 60), lambda path: os.truncate(path, 0), garble]


def assert_xarray_agrees(store):
    ours, theirs = dmp.open(store).to_xarray(), xr.open_zarr(store, consolidated=False)
    for name in ("series", "time", "distance", "index"):
        assert np.array_equal(ours[name], theirs[name])


@pytest.mark.parametrize("lose", LOSSES)
@pytest.mark.parametrize("kind", ["exact", "trees", "stream"])
def test_arrays_get_their_metadata_back_with_no_tile_run(store, tiles, kind, lose):
    if kind == "stream":
        with dmp.Stream(WINDOW, engine=ENGINE, store=store, time=(0, 5)) as stream:
            stream.append(SERIES)
    else:
        engine = ENGINE if kind == "exact" else dmp.Trees(iterations=1)
        dmp.join(SERIES, WINDOW, engine=engine, store=store, time=(0, 5))
    before = contents(store)
    for path in store.glob("[!d]*/zarr.json"):
        lose(path)
    tiles.clear()
    dmp.resume(store)
    assert (contents(store), tiles) == (before, [])
    assert_xarray_agrees(store)


def test_a_stopped_job_and_a_lost_array_get_their_metadata_back_too(store, gate):
    job = dmp.submit(SERIES, WINDOW, engine=ENGINE, store=store, time=(0, 5))
    wait_until(lambda: job.snapshot().index.max() >= 0)
    job.cancel()
    gate.set()
    (store / "distance/zarr.json").unlink()
    dmp.resume(store)
    assert_xarray_agrees(store)
    for name in ("index", "series"):
        shutil.rmtree(store / name)
    profile = dmp.join(SERIES, WINDOW, engine=ENGINE, store=store, time=(0, 5))
    Oracle(SERIES, WINDOW).check(profile.distance, profile.index)
    assert_xarray_agrees(store)


def test_a_users_attribute_is_no_damage(store):
    dmp.join(SERIES, WINDOW, store=store)
    zarr.open_array(store / "series", mode="r+").attrs["units"] = "kPa"
    before = contents(store)
    dmp.resume(store)
    assert contents(store) == before


def test_metadata_that_cannot_be_restored_just_now_is_only_warned_of(store, caplog):
    with dmp.Stream(WINDOW, engine=ENGINE, store=store) as stream:
        stream.append(SERIES)
        (store / "index/zarr.json").unlink()
        assert dmp.resume(store).rows == 593
    assert "Zarr cannot read index until the store is repaired" in caplog.text


@pytest.mark.parametrize("lose", LOSSES[:3])
def test_a_lost_root_is_named_with_a_remedy_that_works(store, tmp_path, lose):
    dmp.join(SERIES, WINDOW, store=store)
    dmp.scan(SERIES[:50], [8, 9], store=(scan := tmp_path / "scan.zarr"))
    lose(store / "zarr.json")
    lose(scan / "zarr.json")
    before = contents(tmp_path)
    for action in (
        lambda: dmp.open(store),
        lambda: dmp.resume(store),
        lambda: dmp.join(SERIES, WINDOW, store=store, overwrite=True),
        lambda: dmp.Stream(WINDOW, store=store),
        lambda: dmp.Scan.open(scan),
        lambda: dmp.scan(SERIES[:50], [8], store=scan),
    ):
        with pytest.raises(dmp.StoreError, match=r"zarr.json of .* is (missing|damaged).* run the job again"):
            action()
    assert contents(tmp_path) == before
    with pytest.raises(dmp.StoreError, match=re.escape(f"join {store}/series into a new store")):
        dmp.open(store)
    rescued = dmp.join(store / "series", WINDOW, store=tmp_path / "new.zarr")
    Oracle(SERIES, WINDOW).check(rescued.distance, rescued.index)


@pytest.mark.parametrize("lose", LOSSES[:2])
def test_an_open_stream_writes_its_root_again(store, lose):
    with dmp.Stream(WINDOW, engine=ENGINE, store=store) as stream:
        stream.append(SERIES[:-1])
        lose(store / "zarr.json")
        stream.append(SERIES[-1])
    Oracle(SERIES, WINDOW).check(dmp.open(store).distance, dmp.open(store).index)
