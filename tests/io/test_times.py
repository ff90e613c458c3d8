import datetime
import warnings
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from dmp.errors import DataWarning, InputError
from dmp.io import open_series, window_points

VALUES = np.arange(100.0)
BERLIN = pd.date_range("2024-03-31", periods=100, freq="30min", tz="Europe/Berlin")
UTC = BERLIN.tz_convert(None).to_numpy()


@pytest.mark.parametrize(
    ("source", "time", "zone"),
    [
        (pd.Series(VALUES, BERLIN), None, "Europe/Berlin"),
        (pd.DataFrame({"t": BERLIN, "v": VALUES}), None, "Europe/Berlin"),
        (
            pl.DataFrame({"t": UTC, "v": VALUES}).with_columns(
                pl.col("t").dt.convert_time_zone("Asia/Tokyo")
            ),
            None,
            "Asia/Tokyo",
        ),
        (VALUES, BERLIN, "Europe/Berlin"),
        (VALUES, UTC.astype("datetime64[m]"), None),
        (VALUES, [str(stamp) for stamp in BERLIN], "UTC"),
        (VALUES, (BERLIN[0], "30min"), "Europe/Berlin"),
        (VALUES, ("2024-03-31T00:00+01:00", datetime.timedelta(minutes=30)), "UTC+01:00"),
        (VALUES, (UTC[0], np.timedelta64(30, "m")), None),
        (pd.Series(VALUES, pd.DatetimeIndex(UTC).to_period("30min")), None, None),
    ],
)
def test_dates_are_read_in_utc_with_their_zone(source, time, zone):
    times = open_series(source, time=time).time
    assert times.read(3, 200).dtype == times.dtype == "datetime64[ns]"
    assert_array_equal(times.read(3, 200), UTC[3:])
    assert times.zone == zone


@pytest.mark.parametrize(
    ("time", "expected"),
    [((10, 2), [14, 16]), ((0, 0.5), [1.0, 1.5]), (np.arange(100, dtype="u2"), [2, 3])],
)
def test_times_can_be_numbers(time, expected):
    block = open_series(VALUES, time=time).time.read(2, 4)
    assert_array_equal(block, np.array(expected), strict=True)


@pytest.mark.parametrize(
    ("time", "message"),
    [
        (UTC[:99], r"100 points, but its times have shape \(99,\)"),
        ((0, 0), "positive number"),
        ((0, "1h"), "a date and a positive duration"),
        (("2024-01-01", 5), "a date and a positive duration"),
        (("01/02/2024", "1h"), "not a date"),
        (("2024-01-01", "1000d"), "past 2262"),
        (["soon"] * 100, "'soon', which is not a date"),
        (np.ones(100, complex), "durations or real numbers"),
        ("when", "no column 'when'"),
    ],
)
def test_bad_times_are_refused(time, message):
    with pytest.raises(InputError, match=message):
        open_series(VALUES, time=time)


def test_dates_beyond_nanoseconds_do_not_wrap_round():
    with pytest.raises(InputError, match="between the years"):
        open_series(VALUES, time=np.datetime64("1500") + np.arange(100)).time.read(0, 100)


@pytest.mark.parametrize(
    ("window", "points"),
    [
        (3, 3),
        (np.int16(100), 100),
        ("2h", 4),
        ("1.5 h", 3),
        ("1d", 48),
        ("7200000ms", 4),
        (datetime.timedelta(hours=3), 6),
        (pd.Timedelta("3h"), 6),
        (np.timedelta64(4, "h"), 8),
    ],
)
def test_a_window_is_points_or_whole_median_steps(window, points):
    gapped = UTC + np.timedelta64(5, "D") * (np.arange(100) // 30)
    with pytest.warns(DataWarning, match="leave a gap 3 times"):
        series = open_series(VALUES, time=gapped)
    assert window_points(window, series) == points


@pytest.mark.parametrize(
    ("window", "time", "message"),
    [
        (0, None, "at least 3"),
        (2, None, "at least 3"),
        ("1h", UTC, "at least 3 points, not 2"),
        (101, None, "longer than the series, which has 100"),
        *((window, UTC, "whole number of points") for window in (2.5, 4.0, True, None, "12", "2 weeks")),
        ("2h", None, "needs times"),
        ("2h", (0, 1), "needs times that are dates"),
        ("2h", UTC[::-1], "do not increase"),
    ],
)
@pytest.mark.filterwarnings("ignore:The times .* go backwards")
def test_bad_windows_are_refused(window, time, message):
    with pytest.raises(InputError, match=message):
        window_points(window, open_series(VALUES, time=time))


def test_an_array_on_its_side_is_named_as_such():
    with pytest.raises(InputError, match=r"transpose this array of shape \(3, 500\)"):
        window_points(20, open_series(np.zeros((3, 500))))


def told(times):
    with warnings.catch_warnings(record=True, action="always") as caught:
        open_series(np.zeros(len(times)), time=times)
    return [str(warning.message).removeprefix("The times of the series ") for warning in caught]


def test_a_fault_in_time_is_told_with_its_place():
    assert told(BERLIN.delete(9)) == [
        "leave a gap once, at point 9 (2024-03-31 06:00:00+02:00); "
        "windows run across it as if it were the usual step of 30min, unless you pass "
        'gaps="break".'
    ]


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020", periods=50, freq="MS"),
        np.arange(500) / 10,
        np.arange(500) + np.random.default_rng(0).uniform(-0.2, 0.2, 500),
    ],
    ids=["months", "rounded", "jittery"],
)
def test_nearly_even_times_pass(times):
    assert told(times) == []


@pytest.mark.parametrize("seed", range(20))
def test_faults_are_counted_across_blocks(seed, monkeypatch):
    monkeypatch.setattr("dmp.io.time_faults.BLOCK", 7)
    random = np.random.default_rng(seed)
    times = random.choice([2.0, 0, -1, 9], 80, p=[0.91, 0.03, 0.03, 0.03]).cumsum()
    times[random.random(80) < 0.03] = np.nan
    known = [(at, time) for at, time in enumerate(times) if time == time]
    steps = [(at, time - before) for (_, before), (at, time) in pairwise(known)]
    faults = {
        "leave a gap": [at for at, step in steps if step > 3],
        "repeat": [at for at, step in steps if step == 0],
        "go backwards": [at for at, step in steps if step < 0],
        "are missing": [at for at, time in enumerate(times) if time != time],
    }
    expected = [
        f"{fault} {'once,' if len(points) == 1 else f'{len(points)} times, first'} at point {points[0]}"
        for fault, points in faults.items()
        if points
    ]
    assert [message.partition(";")[0].partition(" (")[0] for message in told(times)] == expected
