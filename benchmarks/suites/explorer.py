"""The explorer on a long store: making its overview, and a zoom as a browser sees it."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import dmp
from benchmarks.cases import Case
from benchmarks.report import Row
from benchmarks.timing import alternately, timed
from benchmarks.workloads import Settings, UnavailableError
from dmp.api.request import request
from dmp.engines.destinations.saving import save
from dmp.model.layout import Array
from dmp.plot.subject import CHUNK_VALUES
from dmp.store.location import folder_at

PAGE = "explorer.md"
POINTS, WINDOW, ZOOMS = 10**8, 256, 24
# Sets the view, and gives the milliseconds until the server's points for it have been painted.
_ZOOM = """async ([start, end]) => {
    const models = [...Bokeh.documents[0].all_models], began = performance.now()
    const source = models.find(({name}) => name == "distance").data_source
    const isNear = (a, b) => Math.abs(a - b) < (end - start) / 100
    const covers = ({x}) => isNear(x[0], start) && isNear(x.at(-1), end)
    models.find(({name}) => name == "view").setv({start, end})
    do await new Promise(requestAnimationFrame); while (!covers(source.data))
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)))
    return performance.now() - began
}"""


class _Noise:
    """Arrays that no compression shrinks. What a profile holds makes no difference to drawing it."""

    def read(self, names: Sequence[str], start: int, stop: int) -> list[Array]:
        random = np.random.default_rng(start)
        return [
            random.integers(WINDOW, size=stop - start) if name == "index" else 1 + random.random(stop - start)
            for name in names
        ]


def _read(store: Path) -> None:
    profile = dmp.open(store)
    for start in range(0, profile.rows, CHUNK_VALUES):
        for name in ("series", "distance"):
            profile._arrays.read([name], start, min(start + CHUNK_VALUES, profile.rows))


def _zooms(page: Any, rows: int) -> list[float]:
    random = np.random.default_rng(0)
    widths = np.geomspace(300, rows // 2, ZOOMS).astype(int)
    starts = random.integers(rows - widths)
    views = random.permutation(np.column_stack([starts, starts + widths])).tolist()
    return [page.evaluate(_ZOOM, view) for view in views]


def explored(settings: Settings) -> list[Row]:
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        raise UnavailableError("it needs Chromium")
    points = settings.length(POINTS, WINDOW)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        store = Path(scratch, "long.zarr")
        join = request(np.broadcast_to(0.0, points), WINDOW, store=store).join
        save(folder_at(store), join, _Noise(), None, complete=True, overwrite=False)
        dmp.join(np.arange(99.0) ** 2, 8).view().close()  # This imports Bokeh.
        made, read = alternately(lambda: dmp.open(store).view(progress=False).close(), lambda: _read(store))
        command = [sys.executable, "-m", "dmp", "view", str(store)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                page = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"]).new_page()
                page.goto(server.stdout.readline().strip())
                listing, _ = timed(lambda: page.get_by_text("D1", exact=True).wait_for(timeout=600_000))
                taken = _zooms(page, join.layout.rows)
                status = Path(f"/proc/{server.pid}/status").read_text()
            finally:
                server.kill()
    peak, work = int(status.split("VmHWM:")[1].split()[0]) / 1024, f"n = {points:,}"
    times = f"{made.seconds:.3g} s", f"reading its series and distances {read.seconds:.3g} s"
    return [
        Row(f"The overview, {work}: share of the time", *times, made.seconds / read.seconds, at_most=2),
        Row(
            f"The slowest of {ZOOMS} zooms",
            f"median {np.median(taken):.0f} ms",
            "",
            max(taken),
            " ms",
            at_most=300,
        ),
        Row("The first table of discords", "", "", listing, " s"),
        Row("The server's peak memory", "", "", peak, " MiB", at_most=500),
    ]


CASES = {"explorer": Case("pages", explored, cores=2)}
