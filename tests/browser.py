"""Headless Chromium. A test module imports both fixtures, and its tests take `page`:

    from tests.browser import chromium, page  # noqa: F401

A test fails if its page logs an error, or asks for anything that is neither a file nor on 127.0.0.1.
"""

import os
import re
import shutil
from contextlib import contextmanager
from importlib.util import find_spec
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE_MILLISECONDS = 120_000
LOST = "ERR_CONNECTION|[Ww]eb[Ss]ocket|Lost connection"


@pytest.fixture(scope="module")
def chromium():
    """Playwright keeps an event loop running in this thread, so it must not outlast its module."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program or not find_spec("playwright"):
        (pytest.fail if os.environ.get("DMP_REQUIRE_TOOLCHAINS") else pytest.skip)("needs Chromium on PATH")
    with launched(program) as browser:
        yield browser


@pytest.fixture
def page(chromium):
    with watched_page(chromium) as page:
        yield page


@contextmanager
def launched(program):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, width=1280, height=900, *, loses_server=False):
    faults = []

    def is_foreign(url):
        return urlsplit(url).scheme not in ("file", "data", "blob") and urlsplit(url).hostname != "127.0.0.1"

    def stop(route):
        faults.append(f"request for {route.request.url}")
        route.abort()

    with browser.new_context(viewport={"width": width, "height": height}) as context:
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        context.route(is_foreign, stop)
        context.route_web_socket(is_foreign, lambda socket: faults.append(f"socket to {socket.url}"))
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(f"exception: {error.stack}"))
        page.on(
            "console",
            lambda line: line.type == "error" and faults.append(f"console: {line.text} {line.location}"),
        )
        yield page
    assert not [each for each in faults if not (loses_server and re.search(LOST, each))], faults


def show(page, url):
    """Open a Bokeh page, and wait until it is drawn."""
    page.goto(url)
    page.wait_for_function("window.Bokeh?.documents[0]?.is_idle")


def column(page, name, field):
    """A column of the data behind the first renderer of this name, as the browser holds it, or None."""
    return page.evaluate(
        """([name, field]) => {
            const found = [...Bokeh.documents[0].all_models].find((model) => model.name == name)
            return found ? Array.from(found.data_source.data[field]) : null
        }""",
        [name, field],
    )


PANELS = """[...Bokeh.index.all_views()]
    .filter(({model}) => model.type == "Figure" && model.visible)
    .filter(({model}) => model.renderers.some(({name}) => NAMES.includes(name)))
    .sort((a, b) => a.el.getBoundingClientRect().top - b.el.getBoundingClientRect().top)
""".replace("NAMES", '["value", "distance", "score"]')
# Every string that the page draws on a canvas.
SPY = """window.drawn = []
const fill = CanvasRenderingContext2D.prototype.fillText
CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
    drawn.push(text)
    fill.call(this, text, ...rest)
}"""


def lines(page):
    """The panels of lines from the top down, with the points in view and their height in pixels."""
    found = page.evaluate(
        PANELS
        + """.map(({model, frame}) => {
            const source = (...names) =>
                model.renderers.find(({name}) => names.includes(name)).data_source.data
            const {x, y, row} = source("value", "distance", "score")
            const inside = (_, at) => model.x_range.start <= x[at] && x[at] <= model.x_range.end
            const pixels = frame.y_scale.v_compute([...y].filter(inside).filter(Number.isFinite))
            return {
                title: model.title.text.text,
                y: [...y].filter(inside),
                row: [...row].filter(inside),
                marked: [...source("marked").x0],
                tall: Math.max(...pixels) - Math.min(...pixels),
            }
        })"""
    )
    return [SimpleNamespace(**each) for each in found]


def pixel_of(page, x, panel=0):
    """Where the mouse points at `x`, in the middle of a panel's height."""
    return page.evaluate(
        f"""([x, panel]) => {{
            const {{el, frame}} = {PANELS}.at(panel)
            const {{left, top}} = el.getBoundingClientRect()
            return [left + frame.x_scale.compute(x), top + frame.bbox.vcenter]
        }}""",
        [x, panel],
    )


def drag(page, start, end):
    page.mouse.move(*pixel_of(page, start))
    page.mouse.down()
    page.mouse.move(*pixel_of(page, end), steps=4)
    page.mouse.up()


def view_of(page):
    return page.evaluate("[Bokeh.documents[0].get_model_by_name('view')].flatMap((v) => [v.start, v.end])")


def zoom(page, start, end):
    page.evaluate(
        "([start, end]) => Bokeh.documents[0].get_model_by_name('view').setv({start, end})", [start, end]
    )


def captions(page):
    return page.evaluate(
        """[...Bokeh.index.all_views()].filter(({model}) => model.name == "caption")
            .map(({model}) => model.text.replace(/<[^>]*>/g, " ").replace(/ +/g, " ").trim())"""
    )


def sensors(page):
    """Of each card, the words on its lanes."""
    return page.evaluate(
        """[...Bokeh.index.all_views()].filter(({model}) => model.name == "sensors")
            .map(({model}) => [...model.data_source.data.text])"""
    )


def fits_its_width(page):
    """No figure is cut off, or squeezed to a sliver."""
    return page.evaluate(
        """[...Bokeh.index.all_views()].filter(({model}) => model.type == "Figure" && model.visible)
            .map(({el}) => el.getBoundingClientRect())
            .every(({width, right}) => width > 250 && right <= innerWidth + 1)"""
    )
