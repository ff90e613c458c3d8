"""Floors under the accuracy study, at a length that the shim runs in seconds."""

import pytest

from benchmarks.cuda import accuracy
from tests.cuda.joins import join


@pytest.fixture(scope="module")
def study(device):
    data = accuracy.planted(512)
    return data, join(device, data.series, accuracy.WINDOW)


@pytest.mark.parametrize(("precision", "recall"), [("fp32", 0.999), ("mixed", 0.98)])
def test_recall_in_64_dimensions(device, study, precision, recall):
    data, exact = study
    scores = accuracy.scores(data, join(device, data.series, accuracy.WINDOW, precision=precision), exact)
    assert scores.index_recall >= recall
    assert scores.motif_recall == 1
    assert scores.f_score > 0.99
    assert scores.relative_error < 1e-5


def test_the_scores_see_a_wrong_profile(study):
    data, exact = study
    wrong = exact._replace(distance=1.1 * exact.distance, neighbor=0 * exact.neighbor)
    error, *shares = accuracy.scores(data, wrong, exact)
    assert error == pytest.approx(0.1)
    assert max(shares) < 0.3
