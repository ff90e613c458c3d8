"""Parquet, Excel, HDF5 and NetCDF, and every kind of file at a URL."""

import pickle
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from dmp.errors import InputError
from dmp.io import open_series
from tests.io.conftest import values

HOURS = pd.date_range("2024-01-12 22:00", periods=12, freq="h", name="when")
LEVEL = np.where(np.arange(12) == 4, np.nan, np.random.default_rng(0).normal(size=12).round(6))
FRAME = pd.DataFrame({"level": LEVEL}, HOURS)
MATRIX = np.arange(36.0).reshape(12, 3)


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["level"], file["when"], file["rate"] = LEVEL, list(HOURS.astype(str)), 360


WRITERS = {
    "a.csv": FRAME.to_csv,
    "a.csv.gz": FRAME.to_csv,
    "a.zip": FRAME.to_csv,
    "a.parquet": lambda path: FRAME.to_parquet(path, row_group_size=5),
    "a.XLSX": lambda path: FRAME.to_excel(path, engine="openpyxl"),
    "a.npz": lambda path: np.savez(path, when=HOURS.to_numpy(), level=LEVEL),
    "a.npy": lambda path: np.save(path, FRAME.to_records()),
    "a.h5": write_hdf5,
    "a.nc": lambda path: FRAME.to_xarray().to_netcdf(path, engine="h5netcdf"),
    "netcdf.h5": lambda path: FRAME.to_xarray().to_netcdf(path, engine="h5netcdf"),
    "classic.nc": lambda path: FRAME.to_xarray().to_netcdf(path, engine="scipy"),
    "a.zarr": lambda path: FRAME.to_xarray().to_zarr(path, consolidated=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_series_from_a_path_and_a_url(tmp_path, upload, name):
    WRITERS[name](tmp_path / name)
    for source in (tmp_path / name, upload(tmp_path / name)):
        series = open_series(source)
        assert series.names == ("level",)
        assert_array_equal(series.read(2, 20)[:, 0], LEVEL[2:])
        assert_array_equal(series.time.read(2, 20), HOURS[2:])
    # xarray before 2025.12 may pickle such a small file whole, and then a worker could read it.
    assert not series.portable or name in ("a.nc", "netcdf.h5")


@pytest.mark.parametrize("order", "CF")
def test_npy_at_a_url_is_read_by_ranges(tmp_path, upload, order):
    np.save(path := tmp_path / "a.npy", MATRIX.astype(">i4", order=order))
    series = open_series(upload(path), columns=[2, 0])
    assert_array_equal(series.read(5, 9), MATRIX[5:9, [2, 0]])
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match=r"not a whole \.npy"):
        open_series(upload(path))
    with pytest.raises(InputError, match="There is no file memory://"):
        open_series("memory://absent/a.npy")


@pytest.mark.parametrize(
    ("name", "module"),
    [("a.parquet", "pyarrow.parquet"), ("a.XLSX", "openpyxl"), ("a.h5", "h5py"), ("a.nc", "h5netcdf")],
)
def test_a_missing_library_names_the_extra(tmp_path, monkeypatch, name, module):
    WRITERS[name](tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"need {module.split('.')[0]}; .*\[files\]"):
        open_series(tmp_path / name)


def test_parquet_keeps_its_zone_and_passes_over_an_index_and_labels(tmp_path):
    local = HOURS.tz_localize("Europe/Berlin")
    columns = {"when": local, "site": pd.Categorical(["north"] * 12), "level": pd.array(LEVEL, "Float64")}
    pd.DataFrame(columns, np.arange(12) ** 2).to_parquet(tmp_path / "a.parquet")
    series = open_series(tmp_path / "a.parquet")
    assert (series.names, series.time.zone) == (("level",), "Europe/Berlin")
    assert_array_equal(values(series)[:, 0], LEVEL)
    assert_array_equal(series.time.read(0, 12), local.tz_convert(None))


def test_the_parts_of_a_parquet_folder_are_read_in_order(tmp_path):
    (folder := tmp_path / "a.parquet").mkdir()
    (folder / "_SUCCESS").touch()
    for at, row in enumerate(MATRIX):
        pd.DataFrame([row], columns=list("abc")).to_parquet(folder / f"part.{at}.parquet")
    assert_array_equal(values(open_series(folder, columns=["c", 0])), MATRIX[:, [2, 0]])
    with pytest.raises(InputError, match="several columns"):
        open_series(folder)


def test_a_sheet_is_found_among_notes_and_below_its_title(tmp_path):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame(["Notes", 2024]).to_excel(book, sheet_name="Notes", header=False, index=False)
        FRAME.to_excel(book, sheet_name="March", startrow=3, startcol=1)
        book.sheets["March"]["B2"] = "Plant report"
    assert_array_equal(values(open_series(path))[:, 0], LEVEL)
    with pd.ExcelWriter(path, mode="a") as book:
        (2 * FRAME).to_excel(book, sheet_name="April")
    with pytest.raises(InputError, match=r"Several sheets .*'March', 'April'.*a\.xlsx/March"):
        open_series(path)
    with pytest.raises(InputError, match="no sheet 'May'; its sheets are 'Notes'"):
        open_series(path / "May")
    assert_array_equal(values(open_series(path / "April"))[:, 0], 2 * LEVEL)


def test_hdf5_variables_by_name_or_by_path(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["pump/axes"], file["pump/level"], file["tank/level"] = MATRIX, LEVEL, 2 * LEVEL
    with pytest.raises(InputError, match="'pump/axes', 'pump/level', 'tank/level'"):
        open_series(path)
    with pytest.raises(InputError, match="no group or variable 'valve'"):
        open_series(path / "valve")
    for source, columns, expected in [
        (path, "tank/level", 2 * LEVEL),
        (path / "tank", None, 2 * LEVEL),
        (path / "pump", "level", LEVEL),
        (path / "pump/axes", 1, MATRIX[:, 1]),
    ]:
        series = open_series(source, columns=columns)
        assert series.portable
        assert_array_equal(values(pickle.loads(pickle.dumps(series)))[:, 0], expected)
    h5py.File(path, "w").close()  # An open series holds no lock.


def test_netcdf_is_decoded_and_turned_so_that_time_comes_first(tmp_path):
    dataset = xr.Dataset(
        {
            "flow": (("station", "when"), MATRIX.T),
            "rain": (("when", "lat"), np.where(np.isnan(LEVEL), np.nan, 1.5)[:, None]),
            "height": ("station", [1.0, 2, 3]),
        },
        {"when": HOURS, "station": list("abc")},
    )
    packed = {"rain": {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -99}}
    dataset.to_netcdf(path := tmp_path / "a.nc", group="river", engine="h5netcdf", encoding=packed)
    rain, flow = open_series(path, columns="river/rain"), open_series(path / "river/flow", columns="b")
    assert rain.portable
    assert_array_equal(values(pickle.loads(pickle.dumps(rain))), dataset.rain)
    assert_array_equal(values(flow), MATRIX[:, [1]])
    for series in (rain, flow):
        assert_array_equal(series.time.read(0, 12), HOURS)
