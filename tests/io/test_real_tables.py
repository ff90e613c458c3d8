"""Tables as other programs write and hold them."""

import dask.dataframe
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest

import dmp
from dmp.io import open_series
from tests.support import walk

VALUES = walk(40).round(3)


def opened(tmp_path, text, **keywords):
    (tmp_path / "a.csv").write_text(text)
    return open_series(tmp_path / "a.csv", **keywords)


@pytest.mark.parametrize(
    ("spelling", "step"),
    [
        *((each, "MS") for each in ("%Y %b", "%Y %B", "%b %Y", "%B %Y", "%b-%y", "%Y-%b", "%YM%m", "%Y-%m")),
        *(
            (each, "D")
            for each in ("%d %B %Y", "%d%b%Y", "%b %d, %Y", "%A, %B %d, %Y", "%d-%b-%y", "%Y %b %d")
        ),
        *(
            (each, "7h")
            for each in ("%d%b%Y:%H:%M:%S", "%Y-%m-%d %H.%M.%S", "%d/%m/%Y %Hh%M", "%d/%m/%Y;%H.%M.%S")
        ),
    ],
)
def test_spellings_of_dates(tmp_path, spelling, step):
    times = pd.date_range("1991-07-01" if step == "MS" else "1991-07-10", periods=40, freq=step)
    lines = [f"{time:{spelling}};{value}" for time, value in zip(times, VALUES, strict=True)]
    series = opened(tmp_path, "\n".join(["day;" + "hour;" * (";" in spelling) + "x", *lines]))
    np.testing.assert_array_equal(series.time.read(0, 40), times)
    np.testing.assert_array_equal(series.read(0, 40)[:, 0], VALUES)


def test_a_question_mark_is_missing(tmp_path):
    series = opened(tmp_path, "a;b\n1.5;2\n?;3\n2.5;?\n", columns="all")
    np.testing.assert_array_equal(series.read(0, 3), [[1.5, 2], [np.nan, 3], [2.5, np.nan]])


@pytest.mark.parametrize("mark", [" ", "\t", ","])
@pytest.mark.parametrize("label", ['"{}"', "{}", '"row{}"'])
def test_the_row_names_of_r(tmp_path, mark, label):
    lines = [mark.join([label.format(at + 1), str(value), str(-value)]) for at, value in enumerate(VALUES)]
    series = opened(tmp_path, "\n".join([f'"up"{mark}"down"', *lines]), columns="all")
    assert series.names == ("up", "down")
    np.testing.assert_array_equal(series.read(0, 40), np.c_[VALUES, -VALUES])


def test_r_with_one_column_and_decimal_commas_that_only_look_like_it(tmp_path):
    lines = [f'"{at + 1}" {value}' for at, value in enumerate(VALUES)]
    np.testing.assert_array_equal(opened(tmp_path, "\n".join(['"x"', *lines])).read(0, 40)[:, 0], VALUES)
    with pytest.raises(dmp.InputError, match="3 cells"):
        opened(tmp_path, "n,x\n1,2,5\n2,3,75\n3,1,25\n")


def test_one_plain_decimal_point_settles_the_others(tmp_path):
    series = opened(tmp_path, "volts;power\n" + "234.840;0.418\n233.630;0.436\n" * 9, columns="power")
    assert series.read(0, 2)[:, 0].tolist() == [0.418, 0.436]


@pytest.mark.parametrize("lengths", [(5, 30), (30, 5)])
def test_a_second_table_is_named(tmp_path, lengths):
    first, second = ("".join(f"{at},{at / 4}\n" for at in range(length)) for length in lengths)
    with pytest.raises(dmp.InputError, match=f"Line {lengths[0] + 4}, 'Pump B', begins a second table"):
        opened(tmp_path, f"Pump A\nt,x\n{first}\nPump B\nt,x\n{second}", columns="x")


@pytest.mark.parametrize(
    "held",
    [
        pa.table,
        pa.record_batch,
        lambda frame: polars.from_pandas(frame).lazy(),
        lambda frame: dask.dataframe.from_pandas(frame, 3),
    ],
)
def test_any_data_frame(held):
    frame = pd.DataFrame({"day": pd.date_range("2025", periods=40), "x": VALUES})
    assert dmp.join(held(frame), "5d").discords(2) == dmp.join(frame, "5d").discords(2)


def test_days_of_arrow_are_times():
    table = pa.table({"day": pd.date_range("2025", periods=40).date, "x": VALUES})
    assert dmp.plan(table, "5d").window == 5


@pytest.mark.parametrize("partitions", [None, ["month"]])
def test_a_parquet_folder_needs_no_suffix(tmp_path, partitions):
    frame = pd.DataFrame({"x": VALUES} | ({"month": np.arange(40) // 20} if partitions else {}))
    dask.dataframe.from_pandas(frame, 2).to_parquet(
        tmp_path / "plant", write_index=False, partition_on=partitions
    )
    np.testing.assert_array_equal(open_series(tmp_path / "plant").read(0, 40)[:, 0], VALUES)
