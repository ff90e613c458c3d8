import bz2
import gzip
import io
import lzma
import pickle
import re
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal

from dmp.errors import InputError
from dmp.io import open_series
from tests.io.conftest import values

MATRIX = np.arange(12, dtype=">i2").reshape(4, 3)
TEXT = b"level\n1\n2\n"
FAULTS = {
    "ambient_temperature_system_failure.csv": ["leave a gap 10 times"],
    "machine_temperature_system_failure.csv": ["go backwards once"],
    "skab_valve1_0.csv": ["leave a gap 53 times"],
}


def test_npy_is_read_by_path_from_any_directory(tmp_path, monkeypatch):
    np.save(tmp_path / "a.npy", np.tile(MATRIX, (10**4, 1)))
    monkeypatch.chdir(tmp_path)
    series = open_series("a.npy", columns=[2, 0])
    monkeypatch.chdir("/")
    assert series.portable
    assert series.paths == (str(tmp_path / "a.npy"),)
    sent = pickle.dumps(series)
    assert len(sent) < 1000
    assert_array_equal(pickle.loads(sent).read(4, 8), MATRIX[:, [2, 0]])


def test_a_lone_array_is_the_series(tmp_path):
    np.savez(tmp_path / "a.npz", anything=MATRIX, rate=360)
    zarr.create_array(tmp_path / "array.zarr", data=MATRIX)
    zarr.create_array(tmp_path / "group.zarr", name="v", data=MATRIX)
    for name in ("a.npz", "array.zarr", "group.zarr", "group.zarr/v"):
        series = open_series(tmp_path / name)
        assert (series.ndim, series.names) == (2, None)
        assert_array_equal(values(series), MATRIX)


@pytest.mark.parametrize("name", ["a.npz", "a.zarr"])
def test_several_arrays_are_columns_to_choose_from(tmp_path, name):
    arrays = {"count": np.arange(4), "level": MATRIX[:, 1], "short": np.ones(2)}
    np.savez(tmp_path / "a.npz", **arrays)
    for key, array in arrays.items():
        zarr.create_array(tmp_path / "a.zarr", name=key, data=array)
    with pytest.raises(InputError, match="'count', 'level', 'short'"):
        open_series(tmp_path / name)
    with pytest.raises(InputError, match="equally long"):
        open_series(tmp_path / name, columns="all")
    series = open_series(tmp_path / name, columns="level", time="count")
    assert_array_equal(values(series), MATRIX[:, [1]])
    assert_array_equal(series.time.read(0, 4), range(4))


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_group_that_xarray_wrote_is_decoded(tmp_path, zarr_format):
    days = pd.date_range("2024-01-01", periods=3)
    packed = {"level": {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -99}}
    xr.Dataset({"level": ("time", [1.5, np.nan, 3.0])}, {"time": days}).to_zarr(
        tmp_path / "a.zarr", encoding=packed, consolidated=False, zarr_format=zarr_format
    )
    series = open_series(tmp_path / "a.zarr")
    assert_array_equal(values(series)[:, 0], [1.5, np.nan, 3.0])
    assert_array_equal(series.time.read(0, 3), days)


def zipped(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in names:
            archive.writestr(name, TEXT if name.endswith("/a.csv") else "")
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(TEXT)),
        ("a.csv.bz2", bz2.compress(TEXT)),
        ("a.csv.XZ", lzma.compress(TEXT)),
        ("a.zip", zipped("data/", "__MACOSX/data/._a.csv", "data/a.csv")),
        ("a::b.csv", TEXT),
        ("~draft.csv", TEXT),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_may_be_compressed_and_have_any_name(tmp_path, monkeypatch, name, content):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(content)
    assert values(open_series(name)).tolist() == [[1], [2]]


def test_a_damaged_chunk_names_its_file(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=np.arange(8.0), chunks=(4,))
    (tmp_path / "a.zarr/c/1").write_text("damaged")
    with pytest.raises(InputError, match=r"Cannot read .*a\.zarr"):
        values(open_series(tmp_path / "a.zarr"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent.csv", None, "There is no file .*absent.csv"),
        ("absent.npy", None, "There is no file"),
        ("absent.zarr", None, "There is no file"),
        ("", None, "not a Zarr array or group"),
        ("a.npy", b"", "not a whole .npy"),
        ("a.npy", b"1\n2\n3\n4\n5\n", "not a whole .npy"),
        ("a.npz", b"1\n2\n", "not a zip file"),
        ("a.csv.gz", b"1\n2\n", "Not a gzipped file"),
        ("a.csv.gz", gzip.compress(TEXT)[:10] + b"\xff" * 20, "Cannot read .*decompressing"),
        ("a.csv.xz", b"1\n2\n" * 20, "Cannot read .*a.csv.xz"),
        ("a.zip", zipped("x/a.csv", "y/a.csv"), "holds 2 files"),
        ("a.csv", b"PAR1\0\x15\xfe\0\x01", "is not text"),
        ("a.xlsx", b"1\n2\n", "not a zip file"),
        ("a.parquet", b"1\n2\n" * 9, "Cannot read .*Parquet"),
        ("a.h5", b"1\n2\n", "Cannot read .*signature"),
        ("a.nc", b"1\n2\n", "Cannot read .*a.nc"),
        ("absent.h5/flow", None, r"There is no file .*absent.h5\."),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files_are_refused(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_series(tmp_path / name)


def test_cut_and_pickled_npy_files_are_refused(tmp_path):
    np.save(tmp_path / "pickled.npy", np.array([1, None]))
    np.save(tmp_path / "whole.npy", np.ones(100))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "whole.npy").read_bytes()[:-8])
    for name in ("pickled.npy", "cut.npy"):
        with pytest.raises(InputError, match=r"not a whole \.npy"):
            open_series(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "separator", "header", "dated"),
    [
        ("135_UCR_Anomaly_InternalBleeding16_1200_4187_4199.txt", None, 0, False),
        ("earthquake_precision_test100K.txt", None, 0, False),
        ("steamgen.dat", None, 0, False),
        ("steamgen.csv", ",", 1, False),
        ("ambient_temperature_system_failure.csv", ",", 1, True),
        ("machine_temperature_system_failure.csv", ",", 1, True),
        ("nyc_taxi.csv", ",", 1, True),
        ("skab_valve1_0.csv", ";", 1, True),
    ],
)
def test_real_files(data, name, separator, header, dated):
    path = data / "files" / name
    rows = [line.split(separator) for line in path.read_text().splitlines()]
    with warnings.catch_warnings(record=True, action="always") as caught:
        series = open_series(path, columns="all")
    assert [re.search(r"csv (.*?), (first )?at", str(each.message))[1] for each in caught] == FAULTS.get(
        name, []
    )
    assert values(series).tolist() == [[float(cell) for cell in row[dated:]] for row in rows[header:]]
    assert series.names == (tuple(rows[0][dated:]) if header else None)
    if dated:
        assert_array_equal(series.time.read(0, series.points), [np.datetime64(row[0]) for row in rows[1:]])
    else:
        assert series.time is None
