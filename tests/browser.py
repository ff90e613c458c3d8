"""Headless Chromium. A test module imports both fixtures, and its tests take `page`:

    from tests.browser import chromium, page  # noqa: F401

A test fails if its page logs an error, or asks for anything that is neither a file nor on 127.0.0.1.
"""

import os
import shutil
from contextlib import contextmanager
from importlib.util import find_spec
from urllib.parse import urlsplit

import pytest

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE_MILLISECONDS = 120_000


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
def watched_page(browser, width=1280, height=900):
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
        page.on("pageerror", lambda error: faults.append(f"exception: {error}"))
        page.on("console", lambda line: line.type == "error" and faults.append(f"console: {line.text}"))
        yield page
    assert not faults, faults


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
