"""The subscriber that sends a job's snapshots to the scheduler of its cluster."""

import logging
import pickle
from collections.abc import Callable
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
    patience: float | None = 0.25

    def __init__(self, executor: Executor, reader: Callable[[], EnvelopeReader] | None = None) -> None:
        self._executor, self._new_reader = executor, reader
        self._reader: EnvelopeReader | None = None
        self._is_watched: bool | None = None
        self._failures = 0

    def show(self, snapshot: Snapshot) -> bool:
        from dmp.graphs.executors.cluster import ClusterExecutor
        from dmp.progress.dashboard.board import add_board

        executor = self._executor
        assert isinstance(executor, ClusterExecutor)
        if self._is_watched is None and not executor.call(
            lambda: executor.client.run_on_scheduler(add_board)
        ):
            return False
        is_drawn = not self._is_watched or self._draw(snapshot)
        try:
            self._is_watched, self._failures = self._post(executor, snapshot), 0
        except OSError:  # The scheduler may only be slow.
            self._failures += 1
            return self._failures < MAX_FAILURES
        return not (snapshot.is_over and is_drawn)

    def _post(self, executor: "ClusterExecutor", snapshot: Snapshot) -> bool:
        from dmp.graphs import internals
        from dmp.progress.dashboard.board import HANDLER

        news = pickle.dumps((snapshot, self._reader and self._reader.envelope))
        arguments = {"token": executor.token, "client": executor.client.id, "news": news}
        return bool(executor.call(lambda: internals.ask(executor.client, HANDLER, **arguments)))

    def _draw(self, snapshot: Snapshot) -> bool:
        """Whether there is no more to draw for now. A profile that cannot be read is left undrawn."""
        if snapshot.rows is None or self._new_reader is None:
            return True
        try:
            self._reader = self._reader or self._new_reader()
            return self._reader.advance((snapshot.position, snapshot.recalls[-1:], snapshot.state))
        except Exception:
            logger.debug("The profile so far could not be read.", exc_info=True)
            return True
