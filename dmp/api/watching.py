"""Who is shown a job: a bar or a notebook's card, and the dashboard of its cluster."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from dmp.arguments import flag
from dmp.graphs.executors import Executor
from dmp.progress.bar import Bar
from dmp.progress.dashboard.envelope import EnvelopeReader
from dmp.progress.dashboard.publisher import Publisher
from dmp.progress.notebook import Card, in_notebook
from dmp.progress.tracker import CallTracker, Tracker

Reader = Callable[[], EnvelopeReader]


def wants_progress(progress: bool | None) -> bool:
    if progress is not None:
        return flag("progress", progress)
    return in_notebook() or (sys.stderr is not None and sys.stderr.isatty())


def show(tracker: Tracker, progress: bool | None) -> None:
    if wants_progress(progress):
        tracker.subscribe(Card(tracker.snapshot()) if in_notebook() else Bar())


def watch(tracker: Tracker, executor: Executor, progress: bool | None, reader: Reader | None = None) -> None:
    """Show a job by itself, unless it is a step of a call."""
    if not watch_step(tracker, executor, reader):
        show(tracker, progress)
        if not executor.shares_memory:
            tracker.subscribe(Publisher(executor, reader))


def watch_step(tracker: Tracker, executor: Executor, reader: Reader | None = None) -> bool:
    """Show a job as part of the call that is running, if there is one."""
    if call := _CALL.get():
        call.adopt(tracker, executor, reader)
    return call is not None


@contextmanager
def as_one_job(name: str, step: str, count: int | None, progress: bool | None) -> Iterator[CallTracker]:
    """The jobs that this thread starts meanwhile are shown as one. A call that starts none shows nothing."""
    call = _Call(CallTracker(name, step, count), wants_progress(progress))
    token = _CALL.set(call)
    try:
        with call.tracker.until_end():
            yield call.tracker
    finally:
        _CALL.reset(token)


class _Call:
    def __init__(self, tracker: CallTracker, progress: bool) -> None:
        self.tracker, self._is_due = tracker, progress
        self._publisher: Publisher | None = None

    def adopt(self, job: Tracker, executor: Executor, reader: Reader | None) -> None:
        show(self.tracker, self._is_due)
        self._is_due = False
        if self._publisher:
            self._publisher.follow(executor, reader)
        elif not executor.shares_memory:
            self._publisher = Publisher(executor, reader)
            self.tracker.subscribe(self._publisher)
        self.tracker.adopt(job)


_CALL: ContextVar[_Call | None] = ContextVar("dmp_call", default=None)
