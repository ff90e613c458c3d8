"""Sizing a batch cluster by the work that its jobs have left.

Dask's own `Adaptive` goes by the tasks on the scheduler. Those are a few waves, sized for the workers that
there are, so they say nothing of the work to come. It also knows only one kind of worker.
"""

import math
import time
from collections import deque
from collections.abc import Sequence

from distributed import Scheduler

from dmp.cluster.batch.fleet import Fleet, Size
from dmp.graphs.internals import SchedulerState
from dmp.graphs.plugins.jobs import Jobs


class Scaler:
    """Asks for as many batch jobs as would finish the work in `target` seconds."""

    def __init__(self, scheduler: Scheduler, fleets: Sequence[Fleet], target: float) -> None:
        self._scheduler, self._fleets, self._target = scheduler, fleets, target
        self._state = SchedulerState(scheduler)
        self._demands: dict[str, float] = {}
        # Shares of the largest cluster that were wanted within `target` seconds, each more than all later.
        self._peaks: deque[tuple[float, float]] = deque()

    def adjust(self) -> None:
        jobs = Jobs.of(self._scheduler)
        known, self._demands = self._demands, jobs.work_left() if jobs else {}
        for fleet in self._fleets if self._demands.keys() - known.keys() else ():
            fleet.forgive()
        share = self._share()
        peak = self._recent_peak(share)
        working = {worker.name.partition("-")[0] for worker in self._state.workers().values()}
        for fleet in self._fleets:
            pool = fleet.pool
            wanted, queued = (max(math.ceil(part * pool.maximum), pool.minimum) for part in (share, peak))
            # A job that has waited its turn in the queue works on while there is any work.
            fleet.step(working, Size(wanted, queued, pool.maximum if peak else pool.minimum))
        if jobs and not working and all(fleet.fault and not fleet.jobs for fleet in self._fleets):
            for token in self._demands:
                jobs.fail(token, self._fleets[0].fault)

    def _share(self) -> float:
        """How much of the largest cluster is wanted. Any work at all is worth one job of each pool."""
        if not self._demands and not self._state.has_tasks:
            return 0.0
        threads = sum(fleet.pool.maximum * fleet.pool.cores for fleet in self._fleets)
        work = sum(self._demands.values())
        return min(max(work / (self._target * max(threads, 1)), 1e-9), 1.0)

    def _recent_peak(self, share: float) -> float:
        now = time.monotonic()
        while self._peaks and self._peaks[-1][1] <= share:
            self._peaks.pop()
        self._peaks.append((now, share))
        while self._peaks[0][0] < now - self._target:
            self._peaks.popleft()
        return self._peaks[0][1]
