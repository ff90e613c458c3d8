"""The live pages of a stream and of a monitor, in a browser."""

# ruff: noqa: F811

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import dmp
from tests import browser
from tests.browser import captions, chromium, lines, page, show  # noqa: F401
from tests.plot.test_drawn import sines
from tests.support import wait_until, walk


def port_of(url):
    return int(url.split(":")[2].strip("/"))


def test_the_page_follows_a_stream_and_keeps_a_zoom(page):
    series = pd.Series(walk(9000), name="<b>$$flow$$</b>")
    series[5000] = 500.0
    with dmp.Stream(50) as stream:
        url = stream.serve()
        assert url.startswith("http://127.0.0.1:")
        with pytest.raises(dmp.InputError, match="Cannot serve"):
            stream.serve(port_of(url))
        show(page, url)
        page.get_by_text("Waiting for points").wait_for()
        for start in (0, 3000):
            update = stream.append(series[start : start + 3000])
            words = f"row {update.discord.row:,} nearest: row {update.discord.neighbor:,}"
            wait_until(lambda words=words: words in "".join(captions(page)[:1]))
        wait_until(lambda: [max(line.y) for line in lines(page)] == [500, stream.profile.distance.max()])
        assert lines(page)[0].title == series.name
        wait_until(lambda: f"row {update.motif.row:,} nearest" in "".join(captions(page)[-1:]))
        browser.zoom(page, 1000, 1300)
        stream.append(series[6000:])
        page.get_by_text("9,000", exact=True).wait_for()
        wait_until(lambda: lines(page)[0].y == series[1000:1301].tolist())
        page.goto("about:blank")


def test_a_fault_in_the_sixth_column_and_a_smaller_one_later_are_both_shown(page):
    frame = sines(2500)
    frame.iloc[2000:2006, 1] += 1.5
    with dmp.Stream(40, columns="all") as stream:
        stream.append(frame[:1500])
        show(page, stream.serve())
        stream.append(frame[1500:])
        wait_until(lambda: {"f", "b"} <= {card[0][0] for card in browser.sensors(page)[:4]})
        marked = {line.title: np.array(line.marked) for line in lines(page)}
        assert (abs(marked["f"] - 890) < 40).any()
        assert (abs(marked["b"] - 1990) < 40).any()
        page.set_viewport_size({"width": 390, "height": 800})
        wait_until(lambda: browser.fits_its_width(page))
        page.goto("about:blank")


def test_the_page_warns_while_its_stream_is_away_and_then_catches_up(chromium, store):
    series = walk(900)
    with browser.watched_page(chromium, loses_server=True) as page:
        with dmp.Stream(8, store=store) as stream:
            stream.append(series[:500])
            show(page, url := stream.serve())
        page.get_by_role("alert").wait_for()
        with dmp.Stream(8, store=store) as stream:
            stream.append(series[500:])
            stream.serve(port_of(url))
            page.get_by_text("900", exact=True).wait_for()
            wait_until(lambda: [line.y for line in lines(page)[:1]] == [series.tolist()])
            assert page.get_by_role("alert").count() == 0
            page.goto("about:blank")


def test_dmp_watch_marks_each_alert(page, tmp_path):
    frame = sines(4000, bump=2500)[["a", "f"]]
    frame.iloc[3500:3510, 0] -= 3
    frame[:2000].to_csv(tmp_path / "usual.csv", index=False)
    frame[2000:].to_csv(tmp_path / "live.csv", index=False)
    first, second = dmp.Monitor(frame[:2000]).append(frame[2000:])
    words = "-m dmp watch live.csv --reference usual.csv --serve"
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *words.split()], cwd=tmp_path, **pipes) as process:
        try:
            show(page, next(line for line in process.stderr if "Live page" in line).split()[-1])
            wait_until(lambda: len(captions(page)) == 2)
            assert [each.split(";")[0] for each in captions(page)] == [
                f"A2: a row {second.start:,}",
                f"A1: f row {first.start:,}",
            ]
            a, f, score = lines(page)
            assert (second.start in a.marked, first.start in f.marked) == (True, True)
            assert max(score.y[: first.start]) <= 1 < max(score.y[first.start : first.stop])
            page.goto("about:blank")
        finally:
            process.kill()
