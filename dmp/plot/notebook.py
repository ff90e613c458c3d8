"""A card in a Jupyter notebook that keeps itself up to date."""

import sys
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Lock, Thread
from typing import Any

REFRESH_SECONDS = 1.0


def in_notebook() -> bool:
    """A script may import ipykernel too, so a kernel must be running."""
    return "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class Cards:
    """The places where a notebook shows one job, which are redrawn until it is over."""

    def __init__(self, html: Callable[[], str], plain: Callable[[], str]) -> None:
        self._bundle = lambda: {"text/html": html(), "text/plain": plain()}
        self._handles: list[Any] = []
        self._lock, self._over = Lock(), Event()

    def show(self) -> None:
        """Add one to the cell that is running."""
        from IPython.display import display

        with self._lock:
            self._handles.append(display(self._bundle(), raw=True, display_id=True))
            if len(self._handles) == 1 and in_notebook():
                Thread(target=self._keep_redrawing, name="dmp-cards", daemon=True).start()

    def close(self) -> None:
        self._over.set()
        self._redraw()

    def _keep_redrawing(self) -> None:
        while not self._over.wait(REFRESH_SECONDS):
            self._redraw()

    def _redraw(self) -> None:
        with (
            self._lock,
            suppress(Exception),
        ):  # The kernel may be shutting down, which is no fault of the job.
            for handle in self._handles if in_notebook() else ():
                handle.update(self._bundle(), raw=True)
