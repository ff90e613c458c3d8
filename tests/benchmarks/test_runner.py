import os
import subprocess
import sys

import pytest

from benchmarks import cases, report, timing
from benchmarks.report import Result, Row

SUITES = cases.suites()
PAGE, TABLES = SUITES["exact"].page, SUITES["exact"].tables


@pytest.mark.parametrize(
    ("target", "miss"),
    [
        ({"at_least": 2}, None),
        ({"at_least": 3}, "work: under 3 s"),
        ({"at_most": 2}, "work: over 2 s"),
        ({}, None),
    ],
)
def test_a_row_is_judged_by_its_target(target, miss):
    assert Row("work", "", "", 2.5, " s", **target).miss() == miss


@pytest.mark.parametrize(("peer_seconds", "turns"), [(1, 3), (25, 2), (100, 1)])
def test_a_slow_peer_runs_as_often_as_dmp_and_by_turns(monkeypatch, peer_seconds, turns):
    calls, seconds = [], {"dmp": 1, "peer": peer_seconds}
    monkeypatch.setattr(timing, "timed", lambda call: (seconds[name := call()] + 1 / len(calls), name))
    timings = timing.alternately(*(lambda name=name: calls.append(name) or name for name in seconds))
    assert calls == ["dmp", "peer"] * turns
    assert timings == [
        (1 + 1 / (2 * turns - 1), "dmp", turns),
        (peer_seconds + 1 / (2 * turns), "peer", turns),
    ]


def test_saved_results_rewrite_only_their_own_blocks(tmp_path):
    name = TABLES["latency"][0]
    report.save(tmp_path / "results.json", {name: Result("An abacus", [Row("Counting", "", "", 7.0, " s")])})
    empty = report.render(PAGE.read_text("utf-8"), TABLES, {})
    filled = report.render(empty, TABLES, report.load(tmp_path / "results.json"))
    assert "| Counting |  |  | 7 s |" in filled
    assert "- An abacus" in filled
    assert report.render(filled, TABLES, {}) == empty


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_the_page_shows_the_saved_results(suite):
    page = suite.page.read_text("utf-8")
    assert report.render(page, suite.tables, report.load(suite.results)) == page


@pytest.mark.skipif(sys.platform != "linux", reason="the runner pins cores as Linux does")
def test_a_shrunken_run_prints_its_rows_and_saves_nothing():
    before = PAGE.read_bytes()
    run = subprocess.run(
        [sys.executable, "-m", "benchmarks", "plan", "ecg", "--shrink", "64"],
        cwd=cases.FOLDER.parent,
        env=os.environ | {"DMP_DATA": ""},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "| `dmp.plan`" in run.stdout
    assert "ecg: skipped" in run.stdout
    assert PAGE.read_bytes() == before
