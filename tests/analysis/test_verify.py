"""Discords of an approximate profile, which is made here by spoiling an exact one."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

import dmp
from dmp.analysis import discords, scanner, verify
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


@pytest.fixture
def only_scans():
    """A short series would be joined at once."""
    with (
        patch("dmp.kernels.sliding.STRETCH_VALUES", 1),
        patch("dmp.analysis.joined.BLOCK_VALUES", 256),
        patch.object(verify, "SCAN_SHARE", 1e9),
    ):
        yield


@pytest.mark.usefixtures("only_scans")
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


@pytest.mark.usefixtures("only_scans")
@pytest.mark.parametrize("seed", range(12))
def test_on_hostile_series_each_is_the_farthest_left(brute_force, seed):
    random = np.random.default_rng(seed)
    series, flat = hostile(random, 500), ["match", "missing"][seed % 2]
    exact, oracle = brute_force(series, 12, flat=flat), Oracle(series, 12, flat=flat)
    left = exact.profile(0, exact.rows)[0][:, 0].copy()
    left[np.isinf(left) | [len(set(series[row : row + 12])) == 1 for row in range(exact.rows)]] = -1
    # The budget is none, runs out part-way, or is endless.
    with patch.object(verify, "SCAN_SHARE", [0, 30, 1e9][seed % 3]):
        found = discords(replace(degraded(exact, oracle, random, 0.3, 0.1), tile=200), 5)
    for row, neighbor, distance, _ in found:
        assert [oracle.row(row)[neighbor, 0], left[row], left.max()] == pytest.approx(
            [distance] * 3, abs=1e-9
        )
        left[max(row - 11, 0) : row + 12] = -1
    assert len(found) == 5 or left.max() < 0


@pytest.mark.usefixtures("only_scans")
def test_a_series_with_no_partners_is_not_searched_row_by_row(brute_force):
    joined = replace(brute_force(walk(300), 16, against=np.full(50, np.nan)), approximate=True)
    with patch.object(scanner, "Query", wraps=scanner.Query) as query:
        assert discords(joined, 3) == []
    assert not query.called


@pytest.mark.usefixtures("only_scans")
def test_a_verified_row_spares_those_around_it(brute_force):
    series = np.sin(np.arange(1500) / 8) + np.random.default_rng(0).normal(0, 0.02, 1500)
    series[700:710] += 1
    exact = brute_force(series, 50)
    approximate = degraded(exact, None, np.random.default_rng(0), wrong=0, lost=1)
    with patch.object(scanner, "Query", wraps=scanner.Query) as query:
        assert discords(approximate, 1)[0][:2] == discords(exact, 1)[0][:2]
    assert 0 < query.call_count < exact.rows / 20


def test_a_profile_by_trees_has_the_exact_discords_and_its_recall():
    series = walk(6000)
    rough, exact = dmp.join(series, 32, engine=dmp.Trees(iterations=1)), dmp.join(series, 32)
    assert (rough.distance > exact.distance).any()
    assert rough.discords(5) == exact.discords(5)
    assert f"recall {rough.recall:.1%}" in repr(rough)
    assert exact.recall is None


TIME = np.arange(12_000)
SHAPES = {
    "decays": np.exp(-(TIME % 1000) / 5),
    "sine": np.sin(TIME * np.pi / 25),
    "slow sine": np.sin(TIME / 3000),
    "sawtooth": TIME % 700 * 0.1,
    "constant stretches": np.where(TIME % 3000 < 2400, 0, walk(len(TIME))),
    "noise": np.random.default_rng(0).normal(size=len(TIME)),
    "ramp": TIME * 1.0,
}


@pytest.mark.filterwarnings("ignore::dmp.DataWarning")
@pytest.mark.parametrize("against", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_after_trees_they_cost_no_more_than_the_exact_join(counted, shape, against):
    series, keywords = (
        SHAPES[shape],
        {"against": SHAPES[shape][:5000] + (TIME[:5000] % 7 == 0)} if against else {},
    )
    rough = dmp.join(series, 64, engine=dmp.Trees(iterations=1), **keywords)
    exact = dmp.join(series, 64, **keywords)
    for count in (5, 100):
        with counted(exact) as cost:
            found = rough.discords(count)
        assert cost() <= 1.2
        expected = exact.discords(count)
        assert [each.row for each in found] == [each.row for each in expected]
        assert [each.distance for each in found] == pytest.approx(
            [each.distance for each in expected], abs=1e-9
        )


def test_scans_that_do_not_end_soon_give_way_to_one_join(counted):
    series = np.random.default_rng(0).normal(size=70_000)
    rough = dmp.join(series, 64, engine=dmp.Trees(iterations=1))
    with patch.object(verify, "RUNNERS_UP", 0), counted(rough) as cost:
        found = rough.discords(3)
    assert 1.001 < cost() <= 1.2
    assert found == dmp.join(series, 64).discords(3)


def test_where_only_rounding_ranks_the_rows_they_are_the_exact_join_s():
    series = SHAPES["decays"][:5000]
    with patch.object(verify, "SCAN_SHARE", 1e9):
        found = dmp.join(series, 64, engine=dmp.Trees(iterations=3)).discords(5)
    assert found == dmp.join(series, 64).discords(5)
    assert 0 < found[0].distance < 1e-9


def test_the_discords_of_a_long_recording_need_no_join(counted, data):
    rough = dmp.join(np.load(data / "long/mitbih_100_mlii.npy"), 256, engine=dmp.Trees(iterations=1))
    with counted(rough) as cost:
        assert len(rough.discords()) == 10
    assert cost() < 0.05
