"""A Bokeh server on 127.0.0.1, and what a page does when it loses its server."""

import asyncio
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from threading import Thread
from typing import Any
from weakref import WeakSet

from bokeh.application import Application
from bokeh.application.handlers import FunctionHandler
from bokeh.document import Document
from bokeh.models import Column, CustomJS
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.iostream import IOStream

from dmp.arguments import whole_number
from dmp.errors import InputError
from dmp.plot import colors
from dmp.plot.document import PAGE
from dmp.plot.lines import script

LOOPBACK = "127.0.0.1"
CLOSING_SECONDS = 2


def follow_connection(document: Document, root: Column) -> None:
    """Add a page's root. Without its server the page says so, and it loads again once that is back."""
    document.add_root(root)
    # Bokeh would connect again to a server that has never heard of this page's models, and then hang.
    document.config.reconnect_session = document.config.notify_connection_status = False
    lost = CustomJS(args={"root": root, "ink": colors.DISCORD}, code=script("connection.js"))
    document.js_on_event("connection_lost", lost)


@contextmanager
def serving(fill: Callable[[Document], Column], port: int) -> Iterator[str]:
    """Serve a page from a thread of its own, and give its URL. `fill` makes it for each tab."""
    port = whole_number("port", port, 0, 2**16 - 1)
    started: Future[tuple[int, Callable[[], object]]] = Future()

    async def serve() -> None:
        stopped, loop = asyncio.Event(), asyncio.get_running_loop()
        try:
            server = _server(fill, port)
        except BaseException as error:
            started.set_exception(error)
            return
        started.set_result((server.port or port, partial(loop.call_soon_threadsafe, stopped.set)))
        await stopped.wait()
        server.stop()
        # Bokeh's tasks complain if they are cancelled, and end by themselves once their sockets are closed.
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            if not (await asyncio.wait(tasks, timeout=CLOSING_SECONDS))[0]:
                break

    thread = Thread(target=lambda: asyncio.run(serve()), name="dmp-page", daemon=True)
    thread.start()
    bound, stop = started.result()
    try:
        yield f"http://{LOOPBACK}:{bound}/"
    finally:
        stop()
        thread.join()


class _HTTPServer(HTTPServer):
    """Tornado's own leaves its websockets open when it stops."""

    def initialize(self, *arguments: Any, **keywords: Any) -> None:
        super().initialize(*arguments, **keywords)
        self._streams = WeakSet[IOStream]()

    def handle_stream(self, stream: IOStream, address: Any) -> None:
        self._streams.add(stream)
        super().handle_stream(stream, address)

    def stop(self) -> None:
        super().stop()
        for stream in list(self._streams):
            stream.close()


def _server(fill: Callable[[Document], Column], port: int) -> BaseServer:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Cannot serve on port {port}: {error.strerror}.") from error
    listener.setblocking(False)

    def open_page(document: Document) -> None:
        document.template = PAGE
        follow_connection(document, fill(document))

    page = Application(FunctionHandler(open_page))
    # A tunnel may end at any port.
    origins = [f"{host}:*" for host in (LOOPBACK, "localhost")]
    application = BokehTornado({"/": page}, extra_websocket_origins=origins)
    http = _HTTPServer(application)
    http.add_socket(listener)
    server = BaseServer(IOLoop.current(), application, http)
    server.start()
    return server
