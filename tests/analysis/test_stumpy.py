"""Agreement with the answers that record_stumpy.py saved."""

import numpy as np
import pytest

import dmp
from tests.analysis.record_stumpy import RECORDED, WINDOW

# STUMPY keeps matches more than its exclusion zone apart.
SEPARATION = WINDOW // 4 + 1


@pytest.fixture(scope="module")
def stumpy():
    with np.load(RECORDED) as recorded:
        return dict(recorded)


@pytest.fixture(scope="module")
def profile(stumpy):
    return dmp.join(stumpy["series"], WINDOW, sides=True)


def assert_same(matches, theirs):
    assert [match.row for match in matches] == theirs[:, 1].tolist()
    assert [match.distance for match in matches] == pytest.approx(theirs[:, 0].tolist(), abs=1e-6)


@pytest.mark.parametrize(("name", "normalize"), [("matches", True), ("raw_matches", False)])
def test_search(stumpy, name, normalize):
    query = stumpy["other"][:WINDOW]
    assert_same(dmp.search(query, stumpy["series"], separation=SEPARATION, normalize=normalize), stumpy[name])


def test_occurrences(stumpy, profile):
    found = profile.occurrences(profile.motifs(1)[0], max_distance=1.7, separation=SEPARATION)
    assert len(found) > 2
    assert_same(found, stumpy["occurrences"])


def test_regimes(stumpy, profile):
    later = profile.regimes(3)[1:]
    assert [regime.start for regime in later] == stumpy["cuts"].tolist()
    assert [regime.crossings for regime in later] == pytest.approx(stumpy["crossings"].tolist())
    assert [regime.start for regime in later] == pytest.approx(stumpy["fitted_cuts"].tolist(), abs=WINDOW)


def test_chains(stumpy, profile):
    assert list(profile.chains(1)[0].rows) == stumpy["chain"].tolist()


def test_mpdist(stumpy):
    ours = [dmp.mpdist(stumpy["series"], stumpy["other"], WINDOW, fraction=share) for share in (0.05, 0.5)]
    assert ours == pytest.approx(stumpy["mpdist"].tolist(), abs=1e-9)
