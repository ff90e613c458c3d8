import csv
import io
import shutil
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import dmp
from tests.oracle import Oracle

TIMES = pd.date_range("2024-03-30", periods=300, freq="h", unit="ns")


@pytest.fixture(autouse=True)
def _several_chunks(monkeypatch):
    monkeypatch.setattr("dmp.cli.lines.CHUNK_CELLS", 6 * 141)  # Leaves the last row of 285 alone.
    monkeypatch.setattr("dmp.cli.lines.SLAB_POINTS", 128)


@pytest.fixture
def stored(walk):
    return dmp.join(walk, 16, store="p.zarr")


def exported(run, name):
    assert run("export p.zarr --overwrite --out", name) == (0, "", "")
    if name.endswith(".parquet"):
        return pd.read_parquet(name)
    return pd.read_csv(name, converters={"distance": float, "level": lambda cell: float(cell or "nan")})


@pytest.mark.parametrize(
    "times",
    [
        TIMES + pd.Timedelta("4h"),  # The last row is at midnight.
        TIMES + pd.to_timedelta(np.arange(300) // 200, "ms"),
        TIMES.tz_localize("UTC").tz_convert("Europe/Berlin"),
        pd.Index(np.arange(300) * 5),
        pd.Index(np.arange(300) / 4),
    ],
    ids=["dates", "fractions", "zoned", "whole", "real"],
)
def test_each_row_has_its_time_value_and_neighbour(run, walk, times):
    walk[100] = np.nan
    dmp.join(pd.Series(walk, name="level"), 16, time=times, store="p.zarr")
    for name in ("p.csv", "p.parquet"):
        table = exported(run, name)
        assert list(table) == ["row", "time", "level", "distance", "index", "neighbor_time"]
        assert table["row"].tolist() == list(range(285))
        assert_array_equal(table["level"], walk[:285])
        Oracle(walk, 16).check(table["distance"].to_numpy(), table["index"].to_numpy())
        found = table[table["index"] >= 0]
        assert table["neighbor_time"].count() == len(found) == 285 - 16
        for cells, expected in (
            (table["time"], times[:285]),
            (found["neighbor_time"], times[found["index"]]),
        ):
            if name == "p.csv" and times.dtype.kind == "M":
                cells = pd.to_datetime(cells, utc=times.tz is not None)
            assert cells.tolist() == expected.tolist()
    assert str(getattr(table["time"].dtype, "tz", None)) == str(getattr(times, "tz", None))


def test_an_ab_join_has_the_times_of_the_second_series(run, walk):
    dmp.join(walk[50:70], 16, against=pd.Series(walk, TIMES), store="p.zarr")
    table = exported(run, "p.parquet")
    assert list(table) == ["row", "series", "distance", "index", "neighbor_time"]
    assert table["neighbor_time"].tolist() == TIMES[50:55].tolist()


def test_dimensions_neighbours_and_sides_get_columns_of_their_own(run, walk):
    profile = dmp.join(walk.reshape(-1, 2), 16, neighbors=3, sides=True, store="p.zarr")
    table = exported(run, "p.parquet")
    assert len(table.columns) == 1 + 2 + 2 * (6 + 2 + 2)
    assert_array_equal(table["series_1"], walk[1::2][:135])
    assert_array_equal(table["distance_d1_k3"], profile.distance[:, 0, 2])
    assert_array_equal(table["index_d2_k1"], profile.index[:, 1, 0])
    assert_array_equal(table["right_index_d2"], profile.right_index[:, 1])


def test_names_stay_text_and_distinct(run, walk):
    names = ["=1+1", "\t@SUM(A1)", 'a;=2,"\n', "row", "row"]
    dmp.join(pd.DataFrame(walk.reshape(-1, 5), columns=names), 16, store="p.zarr")
    printed = run("export p.zarr --out -").out
    assert '"a;=2,""\n"' in printed
    distinct = [names[2], "series_row", "series_series_row"]
    assert next(csv.reader(io.StringIO(printed)))[1:6] == ["'=1+1", "'\t@SUM(A1)", *distinct]
    assert list(exported(run, "p.parquet"))[1:6] == [*names[:2], *distinct]


def test_to_a_url(run, stored):
    assert_array_equal(exported(run, "memory://exports/p.csv")["distance"], stored.distance)
    assert "exists" in run("export p.zarr --out memory://exports/p.csv").err
    fsspec.filesystem("memory").rm("exports", recursive=True)


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_nothing_is_lost_or_left_half_written(run, stored):
    Path("input.csv").write_text("1\n2\n")
    Path("folder.csv").mkdir()
    Path("link").symlink_to("p.zarr")
    shutil.copytree("p.zarr", "damaged.zarr")
    Path("damaged.zarr/index/c/0").write_text("damaged")
    before = files()
    for words, message in {
        "p.zarr --out input.csv": "replace it with --overwrite",
        "p.zarr --out p.zarr/p.csv --overwrite": "inside the store",
        "p.zarr --out link/p.csv": "inside the store",
        "p.zarr --out folder.csv --overwrite": "is a folder",
        "p.zarr --out absent/p.csv": "no folder",
        "p.zarr --out p.xlsx": "must end in .csv or .parquet",
        "absent.zarr --out p.csv": "no dmp store",
        "damaged.zarr --out input.csv --overwrite": "damaged",
    }.items():
        code, _, err = run(f"export {words}")
        assert (code, message in err, files()) == (2, True, before), err


@pytest.mark.parametrize("name", ["p.csv", "p.parquet"])
def test_ctrl_c_after_the_first_chunk_keeps_the_old_file(run, stored, monkeypatch, name):
    from dmp.cli.lines import Lines

    def interrupted(lines, chunks=Lines.__iter__):
        yield next(chunks(lines))
        raise KeyboardInterrupt

    monkeypatch.setattr(Lines, "__iter__", interrupted)
    Path(name).write_text("old")
    before = files()
    assert (run("export p.zarr --overwrite --out", name).code, files()) == (130, before)
