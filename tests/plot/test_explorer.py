"""`dmp view` and `Profile.view`, in a browser."""

# ruff: noqa: F811

import csv
import signal
import subprocess
import sys
import tracemalloc
from urllib.error import URLError
from urllib.request import urlopen

import numpy as np
import pandas as pd
import pytest

import dmp
from dmp.plot.explorer.address import Address
from dmp.plot.overview import Overview
from dmp.plot.subject import Subject
from tests import browser
from tests.browser import captions, chromium, lines, page, show  # noqa: F401
from tests.plot.test_drawn import sines
from tests.plot.test_pages import NAMES, command, endless
from tests.support import wait_until, walk


def listed(page, name, field="row"):
    """A column of the table, once its first line has this name."""
    table = "Bokeh.documents[0].get_model_by_name('listed').data"
    page.wait_for_function(f"{table}.name?.[0] == '{name}'")
    return [int(cell) if cell.isdecimal() else cell for cell in page.evaluate(f"{table}.{field}")]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def normalized(window):
    return (window - window.mean(axis=0)) / window.std(axis=0)


def test_zoom_click_and_reload(page, store):
    series = walk(100_000)
    series[100] = 1e6
    profile = dmp.join(series, 50, store=store)
    with profile.view() as explorer:
        show(page, explorer.url)
        assert listed(page, "D1") == [each.row for each in profile.discords()]
        assert max(lines(page)[0].y) == 1e6
        browser.drag(page, 60_000, 62_000)
        wait_until(lambda: 1500 < len(lines(page)[0].y) < 2500 and lines(page)[0].tall > 80)
        for line, truth in zip(lines(page), (series, profile.distance), strict=True):
            rows = np.arange(line.row[0], line.row[-1] + 1).astype(int)
            assert line.y == truth[rows].tolist()

        page.mouse.click(*browser.pixel_of(page, 61_000, 1))
        page.wait_for_url("**row=*")
        row = int(page.url.split("row=")[1])
        assert abs(row - 61_000) < 5
        words = f"distance {profile.distance[row]:.4g} row {row:,} nearest: row {profile.index[row]:,}"
        wait_until(lambda: words in "".join(captions(page)))

        before = lines(page)[0].y
        show(page, page.url)
        assert words in captions(page)[0]
        assert lines(page)[0].y[1:-1] == series[np.array(lines(page)[0].row[1:-1], int)].tolist()
        assert abs(len(lines(page)[0].y) - len(before)) <= 2
        press(page, "Show all")
        wait_until(lambda: max(lines(page)[0].y) == 1e6)
        page.goto("about:blank")
    with pytest.raises(URLError):
        urlopen(explorer.url)


def test_the_table_steps_through_findings_and_downloads_them(page):
    frame = sines().rename(columns={"f": NAMES[1], "a": NAMES[0]})
    frame.index = pd.date_range("2024-03-01", periods=len(frame), freq="min")
    profile = dmp.join(frame, 40, columns="all")
    first, second = profile.discords(2)
    with profile.view(title=NAMES[0]) as explorer:
        show(page, explorer.url)
        assert listed(page, "D1", "culprits")[0] == NAMES[1]
        wait_until(lambda: lines(page)[0].title == NAMES[1])
        for discord in (first, second):
            press(page, "Next")
            page.wait_for_url(f"**row={discord.row}&neighbor={discord.neighbor}")
            own, other = (
                normalized(frame[row : row + 40].to_numpy()) for row in (discord.row, discord.neighbor)
            )
            apart = sorted(zip(np.linalg.norm(own - other, axis=0), frame.columns, strict=True), reverse=True)
            wanted = [[f"{name}: {distance:.3g}" for distance, name in apart]]
            wait_until(lambda wanted=wanted: browser.sensors(page) == wanted)
        with page.expect_download() as download:
            press(page, "Download CSV")
        with download.value.path().open(newline="") as file:
            line, *rest = csv.DictReader(file)
        assert (len(rest), float(line["distance"]), line["time"]) == (9, first.distance, str(first.time))
        assert line["culprits"] == f"'{NAMES[1]}"
        assert f'"\'{NAMES[1]}"' in download.value.path().read_text()

        press(page, "Motifs")
        assert listed(page, "M1") == [each.row for each in profile.motifs()]
        press(page, "Families")
        assert listed(page, "F1") == [each.center for each in profile.families()]
        press(page, "Regimes")
        assert listed(page, "R1") == [each.start for each in profile.regimes(3)]

        page.locator(".choices").click()
        page.get_by_role("option", name="e", exact=True).click()
        wait_until(lambda: "e" in [line.title for line in lines(page)])
        assert page.locator("img").count() == 0
        page.set_viewport_size({"width": 390, "height": 800})
        wait_until(lambda: browser.fits_its_width(page))
        page.goto("about:blank")


def test_a_dragged_shape_finds_its_copies_in_other_members(page):
    fleet = {name: walk(1000, seed=seed) for seed, name in enumerate("xyz")}
    fleet["z"][500:700] = 3 * fleet["y"][200:400] + 5
    with dmp.join(fleet, 20).view() as explorer:
        show(page, explorer.url)
        page.get_by_label("Member").press_sequentially("y")
        page.get_by_label("Member").press("Enter")
        wait_until(lambda: [y for y in lines(page)[0].y if y == y] == fleet["y"].tolist())
        press(page, "Drag to find a shape")
        browser.drag(page, 1250, 1350)
        row, start = listed(page, "S1")[0], int(page.url.split("shape=")[1].split("-")[0])
        assert (row - start, listed(page, "S1", "member")[0]) == (1300, "z")
        assert browser.view_of(page) == [1000, 1999]
        press(page, "Next")
        wait_until(lambda: f"over the shape in grey z, row {row:,}" in "".join(captions(page)))
        page.goto("about:blank")


def test_the_command_opens_a_scan(page, store):
    scan = dmp.scan(sines()["f"], [20, 40], store=store)
    with subprocess.Popen(
        [sys.executable, "-m", "dmp", "view", store], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            show(page, process.stdout.readline().strip())
            assert listed(page, "D1") == [each.row for each in scan[20].discords()]
            page.get_by_label("Window").select_option("40")
            wait_until(lambda: lines(page)[1].y == scan[40].distance.tolist())
            assert listed(page, "D1") == [each.row for each in scan[40].discords()]
            page.goto("about:blank")
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 130


def test_it_follows_a_running_job_and_notices_another(page, store, gate):
    job = dmp.submit(walk(600), 8, engine=dmp.Exact(tile=40), store=store)
    job.snapshot()
    with dmp.open(store, partial=True).view() as explorer:
        show(page, explorer.url)
        page.get_by_text("The join is unfinished").wait_for()
        gate.set()
        profile = job.result()
        wait_until(lambda: lines(page)[1].y == profile.distance.tolist())
        page.get_by_text("The join is unfinished").wait_for(state="detached")
        dmp.join(walk(600), 9, store=store, overwrite=True)
        page.get_by_text("now holds another join").wait_for()
        page.goto("about:blank")


def test_it_follows_a_stream_at_a_url(page):
    series, url = walk(900), "memory://explored.zarr"
    with dmp.Stream(8, store=url, overwrite=True) as stream:
        stream.append(series[:500])
        with dmp.open(url).view() as explorer:
            show(page, explorer.url)
            stream.append(series[500:])
            wait_until(lambda: lines(page)[0].y == series.tolist())
            page.goto("about:blank")


def test_from_the_overview_to_the_ventricular_beat_and_on_to_other_beats(page, data):
    series, beat = np.load(data / "long/mitbih_100_mlii.npy"), 546_792
    with dmp.join(series, 300, engine=dmp.Trees(iterations=6)).view() as explorer:
        show(page, explorer.url)
        row = listed(page, "D1")[0]
        assert abs(row - beat) < 300
        page.mouse.click(*browser.pixel_of(page, row))
        wait_until(lambda: lines(page)[0].y == series[row - 600 : row + 901].tolist())
        wait_until(lambda: f"row {row:,} nearest" in "".join(captions(page)))
        press(page, "Drag to find a shape")
        browser.drag(page, row - 550, row - 250)
        assert len(found := listed(page, "S1", "distance")) == 20
        assert float(found[-1]) < 3
        page.goto("about:blank")


def test_what_is_no_store_and_a_port_in_use_are_refused(tmp_path, capsys):
    assert command("view", tmp_path / "none.zarr") == 2
    assert "no dmp store" in capsys.readouterr().err
    profile = dmp.join(walk(50), 8)
    with profile.view() as explorer:
        assert f'<iframe src="{explorer.url}"' in explorer._repr_html_()
        with pytest.raises(dmp.InputError, match="Cannot serve"):
            profile.view(int(explorer.url.split(":")[2].strip("/")))


@pytest.mark.parametrize(
    "query",
    ["rows=9-3&row=99999&size=7&columns=4&count=0", "window=1&shape=0-2&list=matches", "rows=-&list=%ff"],
)
def test_an_address_that_makes_no_sense_shows_the_whole(page, query):
    series = walk(200)
    with dmp.join(series, 8).view() as explorer:
        show(page, f"{explorer.url}?{query}")
        assert lines(page)[0].y == series.tolist()
        page.goto("about:blank")


def test_an_address_reads_back():
    address = Address(8, range(5, 90), (2, 0), 1, "motifs", 7, range(3, 9), 0, 44)
    pairs = (each.split("=") for each in str(address)[1:].split("&"))
    assert Address.parsed({name: [value.encode()] for name, value in pairs}) == address


def test_every_view_keeps_a_spike_and_reads_little(monkeypatch):
    subject, random = endless(3 * 10**7, 1), np.random.default_rng(0)
    overview, spike, read, rows_read = Overview(subject, int), subject.arrays.spike, subject.arrays.read, []
    monkeypatch.setattr(
        subject.arrays, "read", lambda *part: rows_read.append(part[2] - part[1]) or read(*part)
    )
    for reach in np.geomspace(10, 10**7, 30).astype(int):
        rows = range(spike - random.integers(reach), spike + 1 + random.integers(reach))
        (lane,), profile, _ = overview.stretch(rows, [0], 1)
        for trace in (lane, profile):
            assert trace.at[trace.value == 9].tolist() == [spike]
            assert len(trace.at) <= 4096
    assert max(rows_read) < 300_000


def test_a_window_is_called_nearest_only_if_it_is(page):
    profile = dmp.join(walk(900, 3), 20)
    second = profile.discords(2)[1]
    with profile.view() as explorer:
        show(page, f"{explorer.url}?row=100&neighbor=500")
        assert "over another in grey" in captions(page)[0]
        page.get_by_text("D2", exact=True).click()
        wait_until(lambda: f"nearest: row {second.neighbor}" in "".join(captions(page)))
        page.get_by_label("Subspace size").select_option("1")
        distance, neighbor = profile.distance[second.row, 0], profile.index[second.row, 0]
        wait_until(
            lambda: f"{distance:.4g} row {second.row} nearest: row {neighbor}" in "".join(captions(page))
        )

        (motif,) = profile.motifs(1)
        show(page, f"{explorer.url}?list=motifs&row={motif.row}&neighbor={motif.neighbor}")
        wait_until(lambda: f"distance {motif.distance:.4g}" in "".join(captions(page)))
        press(page, "Next")
        page.wait_for_url(f"**row={profile.motifs(2)[1].row}&*")
        page.goto("about:blank")


def test_the_overview_puts_nothing_inside_a_gap():
    times = np.arange(20_000.0) + 10_080 * (np.arange(20_000) >= 10_008)
    profile = dmp.join(walk(20_000), 50, time=times, gaps="break")
    overview = Overview(Subject(profile._join.rules, profile._join.layout, profile._arrays), int)
    np.testing.assert_allclose(overview.timeline.x(np.arange(20_000)), times)


def test_a_zoom_in_many_columns_takes_little_memory():
    overview = Overview(endless(10**6, 128), int)
    tracemalloc.start()
    try:
        overview.stretch(range(120_000), [0, 1], 1)
        assert tracemalloc.get_traced_memory()[1] < 40e6
    finally:
        tracemalloc.stop()
