"""Families, weights, anchored chains and many queries."""

import numpy as np
import pytest
from scipy import signal

import dmp
from tests.analysis import naive
from tests.oracle import Oracle
from tests.support import walk


def test_planted_repeats_are_a_family_each_and_a_long_event_is_one():
    random = np.random.default_rng(0)
    series, places = random.normal(size=9000), [range(200, 9000, 1100), range(700, 6000, 1100)]
    for starts, length, noise in zip(places, (150, 50), (0.2, 0.9), strict=True):
        shape = 4 * random.normal(size=length)
        for start in starts:
            series[start : start + length] = shape + random.normal(0, noise, length)
    first, second = dmp.join(series, 50).families(2)
    for family, starts in zip((first, second), places, strict=True):
        assert np.diff(family.rows).tolist() == np.diff(starts).tolist()
        assert -25 <= family.rows[0] - starts[0] <= 125
        distances = Oracle(series[family.center :][:50], 50, against=series).row(0)[list(family.rows), 0]
        assert family.radius == pytest.approx(distances.max())


def test_a_family_has_nearly_every_heartbeat(data):
    series = np.load(data / "long/mitbih_100_mlii.npy")[480_000:600_000]
    (family,) = dmp.join(series, dmp.suggest_window(series)).families(1)
    assert 0.95 * 415 <= len(family.rows) <= 417


def test_one_repeating_earthquake_is_one_family(data):
    trace = np.load(data / "long/seismic_kw1.npy")[100_000:260_000].astype(float)
    filtered = signal.sosfiltfilt(signal.butter(4, (2, 15), "bandpass", fs=100, output="sos"), trace)
    profile = dmp.join(filtered, 400)
    first, *others = profile.families(3)
    near = [min(abs(np.subtract(first.rows, each.row))) < 1600 for each in profile.motifs(8)]
    assert sum(near) >= 6
    assert all(
        np.mean([min(abs(np.subtract(first.rows, row))) < 400 for row in each.rows]) == 0 for each in others
    )


@pytest.mark.parametrize("name", ["long/seismic_kw1.npy", "files/earthquake_precision_test100K.txt"])
def test_the_ringing_of_a_seismometer_is_no_period(data, name):
    with pytest.warns(dmp.DataWarning, match="a guess"):
        assert dmp.suggest_window(data / name) >= 64


@pytest.mark.filterwarnings("ignore:Flat windows")
@pytest.mark.parametrize("seed", range(6))
def test_weights_steer_the_choice_and_distances_stay_true(seed):
    random = np.random.default_rng(seed)
    series = walk(500, *[2] * (seed % 2), seed=seed)
    series[100:140] = 0
    profile, size = dmp.join(series, 16), {"dimensions": series.ndim}
    distance, index = (each.reshape(485, -1)[:, -1] for each in (profile.distance, profile.index))
    weights = random.choice([0, 0.3, 1], 485 // 5).repeat(5)
    is_flat = (np.arange(485) >= 100) & (np.arange(485) <= 124)
    expected = naive.greedy(np.where((weights > 0) & ~is_flat, -distance * weights, np.inf), 5, 16)
    assert [(each.row, each.distance) for each in profile.discords(5, weights=weights, **size)] == [
        (row, distance[row]) for row in expected
    ]
    both = np.minimum(weights, weights[index])
    counts = (both > 0) & ~is_flat & ~is_flat[index] & (abs(index - np.arange(485)) >= 16)
    best = np.where(counts, distance + (1 - both) * profile.distance.max(), np.inf).round(9).argmin()
    (motif,) = profile.motifs(1, weights=weights, **size)
    assert (motif.row, motif.neighbor, motif.distance) == (best, index[best], distance[best])
    assert profile.motifs(3, weights=np.ones(485)) == profile.motifs(3)
    for bad in (weights[1:], weights * 2, weights * np.nan):
        with pytest.raises(dmp.InputError, match="weights must"):
            profile.discords(weights=bad)


def test_a_chain_from_an_anchor_is_the_rest_of_its_chain():
    profile = dmp.join(walk(900), 16, sides=True, time=("2025-01-01", "1h"))
    (longest,) = profile.chains()
    assert len(longest.rows) > 3
    assert profile.chains(anchor=longest.rows[0]) == [longest]
    assert profile.chains(anchor=longest.times[2])[0].rows == longest.rows[2:]


def test_many_queries_give_what_each_does(monkeypatch):
    monkeypatch.setattr("dmp.api.search.TASK_VALUES", 300)
    series = walk(1530)
    queries = {"a": series[10:30], "b": walk(20, seed=1), "long": series[-45:]}
    found = dmp.search(queries, series, 4)
    for name, query in queries.items():
        distances = Oracle(query, len(query), against=series).row(0)[:, 0]
        assert [each.row for each in found[name]] == naive.greedy(distances, 4, len(query))
    with pytest.raises(dmp.InputError, match=r"In the query 'b'.*NaN"):
        dmp.search({"a": series[:9], "b": [1, np.nan, 2]}, series)
