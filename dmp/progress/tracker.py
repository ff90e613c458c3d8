"""The tracker, which an engine tells of its work, and which tells its subscribers."""

import logging
import math
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from threading import Condition, Lock, Thread
from time import monotonic
from typing import Any, Protocol

from dmp.graphs.shapes.tiling import Tiling
from dmp.progress.snapshot import Progress, RecallEstimate, Snapshot, State

logger = logging.getLogger("dmp")

# A snapshot has every estimate of recall up to this many, and then every so many.
MAX_RECALLS = 256
# The progress of a call counts so many to each of its jobs.
STEP_UNITS = 10**6
# Until it is measured, a thread's rate is taken to be this, with the weight of so many seconds' evidence.
GUESSED_PAIRS_PER_SECOND, GUESS_SECONDS = 1e9, 5


class Subscriber(Protocol):
    """Shows a job every `interval` seconds. The job waits `patience` at most, as it starts and as it ends."""

    interval: float
    patience: tuple[float, float] | None

    def show(self, snapshot: Snapshot) -> bool:
        """Returns whether it wants another."""


class Tracker:
    """The state of one job. Any thread may tell it or ask it."""

    def __init__(self, name: str, caption: str, pairs: int) -> None:
        self._now = Snapshot(name, caption, Progress(0, pairs, 0.0))
        self._position: Callable[[], int] = int
        self._recalls: list[RecallEstimate] = []
        self._created = self._started = monotonic()
        self._effort = Effort(0, 0)
        self._subscriptions: list[_Subscription] = []
        self._lock = Lock()

    @property
    def progress(self) -> Progress:
        return self._now.progress

    def snapshot(self) -> Snapshot:
        now, recalls = self._now, self._recalls[:: -(len(self._recalls) // MAX_RECALLS + 1)][::-1]
        elapsed = now.elapsed if now.is_over else monotonic() - self._created
        return replace(now, elapsed=elapsed, position=self._position(), recalls=tuple(recalls))

    def subscribe(self, subscriber: Subscriber) -> None:
        self._subscriptions.append(_Subscription(self.snapshot, subscriber))

    def start(self, skipped: int, cost: float, **changes: Any) -> None:
        """Work begins, after so many pairs. `cost` is that of all of it, in pairs of one dimension."""
        total = self.progress.total
        self._started, self._effort = monotonic(), Effort(skipped / max(total, 1), cost)
        self._update(state="running", skipped=skipped, progress=Progress(skipped, total, 0.0), **changes)
        self._flush()  # So that the dashboard knows whose the first tasks are.

    def begin(self, step: str, total: int, cost: float | None = None) -> None:
        """One step of a call that has several. `add` counts towards its `total`, by default of pairs."""
        self._update(step=step, progress=Progress(0, total, 0.0), tiling=None, counts_pairs=cost is None)
        self._started, self._effort = monotonic(), Effort(0, total if cost is None else cost)
        if self._now.state == "preparing":
            self._update(state="running")
            self._flush()

    def start_tiles(self, tiling: Tiling, position: Callable[[], int], dimensions: int) -> None:
        """`position` gives the committed tiles."""
        self._position = position
        self.start(tiling.pairs_before(position()), tiling.pairs * dimensions, tiling=tiling, iterates=False)

    def start_iterations(self, skipped: int, cost: float, target_recall: float | None) -> None:
        self.start(skipped, cost, iterates=True, target_recall=target_recall)

    def add(self, pairs: int) -> None:
        """A task has finished, or with fewer than none its result is lost."""
        with self._lock:
            now = self._now
            done = now.progress.done + pairs
            rate = (done - now.skipped) / max(monotonic() - self._started, 1e-6)
            self._now = replace(now, progress=Progress(done, now.progress.total, rate))

    def add_recall(self, recall: RecallEstimate, fraction: float) -> None:
        """A round of iterations is committed, and about this fraction of the job is done."""
        self._recalls.append(recall)
        done = round(fraction * self.progress.total)
        rate = done / recall.seconds if recall.seconds else 0.0
        self._update(progress=Progress(done, self.progress.total, rate, recall.estimate))

    def has_recall(self, recall: float | None) -> None:
        """That of the finished profile."""
        self._update(progress=replace(self.progress, recall=recall))

    def has_profile(self, rows: int) -> None:
        self._update(rows=rows)

    def tell(self, message: str) -> None:
        """The job has changed course."""
        self._update(caption=f"{self._now.caption} {message}")
        logger.warning(message)

    def work_left(self, spent: float) -> float:
        """For `Executor.work_left`."""
        return self._effort.left(self.progress.fraction, spent)

    @contextmanager
    def until_end(self) -> Iterator[None]:
        """The job ends with this context, and its subscribers are told how."""
        state: State = "failed"
        try:
            yield
            state = "complete"
            self._update(progress=replace(self.progress, done=self.progress.total))
        except (CancelledError, KeyboardInterrupt):
            state = "cancelled"
            raise
        finally:
            self._update(state=state, elapsed=monotonic() - self._created)
            self._flush()

    def _update(self, **changes: Any) -> None:
        with self._lock:
            self._now = replace(self._now, **changes)

    def _flush(self) -> None:
        for subscription in self._subscriptions:
            subscription.flush(self._now.is_over)


class CallTracker(Tracker):
    """Shows as one the jobs that a call runs in turn. Each is a `step`, and there may be a known `count`."""

    def __init__(self, name: str, step: str, count: int | None) -> None:
        super().__init__(name, "", 0)
        self._step, self._count = step, count
        self._current: tuple[int, Tracker] | None = None
        self._done: int | None = None

    def has_done(self, steps: int) -> None:
        """For a call whose steps may each run any number of jobs."""
        self._done = max(steps, self._done or 0)

    def adopt(self, job: Tracker) -> None:
        self._current = (self._current[0] + 1 if self._current else 1), job
        self._update(state="running")
        self._flush()

    def snapshot(self) -> Snapshot:
        own = super().snapshot()
        if self._current is None:
            return own
        number, job = self._current[0], self._current[1].snapshot()
        fraction = job.progress.fraction
        if self._done is not None:
            number, fraction = min(self._done + 1, self._count or 1), 0
        step, progress = f"{self._step} {number:,}", job.progress
        if self._count:
            count, done = max(self._count, number), round((number - 1 + fraction) * STEP_UNITS)
            step = self._step if count == 1 else f"{step} of {count:,}"
            progress = Progress(done, count * STEP_UNITS, done / max(own.elapsed, 1e-6))
        if own.state == "complete":
            progress = replace(progress, done=progress.total)
        shared: dict[str, Any] = {"name": own.name, "state": own.state, "elapsed": own.elapsed, "skipped": 0}
        return replace(job, step=step, progress=progress, counts_pairs=False, **shared)


class Effort:
    """The thread-seconds that work still needs. It starts from a guess at its `cost`, in pairs."""

    def __init__(self, fraction: float, cost: float) -> None:
        self._first = self._fraction = fraction
        self._guessed = GUESS_SECONDS * GUESSED_PAIRS_PER_SECOND / cost if cost else math.inf
        self._spent = self._spent_on_done = 0.0

    def left(self, fraction: float, spent_since: float) -> float:
        self._spent += spent_since
        if fraction != self._fraction:  # Time says nothing of the rate until its work is reported.
            self._fraction, self._spent_on_done = fraction, self._spent
        seen = max(fraction - self._first, 0.0) + self._guessed
        return (1 - fraction) * (self._spent_on_done + GUESS_SECONDS) / seen


class _Subscription:
    """A subscriber's own thread, so that nothing which fails or hangs in it reaches the job or the others."""

    def __init__(self, snapshot: Callable[[], Snapshot], subscriber: Subscriber) -> None:
        self._patience, self._changed = subscriber.patience, Condition()
        self._asked, self._shown = 0, -1.0
        Thread(target=self._run, args=[snapshot, subscriber], name="dmp-progress", daemon=True).start()

    def flush(self, is_over: bool) -> None:
        """Show the job now, and not after the interval."""
        with self._changed:
            self._asked += 1
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: self._shown >= self._asked, self._patience and self._patience[is_over]
            )

    def _run(self, snapshot: Callable[[], Snapshot], subscriber: Subscriber) -> None:
        try:
            while True:
                asked = self._asked
                if not subscriber.show(snapshot()):
                    return
                with self._changed:
                    self._shown = asked
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: self._asked > self._shown, subscriber.interval)
        except Exception:
            logger.debug("%s will not show this job.", type(subscriber).__name__, exc_info=True)
        finally:
            with self._changed:
                self._shown = math.inf
                self._changed.notify_all()
