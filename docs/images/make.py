"""Make the pictures of pages, from a generated series: python -m docs.images.make"""

import io
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from PIL import Image

import dmp
from tests.browser import column, launched, show, watched_page
from tests.support import wait_until

CYCLE = 120


def pump(cycles):
    """A machine's cycles, of varying length, in three regimes and with three faults."""
    random = np.random.default_rng(5)
    parts = []
    for cycle in range(cycles):
        phase = np.linspace(0, 1, round(CYCLE * random.uniform(0.92, 1.08)), endpoint=False)
        overtone = (2, 3, 2)[3 * cycle // cycles]
        shape = np.sin(2 * np.pi * phase) + 0.6 * np.sin(2 * np.pi * overtone * phase + 0.8)
        for share, place, height in ((0.21, 0.75, 2.6), (0.57, 0.2, -2.0), (0.86, 0.45, 2.2)):
            if cycle == round(share * cycles):
                shape += height * np.exp(-(((phase - place) / 0.06) ** 2))
        parts.append(shape * random.uniform(0.9, 1.1))
    values = np.concatenate(parts)
    drift = 0.5 * np.sin(np.linspace(0, 9, len(values)))
    return 6 + values + drift + random.normal(0, 0.04, len(values))


def save(page, name):
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(Path(__file__).with_name(name), optimize=True)


def anomalies(browser, folder):
    pressure = pump(90)
    heat = np.random.default_rng(6).normal(70, 0.5, len(pressure))
    heat[4200:4300] += np.linspace(0, 6, 100)
    found = dmp.anomalies(pd.DataFrame({"pressure": pressure, "heat": heat}), time=("2026-03-02", "1min"))
    found.plot(title="Pump", out=folder / "page.html")
    with watched_page(browser, 1200, 900) as page:
        show(page, (folder / "page.html").as_uri())
        save(page, "anomalies.png")


def plot(browser, folder):
    profile = dmp.join(pd.Series(pump(90), name="pressure"), "2h", time=("2026-03-02", "1min"))
    panels = ["series", "profile", "arcs", "motifs", "discords"]
    profile.plot(3, occurrences=4, panels=panels, title="Pump pressure", out=folder / "page.html")
    with watched_page(browser, 1200, 1130) as page:
        show(page, (folder / "page.html").as_uri())
        save(page, "plot.png")


def explorer(browser):
    profile = dmp.join(pd.Series(pump(900), name="pressure"), "2h", time=("2026-03-02", "1min"))
    with profile.view(title="Pump pressure") as served, watched_page(browser, 1200, 900) as page:
        show(page, served.url)
        page.get_by_text("D1", exact=True).click()
        page.get_by_text("over its neighbour in grey").wait_for()
        page.wait_for_timeout(1000)
        save(page, "explorer.png")
        page.goto("about:blank")


def dashboard(browser, folder):
    """A job that was stopped, and is being resumed."""
    job = {
        "window": CYCLE,
        "engine": dmp.Exact(tile=10_000),
        "store": folder / "pump.zarr",
        "progress": False,
    }
    series = pump(1660)
    first = dmp.submit(series, **job)
    wait_until(lambda: first.progress.fraction > 0.25, 240)
    first.cancel()
    with (
        LocalCluster(
            n_workers=4, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
        watched_page(browser, 1200, 680) as page,
    ):
        second = dmp.submit(series, **job)
        wait_until(lambda: second.progress.rate, 240)
        show(page, client.dashboard_link.replace("/status", "/dmp"))
        wait_until(lambda: second.progress.fraction > 0.6 and column(page, "profile", "low"), 240)
        save(page, "dashboard.png")
        second.cancel()


if __name__ == "__main__":
    with launched(shutil.which("chromium")) as browser, TemporaryDirectory() as folder:
        anomalies(browser, Path(folder))
        plot(browser, Path(folder))
        explorer(browser)
        dashboard(browser, Path(folder))
