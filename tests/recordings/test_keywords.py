"""What users see of `by`, `gaps`, `fill`, `mask` and durations: names, stores, warnings and refusals."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import dmp
from tests.oracle import Oracle
from tests.support import assert_same_bits, contents, walk


def dated(points=300, step="30min", **keywords):
    return pd.Series(
        walk(points), pd.date_range("2025-03-01", periods=points, freq=step, **keywords), name="x"
    )


def fleet():
    """Interleaved, as a historian exports it."""
    times = pd.date_range("2025-03-01", periods=100, freq="h").repeat(3)
    return pd.DataFrame({"time": times, "machine": ["b", "a", "c"] * 100, "x": walk(100, 3).ravel()})


def format_of(store):
    return json.loads((store / "zarr.json").read_text())["attributes"]["dmp"]["format"]


def test_members_lie_in_the_order_of_their_first_points(store):
    frame, bad = fleet(), np.arange(300) == 31
    profile = dmp.join(frame, "10h", by="machine", columns="x", across=True, mask=bad, store=store)
    assert profile.members == {"b": slice(0, 91), "a": slice(100, 191), "c": slice(200, 291)}
    values = walk(100, 3).T.ravel()
    values[110] = np.nan
    Oracle(values, 10, lengths=[100] * 3, across=True).check(profile.distance, profile.index)
    (motif,) = dmp.open(store).motifs(1)
    assert (motif.member, motif.neighbor_member) == ("bac"[motif.row // 100], "bac"[motif.neighbor // 100])
    assert motif.time == frame["time"][3 * (motif.row % 100)]
    assert profile.to_pandas().loc["c", "distance"].tolist() == profile.distance[200:].tolist()
    assert profile.to_xarray()["member_start"].sel(member="c") == 200
    indexed = frame.set_index(["machine", "time"])["x"]
    assert_same_bits(dmp.join(indexed, "10h", by="machine", across=True, mask=bad), profile)
    assert profile.plot().select_one({"name": "members"}).data_source.data["name"] == ["b", "a", "c"]


@pytest.mark.parametrize(
    "source", [fleet().set_index(["machine", "time"])["x"], fleet().sort_values(["machine", "time"])]
)
def test_stacked_machines_are_told_of_by(source, tmp_path):
    if source.ndim == 2:
        source.to_csv(source := tmp_path / "fleet.csv", index=False)
    with pytest.warns(dmp.DataWarning, match="by="):
        dmp.join(source, 10)


@pytest.mark.parametrize(
    ("keywords", "other", "named"),
    [
        ({"gaps": "break"}, {"gaps": "2h"}, "gaps='break' and not '2h'"),
        ({"fill": 2}, {}, "fill=2 and not 0"),
        ({"mask": [(5, 9)]}, {"mask": [(5, 10)]}, "another mask"),
        ({"mask": [(5, 9)]}, {}, "another mask"),
        ({"by": "unit"}, {"by": "half"}, "other members"),
        ({"by": "unit", "across": True}, {"by": "unit"}, "across=True and not False"),
    ],
)
def test_they_are_part_of_a_job(keywords, other, named, store):
    frame = dated().to_frame().assign(unit=np.arange(300) // 100, half=np.arange(300) // 150)
    first = dmp.join(frame, 10, columns="x", store=store, **keywords)
    assert format_of(store) == 2
    np.testing.assert_array_equal(xr.open_zarr(store, consolidated=False)["distance"], first.distance)
    before = contents(store)
    assert_same_bits(dmp.join(frame, 10, columns="x", store=store, **keywords), first)
    with pytest.raises(dmp.StoreError, match=named):
        dmp.join(frame, 10, columns="x", store=store, **other)
    assert contents(store) == before


def test_a_store_that_uses_none_is_of_format_1(store):
    profile = dmp.join(dated(), 10, store=store, gaps="ignore", fill=0, across=False)
    assert format_of(store) == 1
    assert not profile.parameters.keys() & {"across", "gaps", "fill", "mask"}


def test_a_collection_with_gaps_grows(store):
    members = {"a": dated().drop(dated().index[40:50]), "b": -dated(200), "c": dated(90) ** 2}
    keywords = {"gaps": "break", "across": True, "engine": dmp.Exact(tile=100)}
    dmp.join({"a": members["a"], "b": members["b"][:120]}, 10, store=store, **keywords)
    grown, whole = dmp.join(members, 10, store=store, **keywords), dmp.join(members, 10, **keywords)
    np.testing.assert_allclose(grown.distance, whole.distance)
    assert grown.members == whole.members


def test_outages_are_no_discords_once_they_break_windows(data):
    taxi = pd.read_csv(data / "files/nyc_taxi.csv", parse_dates=["timestamp"], index_col=0)["value"]
    starts = np.arange(500, 10_000, 1200)
    kept = ~np.isin(
        np.arange(len(taxi)), np.concatenate([at + np.arange(6 + 3 * n) for n, at in enumerate(starts)])
    )
    splices = np.flatnonzero(np.diff(np.flatnonzero(kept)) > 1)

    def at_splices(profile):
        return sum(
            ((splices >= found.row) & (splices < found.row + 47)).any() for found in profile.discords(10)
        )

    with pytest.warns(dmp.DataWarning, match='gaps="break"'):
        assert at_splices(dmp.join(taxi[kept], "1d")) >= 5
    assert at_splices(dmp.join(taxi[kept], "1d", gaps="break")) == 0


def test_many_lost_windows_get_a_warning():
    series = dated()[np.arange(300) % 20 > 0]
    with pytest.warns(dmp.DataWarning, match=r"126 of the 276 windows \(46%\) span a gap"):
        dmp.join(series, 10, gaps="break")
    assert np.isfinite(dmp.join(series, 10, gaps="1h").distance).all()
    with pytest.warns(dmp.DataWarning, match="member 'b' has fewer points than the window"):
        assert dmp.join({"a": walk(50), "b": walk(5)}, 10).members["b"] == slice(50, 50)


def test_masks_are_in_the_zone_of_the_series_and_the_second_series_has_its_own():
    series = dated(tz="Europe/Berlin")
    profile = dmp.join(
        series, 4, against=walk(80), mask=[("2025-03-02", "2025-03-03")], against_mask=[(10, 70)]
    )
    assert np.flatnonzero(profile.index < 0).tolist() == list(range(45, 96))
    assert not ((profile.index > 6) & (profile.index < 70)).any()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"across": True}, "needs a collection"),
        ({"gaps": "brake"}, "gaps must be"),
        ({"gaps": "break", "series": walk(50)}, "has none; name them with time="),
        ({"fill": -1}, "fill must be"),
        ({"mask": [True, False]}, "mask has 2 values"),
        ({"mask": np.arange(300)}, "True or False for each point"),
        ({"mask": [(9, 5)]}, "is empty"),
        ({"mask": [(400, 500)]}, "starts after"),
        ({"mask": [("soon", "later")]}, "not a date"),
        ({"against_mask": [(1, 2)]}, "needs against="),
        ({"series": {"a": walk(50), "b": walk(50)}, "across": True, "history": 20}, "history forbids"),
        ({"series": {"a": walk(50), "b": walk(50, 2)}}, "columns change"),
        ({"series": fleet(), "by": "unit"}, "no column 'unit'"),
        ({"series": fleet().replace({"b": None}), "by": "machine"}, "names no member at point 0"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(dmp.InputError, match=message):
        dmp.join(**{"series": dated(), "window": 10} | keywords)


def clock(rate, points=4000, unit="ns", jitter=0):
    seconds = np.arange(points) / rate + np.random.default_rng(0).uniform(-jitter, jitter, points)
    return pd.Series(walk(points), (pd.Timestamp("2025-01-01") + pd.to_timedelta(seconds, "s")).floor(unit))


@pytest.mark.parametrize(
    ("series", "window", "points"),
    [
        (clock(64, unit="ms"), "2s", 128),
        (clock(64, unit="ms"), "1s", 64),
        (clock(360, unit="ms"), "5s", 1800),
        (clock(800, unit="ms"), "1s", 800),
        (clock(1 / 1800, unit="s", jitter=2), "1d", 48),
        (clock(1 / 1800, unit="s", jitter=2), "1D", 48),
        (dated(), "2 hours 20 min", 5),
        (pd.Series(walk(500), pd.to_timedelta(np.arange(500), "s")), "1min", 60),
    ],
)
def test_durations_on_real_clocks(series, window, points):
    assert dmp.plan(series, window).window == points


def test_durations_and_dates_stand_for_points_and_rows(store):
    series = dated()
    timed = dmp.join(series, "5h", exclusion="3h", history="2d", fill="1h")
    assert timed.parameters == dmp.join(series, 10, exclusion=6, history=96, fill=2).parameters
    assert timed.motifs(3, separation="10h") == timed.motifs(3, separation=20)
    assert timed.discords(3, separation=pd.Timedelta("1D")) == timed.discords(3, separation=48)
    labels = np.arange(300)
    assert timed.classify(labels, rows=("2025-03-02", "2025-03-03")).tolist() == timed.index[48:96].tolist()
    assert dmp.scan(series, ["1d", "5h"])["1d"].window == 48
    assert dmp.plan(walk(1000), "1s", time=(None, "360Hz")).window == 360
    elapsed = pd.Series(walk(500), pd.to_timedelta(np.arange(500), "s"))
    dmp.join(elapsed, "1min", store=store).plot()
    (found,) = dmp.open(store).discords(1)
    assert found.time == pd.Timedelta(found.row, "s")


@pytest.mark.parametrize(
    "point", [lambda frame, at: frame.iloc[at], lambda frame, at: frame.iloc[at].to_dict()]
)
@pytest.mark.parametrize("index", [pd.RangeIndex(30), pd.date_range("2025", periods=30)])
def test_a_row_is_one_point_of_a_stream(point, index):
    frame, stream = pd.DataFrame(walk(30, 2), index, ["a", "b"]), dmp.Stream(5)
    for at in range(30):
        stream.append(point(frame[["b", "a"]] if at % 2 else frame, at))
    assert stream.profile.columns == ("a", "b")
    Oracle(frame, 5).check(stream.profile.distance, stream.profile.index)


def test_columns_and_include_follow_one_rule():
    frame = pd.DataFrame(walk(60, 2), columns=["flow", "heat"])
    assert dmp.join(frame, 8, columns=["HEAT", "FLOW"], include="FLOW").parameters["include"] == [1]
