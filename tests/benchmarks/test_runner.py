import os
import subprocess
import sys

import pytest

from benchmarks import cases, report
from benchmarks.report import Result, Row

SUITES = cases.suites()
PAGE, TABLES = SUITES["exact"].page, SUITES["exact"].tables


@pytest.mark.parametrize(
    ("target", "met"),
    [({"at_least": 2}, "met"), ({"at_least": 3}, "**missed**"), ({"at_most": 2}, "**missed**"), ({}, "")],
)
def test_a_row_is_judged_by_its_target(target, met):
    assert Row("work", "", "", 2.5, **target).cells()[report.HEADER.index("Met")] == met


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


@pytest.mark.exhaustive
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
