"""How far a job has got, and a bar that shows it."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from threading import Lock

from dmp.arguments import flag
from dmp.engines.observer import Look


@dataclass(frozen=True)
class Progress:
    """Pairs of windows compared. `rate`, in pairs a second, counts only the work of this run.

    Trees compare few pairs, so theirs are an estimate of the share done. `recall` is their last estimate.
    """

    done: int
    total: int
    rate: float
    recall: float | None = None

    @property
    def fraction(self) -> float:
        return self.done / self.total if self.total else 1.0

    @property
    def seconds_left(self) -> float | None:
        """None until a tile has finished."""
        if self.done == self.total:
            return 0.0
        return (self.total - self.done) / self.rate if self.rate else None

    def __str__(self) -> str:
        left = "?" if self.seconds_left is None else timedelta(seconds=round(self.seconds_left))
        pace = f"{self.rate:.2e} pairs/s" if self.recall is None else f"recall {self.recall:.1%}"
        return f"{self.fraction:4.0%}  {pace}  {left} left"


class Meter:
    """Counts pairs as tiles finish, on any thread."""

    def __init__(self, total: int) -> None:
        self.progress = Progress(0, total, 0.0)
        self.looks: list[Look] = []
        self._lock = Lock()
        self._skipped, self._started = 0, time.perf_counter()

    def start(self, skipped: int) -> None:
        self._skipped, self._started = skipped, time.perf_counter()
        self.progress = Progress(skipped, self.progress.total, 0.0)

    def add(self, pairs: int) -> None:
        with self._lock:
            done = self.progress.done + pairs
            rate = (done - self._skipped) / (time.perf_counter() - self._started)
            self.progress = Progress(done, self.progress.total, rate)

    def look(self, look: Look, fraction: float) -> None:
        self.looks.append(look)
        done = round(fraction * self.progress.total)
        self.progress = Progress(done, self.progress.total, done / look.seconds, look.estimate)

    def tell(self, message: str) -> None:
        logging.getLogger("dmp").warning(message)


def wants_bar(progress: bool | None) -> bool:
    if progress is not None:
        return flag("progress", progress)
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def bar(read: Callable[[], Progress]) -> Iterator[None]:
    """Show a bar on standard error for as long as the context lasts."""
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    def render() -> Table:
        progress, line = read(), Table.grid(padding=(0, 1))
        line.add_row("Joining", ProgressBar(1, progress.fraction, width=30), str(progress))
        return line

    console = Console(stderr=True, highlight=False)
    if read().done:
        console.print(f"Skipping the {read().fraction:.0%} of pairs that the store already holds.")
    with Live(console=console, get_renderable=render, redirect_stdout=False, redirect_stderr=False):
        yield
    if not console.is_terminal and not console.is_jupyter:
        console.line()
