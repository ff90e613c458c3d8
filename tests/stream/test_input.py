"""What a stream takes, skips and refuses."""

import re
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import dmp
from tests.stream.checks import assert_is_batch
from tests.support import contents, walk

DAYS = pd.date_range("2024-01-01", periods=60, unit="ns")


def test_a_replay_is_skipped_and_a_gap_refused():
    series, stream = walk(100), dmp.Stream(8)
    series[40] = np.nan
    stream.append(series[:50], start=0, time=(0, 2))
    assert stream.append(series[10:50], start=10, time=(20, 2)).rows == range(43, 43)
    with pytest.raises(dmp.InputError, match="starts at point 51, but the stream has only 50"):
        stream.append(series[51:], start=51, time=(102, 2))
    with pytest.raises(dmp.InputError, match="another value at point 30"):
        stream.append(series[31:], start=30, time=(60, 2))
    update = stream.append(series[30:], start=30, time=(60, 2))
    assert (update.rows, list(update.time)) == (range(43, 93), list(range(86, 186, 2)))
    assert_is_batch(stream.profile, series, 8)


def test_a_point_may_be_a_number_or_one_number_for_each_dimension():
    series, stream = walk(60, 3), dmp.Stream(5)
    stream.append(series[:1], time=DAYS[:1])
    for at in range(1, 60):
        stream.append(series[at] if at % 2 else list(series[at]), time=DAYS[at])
    assert_is_batch(stream.profile, series, 5)
    assert stream.profile.to_pandas().index.equals(DAYS[:56])
    stream = dmp.Stream(3)
    for point in (1, 2.5, np.int16(4), np.array(3.0), np.ma.masked):
        stream.append(point)
    assert np.array_equal(stream.profile.to_xarray().series, [1, 2.5, 4, 3, np.nan], equal_nan=True)


def test_the_streams_own_times_and_columns_serve_every_segment():
    frame = pd.DataFrame({"a": walk(60), "b": walk(60, seed=1), "when": DAYS})
    by_column = dmp.Stream("5d", columns=iter(["b", "a"]), include="a", time="when")
    regular = dmp.Stream("5d", columns=["b", "a"], include="a", time=("2024-01-01", "1d"))
    for stream in (by_column, regular):
        for start in range(0, 60, 20):
            stream.append(frame[start : start + 20])
        assert stream.profile.to_pandas().index.equals(DAYS[:56])
        assert_is_batch(stream.profile, frame[["b", "a"]], 5, include=[1])


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"window": 2}, "at least 3"),
        ({"window": 2.5}, "whole number"),
        ({"history": -1}, "history"),
        ({"neighbors": 0}, "neighbors"),
        ({"engine": "trees"}, "A stream is exact"),
        ({"engine": dmp.Exact(), "precision": "fp32"}, "not both"),
        ({"precision": "fp16", "device": "cpu"}, "only on a GPU"),
        ({"time": [1, 2, 3]}, "column or"),
        ({"client": "here"}, "client"),
    ],
)
def test_bad_arguments_are_refused_before_the_store_is_made(store, keywords, cause):
    with pytest.raises(dmp.InputError, match=cause):
        dmp.Stream(**{"window": 8} | keywords, store=store)
    assert not store.exists()


@pytest.mark.parametrize(
    ("segment", "cause"),
    [
        (pd.DataFrame(walk(5, 3), DAYS[:5]), "2 dimensions"),
        (pd.DataFrame(walk(5, 2), DAYS[:5], ["b", "a"]), "columns"),
        (pd.DataFrame(walk(5, 2), None, ["a", "b"]), "needs them too"),
        (pd.DataFrame(walk(5, 2), DAYS[:5].tz_localize("UTC"), ["a", "b"]), "with no zone"),
        (pd.DataFrame(walk(5, 2) * 1e200, DAYS[:5], ["a", "b"]), "magnitude"),
        ([["x", "y"]], "real number"),
    ],
)
def test_a_segment_that_does_not_fit_is_refused_and_nothing_is_lost(segment, cause):
    frame, stream = pd.DataFrame(walk(60, 2), DAYS, ["a", "b"]), dmp.Stream(5)
    stream.append(frame[:30])
    with pytest.raises(dmp.InputError, match=cause):
        stream.append(segment)
    stream.append(frame[30:])
    assert_is_batch(stream.profile, frame, 5)


def test_flats_that_cap_distances_are_warned_of_once():
    noise, stream = np.random.default_rng(0).normal(size=300), dmp.Stream(50)
    stream.append(noise[:100])
    with pytest.warns(dmp.DataWarning, match='flat="missing"') as caught:
        stream.append(np.zeros(60))
    assert caught[0].filename == __file__
    stream.append(noise[100:])


def test_a_stream_in_memory_is_light():
    code = "import sys, dmp; dmp.Stream(4).append([1, 3, 2, 5, 4, 1, 0, 2]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"zarr", "pandas", "bokeh", "distributed"} & set(modules.split())


def test_a_first_day_that_reads_the_same_both_ways_settles_no_order_of_day_and_month(tmp_path):
    path = tmp_path / "new-year.csv"
    path.write_text("when,level\n" + "".join(f"01/01/2024 0{hour}:00,{hour}.5\n" for hour in range(5)))
    stream = dmp.Stream(30)
    for line in ("", "02/01/2024 00:00,1.5\n"):
        path.write_text(path.read_text() + line)
        with pytest.warns(dmp.DataWarning, match="either way round"):
            list(stream.feed(path))
    assert stream.points == 6


WEEK = pd.Series(walk(168), pd.date_range("2024-01-01", periods=168, freq="h"))


def told(action, *arguments, **keywords):
    with warnings.catch_warnings(record=True, action="always") as caught:
        action(*arguments, **keywords)
    # A stream takes no `by`, so it does not suggest it.
    return [str(each.message).replace("the stream", "the series").split(" If it holds")[0] for each in caught]


@pytest.mark.parametrize("reopened", [False, True])
def test_a_repeated_week_and_a_gap_are_warned_of_as_by_a_join(store, reopened):
    segments, messages = [WEEK, WEEK, WEEK.shift(10, "D")], []
    stream = dmp.Stream(24, store=store)
    for segment in segments:
        if reopened:
            stream.close()
            stream = dmp.Stream(24, store=store)
        messages.append(told(stream.append, segment))
    gap, backwards = told(dmp.join, pd.concat(segments), 24)
    assert messages == [[], [backwards], [gap]]
    assert told(stream.append, segments[2], start=336) == []  # A replay adds no times.


@pytest.mark.parametrize("seed", range(12))
def test_each_fault_in_time_is_told_once_at_its_first_point_however_it_is_cut(seed, monkeypatch):
    monkeypatch.setattr("dmp.engines.stream.time_check.SAMPLE", 32)
    random = np.random.default_rng(seed)
    times = random.choice([2.0, 0, -1, 9], 90, p=[0.91, 0.03, 0.03, 0.03]).cumsum()
    times[random.random(90) < 0.03] = np.nan
    stream, messages = dmp.Stream(8), []
    for part in np.split(np.arange(90), np.unique(random.integers(1, 90, 5 + 20 * seed))):
        messages += told(stream.append, walk(90)[part], time=times[part])

    def places(messages):
        return sorted(re.sub(r"once,|\d+ times, first", "", message) for message in messages)

    assert places(messages) == places(told(dmp.join, walk(90), 8, time=times))


def test_a_warning_that_is_an_error_leaves_the_segment_out():
    stream = dmp.Stream(24)
    stream.append(WEEK[:100])
    with pytest.raises(dmp.DataWarning, match="leave a gap"):
        stream.append(WEEK[110:])
    assert stream.append(WEEK[100:]).points == 168
    with pytest.warns(dmp.DataWarning, match="go backwards") as caught:
        stream.append(WEEK)
    assert caught[0].filename == __file__


def test_keywords_left_out_are_named_and_no_message_advises_losing_the_store(store):
    keywords = {"neighbors": 3, "sides": True}
    dmp.join(walk(60), 8, store=store, **keywords)

    def refusal(action, *arguments, **keywords):
        before = contents(store)
        with pytest.raises(dmp.StoreError) as caught:
            action(*arguments, store=store, **keywords)
        assert contents(store) == before
        return str(caught.value)

    for message in (refusal(dmp.Stream, 8), refusal(dmp.join, walk(60), 8)):
        assert "with neighbors=3 and not 1, with sides=True and not False" in message
        assert "overwrite" not in message
    assert "overwrite" not in refusal(dmp.Stream, 9, **keywords)
    assert "on another series" in refusal(dmp.join, walk(70, seed=1), 8, **keywords)
    with dmp.Stream(8, store=store, **keywords) as stream:
        stream.append(walk(70)[60:])
    assert "overwrite" not in refusal(dmp.join, walk(60), 8, **keywords)
