"""The store as other programs see it, and as later versions of dmp must."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

import dmp
from tests.fixtures.make_stores import JOBS
from tests.oracle import Oracle
from tests.support import assert_same_bits, contents, walk

FIXTURES = Path(__file__).parents[1] / "fixtures"


def edit_header(store, **changes):
    group = zarr.open_group(store, mode="r+")
    group.attrs["dmp"] = group.attrs["dmp"] | changes


def test_zarr_and_xarray_read_it_without_dmp(store):
    series, times = walk(300), pd.date_range("2024-03-30", periods=300, freq="h", unit="ns")
    series[100:250] = np.nan
    profile = dmp.join(series, 10, time=times, store=store, engine=dmp.Exact(tile=64))
    assert set(zarr.open_group(store, mode="r")) == {"series", "time", "distance", "index"}
    dataset = xr.open_zarr(store, consolidated=False)
    assert (dataset.distance.dims, dataset["index"].dtype) == (("row",), np.int64)
    assert np.array_equal(dataset.series, series, equal_nan=True)
    assert np.array_equal(dataset.time, times)
    assert np.array_equal(dataset.distance, profile.distance)
    assert np.array_equal(dataset["index"], profile.index)
    # The third block is all inf and -1, and is written like any other.
    assert len(list((store / "index/c").iterdir())) == 5


@pytest.mark.parametrize("kind", ["join", "stream"])
def test_times_are_coordinates_in_xarray_and_reach_netcdf(store, tmp_path, kind):
    series = pd.Series(walk(60), pd.date_range("2024-03-30", periods=60, freq="h", tz="Europe/Berlin"))
    if kind == "join":
        dmp.join(series, 8, against=series[10:], store=store)
    else:
        with dmp.Stream(8, store=store, engine=dmp.Exact(tile=64)) as stream:
            stream.append(series)
    dataset = xr.open_zarr(store, consolidated=False)
    assert set(dataset.coords) == ({"time", "against_time"} if kind == "join" else {"time"})
    assert dataset.series.time.attrs["time_zone"] == "Europe/Berlin"
    # NetCDF has no nested attributes, and every release of dmp needs the root's to be one.
    dataset.drop_attrs(deep=False).to_netcdf(tmp_path / "profile.nc", engine="h5netcdf")
    saved = xr.load_dataset(tmp_path / "profile.nc")
    assert saved.equals(dataset)
    assert np.array_equal(saved.series.time, series.index.tz_convert(None))


def test_axes_are_named(store):
    dmp.join(walk(60, 2), 8, against=walk(90, 2, seed=1), neighbors=3, store=store)
    dataset = xr.open_zarr(store, consolidated=False)
    assert dataset.distance.sizes == {"row": 53, "subspace_size": 2, "neighbor": 3}
    assert dataset.against.sizes == {"against_point": 90, "dimension": 2}
    assert np.array_equal(dataset.against, walk(90, 2, seed=1))


def test_the_header_is_strict_json_and_working_state_is_gone(store):
    dmp.join(walk(100), 8, store=store)
    header = json.loads((store / "zarr.json").read_text(), parse_constant=pytest.fail)["attributes"]["dmp"]
    assert (header["format"], header["state"], header["rows"]) == (1, "complete", 93)
    assert header["parameters"] == dmp.open(store).parameters
    assert not (store / "dmp_work").exists()


@pytest.mark.parametrize("name", JOBS)
def test_a_format_1_store_opens_whole_and_is_known_as_its_job(name, store):
    shutil.copytree(FIXTURES / name, store)
    before, profile, job = contents(store), dmp.open(store), dict(JOBS[name])
    dataset = profile.to_xarray().load()
    oracle = Oracle(dataset.series, job["window"], neighbors=job.get("neighbors", 1))
    oracle.check(profile.distance, profile.index)
    if job.get("sides"):
        oracle.check(profile.left_distance, profile.left_index, side="left")
        oracle.check(profile.right_distance, profile.right_index, side="right")
    assert np.array_equal(dataset.series, job["series"])
    assert profile.to_pandas().index.equals(job["series"].index[: profile.rows])
    assert_same_bits(dmp.join(**job, store=store), profile)
    assert contents(store) == before


def test_unknown_keys_and_arrays_are_ignored_and_outlive_an_overwrite(store):
    expected = dmp.join(walk(100), 8, sides=True, store=store).distance
    group = zarr.open_group(store, mode="r+")
    group.create_array("labels", data=np.arange(3))
    group.attrs["site"] = "north"
    edit_header(store, novelty=1, series=group.attrs["dmp"]["series"] | {"unit": "kPa"})
    assert np.array_equal(dmp.open(store).distance, expected)
    dmp.join(walk(50), 9, store=store, overwrite=True)
    group = zarr.open_group(store, mode="r")
    assert (set(group), group.attrs["site"]) == ({"series", "distance", "index", "labels"}, "north")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 3}, "format 3"),
        ({"state": "paused"}, "state 'paused'"),
        ({"parameters": {"engine": "sketch"}}, "engine 'sketch'"),
    ],
)
def test_a_newer_store_is_refused_by_name(store, change, cause):
    dmp.join(walk(100), 8, store=store)
    edit_header(store, **change)
    for action in (dmp.open, dmp.resume, lambda path: dmp.join(walk(100), 8, store=path, overwrite=True)):
        with pytest.raises(dmp.StoreError, match=cause):
            action(store)


def test_a_url_is_a_store_too(tmp_path):
    url, job = f"memory://{tmp_path.name}/profile", {"series": walk(400), "window": 8}
    stored = dmp.join(**job, store=url, engine=dmp.Exact(tile=40))
    assert_same_bits(stored, dmp.join(**job, engine=dmp.Exact(tile=40)))
    assert np.array_equal(xr.open_zarr(url, consolidated=False).distance, dmp.resume(url).distance)
    assert set(zarr.open_group(url, mode="r")) == {"series", "distance", "index"}
    assert dmp.join(walk(50), 9, store=url, overwrite=True).rows == 42
