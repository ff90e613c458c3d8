"""A live page of a stream: its series and profile, and its top motif and discord."""

import asyncio
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from threading import Thread
from typing import Any, NamedTuple

import numpy as np
from bokeh.application import Application
from bokeh.application.handlers import FunctionHandler
from bokeh.document import Document
from bokeh.layouts import column, row
from bokeh.models import ColumnDataSource, NumeralTickFormatter, Range1d
from bokeh.models.annotations.geometry import BoxAnnotation
from bokeh.plotting import figure
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop

from dmp.errors import InputError
from dmp.kernels.rules import Floats, Rules
from dmp.plot import colors, style
from dmp.plot.cards import card
from dmp.plot.extremes import Extremes

LOOPBACK = "127.0.0.1"
REFRESH_MILLISECONDS = 500
BINS = 1200
MAX_DIMENSIONS = 4


class Pair(NamedTuple):
    """A row and its neighbour, with their windows shaped (point, dimension)."""

    row: int
    neighbor: int
    distance: float
    own: Floats
    other: Floats
    time: Any


class Glance(NamedTuple):
    """The `values` and each row's `distance`, from point `first` to the stream's end."""

    rules: Rules
    columns: tuple[str, ...] | None
    first: int
    values: Floats
    distance: Floats
    motif: Pair | None
    discord: Pair | None

    @property
    def points(self) -> int:
        return self.first + len(self.values)


Look = Callable[[], Glance | None]


@contextmanager
def serving(look: Look, port: int) -> Iterator[str]:
    """Serve the page from a thread of its own, and give its URL."""
    started: Future[tuple[int, Callable[[], object]]] = Future()

    async def serve() -> None:
        stopped, loop = asyncio.Event(), asyncio.get_running_loop()
        try:
            server = _server(look, port)
        except BaseException as error:
            started.set_exception(error)
            return
        started.set_result((server.port or port, partial(loop.call_soon_threadsafe, stopped.set)))
        await stopped.wait()
        server.stop()

    thread = Thread(target=lambda: asyncio.run(serve()), name="dmp-page", daemon=True)
    thread.start()
    bound, stop = started.result()
    try:
        yield f"http://{LOOPBACK}:{bound}/"
    finally:
        stop()
        thread.join()


def _server(look: Look, port: int) -> BaseServer:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Cannot serve on port {port}: {error.strerror}.") from error
    listener.setblocking(False)
    port = listener.getsockname()[1]
    page = Application(FunctionHandler(lambda document: _Page(look, document).refresh()))
    origins = [f"{host}:{port}" for host in (LOOPBACK, "localhost")]
    application = BokehTornado({"/": page}, extra_websocket_origins=origins)
    http = HTTPServer(application)
    http.add_socket(listener)
    server = BaseServer(IOLoop.current(), application, http)
    server.start()
    return server


class _Page:
    """One browser tab. It is built when the stream has points, and its sources then change in place."""

    def __init__(self, look: Look, document: Document) -> None:
        self._look, self._shown = look, 0
        self._heading = style.text(card("Stream", {}, caption="Waiting for points."), name="heading")
        self._root = column(self._heading, sizing_mode="stretch_width", margin=16)
        self._span = Range1d(start=0, end=1)
        self._lines: list[ColumnDataSource] = []
        self._panels: list[figure] = []
        self._findings: list[_Finding] = []
        document.title = "dmp stream"
        document.add_root(self._root)
        document.add_periodic_callback(self.refresh, REFRESH_MILLISECONDS)

    def refresh(self) -> None:
        glance = self._look()
        if glance is None or glance.points == self._shown:
            return
        if not self._shown:
            self._build(glance)
        self._shown = glance.points
        self._heading.text = _heading(glance)
        self._span.update(start=glance.first, end=max(glance.points - 1, glance.first + 1))
        for source, values in zip(
            self._lines, [*glance.values.T[:MAX_DIMENSIONS], glance.distance], strict=True
        ):
            source.data = _trace(glance.first, values)
        for finding, pair in zip(self._findings, (glance.motif, glance.discord), strict=True):
            finding.show(pair, glance.rules)

    def _build(self, glance: Glance) -> None:
        count = glance.values.shape[1]
        names = glance.columns or (["Series"] if count == 1 else [f"Dimension {at}" for at in range(count)])
        for name in names[:MAX_DIMENSIONS]:
            self._add_panel(name, "series", 150 if count == 1 else 70, colors.SERIES)
        self._add_panel("Distance to the nearest neighbour", "profile", 150, colors.PROFILE)
        self._findings = [
            _Finding("Motif", colors.MOTIFS[0], self._panels, marks=1 + glance.rules.self_join),
            _Finding("Discord", colors.DISCORD, self._panels, marks=1),
        ]
        pairs = row([finding.panel for finding in self._findings], sizing_mode="stretch_width")
        self._root.children = [self._heading, *self._panels, pairs]

    def _add_panel(self, title: str, name: str, height: int, color: str) -> None:
        panel, source = style.panel(title, height, x_range=self._span), ColumnDataSource({"x": [], "y": []})
        panel.xaxis.formatter = NumeralTickFormatter(format="0,0")
        panel.line("x", "y", source=source, color=color, name=name)
        self._panels.append(panel)
        self._lines.append(source)


class _Finding:
    """A window beside its neighbour, and a band on the long panels for the first `marks` of the two."""

    def __init__(self, kind: str, color: str, long_panels: list[figure], marks: int) -> None:
        self._kind, self._source = kind, ColumnDataSource({"x": [], "y": [], "other": []})
        self.panel = style.panel(kind, 150)
        self.panel.line("x", "other", source=self._source, color=colors.FAINT, line_width=1.5)
        self.panel.line("x", "y", source=self._source, color=color, line_width=2, name=kind.lower())
        look = {"fill_color": color, "fill_alpha": 0.2, "line_color": color, "line_alpha": 0.5}
        self._bands = [BoxAnnotation(visible=False, **look) for _ in range(marks)]
        for panel in long_panels:
            for band in self._bands:
                panel.add_layout(band)

    def show(self, pair: Pair | None, rules: Rules) -> None:
        if pair is None:
            return
        own, other = (_comparable(window[:, 0], rules) for window in (pair.own, pair.other))
        self._source.data = {"x": np.arange(rules.window), "y": own, "other": other}
        style.caption(
            self.panel, f"{self._kind}: row {pair.row:,}, and its neighbour {pair.neighbor:,} in grey"
        )
        for band, start in zip(self._bands, pair[:2], strict=False):
            band.update(left=start, right=start + rules.window - 1, visible=True)


def _heading(glance: Glance) -> str:
    facts = {"points": f"{glance.points:,}", "window": f"{glance.rules.window:,}"}
    if glance.rules.history is not None:
        facts["history"] = f"{glance.rules.history:,}"
    for kind, pair in {"motif": glance.motif, "discord": glance.discord}.items():
        if pair:
            facts[kind] = f"{pair.distance:.4g} at " + (
                f"row {pair.row:,}" if pair.time is None else str(pair.time)
            )
    return card("Stream", facts)


def _trace(first: int, values: Floats) -> dict[str, Any]:
    if not len(values):
        return {"x": [], "y": []}
    extremes = Extremes(range(first, first + len(values)), BINS)
    extremes.add(first, values[:, None])
    at, value = extremes.trace()
    return {"x": at.astype(np.float64), "y": value}


def _comparable(window: Floats, rules: Rules) -> Floats:
    if not rules.normalize:
        return window
    centred: Floats = window - window[0]
    centred -= centred.mean()
    centred /= centred.std() or 1.0
    return centred
