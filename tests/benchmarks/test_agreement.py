from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import agreement, brute
from benchmarks.workloads import Workload, walk
from tests.oracle import Oracle

WINDOW = 8


def messy(dimensions):
    series = walk(90, dimensions) + 1e6
    series[20:32] = series[60:70] = 0.1
    series.flat[45], series.flat[80] = np.nan, np.inf
    return series


def profile_of(workload, rank=0):
    """The `rank`-th nearest of each row, with its true distance."""
    truth = np.array([brute.distances(workload, row) for row in range(workload.rows)])
    return SimpleNamespace(distance=np.sort(truth, axis=1)[:, rank], index=truth.argsort(axis=1)[:, rank])


@pytest.fixture(
    params=[(None, {}), (3, {}), (None, {"normalize": False})], ids=["one dimension", "three", "raw distance"]
)
def workload(request):
    dimensions, options = request.param
    return Workload("Walk", walk(90, dimensions), WINDOW, options=options)


@pytest.mark.parametrize("dimensions", [None, 3])
@pytest.mark.parametrize("options", [{}, {"flat": "missing"}, {"normalize": False}, {"exclusion": 0}])
@pytest.mark.parametrize("ab_join", [False, True])
def test_brute_force_matches_the_oracle(dimensions, options, ab_join):
    against = messy(dimensions)[::-1] if ab_join else None
    workload = Workload("Messy", messy(dimensions), WINDOW, against, options)
    oracle = Oracle(workload.series, WINDOW, against=against, **options)
    for row in range(workload.rows):
        np.testing.assert_allclose(brute.distances(workload, row), oracle.row(row), rtol=1e-10, atol=1e-10)


def test_right_answers_agree(workload):
    profile = profile_of(workload)
    assert agreement.compare(workload, profile, "peer", profile.distance[30:50], 30) == "peer agrees"


@pytest.mark.parametrize("error", [0.05, -0.05, np.nan])
def test_a_wrong_peer_is_named(workload, error):
    profile = profile_of(workload)
    theirs = profile.distance.copy()
    theirs[[5, 40]] += error
    verdict = agreement.compare(workload, profile, "peer", theirs)
    assert verdict == "peer differs on 2 rows, and is wrong on the 2 checked"


def test_one_missed_neighbor_fails(workload):
    right, ours, second = profile_of(workload), profile_of(workload), profile_of(workload, rank=1)
    ours.distance[40], ours.index[40] = second.distance[40], second.index[40]
    with pytest.raises(agreement.WrongAnswerError, match=r"row 40 .* the nearest is"):
        agreement.compare(workload, ours, "peer", right.distance)


def test_a_lower_precision_may_miss_neighbors_but_not_misreport_them(workload):
    ours = profile_of(workload, rank=1)
    agreement.verify_sample(workload, ours, exact=False)
    ours.distance *= 1 - 1e-6
    with pytest.raises(agreement.WrongAnswerError, match="for pairs at"):
        agreement.verify_sample(workload, ours, exact=False)


def test_share_near_counts_rows_and_refuses_a_profile_below_the_true_one(workload):
    nearest = profile_of(workload).distance
    worse = nearest.copy()
    worse[:10] += 0.1
    assert agreement.share_near(workload, worse, nearest, 1e-5) == pytest.approx(1 - 10 / workload.rows)
    with pytest.raises(agreement.WrongAnswerError, match="nearer pair"):
        agreement.share_near(workload, nearest, worse, 1e-5)
