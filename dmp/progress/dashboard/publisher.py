"""The subscriber that sends a job's snapshots to the scheduler of its cluster."""

import logging
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dmp.graphs.executors import Executor
from dmp.progress.dashboard.envelope import EnvelopeReader
from dmp.progress.snapshot import Snapshot

if TYPE_CHECKING:
    from dmp.graphs.executors.cluster import ClusterExecutor

logger = logging.getLogger("dmp")

MAX_FAILURES = 3


class Publisher:
    """`reader` is called once someone looks at the page, and not before the job has a profile to draw."""

    interval: float = 1.0
    # A client that leaves before its last report has arrived seems lost, and a page that loads delays it.
    patience: tuple[float, float] | None = 0.25, 5.0

    def __init__(self, executor: Executor, reader: Callable[[], EnvelopeReader] | None = None) -> None:
        self._token, self._failures = executor.token, 0
        self._is_watched: bool | None = None
        self.follow(executor, reader)

    def follow(self, executor: Executor, reader: Callable[[], EnvelopeReader] | None) -> None:
        """Another job of the same call has begun."""
        self._job = _Job(executor, reader)

    def show(self, snapshot: Snapshot) -> bool:
        from dmp.graphs.executors.cluster import ClusterExecutor
        from dmp.progress.dashboard.board import add_board

        job, executor = self._job, self._job.executor
        assert isinstance(executor, ClusterExecutor)
        if self._is_watched is None and not executor.call(
            lambda: executor.client.run_on_scheduler(add_board)
        ):
            return False
        try:
            # How a job ended is told first, since reading the rest of its profile takes time.
            if snapshot.is_over and not self._post(executor, snapshot, job):
                return False
            is_drawn = not (self._is_watched or snapshot.is_over) or job.draw(snapshot)
            self._is_watched, self._failures = self._post(executor, snapshot, job), 0
        except OSError:  # The scheduler may only be slow.
            self._failures += 1
            return self._failures < MAX_FAILURES
        return not (snapshot.is_over and is_drawn)

    def _post(self, executor: "ClusterExecutor", snapshot: Snapshot, job: "_Job") -> bool:
        from dmp.graphs import internals
        from dmp.progress.dashboard.board import HANDLER

        news = pickle.dumps((snapshot, job.reader and job.reader.envelope))
        arguments = {
            "token": self._token,
            "tasks": executor.token,
            "client": executor.client.id,
            "news": news,
        }
        return bool(executor.call(lambda: internals.ask(executor.client, HANDLER, **arguments)))


@dataclass
class _Job:
    executor: Executor
    new_reader: Callable[[], EnvelopeReader] | None
    reader: EnvelopeReader | None = None

    def draw(self, snapshot: Snapshot) -> bool:
        """Whether there is no more to draw for now. A profile that cannot be read is left undrawn."""
        if snapshot.rows is None or self.new_reader is None:
            return True
        try:
            self.reader = self.reader or self.new_reader()
            version = snapshot.position, snapshot.recalls[-1:], snapshot.state
            return self.reader.advance(version, is_last=snapshot.is_over)
        except Exception:
            logger.debug("The profile so far could not be read.", exc_info=True)
            return True
