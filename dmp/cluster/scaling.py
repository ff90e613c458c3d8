"""Sizing a batch cluster by the work that its jobs have left.

Dask's own `Adaptive` goes by the tasks on the scheduler. Those are a few waves, sized for the workers that
there are, so they say nothing of the work to come. It also knows only one kind of worker.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from distributed import Scheduler, SchedulerPlugin

from dmp.cluster.fleet import Fleet
from dmp.cluster.inspection import FAULTS
from dmp.cluster.watch import DEMAND

# A job that has said nothing for so long has ended, or lost its client.
SILENCE_SECONDS = 5


class Scaler(SchedulerPlugin):
    """Asks for as many batch jobs as would finish the work in `target` seconds."""

    name = "dmp-scaler"

    def __init__(self, scheduler: Scheduler, fleets: Sequence[Fleet], target: float) -> None:
        self._scheduler, self._fleets, self._target = scheduler, fleets, target
        self._demands: dict[str, tuple[float, float]] = {}
        # Shares of the largest cluster that were wanted within `target` seconds, each more than all later.
        self._peaks: deque[tuple[float, float]] = deque()

    def log_event(self, topic: str, msg: Any) -> None:
        if topic == DEMAND:
            job, thread_seconds = msg
            if job not in self._demands:
                for fleet in self._fleets:
                    fleet.forgive()
            self._demands[job] = time.monotonic(), thread_seconds

    async def adjust(self, running: Callable[[], bool]) -> None:
        share = self._share()
        peak = self._recent_peak(share)
        working = {str(worker.name).partition("-")[0] for worker in self._scheduler.workers.values()}
        for fleet in self._fleets:
            pool = fleet.pool
            await fleet.review(working)
            await fleet.shrink(pool.maximum, spare_started=False)
            # A job that has waited its turn in the queue works on while there is any work.
            await fleet.shrink(max(math.ceil(peak * pool.maximum), pool.minimum), spare_started=peak > 0)
            await fleet.grow(max(math.ceil(share * pool.maximum), pool.minimum), running)
        if not self._scheduler.workers and all(fleet.fault and not fleet.jobs for fleet in self._fleets):
            for job in self._demands:
                self._scheduler.log_event(FAULTS, [job, self._fleets[0].fault])

    def _share(self) -> float:
        """How much of the largest cluster is wanted. Any work at all is worth one job of each pool."""
        recent = time.monotonic() - SILENCE_SECONDS
        self._demands = {job: said for job, said in self._demands.items() if said[0] > recent}
        if not self._demands and not self._scheduler.tasks:
            return 0.0
        threads = sum(fleet.pool.maximum * fleet.pool.cores for fleet in self._fleets)
        work = sum(thread_seconds for _, thread_seconds in self._demands.values())
        return min(max(work / (self._target * max(threads, 1)), 1e-9), 1.0)

    def _recent_peak(self, share: float) -> float:
        now = time.monotonic()
        while self._peaks and self._peaks[-1][1] <= share:
            self._peaks.pop()
        self._peaks.append((now, share))
        while self._peaks[0][0] < now - self._target:
            self._peaks.popleft()
        return self._peaks[0][1]
