"""Regimes, chains and labels, which follow a profile's indices."""

import json
import warnings
from collections import Counter
from itertools import takewhile
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import dmp
from tests.support import walk


@pytest.fixture(autouse=True)
def small_blocks():
    with patch("dmp.analysis.joined.BLOCK_VALUES", 128):
        yield


def three_regimes():
    time = np.arange(600)
    shapes = np.sin(time * np.pi / 10), time % 20 / 10, np.sign(np.sin(time * np.pi / 7 + 0.1))
    return np.concatenate(shapes) + np.random.default_rng(0).normal(0, 0.05, 1800)


def corrected_arc_curve(index):
    rows = np.flatnonzero(index >= 0)
    low, high = np.minimum(rows, index[rows]), np.maximum(rows, index[rows])
    curve = np.ones(len(index))
    for cut in range(len(index)):
        if expected := 2 * (rows <= cut).sum() * (rows > cut).sum() / len(rows):
            curve[cut] = ((low <= cut) & (cut < high)).sum() / expected
    return curve


@pytest.mark.parametrize("gap", [False, True])
def test_regimes_meet_in_the_lowest_valleys_of_the_corrected_arc_curve(gap):
    series = three_regimes()[300:1500]
    series[400:470] = np.nan if gap else series[400:470]
    profile = dmp.join(series, 10)
    assert_cuts_are_in_valleys(profile, 30)
    assert [regime.start for regime in profile.regimes(3)[1:]] == pytest.approx([300, 900], abs=10)


def assert_cuts_are_in_valleys(profile, count):
    curve, window, found = corrected_arc_curve(profile.index), profile.window, profile.regimes(count)[1:]
    cuts = [regime.start for regime in found]
    assert np.diff([0, *cuts, profile.rows - 1]).min() >= 5 * window
    assert [regime.crossings for regime in found] == pytest.approx(curve[cuts].tolist())

    def is_bottom(row):
        sides = (
            list(takewhile(lambda each: each >= curve[row], side)) for side in (curve[row::-1], curve[row:])
        )
        return all(curve[row] < 0.95 * max(side) for side in sides)

    for cut in cuts:
        assert curve[cut] < 1
        assert any(map(is_bottom, range(cut - window + 1, cut + window)))


@pytest.mark.parametrize("seed", range(20))
def test_no_cut_is_on_a_slope_and_blocks_change_nothing(seed):
    random = np.random.default_rng(seed)
    periods = random.uniform(5, 30, size=4)
    parts = [np.sin(np.arange(random.integers(20, 300)) * 2 * np.pi / period) for period in periods]
    series = np.concatenate(parts)
    profile = dmp.join(series + random.normal(0, random.choice([0.05, 0.5]), len(series)), 15)
    assert_cuts_are_in_valleys(profile, 10)
    found = profile.regimes(10)
    with patch("dmp.analysis.joined.BLOCK_VALUES", [2, 2**20][seed % 2]):
        assert profile.regimes(10) == found


def sine_then_noise(change, points, seed):
    return np.append(np.sin(np.arange(change) / 4), np.random.default_rng(seed).normal(size=points - change))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("step", [1, -1])
def test_a_change_within_a_margin_leaves_no_cut_at_its_edge(seed, step):
    assert len(dmp.join(sine_then_noise(200, 600, seed)[::step], 50).regimes(3)) == 1


@pytest.mark.parametrize("seed", range(5))
def test_a_change_just_past_a_margin_is_found(seed):
    _, noise = dmp.join(sine_then_noise(270, 600, seed), 50).regimes(3)
    assert 250 <= noise.start <= 275


@pytest.mark.parametrize("seed", range(5))
def test_no_cut_is_on_the_slope_of_another(seed):
    cuts = [regime.start for regime in dmp.join(sine_then_noise(1500, 4000, seed), 50).regimes(3)[1:]]
    assert [cut for cut in cuts if abs(cut - 1500) < 350] == pytest.approx([1500], abs=50)


def test_a_long_gap_between_two_regimes_is_one_cut():
    series = np.insert(three_regimes()[:1200], 600, np.full(500, np.nan))
    cuts = [regime.start for regime in dmp.join(series, 20).regimes(5)[1:]]
    assert [cut for cut in cuts if 500 < cut < 1200] == pytest.approx([600], abs=25)


def test_arcs_of_one_length_give_no_cut():
    assert len(dmp.join(np.arange(2000) ** 2.0, 30, normalize=False).regimes(4)) == 1


def test_most_changes_of_labelled_series_are_found(data):
    found = total = 0
    for name, facts in json.loads((data / "labelled/tssb/changes.json").read_text()).items():
        series, changes = np.loadtxt(data / f"labelled/tssb/{name}.txt.gz"), facts["changes"]
        with patch("dmp.analysis.joined.BLOCK_VALUES", 2**20), warnings.catch_warnings(action="ignore"):
            regimes = dmp.join(series, facts["window"]).regimes(len(changes) + 1)
        found += sum(any(abs(each.start - at) < len(series) / 100 for each in regimes) for at in changes)
        total += len(changes)
    assert found > total / 2


@pytest.mark.parametrize("keywords", [{}, {"history": 200}])
def test_regimes_cover_the_series_and_meet_where_it_changes(store, keywords):
    dmp.join(three_regimes(), 20, time=("2024-01-01", "1s"), store=store, **keywords)
    first, second, third = dmp.open(store).regimes(3)
    assert (first.start, first.stop, second.stop, third.stop) == (0, second.start, third.start, 1800)
    assert (second.start, third.start) == pytest.approx((600, 1200), abs=20)
    assert first.crossings is None
    assert second.time == pd.Timestamp("2024-01-01") + pd.Timedelta(seconds=second.start)
    assert [(only.start, only.stop) for only in dmp.open(store).regimes(1)] == [(0, 1800)]


@pytest.mark.filterwarnings("ignore:Flat windows")
@pytest.mark.parametrize("filler", [np.nan, 0])
def test_a_gap_or_a_stuck_sensor_is_no_regime(filler):
    series = three_regimes()[:1200]
    series[150:400] = filler
    assert dmp.join(series, 20).regimes(2)[1].start == pytest.approx(600, abs=20)


def naive_chains(profile, series, count, separation):
    left, right = profile.left_index, profile.right_index
    varies = [np.ptp(series[row : row + profile.window]) > 0 for row in range(profile.rows)]
    links = {i: int(j) for i, j in enumerate(right) if j >= 0 and left[j] == i and varies[i] and varies[j]}
    every = []
    for head in sorted(set(links) - set(links.values())):
        every.append([head])
        while every[-1][-1] in links:
            every[-1].append(links[every[-1][-1]])
    chosen = []
    for chain in sorted(every, key=len, reverse=True):
        if all(abs(i - j) >= separation for other in chosen for i in other for j in chain):
            chosen.append(tuple(chain))
    return chosen[:count]


@pytest.mark.filterwarnings("ignore:Flat windows")
@pytest.mark.parametrize(("count", "separation"), [(0, 1), (1, 1), (5, 1), (4, 12), (1000, 3)])
def test_chains_are_the_longest_runs_of_mutual_neighbours(count, separation):
    series = walk(800)
    series[300:340], series[500] = 1, np.nan
    profile = dmp.join(series, 12, sides=True)
    found = profile.chains(count, separation=separation)
    assert [chain.rows for chain in found] == naive_chains(profile, series, count, separation)


def test_a_drifting_pattern_is_a_chain(store):
    series, places = np.random.default_rng(0).normal(size=1200), range(40, 1200, 120)
    phase = np.linspace(0, 4 * np.pi, 40)
    for step, place in enumerate(places):
        series[place : place + 40] = 30 * (
            np.cos(step / 6) * np.sin(phase) + np.sin(step / 6) * np.sin(3 * phase)
        )
    (chain,) = dmp.join(series, 40, sides=True, time=(0, 2), store=store).chains(1)
    assert np.diff(chain.rows).tolist()[:9] == [120] * 9
    assert chain.times == tuple(2 * row for row in chain.rows)


@pytest.mark.parametrize("neighbors", [1, 4])
@pytest.mark.parametrize("kind", [int, str, object, float])
def test_a_label_is_the_vote_of_the_neighbours(neighbors, kind):
    series, known = walk(400), walk(300, seed=1)
    series[100] = np.nan
    labels = np.random.default_rng(0).integers(3, size=300).astype(kind)
    if kind is float:
        labels[::3] = np.nan
    profile = dmp.join(series, 10, against=known, neighbors=neighbors)
    expected = []
    for voters in profile.index.reshape(profile.rows, -1):
        votes = Counter(label for label in labels[voters[voters >= 0]].tolist() if label == label)
        expected.append(max(votes, key=votes.get, default=None))
    assert profile.classify(labels).tolist() == expected
    assert profile.classify(labels[:291], rows=slice(90, -20)).tolist() == expected[90:-20]
    assert profile.classify(labels, rows=(90, 999)).tolist() == expected[90:]


@pytest.mark.parametrize(
    "labels",
    [
        ["on", None] * 50,
        ["on", np.nan] * 50,
        pd.Series(["on", None] * 50, dtype="string"),
        pd.Series(["on", None] * 50, dtype="category"),
        pd.Series([True, None] * 50, dtype="boolean"),
        np.array(["2024-01-01", "NaT"] * 50, "datetime64[D]"),
        np.ma.masked_array(np.array(["on", "off"] * 50, object), [False, True] * 50),
    ],
)
def test_a_missing_label_has_no_vote(labels):
    profile = dmp.join(walk(200), 10, against=walk(100, seed=1), neighbors=3)
    predicted = profile.classify(labels)
    assert predicted.mask.tolist() == (profile.index % 2).all(axis=1).tolist()
    assert (predicted.compressed() == labels[0]).all()


def test_several_dimensions_use_one_column_of_the_profile():
    series = np.column_stack([three_regimes()[400:800], walk(400)])
    profile, labels = dmp.join(series, 20), np.arange(400)
    assert profile.classify(labels).tolist() == profile.index[:, 1].tolist()
    assert profile.classify(labels, dimensions=1).tolist() == profile.index[:, 0].tolist()
    curve = corrected_arc_curve(profile.index[:, 0])
    assert profile.regimes(2, dimensions=1)[1].start == 100 + curve[100:-100].argmin()


def test_what_a_profile_cannot_answer_is_refused():
    profile = dmp.join(walk(100), 10, against=walk(50, seed=1))
    for ask, problem in [
        (lambda: profile.regimes(2), "self-join"),
        (lambda: profile.chains(1), "sides=True"),
        (lambda: profile.classify(np.zeros(100)), "50 points or 41 windows of the second series"),
        (lambda: profile.classify(np.zeros(50), rows=slice(0, 9, 2)), "rows must"),
        (lambda: profile.classify(np.zeros(50), rows=3), "rows must"),
        (lambda: dmp.join(walk(100), 10).regimes(0), "count must"),
    ]:
        with pytest.raises(dmp.InputError, match=problem):
            ask()
