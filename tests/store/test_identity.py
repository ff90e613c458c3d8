"""Which job a store holds, and what may replace it."""

import dask.config
import numpy as np
import pytest
import xarray as xr
import zarr

import dmp
from dmp.kernels import cpu
from tests.support import assert_same_bits, contents, walk

SERIES = walk(200)
NUDGED = np.where(np.arange(200) == 123, np.nextafter(SERIES, 1e9), SERIES)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"series": NUDGED}, "another series"),
        ({"series": SERIES[:-1]}, "another series"),
        ({"series": SERIES[:, None]}, "another series"),
        ({"against": SERIES}, "a self-join"),
        ({"window": 11}, "window=10 and not 11"),
        ({"exclusion": 0}, "exclusion"),
        ({"history": 50}, "history"),
        ({"neighbors": 2}, "neighbors"),
        ({"sides": True}, "sides"),
        ({"normalize": False}, "normalize"),
        ({"flat": "missing"}, "flat"),
        ({"engine": dmp.Exact(precision="fp32")}, "precision"),
    ],
)
def test_another_job_is_refused(store, change, cause):
    job = {"series": SERIES, "window": 10, "store": store}
    dmp.join(**job)
    before = contents(store)
    with pytest.raises(dmp.StoreError, match=f"another job.*{cause}"):
        dmp.join(**job | change)
    assert contents(store) == before


@pytest.mark.parametrize("point", [0, 2**17 + 5, 2**18 + 50])
def test_the_fingerprint_covers_every_chunk(store, point):
    long = walk(2**18 + 100)
    dmp.join(long[1:11].copy(), 10, against=long, store=store)
    long[point] += 1
    with pytest.raises(dmp.StoreError, match="against another series"):
        dmp.join(long[1:11], 10, against=long, store=store)


def test_the_same_values_are_the_same_job_however_they_come(store, tmp_path, monkeypatch):
    series = np.round(SERIES * 100)
    series[[5, 6]] = np.nan, 0.0
    expected = dmp.join(series, 10, store=store).distance
    before = contents(store)
    series[[5, 6]] = -np.nan, -0.0
    np.save(tmp_path / "copy.npy", series.astype(">f4"))
    monkeypatch.delattr(cpu, "join_tile")
    again = dmp.join(
        tmp_path / "copy.npy", 10, exclusion=3, engine=dmp.Exact(tile=7), device="cpu", store=store
    )
    assert np.array_equal(again.distance, expected)
    assert contents(store) == before


def test_other_times_are_the_same_job_with_a_warning(store):
    dmp.join(SERIES, 10, time=(0, 1), store=store)
    with pytest.warns(dmp.DataWarning, match="other times"):
        assert dmp.join(SERIES, 10, time=(5, 1), store=store).to_pandas().index[0] == 0


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("kind", ["file", "folder", "group", "array", "junk"])
def test_what_is_no_dmp_store_is_left_alone(store, kind, overwrite):
    if kind == "file":
        store.write_text("notes")
    elif kind == "group":
        zarr.open_group(store).create_array("distance", data=np.arange(3))
    elif kind == "array":
        zarr.save_array(store, np.arange(3))
    else:
        store.mkdir()
        (store / ("notes.txt" if kind == "folder" else "zarr.json")).write_text("[1,")
    before = contents(store.parent)
    with pytest.raises(dmp.StoreError, match=r"not a dmp store|damaged"):
        dmp.join(SERIES, 10, store=store, overwrite=overwrite)
    assert contents(store.parent) == before


@pytest.mark.parametrize("action", [dmp.open, dmp.resume])
def test_a_missing_store_is_named_and_not_created(store, action):
    with pytest.raises(dmp.StoreError, match=r"no dmp store at .*profile\.zarr"):
        action(store)
    assert not store.exists()


@pytest.mark.parametrize(
    "own",
    [
        lambda store: store / "series",
        lambda store: zarr.open_array(store / "series", mode="r"),
        lambda store: xr.open_zarr(store, consolidated=False).series * 2,
        lambda store: dmp.open(store).to_xarray().distance,
    ],
)
def test_overwrite_spares_the_jobs_own_input(store, own):
    dmp.join(SERIES, 10, store=store)
    before = contents(store)
    with pytest.raises(dmp.StoreError, match="reads its series from"):
        dmp.join(SERIES, 20, against=own(store), store=store, overwrite=True)
    assert contents(store) == before


def test_overwrite_spares_an_input_at_a_url_but_not_a_store_that_only_begins_alike(tmp_path):
    url = f"memory://{tmp_path.name}/profile"
    series = dmp.join(SERIES, 10, store=url).to_xarray().series
    with pytest.raises(dmp.StoreError, match="reads its series from"):
        dmp.join(series, 20, store=url, overwrite=True)
    assert dmp.join(series, 20, store=url[:-1], overwrite=True).window == 20


def test_bad_input_does_not_cost_the_store_that_it_was_to_replace(store):
    dmp.join(SERIES, 10, store=store)
    before = contents(store)
    with pytest.raises(dmp.InputError, match="magnitude"):
        dmp.join(np.append(SERIES, 1e300), 10, store=store, overwrite=True)
    assert contents(store) == before


def test_a_lazy_profile_notices_an_overwrite(store):
    profile = dmp.join(SERIES, 10, store=store)
    lazy = profile.to_xarray()
    dmp.join(walk(200, seed=1), 10, store=store, overwrite=True)
    for read in (lambda: profile.distance, lazy.load, lambda: profile.motifs(1)):
        with pytest.raises(dmp.StoreError, match="overwritten"):
            read()


def test_overwrite_keeps_the_identical_job(store, monkeypatch):
    dmp.join(SERIES, 10, store=store)
    before = contents(store)
    monkeypatch.delattr(cpu, "join_tile")
    assert dmp.join(SERIES, 10, store=store, overwrite=True).complete
    assert contents(store) == before


def test_overwrite_resumes_the_identical_job(store, monkeypatch):
    job = {"series": SERIES, "window": 10, "engine": dmp.Exact(tile=16)}
    expected, join_tile, rows = dmp.join(**job), cpu.join_tile, []

    def fail_in_last_block(block, *rest):
        if block.start == 176:
            raise MemoryError
        return join_tile(block, *rest)

    monkeypatch.setattr(cpu, "join_tile", fail_in_last_block)
    with dask.config.set(num_workers=1), pytest.raises(MemoryError):
        dmp.join(**job, store=store, overwrite=True)
    monkeypatch.setattr(cpu, "join_tile", lambda *blocks: rows.append(blocks[0].start) or join_tile(*blocks))
    assert_same_bits(dmp.join(**job, store=store, overwrite=True), expected)
    assert min(rows) > 0


@pytest.mark.parametrize("chunk", ["series/c/0", "time/c/0", "distance/c/2", "index/c/0"])
def test_overwrite_cures_a_damaged_chunk(store, chunk):
    job = {"series": SERIES, "window": 10, "time": (0, 1), "engine": dmp.Exact(tile=64)}
    dmp.join(**job, store=store)
    (store / chunk).write_bytes(b"damaged")
    assert dmp.join(**job, store=store, overwrite=True).to_xarray().equals(dmp.join(**job).to_xarray())


def test_overwrite_replaces_other_times(store):
    dmp.join(SERIES, 10, time=(0, 1), store=store)
    assert dmp.join(SERIES, 10, time=(5, 1), store=store, overwrite=True).to_pandas().index[0] == 5
