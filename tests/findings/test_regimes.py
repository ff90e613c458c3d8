import pickle

import numpy as np
import pandas as pd
import pytest

import dmp
from tests.support import walk

T = np.arange(1500)


def noisy(*stretches):
    series = np.concatenate(stretches)
    return series + np.random.default_rng(0).normal(0, 0.05, len(series))


def starts(found):
    return [each.start for each in found[1:]]


@pytest.mark.parametrize(
    "stretches",
    [
        (np.sin(T / 5), T % 31 / 15.0, np.sin(T / 5)),
        (np.sin(T / 5), 3 * np.sin(T / 5), np.sin(T / 11)),
        (0.0 * T, 1 + 0.0 * T, np.random.default_rng(1).normal(1, 1, 1500)),
    ],
    ids=["shape", "amplitude and pace", "level and noise"],
)
def test_it_chooses_the_count(stretches):
    found = dmp.regimes(noisy(*stretches), time=("2025-01-01", "1s"))
    assert starts(found) == pytest.approx([1500, 3000], abs=40)
    assert (found[0].score, found[-1].stop, found.curve.shape) == (None, 4500, (4500,))
    for each in found[1:]:
        assert each.score == pytest.approx(found.curve[each.start], rel=0.05)
        assert each.score >= 1
        assert each.time == pd.Timestamp("2025-01-01") + pd.Timedelta(each.start, "s")


def test_count_limits_and_a_threshold_pads():
    series = noisy(np.sin(T / 5), T % 31 / 15.0, np.sin(T / 9))
    assert len(dmp.regimes(series, count=2)) == 2
    assert len(dmp.regimes(series, count=5)) == 3
    assert len(dmp.regimes(series, count=5, threshold=0)) == 5


def test_one_sensor_of_several_is_enough():
    frame = pd.DataFrame(
        {"a": noisy(np.sin(T / 5), T % 31 / 15.0), "b": 1e6 * noisy(np.sin(np.arange(3000) / 7))}
    )
    assert starts(dmp.regimes(frame.assign(dead=3.0))) == pytest.approx([1500], abs=40)


def test_it_follows_a_stream_as_far_back_as_its_history():
    stream = dmp.Stream(32, history=2500)
    stream.append(noisy(np.sin(T / 9), np.sin(T / 5)))
    assert starts(dmp.regimes(stream)) == pytest.approx([1500], abs=40)
    stream.append(noisy(T % 31 / 15.0))
    assert starts(dmp.regimes(stream)) == pytest.approx([3000], abs=40)


def test_refusals_and_a_constant_series():
    with pytest.raises(dmp.InputError, match="two regimes"):
        dmp.regimes(walk(40))
    with pytest.warns(dmp.DataWarning, match="constant"):
        assert len(dmp.regimes(np.ones(500))) == 1


def test_a_profile_gives_its_arc_curve():
    profile = dmp.join(noisy(np.sin(T / 5), T % 31 / 15.0), 30)
    found, rows = profile.regimes(2), np.arange(profile.rows)
    low, high = np.minimum(rows, profile.index), np.maximum(rows, profile.index)
    for row in (400, found[1].start, 2500):
        expected = 2 * (row + 1) * (profile.rows - row - 1) / profile.rows
        assert found.curve[row] == pytest.approx(min(((low <= row) & (row < high)).sum() / expected, 1))
    assert pickle.loads(pickle.dumps(found)) == found
