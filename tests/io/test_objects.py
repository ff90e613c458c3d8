import pickle
import subprocess
import sys
from decimal import Decimal

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

from dmp.errors import InputError
from dmp.io import open_series
from tests.io.conftest import values

GAPPED = [1.0, np.nan, 3.0, 4.0]
MATRIX = np.arange(12.0).reshape(4, 3)
HOURS = pd.date_range("2024-01-01", periods=4, freq="h")


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    hnp.arrays(
        hnp.integer_dtypes() | hnp.unsigned_integer_dtypes() | hnp.boolean_dtypes() | st.just(">f4"),
        hnp.array_shapes(max_dims=2, max_side=9),
    ).map(np.nan_to_num),
    st.sampled_from([lambda a: a, lambda a: a[::-1], lambda a: a[::2], np.asfortranarray]),
    st.integers(0, 9),
    st.integers(0, 12),
)
def test_any_slice_of_any_real_array_is_a_fresh_native_block(array, layout, start, stop):
    array = layout(array)
    array.flags.writeable = False
    series = open_series(array)
    block = series.read(start, stop)
    assert (series.points, series.ndim) == (len(array), array.ndim)
    assert block.dtype == np.dtype("=f8")
    assert block.flags.c_contiguous
    assert block.flags.writeable
    assert not np.shares_memory(block, array)
    assert block.tolist() == array.reshape(len(array), -1)[start:stop].tolist()


@pytest.mark.parametrize(
    "source",
    [
        GAPPED,
        (1, None, Decimal(3), 4),
        np.ma.array([1, 99, 3, 4], mask=[0, 1, 0, 0], dtype=np.int16),
        pd.Series([1, None, 3, 4], dtype="Int64", index=[9, 2, 7, 7]),
        pd.Series([1, pd.NA, 3, 4], dtype=object),
        pl.Series([1, None, 3, 4]),
        xr.DataArray(GAPPED),
        xr.DataArray(GAPPED).chunk(3),
        da.from_array(np.ma.array([1, 99, 3, 4], mask=[0, 1, 0, 0]), chunks=3),
        zarr.array(np.array(GAPPED), chunks=(3,)),
    ],
    ids=lambda source: type(source).__module__,
)
def test_missing_values_are_nan_in_their_place(source):
    series = open_series(source)
    assert series.ndim == 1
    assert_array_equal(values(series)[:, 0], GAPPED)


@pytest.mark.parametrize(
    "source",
    [
        pd.DataFrame(MATRIX, columns=list("abc"), index=HOURS),
        pd.DataFrame(MATRIX, columns=list("abc")).assign(when=HOURS),
        pd.DataFrame(MATRIX, columns=list("abc")).assign(when=HOURS.astype(str)),
        pl.DataFrame(MATRIX, schema=list("abc")).with_columns(when=HOURS.to_numpy()),
        xr.DataArray(MATRIX, {"time": HOURS, "sensor": list("abc")}, ("time", "sensor")),
    ],
    ids=["index", "column", "text", "polars", "xarray"],
)
def test_tables_give_names_and_times(source):
    whole = open_series(source)
    assert whole.names == ("a", "b", "c")
    assert_array_equal(values(whole), MATRIX)
    assert_array_equal(whole.time.read(1, 3), HOURS[1:3])
    one, listed, two = (open_series(source, columns=columns) for columns in ("b", ["b"], ["c", 0]))
    assert (one.ndim, listed.ndim, two.names) == (1, 2, ("c", "a"))
    assert_array_equal(values(one), MATRIX[:, [1]])
    assert_array_equal(values(two), MATRIX[:, [2, 0]])


def test_a_column_of_an_array_can_be_its_time():
    series = open_series(MATRIX, time=0)
    assert_array_equal(values(series), MATRIX[:, 1:])
    assert_array_equal(series.time.read(0, 4), MATRIX[:, 0])


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "is empty"),
        (np.empty((5, 0)), {}, "is empty"),
        (pd.DataFrame(), {}, "is empty"),
        (["1", "2"], {}, "the text '1' at point 0"),
        (pd.DataFrame({"a": [1, 2], "b": ["1", "x"]}), {}, "Column 'b' holds the text 'x' at point 1"),
        (np.ones(5, complex), {}, "complex numbers"),
        (HOURS, {}, "holds times"),
        (np.ones((2, 3, 4)), {}, r"shape \(2, 3, 4\)"),
        (np.array(3.0), {}, r"shape \(\)"),
        ([[1, 2], [3]], {}, "differ in length"),
        ({1, 2}, {}, "not set"),
        (None, {}, "not NoneType"),
        (da.arange(9)[da.arange(9) > 3], {}, "compute_chunk_sizes"),
        (xr.DataArray(MATRIX.T, {"time": HOURS}, ("sensor", "time")), {}, "transpose"),
        (MATRIX, {"columns": 3}, "no column 3; the columns are 0, 1, 2"),
        (MATRIX, {"columns": [0, -3]}, "Column 0 is chosen twice"),
        (MATRIX, {"columns": []}, "no column of values"),
        (pd.DataFrame(MATRIX, columns=list("aab")), {"columns": "a"}, "Several columns are named 'a'"),
    ],
)
def test_what_is_no_series_is_refused(source, options, message):
    with pytest.raises(InputError, match=message):
        open_series(source, **options)


def test_opening_reads_nothing():
    def explode(block):
        raise AssertionError

    lazy = da.zeros(10**9, chunks=10**7).map_blocks(explode, meta=np.empty(0))
    for source in (lazy, xr.DataArray(lazy), np.broadcast_to(np.int8(1), (10**12, 4))):
        series = open_series(source, time=("2024-01-01", "1ms"))
        assert series.points == len(source)
        assert series.paths == ()


def test_arrays_and_npy_files_import_no_heavy_library(tmp_path):
    np.save(tmp_path / "a.npy", MATRIX)
    script = """
import sys, numpy
from dmp.io import open_series, window_points
for source in ([1, 2, 3], numpy.ones(5), sys.argv[1]):
    series = open_series(source)
    series.read(0, window_points(3, series)), series.portable
print({"pandas", "zarr", "xarray", "dask.array"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.npy"]).strip() == b"set()"


def test_lazy_arrays_are_portable_and_know_their_paths(tmp_path):
    stored = zarr.create_array(tmp_path / "g.zarr", name="v", data=MATRIX, dimension_names=("t", "d"))
    lazily = {"consolidated": False}
    for source in (
        stored,
        da.from_zarr(stored) * 1,
        xr.open_zarr(tmp_path / "g.zarr", chunks=None, **lazily).v,
        xr.open_zarr(tmp_path / "g.zarr", **lazily).v,
    ):
        series = open_series(source)
        assert series.portable
        assert series.paths == (str(tmp_path / "g.zarr" / "v"),)
        assert_array_equal(values(pickle.loads(pickle.dumps(series))), MATRIX)


def test_what_only_this_process_can_read_is_not_portable(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    relative = zarr.create_array("relative.zarr", data=MATRIX)
    for source in (MATRIX, zarr.array(MATRIX), da.from_array(np.ones(10**6)), relative):
        assert not open_series(source).portable
    assert open_series(relative).paths == (str(tmp_path / "relative.zarr"),)


def test_a_view_of_a_memory_map_knows_its_file(tmp_path):
    np.save(tmp_path / "a.npy", MATRIX)
    view = np.asarray(np.load(tmp_path / "a.npy", mmap_mode="r"))[:, 1]
    assert open_series(view).paths == (str(tmp_path / "a.npy"),)


def test_an_array_that_a_cluster_holds_is_fetched_from_it(client):
    series = open_series(client.persist(da.arange(10, chunks=3) * 2))
    assert not series.portable
    assert_array_equal(series.read(2, 8)[:, 0], np.arange(2, 8) * 2)
