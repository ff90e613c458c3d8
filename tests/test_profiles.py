"""What a profile offers, the same from memory and from a store, and what a join warns of."""

import pickle

import numpy as np
import pandas as pd
import pytest

import dmp
from tests.oracle import Oracle
from tests.support import walk

TIMES = pd.date_range("2024-03-30", periods=200, freq="30min", tz="Europe/Berlin", unit="ns")


@pytest.fixture(params=["memory", "store"])
def join(request, store):
    where = store if request.param == "store" else None
    return lambda *args, **options: dmp.join(*args, **options, store=where, engine=dmp.Exact(tile=64))


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_arrays_are_read_only_numpy(join):
    profile = join(walk(200), 10)
    assert (type(profile.distance), profile.distance.dtype, profile.index.dtype) == (np.ndarray, "f8", "i8")
    assert (profile.rows, profile.window, profile.columns, profile.complete) == (191, 10, None, True)
    with pytest.raises(ValueError, match="read-only"):
        profile.index[0] = 0
    with pytest.raises(AttributeError, match="sides=True"):
        _ = profile.left_index
    assert np.array_equal(pickle.loads(pickle.dumps(profile)).index, profile.index)


def test_one_column_keeps_its_axis(join):
    assert join(walk(200, 1), 10).distance.shape == (191, 1)


def test_matches_and_frames_carry_the_times(join):
    series = noise(200)
    series[150:160] = series[20:30]
    profile = join(pd.Series(series, TIMES), "5h")
    (motif,) = profile.motifs(1)
    assert (motif.row, motif.neighbor, motif.distance, motif.dimensions) == (20, 150, 0, None)
    assert (motif.time, str(motif.time.tz)) == (TIMES[20], "Europe/Berlin")
    assert profile.discords(1)[0].row == profile.distance.argmax()
    frame = profile.to_pandas()
    assert frame.index.equals(TIMES[:191])
    assert np.array_equal(frame["index"], profile.index)
    assert profile.to_xarray().row_time[20] == TIMES[20].to_datetime64()


def test_subspaces_are_named(join):
    values = noise(200, 3)
    values[150:170, [0, 2]] = values[20:40, [0, 2]]
    profile = join(pd.DataFrame(values, columns=list("xyz")), 20)
    assert profile.subspace(20, 1) == ("x", "z")
    assert [(match.row, match.dimensions) for match in profile.motifs(1)] == [(20, ("x", "z"))]
    assert profile.discords(1, dimensions=1)[0].row == profile.distance[:, 0].argmax()
    assert np.array_equal(profile.to_xarray().series.sel(dimension="y"), values[:, 1])


def test_include_takes_names_and_positions(join):
    frame = pd.DataFrame(walk(100, 3), columns=list("xyz"))
    profile = join(frame, 10, include=["z", 0])
    Oracle(frame, 10, include=[2, 0]).check(profile.distance, profile.index)
    assert profile.subspace(5, 0) == ("z",)


def test_the_choice_of_columns_holds_for_a_second_series_that_has_any():
    frame = pd.DataFrame(walk(100, 2), columns=["x", "y"]).assign(t=np.arange(100))
    for against in (frame, frame[["y", "x"]], frame["y"].to_numpy()):
        assert not dmp.join(frame, 10, against=against, columns="y", time="t").distance.any()


def test_further_axes_are_levels_of_the_frames_columns(join):
    profile = join(walk(100, 2), 10, neighbors=3, sides=True)
    frame = profile.to_pandas()
    assert frame.columns.names == ["array", "subspace_size", "neighbor"]
    assert np.array_equal(frame["index", 2, 1], profile.index[:, 1, 1])
    assert np.array_equal(frame["left_distance"], profile.left_distance)


@pytest.mark.parametrize(
    "rows", [5, -1, slice(60, 64), slice(None, 64, 7), slice(63, 2, -5), slice(9, 9), [3, 1]]
)
def test_part_of_a_stored_profile_is_read_alone(store, rows, monkeypatch):
    monkeypatch.setattr("dmp.api.export.LAZY_CHUNK_BYTES", 0)
    expected = dmp.join(walk(200, 2), 10, store=store, engine=dmp.Exact(tile=64)).distance
    (store / "distance/c/1/0").unlink()
    lazy = dmp.open(store).to_xarray().distance
    assert np.array_equal(lazy[rows, 1].to_numpy(), expected[rows, 1])


def test_flat_neighbours_are_warned_of_at_the_callers_line_every_time(join):
    series = noise(300)
    series[100:150] = 0
    for _ in range(2):
        with pytest.warns(dmp.DataWarning, match='flat="missing"') as caught:
            profile = join(series, 30)
        assert [warning.filename for warning in caught] == [__file__]
    flat = np.arange(100, 121)
    capped = np.isin(profile.index, flat).sum() - len(flat)
    assert f" {capped} rows" in str(caught[0].message)


def test_flat_windows_that_cap_nothing_are_not_warned_of():
    # The one varying window has a varying neighbour, at the very distance that a flat one would have.
    assert dmp.join([1, 1, 2], 3, against=[1, 2, 2]).distance[0] == pytest.approx(np.sqrt(3))
    assert dmp.join(np.zeros(20), 4, against=noise(20)).distance[0] == 2


@pytest.mark.parametrize(
    ("series", "options", "cause"),
    [
        (walk(10), {}, "exclusion=2 apart"),
        (walk(50), {"history": 2}, "history=2"),
        (np.full(50, np.nan), {}, "NaN"),
        (np.zeros(50), {"flat": "missing"}, "flat"),
    ],
)
def test_a_profile_with_no_match_says_why(join, series, options, cause):
    with pytest.warns(dmp.DataWarning, match=f"No window has a match.*{cause}"):
        assert (join(series, 8, **options).index == -1).all()


def test_constant_dimensions_are_named(join):
    frame = pd.DataFrame({"x": walk(100), "stuck": 3.0})
    frame.loc[7, "stuck"] = np.nan
    with pytest.warns(dmp.DataWarning) as caught:
        join(frame, 10)
    assert "Dimension 'stuck' is constant" in str(caught[0].message)
