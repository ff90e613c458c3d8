"""How far a job has got, for the bar, the dashboard and notebooks to show."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from threading import Event, Lock

from dmp.arguments import flag
from dmp.cluster.dashboard.report import Recall, Report, State
from dmp.cluster.dashboard.reporter import Reporter
from dmp.cluster.dashboard.sketch import Sketch
from dmp.engines.destination import Destination
from dmp.engines.observer import Look
from dmp.engines.trees.options import target_of
from dmp.graphs.runner import Runner
from dmp.kernels.rules import Floats
from dmp.plot.cards import compact
from dmp.plot.notebook import in_notebook
from dmp.plot.subject import CHUNK_VALUES, describe

# A report has every round of trees up to this many, and then every so many.
MAX_RECALLS = 256
# About a second of one core.
MIN_SHOWN_PAIRS = 2**32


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
        pace = f"{self.rate:.2e} pairs/s" if self.recall is None else f"recall {self.recall:.1%}"
        return f"{self.fraction:4.0%}  {pace}  {_duration(self.seconds_left)} left"


class Meter:
    """Counts pairs as tiles finish, on any thread."""

    def __init__(self, total: int) -> None:
        self.progress = Progress(0, total, 0.0)
        self.looks: list[Look] = []
        self.told: list[str] = []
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
        rate = done / look.seconds if look.seconds else 0.0
        self.progress = Progress(done, self.progress.total, rate, look.estimate)

    def tell(self, message: str) -> None:
        self.told.append(message)
        logging.getLogger("dmp").warning(message)


class Status:
    """A job as the dashboard and notebooks show it. Any thread may ask."""

    def __init__(self, destination: Destination, meter: Meter, prepared: Event) -> None:
        self._destination, self._meter, self._prepared = destination, meter, prepared
        self._started = time.monotonic()
        self._ending: tuple[State, float] | None = None

    def end(self, state: State) -> None:
        self._ending = state, time.monotonic()

    def __str__(self) -> str:
        if self._ending is None:
            return f"<dmp.Job: {str(self._meter.progress).strip()}>"
        return f"<dmp.Job: {'complete' if self._ending[0] == 'complete' else 'stopped'}>"

    def html(self) -> str:
        return self.report().html()

    def report(self) -> Report:
        is_prepared, ending = self._prepared.is_set(), self._ending
        state, now = ending or ("running" if is_prepared else "preparing", time.monotonic())
        meter, progress, join = self._meter, self._meter.progress, self._destination.join
        facts = {"done": f"{progress.fraction:.1%}"}
        runs_trees = join.search is not None and not join.search.exact
        if progress.recall is not None:
            facts["recall"] = f"{progress.recall:.1%}"
        elif not runs_trees:
            facts["pairs/s"] = compact(progress.rate)
        facts["elapsed"] = _duration(now - self._started)
        if ending is None:
            facts["time left"] = _duration(progress.seconds_left)
        looks = meter.looks[:: -(len(meter.looks) // MAX_RECALLS + 1)][::-1]
        return Report(
            name=self._destination.name,
            caption=" ".join([describe(join.layout, join.rules), *meter.told]),
            state=state,
            fraction=progress.fraction,
            facts=facts,
            tiling=join.tiling if is_prepared else None,
            position=self._destination.position,
            recalls=tuple(Recall(look.seconds, look.estimate, look.bound) for look in looks),
            target_recall=target_of(join.search.trees) if join.search else None,
            runs_trees=runs_trees,
        )

    def sketch(self) -> Sketch:
        """Of the nearest neighbour in all dimensions."""
        join, peek = self._destination.join, self._destination.peek
        tile, values = join.layout.tile, join.dimensions * join.layout.neighbors

        def read(start: int, stop: int) -> Floats:
            distance = peek().read(["distance"], start, stop)[0]
            return distance.reshape(stop - start, join.dimensions, -1)[:, -1, :1]

        # A store has a file for each block, so the blocks of one read are few however small they are.
        return Sketch(join.layout.rows, tile * min(max(CHUNK_VALUES // (tile * values), 1), 8), read)


@contextmanager
def shown(destination: Destination, runner: Runner) -> Iterator[Meter]:
    """Put a stream's segment on the dashboard, unless it would be over before the page had drawn it."""
    meter, prepared = Meter(destination.join.tiling.pairs), Event()
    if meter.progress.total < MIN_SHOWN_PAIRS:
        yield meter
        return
    prepared.set()
    status = Status(destination, meter, prepared)
    reporter = Reporter(runner, status.report, status.sketch)
    reporter.flush()
    state: State = "failed"
    try:
        yield meter
        state = "complete"
    finally:
        status.end(state)
        reporter.flush()


def _duration(seconds: float | None) -> str:
    return "?" if seconds is None else str(timedelta(seconds=round(seconds)))


def wants_bar(progress: bool | None) -> bool:
    if progress is not None:
        return flag("progress", progress)
    return in_notebook() or (sys.stderr is not None and sys.stderr.isatty())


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
    if not console.is_terminal:
        console.line()
