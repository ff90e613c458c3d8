"""What a browser draws of the offline pages, after a zoom, a click and at a narrow width."""

# ruff: noqa: F811

import json

import numpy as np
import pandas as pd
import pytest

import dmp
from tests import browser
from tests.browser import chromium, lines, page  # noqa: F401
from tests.oracle import Oracle
from tests.plot.test_pages import command, data_of
from tests.support import wait_until, walk


def sines(points=1500, bump=900):
    """Six, of which the last has a bump."""
    noise = np.random.default_rng(0).normal(0, 0.02, (points, 6))
    values = np.sin(np.outer(np.arange(points), np.arange(1, 7)) * np.pi / 30) + noise
    values[bump : bump + 12, 5] += 3
    return pd.DataFrame(values, columns=list("abcdef"))


@pytest.fixture
def shown(page, tmp_path):
    def show(found, **options):
        found.plot(out=tmp_path / "page.html", **options)
        browser.show(page, (tmp_path / "page.html").as_uri())
        return page

    return show


def test_the_culprit_comes_first_on_the_page_and_in_tables(shown, store, capsys):
    profile = dmp.join(sines(), 40, columns="all", store=store)
    (discord,) = profile.discords(1)
    assert (discord.culprits, discord.dimensions[-1]) == (("f",), "f")
    page = shown(profile, count=1)
    assert lines(page)[0].title == "f"
    assert [bool(line.marked.count(discord.row)) for line in lines(page)[:4]] == [True, False, False, False]
    assert browser.sensors(page)[-1][0].startswith("f: ")
    assert "3 more that match better are left out" in browser.captions(page)[1]
    page.get_by_text("4 of the 6 columns are drawn").wait_for()

    assert command("show", store, "--count", 1) == 0
    assert ", ".join(discord.dimensions[::-1]) in capsys.readouterr().out.split("Discords")[1]
    assert command("show", store, "--count", 1, "--json") == 0
    assert json.loads(capsys.readouterr().out)["discords"][0]["dimensions"] == list(discord.dimensions)


def test_a_zoom_draws_the_true_points_at_their_full_height(shown):
    series = walk(60_000)
    series[100] = 1e6
    page = shown(dmp.join(series, 50), count=1, panels=["series", "profile"])
    assert len(lines(page)[0].y) < 5000
    browser.drag(page, 30_000, 33_000)
    wait_until(lambda: np.ptp(browser.view_of(page)) < 4000)
    browser.zoom(page, 31_000, 31_300)
    wait_until(lambda: lines(page)[0].y == series[31_000:31_301].tolist())
    wait_until(lambda: lines(page)[0].tall > 100)
    assert page.get_by_text("not all the points").count() == 0


def test_a_page_that_lacks_the_points_says_so_but_has_its_marked_windows_whole(shown, monkeypatch):
    monkeypatch.setattr("dmp.plot.digest.MAX_VALUES", 0)
    monkeypatch.setattr("dmp.plot.digest.BINS_PER_LINE", 500)
    profile = dmp.join(series := walk(60_000), 50)
    page, (discord,) = shown(profile, count=1, panels=["series"]), profile.discords(1)
    browser.zoom(page, 31_000, 31_300)
    page.get_by_text("not all the points").wait_for()
    browser.zoom(page, discord.row, discord.row + 49)
    wait_until(lambda: lines(page)[0].y == series[discord.row :][:50].tolist())


@pytest.mark.parametrize("panel", [0, 1], ids=["window", "dot"])
def test_a_click_on_a_mark_goes_there_and_the_cursor_says_so(shown, panel):
    profile = dmp.join(walk(20_000), 50)
    page, (discord,) = shown(profile, count=1, occurrences=2), profile.discords(1)
    page.mouse.move(*browser.pixel_of(page, discord.row, panel), steps=3)
    assert page.locator(".dmp-link").evaluate("(el) => getComputedStyle(el).cursor") == "pointer"
    page.mouse.click(*browser.pixel_of(page, discord.row, panel))
    wait_until(lambda: browser.view_of(page) == [max(discord.row - 100, 0), min(discord.row + 150, 19_999)])


def test_a_page_of_trees_gives_its_recall_and_puts_each_dot_on_the_line():
    series = np.random.default_rng(0).normal(size=3000)
    profile = dmp.join(series, 32, engine=dmp.Trees(iterations=1))
    layout, discords = profile.plot(3, panels="profile"), profile.discords(3)
    assert f"estimated recall of {profile.recall:.1%}" in layout.children[0].text
    line, rows = data_of(layout, "distance")[0]["y"], [each.row for each in discords]
    assert (profile.distance[rows] > line[rows]).any() or profile.distance.max() > line.max()
    np.testing.assert_allclose(line[rows], [Oracle(series, 32).row(row).min() for row in rows])
    assert line.max() == discords[0].distance


def test_a_line_breaks_at_a_gap_in_time():
    times = pd.date_range("2024-03-01", periods=400, freq="min")
    times = times.where(np.arange(400) < 250, times + pd.Timedelta("7D"))
    layout = dmp.join(pd.Series(walk(400), times), 8, gaps="break").plot(0, panels="series")
    assert np.flatnonzero(np.isnan(data_of(layout, "value")[0]["y"])).tolist() == [250]


def test_a_motif_is_painted_on_its_own_column(shown):
    values = np.random.default_rng(0).normal(size=(600, 8))
    values[400:430, 6] = values[100:130, 6]
    page = shown(dmp.join(values, 30), count=1, dimensions=1, occurrences=2, columns=[5, 6, 7])
    assert [{100, 400} <= set(line.marked) for line in lines(page)[:3]] == [False, True, False]


@pytest.mark.parametrize(
    "find",
    [
        lambda: dmp.join(sines(), 40, columns="all"),
        lambda: dmp.anomalies(sines()),
        lambda: dmp.regimes(sines()["a"]),
        lambda: dmp.compare(dict(sines().items()), 40),
        lambda: dmp.scan(sines()["f"], [20, 40]),
    ],
    ids=["profile", "anomalies", "regimes", "comparison", "scan"],
)
def test_pages_fit_a_phone(shown, page, find):
    page.set_viewport_size({"width": 390, "height": 800})
    assert browser.fits_its_width(shown(find()))


def test_the_first_picture_of_each_anomaly_is_of_the_sensor_to_blame(shown, data):
    found = dmp.anomalies(data / "files/skab_valve1_0.csv", columns=range(1, 9))
    page = shown(found)
    assert lines(page)[0].title == found[0].dimensions[0]
    assert len(browser.captions(page)) == min(len(found), 10) > 0
    for rank, (caption, anomaly) in enumerate(zip(browser.captions(page), found, strict=False), 1):
        assert caption.startswith(f"A{rank}: {anomaly.dimensions[0]} ")
