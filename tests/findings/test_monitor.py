from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest

import dmp
from tests.findings.series import plant

REFERENCE = plant(1000, seed=1)


def faulty():
    frame = plant(2400)
    for start in (600, 1500):
        frame.iloc[start : start + 200, 2] += 3
    frame.iloc[2200, 0] = 9e-3
    return frame.drop(frame.index[300:330])


def undisturbed():
    return dmp.Monitor(REFERENCE).append(faulty())


def test_each_fault_has_one_prompt_alert_and_none_is_learnt():
    alerts = undisturbed()
    assert [each.dimensions for each in alerts] == [("heat",), ("heat",), ("flow",)]
    for alert, start in zip(alerts, (570, 1470, 2170), strict=True):
        assert start - 20 < alert.start <= start + 5 < alert.stop < start + 25
        assert (alert.time, alert.score > 1) == (faulty().index[alert.start], True)


@pytest.mark.parametrize("seed", range(3))
def test_alerts_do_not_depend_on_batches_or_reopenings(seed, store):
    frame, alerts = faulty(), []
    cuts = np.unique([0, *np.random.default_rng(seed).integers(0, 2370, 5), 570 + 4 * seed, 2370])
    for start, stop in pairwise(cuts):
        with dmp.Monitor(REFERENCE, store=store) as monitor:
            assert monitor.points == start
            alerts += monitor.append(frame[max(start - 5, 0) : stop], start=max(start - 5, 0))
    expected = undisturbed()
    assert [(each.start, each.stop, each.dimensions) for each in alerts] == [
        (each.start, each.stop, each.dimensions) for each in expected
    ]
    assert [each.score for each in alerts] == pytest.approx([each.score for each in expected])


def test_single_points_in_any_form_and_a_quiet_start():
    frame = plant(90).reset_index(drop=True)
    frame.iloc[70:, 2] += 9
    monitor, alerts = dmp.Monitor(REFERENCE), []
    for at in range(90):
        row = frame.iloc[at]
        alerts += monitor.append([row.to_numpy(), row, row[::-1].to_dict(), row.tolist()][at % 4])
    assert [(each.dimensions, 70 < each.stop < 85) for each in alerts] == [(("heat",), True)]
    with pytest.raises(dmp.InputError, match="3 sensors"):
        monitor.append(np.zeros((5, 2)))


def test_an_alert_that_was_never_taken_is_given_after_a_restart(store, tmp_path):
    faulty().to_csv(path := tmp_path / "plant.csv")
    with dmp.Monitor(REFERENCE, store=store) as monitor:
        alerts = monitor.feed(path, batch=500)
        first, second = next(alerts), next(alerts)
        alerts.close()
    with dmp.Monitor(REFERENCE, store=store) as monitor:
        rest = list(monitor.feed(path))
    assert [each.stop for each in (first, *rest)] == [each.stop for each in undisturbed()]
    assert rest[0].stop == second.stop


def test_another_reference_is_another_job(store):
    with dmp.Monitor(REFERENCE, store=store) as monitor:
        monitor.append(plant(50))
    with pytest.raises(dmp.StoreError, match="this reference"):
        dmp.Monitor(plant(1000, seed=2), store=store)
    with dmp.Monitor(plant(1000, seed=2), store=store, overwrite=True) as monitor:
        monitor.append(plant(20))
    with dmp.Monitor(plant(1000, seed=2), store=store) as monitor:
        assert monitor.points == 20


def test_points_at_another_rate_are_told_of():
    with dmp.Monitor(plant(500)) as monitor, pytest.warns(dmp.DataWarning, match="10 times as long"):
        monitor.append(plant(500, 1)[::10])


def test_alerts_that_were_not_taken_come_with_the_next_call(tmp_path):
    usual, live = np.random.default_rng(0).normal(size=(2, 700))
    live[[100, 500]] = 50
    np.savetxt(tmp_path / "live.txt", live)
    with dmp.Monitor(usual, 16) as monitor:
        with closing(monitor.feed(tmp_path / "live.txt")) as alerts:
            first = next(alerts)
        (second,) = monitor.append([])
    assert (first.stop // 100, second.stop // 100) == (1, 5)
