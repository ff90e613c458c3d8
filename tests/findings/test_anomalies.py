import numpy as np
import pandas as pd
import pytest

import dmp
from dmp.analysis.scoring import distances
from dmp.analysis.scoring.views import View
from tests.findings.series import events_hit, overlaps, plant
from tests.oracle import Oracle
from tests.support import walk

CLEAN = {
    "noise": lambda random, n: random.normal(size=n),
    "sine": lambda random, n: np.sin(np.arange(n) / random.uniform(3, 40)),
    "noisy sine": lambda random, n: np.sin(np.arange(n) / random.uniform(3, 40)) + random.normal(0, 0.1, n),
    "walk": lambda random, n: random.normal(size=n).cumsum(),
}


@pytest.mark.parametrize("kind", CLEAN)
@pytest.mark.parametrize("points", [300, 4000])
def test_a_clean_series_has_no_anomaly_and_no_cut(kind, points):
    series = CLEAN[kind](np.random.default_rng(points), points)
    found = dmp.anomalies(series)
    assert found == []
    assert found.curve.shape == (points,)
    assert [(each.start, each.stop) for each in dmp.regimes(series)] == [(0, points)]


def test_distances_to_samples_and_packed_rows_are_those_of_brute_force():
    series, view = walk(400), View("change", 2, 8, 4)
    series[[50, 200, 201]], gaps = np.nan, np.zeros(400)
    gaps[[100, 300]] = 3, 9
    block, means = view.block(series, gaps), series.reshape(-1, 2).mean(axis=1)
    means[150] = np.nan
    steps, chosen = np.diff(means, prepend=np.nan), block.valid[:, 0] & (np.arange(193) % 30 < 12)
    oracle = Oracle(steps, 8, against=steps[::-1], normalize=False)
    rows, partners = (
        distances.packed(block, chosen),
        block._replace(values=block.values[::-1], valid=block.valid[::-1]),
    )
    found = distances.nearest(rows, partners, view.rules)[rows.valid[:, 0]]
    np.testing.assert_allclose(found, [oracle.row(row).min() for row in np.flatnonzero(chosen)])


@pytest.mark.parametrize("has_reference", [False, True])
def test_faults_have_their_extent_kind_and_culprit_whatever_the_units(has_reference):
    frame = plant()
    frame.iloc[700:760, 2] += 3
    frame.iloc[2000:2003, 0] += 4e-3
    reference = plant(seed=1)[["heat", "power", "flow"]] if has_reference else None
    found = dmp.anomalies(frame, reference=reference)
    warm, spike = sorted(found, key=lambda each: each.start)
    assert (warm.dimensions, warm.kind, spike.dimensions) == (("heat",), "level", ("flow",))
    assert 660 < warm.start <= 700 < 760 <= warm.stop < 800
    assert 1950 < spike.start <= 2000 < 2003 <= spike.stop < 2050
    assert (warm.time, warm.score) == (frame.index[warm.start], found.curve[warm.start : warm.stop].max())
    assert found.columns == ("flow", "power", "heat")
    assert found.to_pandas()["score"].is_monotonic_decreasing
    scale = pd.Series({"flow": 1e9, "power": 1e-9, "heat": 3})
    rescaled = dmp.anomalies(frame * scale, reference=reference * scale if has_reference else None)
    np.testing.assert_allclose(rescaled.curve, found.curve, atol=1e-4)


def test_a_broken_relation_blames_both_sensors():
    random = np.random.default_rng(0)
    frame = plant(4000).assign(
        flow=(load := random.normal(size=4000)), power=3 * load + random.normal(0, 0.2, 4000)
    )
    frame.iloc[1500:1600, 1] *= -1
    (found,) = dmp.anomalies(frame)
    assert (found.kind, set(found.dimensions)) == ("relation", {"flow", "power"})
    assert overlaps(found, 1500, 1600)


def test_a_fault_that_comes_twice_and_a_quiet_one_beside_loud_stretches():
    series = plant(6000)["flow"].to_numpy().copy()
    series[1000:1040] = series[4000:4040] = 1e-3 * np.sin(np.arange(40))
    assert sorted(each.start // 100 for each in dmp.anomalies(series)) == [9, 39]
    turns, random = np.arange(12_000) / 6, np.random.default_rng(0)
    series = np.sin(turns) + random.normal(0, 0.02, 12_000)
    series[9500:9540] = np.sin(2 * turns[9500:9540])
    (found, *_) = dmp.anomalies(series * 10 ** (2 * np.cos((np.arange(12_000) - 9000) / 160)))
    assert overlaps(found, 9500, 9540)
    assert found.kind == "shape"


def test_a_dead_sensor_gaps_seams_and_masks_are_no_anomalies():
    frame = plant(4000).assign(dead=5.0)
    frame.iloc[3000:3010, 0] = -999
    frame.iloc[100:130, 1] = np.nan
    kept = frame.drop(frame.index[[*range(1000, 1030), *range(2000, 2085), 2500]])
    with pytest.warns(dmp.DataWarning, match="left out: 'dead'"):
        assert dmp.anomalies(kept, mask=kept["flow"] == -999) == []
    assert dmp.anomalies(kept["flow"][:2500], gaps="ignore")
    fleet = {name: plant(500 + 17 * name, name)["flow"] for name in range(8)}
    fleet[5].iloc[200:220] = 0
    assert [each.member for each in dmp.anomalies(fleet)] == [5]


def test_a_sensor_that_first_moves_after_its_reference_is_blamed():
    frame = plant().assign(valve=2.0)
    frame.iloc[900:950, 3] = 2.1
    assert [each.dimensions for each in dmp.anomalies(frame, reference=plant(seed=1).assign(valve=2.0))] == [
        ("valve",)
    ]


def test_count_never_pads_unless_the_threshold_says_so():
    series = plant()["heat"].copy()
    series.iloc[500] += 9
    assert len(dmp.anomalies(series, count=5)) == 1
    padded = dmp.anomalies(series, "20min", count=5, threshold=0)
    assert ([each.score > 1 for each in padded], padded.windows) == ([True] + [False] * 4, (20,))
    spans = sorted((each.start, each.stop) for each in padded)
    assert all(spans[at][1] < spans[at + 1][0] for at in range(4))


@pytest.mark.slow
@pytest.mark.parametrize("has_reference", [False, True])
def test_what_a_sample_lacks_is_sought_in_the_whole(monkeypatch, has_reference, client):
    monkeypatch.setattr(distances, "STRETCH_ROWS", 20)
    monkeypatch.setattr("dmp.api.compute.MIN_TASK_PAIRS", 10**6)
    monkeypatch.setattr("dmp.api.compute.MIN_TREE_PAIRS", 10**6)
    usual, series = np.random.default_rng(0).normal(size=(2, 16_000))
    for each in (usual, series):
        each[1080::2000] += 30
    series[5555] -= 30
    found = dmp.anomalies(series, 16, reference=usual if has_reference else None, client=client)
    assert overlaps(found[0], 5555, 5556)
    assert found.curve[5555] > 8 > 2 > found.curve[1080::2000].max()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"series": walk(30)}, "it takes 48"),
        ({"window": 1000}, "it takes 6,000"),
        ({"reference": walk(500)}, "3 sensors, but the reference has 1"),
        ({"reference": plant().rename(columns={"heat": "cold"})}, "no column 'heat'"),
        ({"threshold": -1}, "threshold must be"),
        ({"reference_mask": [(0, 5)]}, "needs reference="),
        ({"series": walk(3, 500)}, "time is axis 0"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(dmp.InputError, match=message):
        dmp.anomalies(**{"series": plant()} | keywords)


@pytest.mark.filterwarnings("ignore:The times of")
@pytest.mark.parametrize(
    ("name", "top", "hit"), [("machine_temperature_system_failure.csv", 4, 3), ("nyc_taxi.csv", 10, 5)]
)
def test_labelled_events(data, name, top, hit):
    assert events_hit(dmp.anomalies(data / "files" / name, count=top), data, name) >= hit


def test_the_known_anomalies_of_a_pressure_a_heart_and_a_pump(data):
    assert overlaps(dmp.anomalies(next((data / "files").glob("135_UCR*")))[0], 4187, 4199)
    assert overlaps(
        dmp.anomalies(np.load(data / "long/mitbih_100_mlii.npy")[535_000:555_000])[0], 11_750, 11_850
    )
    pump = pd.read_csv(data / "files/skab_valve1_0.csv", sep=";").iloc[:, 1:9]
    found, other = (
        dmp.anomalies(each[400:], reference=each[:400])
        for each in (pump, pump.assign(Voltage=pump["Voltage"] * 1e6))
    )
    assert [each.dimensions for each in found] == [each.dimensions for each in other] != []
    assert "Voltage" not in found[0].dimensions


@pytest.mark.slow
def test_long_noise_gains_no_anomaly_from_its_long_views():
    assert dmp.anomalies(np.random.default_rng(0).normal(size=100_000)) == []


def test_a_daily_cycle_has_a_level():
    days = np.sin(np.arange(8 * 288) * np.pi / 144) + np.random.default_rng(0).normal(0, 0.05, 8 * 288)
    assert dmp.anomalies(days[-288:], reference=days[:-288]) == []
    assert dmp.anomalies(days[-288:] + 2, reference=days[:-288])[0].kind == "level"


def test_a_setpoint_with_a_missing_point_has_not_moved():
    usual, today = np.full((2, 4000), 0.1)
    today[[501, 2002]] = np.nan
    assert dmp.anomalies(today, reference=usual) == []


def test_a_sensor_that_has_gone_missing_is_told_of():
    with pytest.warns(dmp.DataWarning, match="left out: 'heat'"):
        dmp.anomalies(plant(500, 1).assign(heat=np.nan), reference=plant(1000))


@pytest.mark.parametrize("columns", [[2, 1, 0], 1])
def test_columns_choose_from_an_unnamed_reference_too(columns):
    assert dmp.anomalies(plant(500, 1).to_numpy(), reference=plant(2000).to_numpy(), columns=columns) == []
