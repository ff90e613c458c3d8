"""The examples run as written, and find what docs/guide/analysis.md says that they do."""

import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("data")


def run(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / name))


def test_one_known_failure_finds_the_others():
    assert len(run("find_events.py")["hits"]) == 4


def test_nearest_neighbours_find_freezes_that_the_majority_class_cannot(capsys):
    run("classify_gait.py")
    _, nearest, majority = capsys.readouterr().out.splitlines()
    assert "freeze 0.22, no freeze 0.89" in nearest
    assert "freeze 0.00, no freeze 0.98" in majority


def test_regimes_begin_within_a_window_of_each_change_of_lead():
    names = run("segment.py")
    assert [regime.start for regime in names["regimes"]] == pytest.approx(
        [0, 2500, 6500], abs=names["window"]
    )
