from unittest.mock import patch

import numpy as np
import pytest

import dmp
from tests.support import walk

TIME = np.arange(6000)
NOISE = np.random.default_rng(0).normal(size=6000)
WAVE = np.sin(TIME * 2 * np.pi / 75)


@pytest.mark.parametrize(
    "series",
    [
        WAVE,
        WAVE + NOISE,
        1e-12 * WAVE,
        1e130 * WAVE,
        WAVE + 1e9 + TIME,
        WAVE + np.sin(TIME * 2 * np.pi / 25),
        TIME % 75 == 0,
        np.where(NOISE > 1.5, np.nan, WAVE),
        np.where(TIME == 3000, 1e12, WAVE),
        10 * (TIME % 75 < 5) + 3 * NOISE.cumsum(),
        np.column_stack([np.ones(6000), WAVE, NOISE]),
    ],
)
def test_the_period_is_found(series):
    assert dmp.suggest_window(series) == pytest.approx(75, abs=2)


def test_a_few_periods_are_enough():
    assert dmp.suggest_window(WAVE[:330]) == pytest.approx(75, abs=2)


def test_a_short_period_is_repeated():
    assert dmp.suggest_window(TIME % 3) == 9


def test_a_long_series_is_sampled():
    with patch("dmp.analysis.period.SAMPLE_POINTS", 500):
        assert dmp.suggest_window(np.where(TIME < 2000, 0, WAVE)) == 75


@pytest.mark.parametrize("seed", range(5))
def test_a_series_with_no_period_gets_a_guess_and_a_warning(seed):
    for series in (walk(6000, seed=seed), np.diff(walk(6000, seed=seed))):
        with pytest.warns(dmp.DataWarning, match="No period"):
            assert 8 <= dmp.suggest_window(series) <= 400


@pytest.mark.parametrize("series", [np.ones(100), 0.1 * TIME, np.full(100, np.nan), WAVE[:20]])
def test_a_series_with_nothing_to_go_by_is_refused(series):
    with pytest.raises(dmp.InputError, match="The series"):
        dmp.suggest_window(series)


@pytest.mark.parametrize(("name", "period"), [("files/nyc_taxi.csv", 48), ("long/mitbih_100_mlii.npy", 286)])
def test_real_series_give_a_day_and_a_heartbeat(data, name, period):
    assert dmp.suggest_window(data / name) == pytest.approx(period, rel=0.05)
