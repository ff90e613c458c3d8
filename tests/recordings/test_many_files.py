"""A glob, a folder or a list of paths."""

import numpy as np
import pandas as pd
import pytest
from distributed import get_task_stream

import dmp
from tests.support import assert_same_bits, walk

FRAME = pd.DataFrame({"time": pd.date_range("2025-03-01", periods=480, freq="h"), "x": walk(480).round(6)})


@pytest.fixture
def days(tmp_path):
    """Their names are not in the order of time."""
    (tmp_path / "logs").mkdir()
    paths = [tmp_path / f"logs/{7 * day % 20}.csv" for day in range(20)]
    for day, path in enumerate(paths):
        FRAME[24 * day : 24 * day + 24].to_csv(path, index=False)
    return paths


def whole():
    return dmp.join(FRAME, 12, columns="x")


def test_they_are_one_recording_in_the_order_of_time(days, tmp_path):
    (tmp_path / "logs/README.txt").write_text("Notes")
    for source in (
        tmp_path / "logs",
        f"{tmp_path}/logs/*.csv",
        sorted(days),
        (tmp_path / "logs").glob("*.csv"),
    ):
        profile = dmp.join(source, "12h")
        assert_same_bits(profile, whole())
        assert profile.discords(2) == whole().discords(2)


@pytest.mark.parametrize(
    "save",
    [
        lambda day, path: day.to_csv(path, index=False, sep=";", decimal=","),
        lambda day, path: day[["x", "time"]].to_csv(path, index=False, lineterminator="\r\n"),
        lambda day, path: path.write_text(day.to_csv(index=False).replace("\n", "\n\n", 3).rstrip()),
        lambda day, path: day.to_csv(path, index=False, encoding="utf-16"),
    ],
)
def test_one_file_may_be_saved_in_another_way(days, save):
    save(FRAME[72:96], days[3])
    assert_same_bits(dmp.join(days, 12), whole())


def test_days_and_months_are_told_apart_by_all_the_files(days):
    for day, path in enumerate(days):
        FRAME[24 * day : 24 * day + 24].to_csv(path, index=False, date_format="%d/%m/%Y %H:%M")
    assert dmp.join(days, "12h").discords(2) == whole().discords(2)


def test_workers_read_them(days, client):
    with get_task_stream(client) as tasks:
        assert_same_bits(dmp.join(days, 12, client=client), whole())
    assert any("read-files" in str(task["key"]) for task in tasks.data)


def test_with_no_times_2_comes_before_10(tmp_path):
    for number, part in enumerate(np.split(walk(240), 12)):
        np.save(tmp_path / f"part{number}.npy", part)
    assert_same_bits(dmp.join(tmp_path / "part*.npy", 8), dmp.join(walk(240), 8))
    assert list(dmp.join(tmp_path, 8, by="file").members) == [f"part{number}.npy" for number in range(12)]


def test_a_path_that_exists_is_no_glob_and_a_column_wins_over_the_file(tmp_path):
    FRAME.assign(file=np.arange(480) // 240).to_csv(path := tmp_path / "a[1].csv", index=False)
    assert list(dmp.join(path, 12, by="file").members) == [0, 1]


def test_overlaps_and_other_columns_are_named(days):
    FRAME[70:96].to_csv(days[3], index=False)
    with pytest.warns(dmp.DataWarning) as caught:
        dmp.join(days, 12)
    assert f"{days[3].name} overlaps {days[2].name}" in str(caught[0].message)
    FRAME[72:96].rename(columns={"x": "y"}).to_csv(days[3], index=False)
    with pytest.raises(dmp.InputError, match=rf"columns change.*{days[3].name} has \['y'\]"):
        dmp.join(days, 12)
    days[3].write_text("time,x\n2025-03-04 00:00:00,1\n2025-03-04 01:00:00,broken\n2025-03-04 02:00:00,2\n")
    with pytest.raises(dmp.InputError, match=f"{days[3].name}.*'broken' at point 1"):
        dmp.join(days, 12)
    with pytest.raises(dmp.InputError, match="none that matches"):
        dmp.join(days[0].parent / "*.tsv", 12)


def test_a_new_day_extends_the_store(days, store):
    dmp.join(days[:19], 12, store=store, gaps="break")
    np.testing.assert_allclose(dmp.join(days, 12, store=store, gaps="break").distance, whole().distance)
