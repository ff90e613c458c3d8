"""Discords of an approximate profile, which is made here by spoiling an exact one."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

import dmp
from dmp.analysis import discords, verify
from tests.hostile import hostile
from tests.oracle import Oracle
from tests.support import walk


def degraded(joined, oracle, random, wrong, lost):
    """Give a share of the rows a random partner at its true distance, and another share none."""
    distance, neighbor = (part.copy() for part in joined.profile(0, joined.rows))
    for row in np.flatnonzero(random.random(joined.rows) < wrong):
        true = oracle.row(row)[:, 0]
        if len(partners := np.flatnonzero(true < np.inf)):
            neighbor[row] = random.choice(partners)
            distance[row] = true[neighbor[row]]
    unmatched = random.random(joined.rows) < lost
    distance[unmatched], neighbor[unmatched] = np.inf, -1
    return replace(
        joined, approximate=True, profile=lambda start, stop: (distance[start:stop], neighbor[start:stop])
    )


def gappy(seed):
    series = walk(700, seed=seed)
    series[100:140], series[[300, 520]], series[600] = 2, np.nan, 1e12
    return series


@pytest.fixture(autouse=True)
def small_blocks():
    with patch("dmp.analysis.sliding.STRETCH_VALUES", 1), patch("dmp.analysis.joined.BLOCK_VALUES", 256):
        yield


@pytest.mark.parametrize(("wrong", "lost"), [(0, 0), (0.05, 0.01), (1, 0.3), (0, 1)])
@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"flat": "missing"},
        {"exclusion": 400},
        {"history": 60},
        {"against": gappy(5)[:560], "flat": "missing"},
    ],
)
def test_they_are_those_of_the_exact_profile(brute_force, keywords, wrong, lost):
    # Flat windows cap many rows at one distance, where rounding alone would order them.
    series = gappy(0)[:599] if "flat" in keywords else gappy(0)[150:599]
    exact, random = brute_force(series, 16, **keywords), np.random.default_rng(0)
    approximate = degraded(exact, Oracle(series, 16, **keywords), random, wrong, lost)
    for count, separation in [(6, None), (4, 3), (0, None)]:
        found, expected = (discords(each, count, separation=separation) for each in (approximate, exact))
        assert [each[:2] for each in found] == [each[:2] for each in expected]
        assert [each.distance for each in found] == pytest.approx(
            [each.distance for each in expected], rel=1e-12
        )


@pytest.mark.parametrize("seed", range(12))
def test_on_hostile_series_each_is_the_farthest_left(brute_force, seed):
    random = np.random.default_rng(seed)
    series, flat = hostile(random, 500), ["match", "missing"][seed % 2]
    exact, oracle = brute_force(series, 12, flat=flat), Oracle(series, 12, flat=flat)
    left = exact.profile(0, exact.rows)[0][:, 0].copy()
    left[np.isinf(left) | [len(set(series[row : row + 12])) == 1 for row in range(exact.rows)]] = -1
    found = discords(degraded(exact, oracle, random, 0.3, 0.1), 5)
    for row, neighbor, distance, _ in found:
        assert [oracle.row(row)[neighbor, 0], left[row], left.max()] == pytest.approx(
            [distance] * 3, abs=1e-9
        )
        left[max(row - 11, 0) : row + 12] = -1
    assert len(found) == 5 or left.max() < 0


def test_a_series_with_no_partners_is_not_searched_row_by_row(brute_force):
    joined = replace(brute_force(walk(300), 16, against=np.full(50, np.nan)), approximate=True)
    with patch.object(verify, "Query", wraps=verify.Query) as query:
        assert discords(joined, 3) == []
    assert not query.called


def test_a_verified_row_spares_those_around_it(brute_force):
    series = np.sin(np.arange(1500) / 8) + np.random.default_rng(0).normal(0, 0.02, 1500)
    series[700:710] += 1
    exact = brute_force(series, 50)
    approximate = degraded(exact, None, np.random.default_rng(0), wrong=0, lost=1)
    with patch.object(verify, "Query", wraps=verify.Query) as query:
        assert discords(approximate, 1)[0][:2] == discords(exact, 1)[0][:2]
    assert query.call_count < exact.rows / 20


def test_a_profile_by_trees_has_the_exact_discords_and_its_recall():
    series = walk(6000)
    rough, exact = dmp.join(series, 32, engine=dmp.Trees(iterations=1)), dmp.join(series, 32)
    assert (rough.distance > exact.distance).any()
    assert rough.discords(5) == exact.discords(5)
    assert f"recall {rough.recall:.1%}" in repr(rough)
    assert exact.recall is None
