"""`Profile.plot` and `dmp plot`."""

import json
import tracemalloc
from html import unescape

import numpy as np
import pandas as pd
import pytest

import dmp
from dmp.cli import main
from dmp.kernels.rules import Rules
from dmp.model.layout import Layout, SeriesMetadata
from dmp.plot import pooling
from dmp.plot.digest import digest
from dmp.plot.page import page as draw
from dmp.plot.subject import Mark, Subject
from dmp.plot.view import MAX_COLUMNS, MAX_MARKS, MAX_OCCURRENCES, View
from tests.browser import SPY, captions, chromium, page, show  # noqa: F401
from tests.support import walk

NAMES = ["</script><img src=x onerror=alert(1)>", "=1+1", "$$\\frac{@x}{$y}$$"]


@pytest.fixture(scope="module")
def profile():
    return dmp.join(walk(400), 8)


def data_of(layout, name):
    return [renderer.data_source.data for renderer in layout.select({"name": name})]


def command(*words):
    with pytest.raises(SystemExit) as stop:
        main([str(word) for word in words])
    return stop.value.code


def test_names_stay_text_and_the_page_answers_the_mouse(page, store, tmp_path):  # noqa: F811
    frame = pd.DataFrame(walk(400, 3), pd.date_range("2024-03-01", periods=400, freq="h"), NAMES)
    profile, out = dmp.join(frame, 8, columns="all", store=store), tmp_path / "page.html"
    assert command("plot", store, "--out", out, "--count", 1, "--title", " ".join(NAMES)) == 0
    page.set_viewport_size({"width": 1280, "height": 2000})
    page.add_init_script(SPY)
    show(page, out.as_uri())

    drawn, (discord,) = page.evaluate("drawn"), profile.discords(1)
    assert {*NAMES, "D1", "M1"} <= set(drawn)
    assert f"{discord.time}, row {discord.row}" in captions(page)[1]
    assert any(caption.startswith("Distance matrix") for caption in captions(page))
    assert page.title() == " ".join(NAMES)
    assert page.get_by_text(" ".join(NAMES), exact=True).is_visible()
    assert page.locator("img").count() == 0
    assert not page.evaluate("'MathJax' in window || 'mathjax' in Bokeh")

    plots = page.locator(".bk-Figure")
    plots.first.hover()
    assert "2024-03-" in page.locator(".bk-tooltip-content:visible").first.inner_text()
    views = "Bokeh.documents[0].all_models.values().filter((m) => m.bounds?.length == 2).toArray()"
    assert page.evaluate(f"{views}.length") == 1
    plots.nth(plots.count() - 2).click()
    page.wait_for_function(f"{views}[0].end - {views}[0].start <= 40 * 3600e3")
    start, end = pd.to_datetime(page.evaluate(f"[{views}[0].start, {views}[0].end]"), unit="ms")
    assert start <= discord.time < end


def test_the_taxis_five_events_are_among_the_discords_of_its_page(data, store, tmp_path):
    assert command("join", data / "files/nyc_taxi.csv", "--window", "1d", "--out", store) == 0
    layout = dmp.open(store).plot(panels="series", occurrences=2)
    flags = layout.select_one({"name": "flags"}).data
    marked = pd.to_datetime(
        [x for x, name in zip(flags["x"], flags["text"], strict=True) if name[0] == "D"], unit="ms"
    )
    windows = json.loads((data / "expected/nab_windows.json").read_text())
    (events,) = [events for name, events in windows.items() if "nyc_taxi" in name]
    assert (len(marked), len(events)) == (10, 5)
    for start, end in events:
        assert ((pd.Timestamp(start) <= marked) & (marked <= pd.Timestamp(end))).any()


def test_a_short_profile_is_drawn_whole_and_its_motif_with_every_copy():
    series = np.random.default_rng(0).normal(size=500)
    for k, row in enumerate((40, 170, 300, 420)):
        series[row : row + 8] = np.array([0, 9, 3, 7, 1, 8, 5, -9]) * (k + 1)
    profile = dmp.join(series, 8)
    layout = profile.plot(1, panels=["series", "profile", "motifs", "arcs"])
    np.testing.assert_array_equal(data_of(layout, "value")[0]["y"], series)
    np.testing.assert_array_equal(data_of(layout, "distance")[0]["y"], profile.distance)
    (arcs,) = data_of(layout, "arcs")
    np.testing.assert_array_equal(arcs["x1"], profile.index[arcs["x0"].astype(int)])
    (windows,) = data_of(layout, "windows")
    assert len(windows["ys"]) == 4
    assert np.ptp(windows["ys"], axis=0).max() < 1e-6
    assert unescape(layout._repr_html_()).count("<!DOCTYPE html>") == 1


class Endless:
    """Arrays of any length, which are 1 but for a spike."""

    def __init__(self, dimensions, spike, noisy):
        self.dimensions, self.spike, self.noisy = dimensions, spike, noisy

    def read(self, names, start, stop):
        return [self._array(name, start, stop) for name in names]

    def _array(self, name, start, stop):
        shape = (stop - start, self.dimensions)
        if name.endswith("time"):
            return np.arange(start, stop) * np.pi
        if name == "index":
            return np.broadcast_to(self.spike, shape)
        values = np.random.default_rng(start).random(shape) if self.noisy else np.ones(shape)
        if start <= self.spike < stop:
            values[self.spike - start] = 9
        return values


def endless(points, dimensions, *, against=False, noisy=False):
    metadata = SeriesMetadata(points, dimensions, 2, time_dtype="float64" if noisy else None)
    layout = Layout(metadata, metadata if against else None, 400, 1, False, 2**17)
    return Subject(Rules(400, None if against else 100), layout, Endless(dimensions, points // 3 + 1, noisy))


def test_one_point_in_a_hundred_million_survives_in_little_memory():
    subject = endless(10**8, 1)
    tracemalloc.start()
    try:
        found = digest(subject, range(subject.layout.rows), [0], [1], [Mark((7000, 9000), 1.0)], None)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
    for trace in (*found.lanes.values(), *found.profiles.values()):
        assert trace.at[trace.value == 9].tolist() == [subject.arrays.spike]
        assert set(range(7000, 7400)) <= set(trace.at.tolist())
        assert len(trace.at) < 20_000


def test_the_fullest_page_there_can_be_is_under_ten_megabytes(tmp_path, monkeypatch):
    """Noise, which no compression hides, and enough of it to fill every bin."""
    monkeypatch.setattr(pooling, "MAX_SORTED", 64 * 256**2)
    subject = endless(20_000, 64, against=True, noisy=True)
    asked = {"rows": None, "columns": range(MAX_COLUMNS), "dimensions": 64, "panels": None, "title": ""}
    view = View.checked(
        subject, count=MAX_MARKS, occurrences=MAX_OCCURRENCES, out=tmp_path / "a.html", **asked
    )
    rows = np.random.default_rng(0).integers(19_000, size=(MAX_MARKS, MAX_OCCURRENCES + 2)).tolist()
    motifs, discords = ([Mark(tuple(some[part]), 1.0, (0, 1, 2)) for some in rows] for part in np.s_[2:, :2])
    draw(subject, view, motifs, discords, notes=[])
    assert view.out.stat().st_size < 10**7


@pytest.mark.filterwarnings("ignore::dmp.DataWarning")
@pytest.mark.parametrize(
    ("series", "options"),
    [
        (walk(8), {}),
        (np.where(np.arange(60) % 2, np.nan, 1.0), {}),
        (walk(60) * 1e-100, {"against": walk(8), "time": (0.5, 0.25)}),
        (np.zeros(30), {"neighbors": 2}),
    ],
    ids=["one row", "all gaps", "tiny against one row", "flat, two neighbours"],
)
def test_odd_profiles_have_pages_too(series, options):
    profile = dmp.join(series, 8, **options)
    layout = profile.plot(1, occurrences=2)
    nearest = profile.distance.reshape(profile.rows, -1)[:, 0]
    np.testing.assert_array_equal(
        data_of(layout, "distance")[0]["y"], np.where(nearest < np.inf, nearest, np.nan)
    )


def test_rows_columns_and_dimensions_choose_what_is_drawn():
    series = walk(400, 3)
    profile = dmp.join(series, 8)
    layout = profile.plot(
        1, rows=(100, 200), columns="2", dimensions=2, panels=["series", "profile", "dimensions"]
    )
    np.testing.assert_array_equal([lane["y"] for lane in data_of(layout, "value")], [series[100:207, 2]])
    np.testing.assert_array_equal(data_of(layout, "distance")[0]["y"], profile.distance[100:200, 1])
    np.testing.assert_array_equal(data_of(layout, "heat")[0]["image"][0], profile.distance[100:200].T)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"count": 21}, "from 0 to 20"),
        ({"rows": 5}, "a pair"),
        ({"rows": (393, 400)}, "from 0 to 392"),
        ({"rows": (9, 9)}, "at least 10"),
        ({"columns": "speed"}, "no column 'speed'"),
        ({"columns": 1}, "from 0 to 0"),
        ({"dimensions": 2}, "from 1 to 1"),
        ({"panels": ["arc"]}, "'arcs'"),
        ({"panels": []}, "at least one"),
        ({"out": "series.csv"}, "ends in .html"),
        ({"out": "nowhere/page.html"}, "no folder nowhere"),
    ],
)
def test_bad_choices_are_refused_by_name(profile, options, words):
    with pytest.raises(dmp.InputError, match=words):
        profile.plot(**options)


def test_a_stream_is_drawn_once_it_has_a_row():
    stream = dmp.Stream(8)
    stream.append(walk(5))
    with pytest.raises(dmp.InputError, match="no rows yet"):
        stream.profile.plot()
    stream.append(walk(50, seed=1))
    (line,) = data_of(stream.profile.plot(1, panels="profile"), "distance")
    np.testing.assert_array_equal(line["y"], stream.profile.distance)


def test_an_unfinished_join_is_drawn_only_when_asked_and_says_so(store, gate, tmp_path, capsys):
    job, out = dmp.submit(walk(600), 8, engine=dmp.Exact(tile=40), store=store), tmp_path / "page.html"
    try:
        assert command("plot", store, "--out", out) == 2
        assert "--partial" in capsys.readouterr().err
        assert command("plot", store, "--out", out, "--partial", "--panel", "profile") == 0
        assert "The join is unfinished" in out.read_text()
    finally:
        gate.set()
        job.result()
