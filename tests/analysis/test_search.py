from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from distributed import get_task_stream
from hypothesis import given, settings
from hypothesis import strategies as st

import dmp
from dmp.analysis.spacing import Scored, Spacing
from dmp.kernels.rules import Rules
from dmp.kernels.sliding import Query, Stretch
from tests.analysis.naive import greedy
from tests.hostile import hostile
from tests.oracle import Oracle
from tests.support import walk


def distances(query, series, **keywords):
    return Oracle(query, len(query), against=series, **keywords).by_dimension(0).mean(axis=1)


def assert_greedy(found, true, count, separation):
    """Each match has its true distance and is the best left, whichever way rounding has broken ties."""
    left = true.copy()
    for match in found:
        assert match.distance == pytest.approx(
            left[match.row], rel=1e-9, abs=1e-10 * min(1, true[true < np.inf].max())
        )
        assert match.distance <= left.min() * (1 + 1e-9) + 1e-10 * min(1, true[true < np.inf].max())
        left[max(match.row - separation + 1, 0) : match.row + separation] = np.inf
    assert len(found) == count or np.isinf(left).all()


@pytest.fixture
def small_blocks():
    with patch("dmp.kernels.sliding.STRETCH_VALUES", 1), patch("dmp.api.search.TASK_VALUES", 1000):
        yield


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    scores=st.lists(st.integers(0, 9), min_size=1, max_size=80),
    count=st.integers(0, 30),
    separation=st.integers(1, 7),
    block=st.integers(1, 40),
)
def test_blocks_sifted_apart_give_the_greedy_choice(scores, count, separation, block):
    spacing, found, scores = Spacing(count, separation), Scored.none(), np.array(scores, float)
    for start in range(0, len(scores), block):
        rows = range(start, min(start + block, len(scores)))
        found = spacing.merge(found, spacing.sift(Scored(np.array(rows), scores[rows]), rows))
    assert spacing.choose(found).row.tolist() == greedy(scores, count, separation)


@pytest.mark.parametrize("normalize", [True, False])
def test_the_bounds_hold_on_hostile_series(normalize):
    for seed in range(60):
        random = np.random.default_rng(seed)
        series, window = hostile(random, 900), int(random.choice([3, 8, 50, 130]))
        query = np.nan_to_num(series[random.integers(700) :][:window], nan=0, posinf=0, neginf=0)
        rules = Rules(window, None, normalize=normalize)
        lower, upper = Stretch(series, rules).bounds(Query(query, rules))
        true = distances(query, series, normalize=normalize) ** 2
        known = np.isfinite(true)
        assert np.array_equal(known, np.isfinite(lower))
        assert ((lower <= true * (1 + 1e-13)) & (true * (1 - 1e-13) <= upper)).all(), seed


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("keywords", [{}, {"normalize": False}, {"flat": "missing"}])
@pytest.mark.filterwarnings("ignore:.* rows are not searched")
def test_hostile_series_give_brute_force(keywords):
    for seed in range(30):
        random = np.random.default_rng(seed)
        series, window = hostile(random, 2500, [None, None, 3][seed % 3]), int(random.choice([3, 16, 70]))
        start, count, separation = random.integers([0, 1, 1], [2400, 12, 2 * window])
        query = series[start : start + window]
        if np.isinf((true := distances(query, series, **keywords))[start]):
            query = walk(*query.shape, seed=seed)
            true = distances(query, series, **keywords)
        found = dmp.search(query, series, count, separation=separation, **keywords)
        assert_greedy(found, true, count, separation)


def test_a_wide_separation_costs_no_more():
    """Each of a million rows is near all the others, which would take 10¹² steps to mark one by one."""
    rows = np.arange(10**6)
    assert len(Spacing(2, 10**6).sift(Scored(rows, np.zeros(10**6)), range(10**6)).row) == 10**6


@pytest.mark.usefixtures("small_blocks")
def test_every_match_within_a_distance():
    series, query = walk(4000), walk(20, seed=1)
    found = dmp.search(query, series, None, max_distance=4)
    assert len(found) > 50
    assert [match.row for match in found] == greedy(distances(query, series), None, 20, limit=4)


def test_a_flat_query_in_float32_noise():
    series = np.random.default_rng(0).normal(size=5000).astype(np.float32)
    series[2000:2500] = 3
    best, second = dmp.search(np.ones(500), series, 2)
    assert (best.row, best.distance, second.distance) == (2000, 0, np.sqrt(500))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("row", [0, 2950])
def test_the_best_match_may_be_the_first_or_last_window(row):
    series = walk(3000)
    assert dmp.search(series[row : row + 50], series, 1) == [dmp.Match(row, 0, 0.0, None, None, None)]


def test_an_offset_and_a_spike_hide_no_match():
    series = np.random.default_rng(0).normal(size=3000) + 1e9
    series[1000] = 1e21
    query = series[1001:1061] - 1e9
    found = dmp.search(query, series, 5)
    assert found[0].row == 1001
    assert_greedy(found, distances(query, series), 5, 60)


def test_a_distance_has_the_bits_of_a_joins():
    series, query = walk(600), walk(40, seed=1)
    profile = dmp.join(series, 40, against=query)
    assert all(match.distance == profile.distance[match.row] for match in dmp.search(query, series))


def test_tables_are_matched_by_name_and_give_times():
    times = pd.date_range("2024-03-31", periods=500, freq="min", tz="Europe/Berlin")
    table = pd.DataFrame(walk(500, 3), times, ["a", "b", "c"])
    (match,) = dmp.search(table[["c", "b", "a"]][100:130], table, 1, columns=["a", "c"])
    assert match == dmp.Match(100, 0, 0.0, times[100], times[100], ("a", "c"))
    assert dmp.search(table["b"].to_numpy()[7:40], table, 1, columns="b")[0].time == times[7]
    with pytest.raises(dmp.InputError, match="The query has the columns"):
        dmp.search(table[["c", "b"]][:30], table, columns=["a", "c"])


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("in_file", [True, False])
def test_a_long_series_is_searched_on_the_cluster(client, tmp_path, in_file):
    series, query = walk(6000), walk(30, seed=1)
    np.save(tmp_path / "series.npy", series)
    with get_task_stream(client) as stream:
        found = dmp.search(query, tmp_path / "series.npy" if in_file else series, client=client)
    assert sum("search-block" in str(task["key"]) for task in stream.data) == 6
    assert [match.row for match in found] == greedy(distances(query, series), 10, 30)


@pytest.mark.parametrize(
    ("query", "series", "keywords", "problem"),
    [
        ([1, np.nan, 2], walk(50), {}, "NaN"),
        ([1, 2], walk(50), {}, "at least 3"),
        (walk(60), walk(50), {}, "comes second"),
        (walk(9, 2), walk(50), {}, "same dimensions"),
        ([1, 1, 1], walk(50), {"flat": "missing"}, "is flat"),
        (walk(9), 1e200 * walk(50), {}, "magnitude in the series"),
        (walk(9), 1e-200 * walk(50), {}, "magnitude in the series"),
        (1e200 * walk(9), walk(50), {}, "magnitude in the query"),
        (walk(9), walk(50), {"count": 2.5}, "count must"),
        (walk(9), walk(50), {"max_distance": -1}, "max_distance must"),
        (walk(9), walk(50), {"separation": 0}, "separation must"),
    ],
)
def test_bad_input_is_refused(query, series, keywords, problem):
    with pytest.raises(dmp.InputError, match=problem):
        dmp.search(query, series, **keywords)


def planted(places, seed=0):
    random = np.random.default_rng(seed)
    series, shape = random.normal(size=1500), 3 * np.sin(np.linspace(0, 7, 50) ** 1.5)
    for place in places:
        series[place : place + 50] = shape + random.normal(0, 0.1, 50)
    return series


def test_a_motif_has_all_its_occurrences(store):
    places = [0, 300, 610, 900, 1450]
    profile = dmp.join(planted(places), 50, store=store, time=(0, 10))
    (motif,) = profile.motifs(1)
    found = profile.occurrences(motif)
    assert sorted(match.row for match in found) == places
    assert [(match.row, match.distance) for match in found[:2]] == [
        (motif.row, 0),
        (motif.neighbor, motif.distance),
    ]
    assert all((match.time, match.neighbor_time) == (10 * match.row, motif.time) for match in found)
    assert profile.occurrences(motif, 3) == found[:3]
    wide = profile.occurrences(motif, max_distance=9, separation=20)
    assert [match.row for match in wide] == greedy(
        Oracle(planted(places), 50).by_dimension(motif.row)[:, 0], None, 20, 9
    )
    for bad in (motif.row, replace(motif, row=1451), replace(motif, dimensions=("x",))):
        with pytest.raises(dmp.InputError, match="The motif"):
            profile.occurrences(bad)


def test_occurrences_of_an_ab_join_lie_in_the_first_series():
    profile = dmp.join(planted([200, 700, 1200]), 50, against=planted([30], seed=1)[:100])
    (motif,) = profile.motifs(1)
    assert sorted((match.row, match.neighbor) for match in profile.occurrences(motif)) == [
        (200, 30),
        (700, 30),
        (1200, 30),
    ]


def test_exact_copies_at_any_scale_are_all_occurrences():
    series = np.random.default_rng(0).normal(size=600)
    series[200:230], series[400:430] = series[50:80], 0.3 * series[50:80] + 7
    profile = dmp.join(series, 30)
    assert sorted(match.row for match in profile.occurrences(profile.motifs(1)[0])) == [50, 200, 400]
