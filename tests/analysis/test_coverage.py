"""An analysis that has to pass over many rows, since a dimension is missing there, says so."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import dmp
from dmp.cli import main

LOST = r"1,000 of the 2,951 rows are inf .* \(34%\), since dimension 'flow' is missing there; "


def sines(filler=np.nan, start=2000):
    values = np.sin(np.arange(3000)[:, None] / [8, 11, 5]) + np.random.default_rng(0).normal(
        0, 0.02, (3000, 3)
    )
    values[start:, 0] = filler
    values[2500:2510, 1] += 2
    return pd.DataFrame(values, columns=["flow", "heat", "load"])


@pytest.fixture(scope="module")
def profile():
    return dmp.join(sines(), 50, sides=True)


@pytest.mark.parametrize("name", ["motifs", "discords", "regimes", "chains", "plot"])
def test_it_warns_once_at_the_caller_s_line(profile, name):
    with pytest.warns(dmp.DataWarning, match=LOST + "ask for at most 2 with dimensions=") as caught:
        getattr(profile, name)(1, dimensions=3)
    assert [each.filename for each in caught] == [__file__]


def test_the_remedy_finds_the_bump_with_no_warning(profile):
    with pytest.warns(dmp.DataWarning, match=LOST):
        assert profile.discords(1)[0].row < 2000
    assert 2450 < profile.discords(1, dimensions=2)[0].row < 2510


def test_labels_and_occurrences_warn(profile):
    with pytest.warns(dmp.DataWarning, match=LOST):
        profile.classify(np.zeros(3000))
    with pytest.warns(dmp.DataWarning, match="1,000 of the 2,951 rows are not searched .*'flow'"):
        profile.occurrences(dmp.Match(0, 500, 1.0, None, None, ("heat", "flow")), 2)
    assert profile.occurrences(dmp.Match(0, 500, 1.0, None, None, ("load", "heat")), 2)


def test_a_search_and_mpdist_warn():
    with pytest.warns(dmp.DataWarning, match="1,000 of the 2,951 rows are not searched .*'flow'") as caught:
        dmp.search(sines()[:50], sines())
    assert [each.filename for each in caught] == [__file__]
    with (
        patch("dmp.api.search.TASK_VALUES", 1),
        pytest.warns(dmp.DataWarning, match="1,000 of the 2,951 rows"),
    ):
        dmp.search(sines()[:50], sines())
    with pytest.warns(dmp.DataWarning, match=LOST + "choose the others"):
        dmp.mpdist(sines(), sines()[:500], 50)


def test_the_command_line_and_the_page_say_it(tmp_path, store, capsys):
    sines().to_csv(tmp_path / "sines.csv", index=False)
    columns = [word for name in sines() for word in ("--column", name)]
    with pytest.raises(SystemExit):
        main(["join", str(tmp_path / "sines.csv"), "--window", "50", "--out", str(store), *columns])
    assert capsys.readouterr().err.count("'flow' is missing there; ask for at most 2 with --dimensions,") == 1
    with pytest.raises(SystemExit):
        main(["plot", str(store), "--panel", "profile", "--out", str(tmp_path / "page.html")])
    assert "1,000 of the 2,951 rows are inf" in capsys.readouterr().err
    assert "1,000 of the 2,951 rows are inf" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("keywords", [{"worst_first": True}, {"include": "flow"}])
def test_where_no_subspace_does_without_it_the_remedy_is_another_join(keywords):
    with pytest.warns(dmp.DataWarning, match=LOST + "choose the others with columns="):
        dmp.join(sines(), 50, **keywords).discords(1, dimensions=1)


def test_a_stuck_sensor_that_counts_as_missing_and_a_second_series_warn_too():
    with pytest.warns(dmp.DataWarning, match="'flow' is missing or flat"):
        dmp.join(sines(0.0), 50, flat="missing").discords()
    with pytest.warns(dmp.DataWarning, match="1,000 of the 2,951 windows of the second series"):
        dmp.join(sines()[:500], 50, against=sines()).discords()


def test_a_short_outage_or_one_of_every_sensor_does_not():
    silent = sines()
    silent[2000:] = np.nan
    for series in (sines(start=2950), silent):
        assert len(dmp.join(series, 50).discords()) == 10


@pytest.mark.parametrize("seed", range(12))
def test_it_counts_the_rows_that_are_inf(seed):
    random = np.random.default_rng(seed)
    series = np.where(random.random((300, 4)) < 0.02, np.nan, random.normal(size=(300, 4)))
    keywords = {"include": [None, [2], [3, 0]][seed % 3], "worst_first": seed % 2 == 1}
    profile, size = dmp.join(series, 10, **keywords), int(random.integers(3, 5))
    has_data = [np.isfinite(series[row : row + 10]).all(axis=0).any() for row in range(profile.rows)]
    lost = (np.isinf(profile.distance[:, size - 1]) & has_data).sum()
    with pytest.warns(dmp.DataWarning, match=f"^{lost} of the 291 rows are inf"):
        profile.discords(1, dimensions=size)
