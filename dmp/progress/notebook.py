"""A card in a Jupyter notebook that keeps itself up to date."""

import sys

from dmp.progress.snapshot import Snapshot


def in_notebook() -> bool:
    """A script may import ipykernel too, so a kernel must be running."""
    return "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class Card:
    """Shows a job in the cell that is running, and redraws it there until it is over."""

    interval: float = 1.0
    patience: tuple[float, float] | None = None

    def __init__(self, snapshot: Snapshot) -> None:
        from IPython.display import display

        self._handle = display(_bundle(snapshot), raw=True, display_id=True)

    def show(self, snapshot: Snapshot) -> bool:
        if not in_notebook():  # A terminal would print each again.
            return False
        self._handle.update(_bundle(snapshot), raw=True)
        return not snapshot.is_over


def _bundle(snapshot: Snapshot) -> dict[str, str]:
    return {"text/html": snapshot.html(), "text/plain": str(snapshot)}
