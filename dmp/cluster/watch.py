"""The client's watch on its cluster: it hears of faults, and says how much work is left."""

import logging
import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from threading import Event, Thread
from typing import TypeVar

import cloudpickle  # type: ignore[import-untyped]
from distributed import Client

from dmp.cluster.inspection import FAULTS, Inspection, software_fault
from dmp.errors import ClusterError
from dmp.graphs.cluster import ClusterRunner
from dmp.graphs.sweeper import owned_by
from dmp.version import __version__

T = TypeVar("T")
logger = logging.getLogger("dmp")

# The scheduler's log of the work that is left, each entry as [job, seconds of one thread].
DEMAND = "dmp-demand"
TICK_SECONDS = 0.5
# Workers that are merely restarting are back within this time.
QUIET_SECONDS = 3
# A shared value smaller than this is not worth asking every worker about.
SLIGHT_BYTES = 2**24
# Until it is measured, a thread's rate is taken to be this, with the weight of so many seconds' evidence.
GUESSED_PAIRS_PER_SECOND, GUESS_SECONDS = 1e9, 5


class Effort:
    """The thread-seconds that a job still needs. The scheduler sees only a few waves, so it cannot tell."""

    def __init__(self) -> None:
        self._first: int | None = None
        self._done, self._spent, self._spent_on_done = 0, 0.0, 0.0

    def left(self, done: int, total: int, spent_since: float) -> float:
        if self._first is None:
            self._first = self._done = done
        self._spent += spent_since
        if done != self._done:  # Time says nothing of the rate until its work is reported.
            self._done, self._spent_on_done = done, self._spent
        pairs = done - self._first + GUESS_SECONDS * GUESSED_PAIRS_PER_SECOND
        return (total - done) * (self._spent_on_done + GUESS_SECONDS) / pairs


class WatchedRunner(ClusterRunner):
    """A fault that a worker or the cluster reports stops the job, as a cancellation would."""

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        self.pairs: Callable[[], tuple[int, int]] = lambda: (0, 0)
        self._inspection = Inspection(self._token, __version__)
        self._plugin: str | None = None
        self._fault: str | None = None

    def need_memory(self, task_bytes: int) -> None:
        self._inspection = replace(self._inspection, task_bytes=task_bytes)

    def need_store(self, store: str, sees_store: Callable[[], bool]) -> None:
        self._inspection = replace(self._inspection, store=store, sees_store=pickle.dumps(sees_store))
        self._inspect()

    def share(self, value: T) -> Callable[[], T]:
        if self._inspection.task_bytes and (size := _array_bytes(value)) > SLIGHT_BYTES:
            self._inspection = replace(self._inspection, shared_bytes=size)
            self._inspect()
        return super().share(value)

    @contextmanager
    def watching(self) -> Iterator[None]:
        if self._plugin is None:
            if fault := self.call(self.client.run_on_scheduler, partial(software_fault, __version__)):
                raise ClusterError(f"The scheduler {fault}.")
            self._inspect()
        over = Event()
        Thread(target=self._watch, args=[over], name="dmp-watch", daemon=True).start()
        try:
            yield
        except Exception:
            # An unfit worker's task fails at once, and with an error that hides the cause.
            if self.client.status == "running" and not self._cancelled.is_set():
                with suppress(OSError):
                    self._raise_if_faulty()
            raise
        finally:
            over.set()
        self._raise_if_faulty()

    def raise_if_cancelled(self) -> None:
        super().raise_if_cancelled()
        if self._fault:
            raise ClusterError(self._fault)

    def close(self) -> None:
        super().close()
        if self._plugin and self.client.status == "running":
            with suppress(OSError, ValueError):  # The scheduler has gone, or has been restarted.
                self.call(self.client.unregister_worker_plugin, self._plugin)

    def _inspect(self) -> None:
        self._plugin = owned_by(self.client, f"dmp-inspection-{self._token}")
        with suppress(OSError):  # A worker that the scheduler cannot reach may still run tasks.
            self.install(self._inspection, self._plugin)
        self._raise_if_faulty()

    def _raise_if_faulty(self) -> None:
        self._read_faults()
        if self._fault:
            raise ClusterError(self._fault)

    def _read_faults(self) -> None:
        self.raise_if_closed()
        events = self.call(self.client.get_events, FAULTS)
        self._fault = self._fault or next((why for _, (job, why) in events if job == self._token), None)

    def _watch(self, over: Event) -> None:
        effort, told = Effort(), False
        last = staffed = time.monotonic()
        while not over.wait(TICK_SECONDS):
            with suppress(Exception):  # The job's own calls will find that the cluster is lost.
                self._read_faults()
                threads, now = self.threads(), time.monotonic()
                left, last = effort.left(*self.pairs(), threads * (now - last)), now
                self.call(self.client.log_event, DEMAND, [self._token, left])
                if threads:
                    staffed, told = now, False
                elif not told and now - staffed > QUIET_SECONDS:
                    logger.warning("The job is waiting for a worker to start.")
                    told = True


def _array_bytes(value: object) -> int:
    arrays: list[pickle.PickleBuffer] = []
    cloudpickle.dumps(value, protocol=5, buffer_callback=arrays.append)  # This copies none of them.
    return sum(array.raw().nbytes for array in arrays)
