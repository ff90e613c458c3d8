"""Which files of a Parquet folder are read, in what order, and when they are not one series."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import dmp
from dmp.io import open_series
from tests.io.conftest import values

DAYS = pd.date_range("2023-11-01", periods=360)
FRAME = pd.DataFrame({"when": DAYS, "level": np.sin(np.arange(360.0))})
LEVEL = FRAME[["level"]]


@pytest.fixture
def write(tmp_path):
    """Cuts a table into parts with these names."""

    def write(*names, table=LEVEL):
        for name, rows in zip(names, np.array_split(np.arange(len(table)), len(names)), strict=True):
            (path := tmp_path / "a.parquet" / name).parent.mkdir(parents=True, exist_ok=True)
            table.iloc[rows].to_parquet(path, index=False)
        return tmp_path / "a.parquet"

    return write


@pytest.mark.parametrize(
    "stray", ["_temporary/0/part.1.parquet", ".staging/a.parquet", "_a.parquet", "._part.0.parquet"]
)
def test_what_a_writer_left_behind_is_passed_over_as_by_pyarrow(write, upload, stray):
    write(stray)
    folder = write("part.0.parquet", "part.1.parquet")
    for source in (folder, upload(folder), f"{folder}/"):
        assert_array_equal(values(open_series(source)), pd.read_parquet(folder))


@pytest.mark.parametrize(
    "names",
    [
        ("part.2.parquet", "part.10.parq"),
        ("000000_0", "000001_0"),
        ("year=2023/month=12/a.parquet", "year=2024/month=2/a.parquet", "year=2024/month=10/a.parquet"),
        ("month=12/year=2023/a.parquet", "month=1/year=2024/a.parquet"),
        ("eventMonth=Jan/a.parquet", "eventMonth=Feb/a.parquet", "eventMonth=April/a.parquet"),
        ("on=2024-01-31%2000%3A00/a.parquet", "on=2024-02-01%2000%3A00/a.parquet"),
        ("date=31-01-2024/a.parquet", "date=01-02-2024/a.parquet"),
        ("jahr=2023/a.parquet", "jahr=2024/a.parquet"),
        ("2023/12/a.parquet", "2024/9/a.parquet", "2024/10/a.parquet"),
        ("sensor=a/batch=9/a.parquet", "sensor=a/batch=10/a.parquet"),
    ],
    ids=lambda names: names[0],
)
def test_consecutive_parts_are_one_series_in_the_order_of_time(write, names):
    (write(*names) / "README.txt").write_text("Notes")
    assert_array_equal(values(open_series(write(*names))), LEVEL)


@pytest.mark.parametrize(
    ("names", "table", "listed"),
    [
        (("sensor=a/0.parquet", "sensor=b/0.parquet"), FRAME, "sensor=a, sensor=b"),
        (("year=2024/site=x1/0.parquet", "year=2024/site=x2/0.parquet"), LEVEL, "site=x1, site=x2"),
        (("id=1/0.parquet", "id=2/0.parquet"), LEVEL, "id=1, id=2"),
        (("id=1/0.parquet", "id=2/0.parquet"), pd.concat([FRAME, FRAME]), "id=1, id=2"),
    ],
)
def test_partitions_of_different_series_are_named_and_one_can_be_read(write, names, table, listed):
    folder = write(*names, table=table)
    with pytest.raises(dmp.InputError, match=f"the partitions {listed}, which are not one series"):
        dmp.join(folder, 8)
    first = open_series((folder / names[0]).parent)
    assert_array_equal(values(first), table[["level"]][: len(table) // 2])


@pytest.mark.parametrize(
    ("names", "table", "message"),
    [
        (("run=1/0.parquet", "run=2/0.parquet"), FRAME, "run=1, run=2, which are read end to end"),
        (("north/0.parquet", "south/0.parquet"), LEVEL, "north, south, which are read end to end"),
    ],
)
def test_partitions_that_may_be_consecutive_are_read_with_a_warning(write, names, table, message):
    with pytest.warns(dmp.DataWarning, match=message):
        assert_array_equal(values(open_series(write(*names, table=table))), LEVEL)


@pytest.mark.parametrize(("name", "message"), [("0.parquet.bak", "left out"), ("_delta_log/0", "Delta")])
def test_files_that_put_the_parts_in_doubt_are_told_of(write, name, message):
    write(name)
    with pytest.warns(dmp.DataWarning, match=message):
        assert open_series(write("0.parquet")).points == 360


def test_a_partition_may_be_a_link(write, tmp_path):
    folder = write("year=2023/0.parquet", "year=2024/0.parquet")
    (folder / "year=2023").rename(tmp_path / "archive")
    (folder / "year=2023").symlink_to(tmp_path / "archive")
    assert_array_equal(values(open_series(folder)), LEVEL)
