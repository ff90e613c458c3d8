"""What is kept of a series and of its distance matrix, against brute force."""

import numpy as np
import pandas as pd
import pytest

import dmp
from dmp.kernels.rules import Rules
from dmp.model.layout import Layout, SeriesMetadata
from dmp.model.memory import MemoryArrays
from dmp.plot import pooling, subject
from dmp.plot.extremes import Extremes
from dmp.plot.pooling import PooledMatrix
from dmp.plot.subject import Subject
from dmp.plot.timeline import Timeline
from tests.oracle import Oracle
from tests.support import walk


@pytest.mark.parametrize("seed", range(30))
def test_a_trace_is_the_least_and_greatest_point_of_each_bin_however_it_is_cut(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(random.integers(2, 400), 2))
    values[random.random(values.shape) < 0.3] = random.choice([np.nan, np.inf, -np.inf])
    span, bins = range(*sorted(random.choice(len(values) + 1, 2, replace=False))), random.integers(1, 60)
    extremes = Extremes(span, bins, 2)
    cuts = np.unique([0, len(values), *random.integers(len(values), size=6)])
    for k in random.permutation(len(cuts) - 1):
        extremes.add(cuts[k], values[cuts[k] : cuts[k + 1]])

    assert len(extremes.starts) <= bins
    for column, line in enumerate(values.T):
        expected = {}
        for start in span[:: extremes.width]:
            inside = [
                at for at in range(start, min(start + extremes.width, span.stop)) if np.isfinite(line[at])
            ]
            ends = [pick(inside, key=line.__getitem__) for pick in (min, max) if inside]
            expected |= {at: line[at] for at in ends} or {start: np.nan}
        np.testing.assert_array_equal(extremes.trace(column), np.array(sorted(expected.items())).T)


def subject_of(series, window, against=None, time=None, zone=None, **rules):
    def metadata(values, times=None):
        dtype = None if times is None else str(times.dtype)
        return SeriesMetadata(len(values), values[0].size, values.ndim, None, dtype, zone)

    layout = Layout(
        metadata(series, time), None if against is None else metadata(against), window, 1, False, 64
    )
    arrays = MemoryArrays({"series": series, "against": against, "time": time})
    return Subject(Rules(window, 2 if against is None else None, **rules), layout, arrays)


def awkward(*shape):
    series = walk(*shape) + 1e6
    series[20:32], series[60] = 5, np.nan
    return series


def brute_matrix(pool, series, size, **options):
    oracle = Oracle(series, 8, **options)
    every = np.array([oracle.row(row)[:, size - 1] for row in range(len(series) - 7)])
    every = every[: pool.rows.stop, : pool.columns.stop]
    return every, np.minimum.reduceat(np.minimum.reduceat(every, pool.starts(0)), pool.starts(1), axis=1)


@pytest.mark.parametrize(
    ("series", "size", "options"),
    [
        (awkward(130), 1, {}),
        (awkward(130), 1, {"history": 30, "flat": "missing"}),
        (awkward(130), 1, {"normalize": False}),
        (awkward(130), 1, {"against": walk(40, seed=1)}),
        (awkward(130, 3), 2, {"include": (2,)}),
        (awkward(130, 3), 1, {"worst_first": True}),
    ],
)
def test_a_short_series_has_the_least_distance_of_each_cell(series, size, options, monkeypatch):
    monkeypatch.setattr(pooling, "CELLS", 17)
    monkeypatch.setattr(pooling, "BATCH", 1000)
    pool = PooledMatrix(subject_of(series, 8, **options), range(9, 120), size)
    pool.add_sample()
    assert pool.is_exact
    np.testing.assert_allclose(pool.least, brute_matrix(pool, series, size, **options)[1], atol=1e-6)


def test_a_long_series_has_true_distances_and_all_the_pairs_of_its_profile(monkeypatch):
    monkeypatch.setattr(pooling, "CELLS", 10)
    monkeypatch.setattr(pooling, "MAX_DISTANCES", 30**2)
    series = walk(307)
    profile, pool = dmp.join(series, 8), PooledMatrix(subject_of(series, 8), range(300), 1)
    pool.add_nearest(range(300), profile.distance, profile.index)
    pool.add_sample()
    every, least = brute_matrix(pool, series, 1)
    assert not pool.is_exact
    for row, column in np.ndindex(10, 10):
        assert abs(every[30 * row :][:30, 30 * column :][:, :30] - pool.least[row, column]).min() < 1e-6
    np.testing.assert_allclose(pool.least.min(axis=1), least.min(axis=1), atol=1e-6)


def test_chunks_cover_a_span_and_begin_where_stored_ones_do(monkeypatch):
    monkeypatch.setattr(subject, "CHUNK_VALUES", 32)
    assert list(subject_of(walk(9), 3).chunks(range(5, 20), 3)) == [range(5, 8), range(8, 16), range(16, 20)]


def timeline_of(time, zone=None):
    return Timeline(subject_of(walk(len(time)), 3, time=time, zone=zone), "series", np.arange(len(time)))


def test_dates_are_those_of_the_zones_clocks_even_through_autumn():
    utc = pd.date_range("2024-10-20", "2024-11-03", freq="10min")
    timeline = timeline_of(utc.to_numpy(), "Europe/Berlin")
    x = timeline.x(np.arange(len(utc)))
    assert (np.diff(x) >= 0).all()
    assert list(pd.to_datetime(x[[0, -1]], unit="ms").hour) == [2, 1]
    assert timeline.label == "time (Europe/Berlin)"


@pytest.mark.parametrize(
    "time", [np.arange(50.0)[::-1], np.zeros(50), np.full(50, np.nan), np.arange(50) % 25]
)
def test_times_that_make_no_axis_give_way_to_rows(time):
    timeline = timeline_of(time)
    assert (timeline.label, timeline.x([7]).tolist()) == ("row", [7])


def test_an_image_follows_a_gap_in_time_and_loses_no_peak():
    timeline = timeline_of(np.r_[np.arange(50), np.arange(50) + 950.0])
    for peak in range(20):
        image = np.eye(20)[[peak]]
        moved = timeline.evenly(image, np.arange(0, 100, 5), 100, np.fmax, axis=1)[0]
        assert np.nanmax(moved) == 1
        # The tenth bin holds the gap, and the nine on either side of it shrink to about one.
        assert (np.flatnonzero(moved == 1).mean() < 2) == (peak < 9)
        assert np.isnan(moved[3:18]).all()
