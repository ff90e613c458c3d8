"""The answers contract, on inputs that have broken other matrix-profile tools."""

import math
import warnings

import dask
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dmp
from tests.hostile import hostile
from tests.oracle import Oracle
from tests.support import assert_same_bits, walk


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.fixture(params=[None, 97], ids=["one tile", "many tiles"])
def join(request):
    """Join, and check every row against brute force."""

    def checked(series, window, **options):
        profile = dmp.join(series, window, engine=dmp.Exact(tile=request.param), **options)
        Oracle(series, window, **options).check(profile.distance, profile.index)
        return profile

    return checked


def capped():
    return pytest.warns(dmp.DataWarning, match='flat="missing"')


class TestFlats:
    def test_two_that_exclude_each_other(self, join):
        with capped():
            profile = join([*np.arange(10.0) % 2 + noise(10) / 100, 5, 5, 5, 5], 3)
        assert profile.distance[-2:].tolist() == [math.sqrt(3)] * 2

    def test_in_an_ab_join(self, join):
        assert join([0] * 5 + [1], 5, against=[0] * 20 + [1] * 5).distance.tolist() == [0, 0]

    def test_nothing_else(self, join):
        assert not join(np.zeros(500), 10).distance.any()

    def test_integer_plateaus(self, join):
        with capped():
            profile = join(np.repeat([1, 2, 1], [15, 5, 10]), 3)
        assert np.flatnonzero(profile.distance).tolist() == [13, 14, 18, 19]
        assert profile.distance[[13, 14, 18, 19]] == pytest.approx(math.sqrt(3))

    def test_a_zero_filled_gap(self, join):
        series = noise(600)
        series[200:300] = 0
        with capped():
            assert join(series, 50).distance.max() == math.sqrt(50)
        profile = join(series, 50, flat="missing")
        assert np.flatnonzero(profile.index < 0).tolist() == list(range(200, 251))

    def test_a_long_stretch_in_a_periodic_series(self, join):
        series = np.sin(np.arange(700) * 2 * np.pi / 24)
        series[240:480] = 0
        with capped():
            assert not join(series, 24).distance[240:457].any()

    def test_all_neighbours_are_distinct(self, join):
        profile = join(np.zeros(7), 4, against=np.zeros(30), neighbors=10)
        assert profile.index.tolist() == [list(range(10))] * 4
        assert not profile.distance.any()


class TestMissingValues:
    def test_an_infinity_between_two_copies(self, join):
        profile = join([1, 3, 2, np.inf, 1, 3, 2], 3)
        assert profile.distance.tolist() == [0, np.inf, np.inf, np.inf, 0]
        assert profile.index.tolist() == [4, -1, -1, -1, 0]

    @pytest.mark.parametrize("normalize", [True, False])
    def test_only_windows_that_touch_one_are_lost(self, join, normalize):
        series = noise(500)
        series[[0, 96, 97, 250, 499]] = np.nan, np.inf, -np.inf, np.nan, np.inf
        touched = np.convolve(~np.isfinite(series), np.ones(12), "valid") > 0
        assert np.array_equal(join(series, 12, normalize=normalize).index < 0, touched)

    def test_each_dimension_has_its_own(self, join):
        frame = pd.DataFrame({"a": noise(300), "stuck": 7.0, "c": noise(300, seed=1)})
        frame.loc[150, "c"] = np.nan
        with pytest.warns(dmp.DataWarning, match="'stuck' is constant"):
            profile = join(frame, 10)
        assert np.isfinite(profile.distance[:, :2]).all()
        assert np.flatnonzero(profile.index[:, 2] < 0).tolist() == list(range(141, 151))


class TestMagnitudes:
    def test_a_copy_among_tiny_values(self, join):
        series = 5e-6 + 1e-8 * noise(400)
        series[300:340] = series[50:90]
        assert not join(series, 20).distance[300:321].any()

    def test_one_pattern_at_two_scales(self, join):
        series, pattern = noise(500), noise(40, seed=1)
        series[100:140], series[350:390] = pattern * 0.001, pattern * 1000
        profile = join(series, 40)
        assert profile.index[100] == 350
        assert profile.distance[100] < 1e-13

    @pytest.mark.parametrize("scale", [1e-100, 1e-12, 1e100])
    def test_scale_changes_nothing(self, join, scale):
        expected, profile = join(walk(400), 20), join(walk(400) * scale, 20)
        assert np.array_equal(profile.index, expected.index)
        assert profile.distance == pytest.approx(expected.distance, rel=1e-11)

    @pytest.mark.parametrize("options", [{}, {"normalize": False}])
    @pytest.mark.parametrize("shape", [(), (2,)])
    @pytest.mark.parametrize("case", ["offset", "spike", "quiet after loud", "both extremes"])
    def test_rounding_leaves_no_trace(self, join, case, shape, options):
        series = noise(600, *shape)
        series[:200] *= {"quiet after loud": 1e4, "both extremes": 1e100}.get(case, 1)
        series[200:] *= {"quiet after loud": 1e-4, "both extremes": 1e-100}.get(case, 1)
        series[100] += 1e12 * (case == "spike")
        join(series + 1e9 * (case == "offset"), 25, **options)

    def test_raw_distance_to_itself_on_an_offset(self, join):
        series = 1e6 + noise(300)
        assert not join(series, 16, against=series, normalize=False).distance.any()


class TestShapes:
    def test_a_ramp_keeps_out_of_the_zone(self, join):
        profile = join(np.arange(8), 4)
        assert not profile.distance.any()
        assert (abs(profile.index - np.arange(5)) > 1).all()

    def test_no_pair_outside_the_zone(self, join):
        with pytest.warns(dmp.DataWarning, match="exclusion=2"):
            assert join(noise(10), 8).index.tolist() == [-1] * 3

    def test_an_ab_join_both_ways(self, join):
        short, long = noise(150), noise(550, seed=1)
        assert join(short, 30, against=long).distance.shape == (121,)
        assert join(long, 30, against=short).distance.shape == (521,)

    def test_a_frame_with_few_rows(self, join):
        assert join(pd.DataFrame(noise(10, 3), columns=list("abc")), 5).distance.shape == (6, 3)

    def test_more_neighbours_than_partners(self, join):
        assert (join(noise(12), 8, neighbors=4).index >= 0).sum(axis=1).tolist() == [2, 1, 0, 1, 2]

    @pytest.mark.parametrize("window", [0, 2.5, True])
    def test_a_window_that_is_no_count(self, window):
        with pytest.raises(dmp.InputError, match="window"):
            dmp.join(noise(50), window)


INTEGERS = np.random.default_rng(0).choice([-32768, -32767, -5, 32766, 32767], 200).astype(np.int16)


@pytest.mark.parametrize(
    "series",
    [
        INTEGERS,
        pd.Series(INTEGERS, index=np.arange(200)[::-1] * 3 + 7),
        pl.Series(INTEGERS),
        np.broadcast_to(INTEGERS.astype(float), (200,)),
        INTEGERS.astype(float).repeat(3)[::3],
        INTEGERS.astype(">f8"),
        np.ma.masked_where(np.arange(200) == 90, INTEGERS),
    ],
    ids=["int16", "pandas", "polars", "read-only", "strided", "big-endian", "masked"],
)
def test_any_container_gives_the_float64_result(series):
    profile = dmp.join(series, 16)
    Oracle(np.ma.filled(np.ma.asarray(series).astype(float), np.nan), 16).check(
        profile.distance, profile.index
    )
    assert np.array_equal(np.asarray(series), INTEGERS)


def test_three_motifs_asked_of_two_planted():
    series = noise(2000)
    series[1000:1050], series[1700:1750] = series[100:150], series[400:450] + noise(50, seed=1) / 100
    profile = dmp.join(series, 50)
    assert [{m.row, m.neighbor} for m in profile.motifs(3, max_distance=2)] == [{100, 1000}, {400, 1700}]
    starts = sorted(start for m in profile.motifs(3) for start in (m.row, m.neighbor))
    assert len(starts) == 6
    assert np.diff(starts).min() >= 50


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32))
def test_hostile_series_across_tile_borders(seed):
    rng = np.random.default_rng(seed)
    window, dimensions = int(rng.integers(3, 30)), rng.choice([None, None, 3])
    series = hostile(rng, rng.integers(30, 160), dimensions)
    options = {"neighbors": int(rng.choice([1, 3])), "normalize": bool(rng.random() < 0.7)}
    if rng.random() < 0.3:
        options["against"] = hostile(rng, rng.integers(30, 160), dimensions)
    else:
        options |= {"exclusion": int(rng.integers(0, 30)), "history": rng.choice([None, 31, 75])}
    sides, engine = "against" not in options, dmp.Exact(tile=rng.integers(15, 70))
    with warnings.catch_warnings(action="ignore", category=dmp.DataWarning):
        profile = dmp.join(series, window, sides=sides, engine=engine, **options)
    oracle, rows = Oracle(series, window, **options), rng.permutation(profile.rows)[:50]
    oracle.check(profile.distance, profile.index, rows=rows)
    if sides:
        oracle.check(profile.left_distance, profile.left_index, rows=rows, side="left")
        oracle.check(profile.right_distance, profile.right_index, rows=rows, side="right")


@pytest.mark.parametrize("shape", [(), (2,)])
def test_ties_fall_the_same_way_on_any_workers(shape, client):
    series, engine = np.random.default_rng(0).integers(0, 2, (1500, *shape)), dmp.Exact(tile=400)
    with dask.config.set(num_workers=1):
        expected = dmp.join(series, 16, neighbors=2, engine=engine)
    with dask.config.set(num_workers=5):
        assert_same_bits(dmp.join(series, 16, neighbors=2, engine=engine), expected)
    assert_same_bits(dmp.join(series, 16, neighbors=2, engine=engine, client=client), expected)


def test_the_profile_that_scamp_publishes(data):
    profile = dmp.join(data / "expected/scamp_randomwalk8K.txt", 100, exclusion=24)
    assert np.array_equal(profile.index, np.loadtxt(data / "expected/scamp_mpi_randomwalk8K_w100.txt"))
    assert abs(profile.distance - np.loadtxt(data / "expected/scamp_mp_randomwalk8K_w100.txt")).max() < 1e-11


@pytest.mark.filterwarnings("ignore::dmp.DataWarning")
@pytest.mark.parametrize(
    ("name", "points", "window"),
    [
        ("long/ecg_7m.npy", 40_000, 256),
        ("long/household_power_2m.npy", 40_000, 60),
        ("files/earthquake_precision_test100K.txt", 95_001, 100),
        ("multi/smd_machine-2-1.npy", 2500, 100),
    ],
)
def test_real_series(data, name, points, window):
    series = (np.load if name.endswith(".npy") else np.loadtxt)(data / name)[:points]
    profile = dmp.join(series, window)
    rows = np.random.default_rng(0).integers(0, profile.rows, 20)
    Oracle(series, window).check(profile.distance, profile.index, rows=rows)
