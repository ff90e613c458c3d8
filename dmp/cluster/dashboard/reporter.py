"""The thread of a client that tells the scheduler how a job is going. Nothing that fails here stops a job."""

import logging
import math
import pickle
from collections.abc import Callable
from threading import Condition, Thread
from typing import TYPE_CHECKING

from dmp.cluster.dashboard.report import Letter, Report
from dmp.cluster.dashboard.sketch import Sketch
from dmp.graphs.runner import Runner
from dmp.graphs.threads import ThreadRunner

if TYPE_CHECKING:
    from dmp.graphs.cluster import ClusterRunner

logger = logging.getLogger("dmp")

TICK_SECONDS = 1.0
# The longest that a job waits for a report to arrive, which it does as it starts and as it ends.
PATIENCE_SECONDS = 0.25
MAX_FAILURES = 3


class Reporter:
    """`sketch` is called once someone looks at the page, and not before the report has a tiling."""

    def __init__(self, runner: Runner, report: Callable[[], Report], sketch: Callable[[], Sketch]) -> None:
        self._report, self._new_sketch = report, sketch
        self._sketch: Sketch | None = None
        self._changed = Condition()
        self._asked, self._sent = 0, math.inf
        if not isinstance(runner, ThreadRunner):
            self._sent = 0
            Thread(target=self._run, args=[runner], name="dmp-reporter", daemon=True).start()

    def flush(self) -> None:
        """Report now, and not at the next tick."""
        with self._changed:
            self._asked += 1
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._sent >= self._asked, PATIENCE_SECONDS)

    def _run(self, runner: "ClusterRunner") -> None:
        try:
            self._keep_reporting(runner)
        except Exception:
            logger.debug("The dashboard will not show this job.", exc_info=True)
        finally:
            self._mark_sent(math.inf)

    def _keep_reporting(self, runner: "ClusterRunner") -> None:
        from dmp.cluster.dashboard.board import Board, token_of

        client, (_, token) = runner.client, token_of(runner.key("job"))
        runner.call(client.register_plugin, Board())
        is_watched: bool | None = False
        failures = 0
        while is_watched is not None:
            asked, report = self._asked, self._report()
            is_drawn = not is_watched or self._draw(report)
            letter = Letter(token, client.id, report, self._sketch.envelope if self._sketch else None)
            try:
                post = client.scheduler.dmp_report  # type: ignore[union-attr]
                is_watched, failures = runner.call(client.sync, post, letter=pickle.dumps(letter)), 0
            except OSError:  # The scheduler may only be slow.
                if (failures := failures + 1) == MAX_FAILURES:
                    raise
            self._mark_sent(asked)
            if report.is_over and is_drawn and not failures:
                return
            with self._changed:
                self._changed.wait_for(lambda: self._asked > self._sent, TICK_SECONDS)

    def _draw(self, report: Report) -> bool:
        """Whether there is no more to draw for now. A profile that cannot be read is left undrawn."""
        if report.tiling is None or report.is_segment:
            return True
        try:
            self._sketch = self._sketch or self._new_sketch()
            return self._sketch.advance((report.position, report.recalls[-1:], report.state))
        except Exception:
            logger.debug("The profile so far could not be read.", exc_info=True)
            return True

    def _mark_sent(self, asked: float) -> None:
        with self._changed:
            self._sent = asked
            self._changed.notify_all()
