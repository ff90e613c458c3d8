"""Growing a cluster that adapts, by the work that its jobs have left.

Dask's `Adaptive` goes by the tasks on the scheduler. Those are a few waves, sized for the workers that there
are, so they say nothing of the work to come.
"""

import asyncio
import math
from time import monotonic

import dask.config
from dask.utils import parse_timedelta

from ..internals import AdaptiveCluster, SchedulerState


class Demand:
    """Raises the number of workers that a scheduler tells `Adaptive` to have."""

    def __init__(self, state: SchedulerState) -> None:
        self._state = state
        self._names = {address: worker.name for address, worker in state.workers().items()}
        self._departed: dict[str, float] = {}
        self._removals: set[asyncio.Task[None]] = set()  # The loop holds its tasks only weakly.

    def target(self, dasks: int, duration: float | str | None, work: float | None, left_out: int) -> int:
        """`work` is in thread-seconds, and None if no job needs a worker. `left_out` workers do none."""
        cluster, workers = self._state.adaptive_cluster(), self._state.workers()
        wanted = dasks
        if work is not None:
            if workers:
                threads = sum(worker.threads for worker in workers.values()) / len(workers)
            else:
                threads = cluster.threads_per_worker if cluster else 1
            seconds = parse_timedelta(duration or dask.config.get("distributed.adaptive.target-duration"))
            needed = max(math.ceil(work / seconds / threads), 1) + left_out
            if cluster is None or cluster.most_workers == math.inf:
                needed = min(needed, max(2 * len(workers), 1))  # A long job would flood the queue.
            # Asked for fewer, `Adaptive` may cancel a batch job that runs and keep one that waits.
            asked_for = len(cluster.groups) * cluster.group_size if cluster else 0
            wanted = max(wanted, needed, len(workers), asked_for)
        if cluster is None:
            return wanted
        if cluster.group_size > 1:
            self._remove_dead_groups(cluster)
        # Asked for part of a batch job, `Adaptive` would cancel it and submit it again for ever.
        return math.ceil(wanted / cluster.group_size) * cluster.group_size

    def add_worker(self, address: str) -> None:
        name = self._names[address] = self._state.worker(address).name
        self._departed.pop(name, None)

    def remove_worker(self, address: str) -> None:
        self._departed[self._names.pop(address)] = monotonic()

    def _remove_dead_groups(self, cluster: AdaptiveCluster) -> None:
        """Dask replaces a batch job of one worker that has reached its walltime, but not one of several."""
        lost_before = monotonic() - parse_timedelta(dask.config.get("distributed.deploy.lost-worker-timeout"))
        lost = {_group_of(name) for name, time in self._departed.items() if time < lost_before}
        present = {_group_of(worker.name) for worker in self._state.workers().values()}
        dead = [group for group in cluster.groups if str(group) in lost - present]
        if dead:
            self._removals.add(removal := asyncio.create_task(cluster.remove(dead)))
            removal.add_done_callback(self._removals.discard)
        # The next batch job may be given the name of one that has gone.
        living = {str(group) for group in cluster.groups if group not in dead}
        self._departed = {name: time for name, time in self._departed.items() if _group_of(name) in living}


def _group_of(worker: str) -> str:
    return worker.rpartition("-")[0]
