"""A running job, and the thread that drives it."""

from concurrent.futures import Future, wait
from contextlib import ExitStack
from functools import partial
from threading import Event, Thread
from time import monotonic

from dmp.api.profile import Profile
from dmp.api.watching import wants_progress, watch
from dmp.concurrency import Owner
from dmp.engines.base import Engine
from dmp.engines.destinations.base import Destination
from dmp.engines.devices import Device, Devices
from dmp.errors import InputError, warn_caller
from dmp.graphs.executors import POLL_SECONDS, Executor
from dmp.kernels.rules import Floats
from dmp.plot.subject import CHUNK_VALUES, describe
from dmp.progress import Progress, Tracker
from dmp.progress.dashboard.envelope import EnvelopeReader
from dmp.progress.notebook import Card


class Job:
    """A join that a thread of this process drives. If the process exits it stops, and can be resumed."""

    def __init__(
        self,
        engine: Engine,
        destination: Destination,
        executor: Executor,
        device: Device,
        progress: bool | None,
    ) -> None:
        join, progress = destination.join, wants_progress(progress)
        self._destination, self._executor, self._devices = (
            destination,
            executor,
            Devices(device, join, executor),
        )
        self._tracker = tracker = Tracker(
            destination.name, describe(join.layout, join.rules), join.tiling.pairs
        )
        self._engine, self._prepared = engine, Event()
        self._outcome: Future[Profile] = Future()
        self._owner, self._warned = Owner(), 0
        with ExitStack() as cleanup:
            cleanup.callback(destination.close)
            cleanup.enter_context(executor)
            executor.work_left = tracker.work_left
            if destination.needs_workers:
                self._devices.check()
            if not destination.prepares_slowly:
                self._prepare()
            watch(tracker, executor, progress, partial(_envelope_reader, destination))
            self._cleanup = cleanup.pop_all()
        Thread(target=self._drive, name="dmp-job", daemon=True).start()

    @property
    def progress(self) -> Progress:
        """Pairs `done` out of `total`, with `fraction`, `rate` and `seconds_left`."""
        return self._tracker.progress

    def done(self) -> bool:
        """Whether the job has completed, failed or been cancelled."""
        return self._outcome.done()

    def snapshot(self) -> Profile:
        """The best neighbours committed so far, with their true distances."""
        while not self._prepared.wait(POLL_SECONDS):
            if self.done():
                return self._outcome.result()
        destination = self._destination
        record = destination.record  # First, so that the arrays are at least as good as it says.
        return Profile(destination.join, *destination.snapshot(), record)

    def cancel(self) -> None:
        """Stop the job and release its store, which keeps what was committed."""
        if not self._owner.is_elsewhere:
            self._executor.cancel()
            wait([self._outcome])

    def result(self, timeout: float | None = None) -> Profile:
        """Wait for the profile. Raises what stopped the job, `CancelledError`, or `TimeoutError`."""
        if self._owner.is_elsewhere and not self.done():
            raise InputError(
                "The job runs in the process that submitted it, so a forked child cannot wait for it."
            )
        started = monotonic()
        while not wait([self._outcome], POLL_SECONDS).done:
            self._raise_warnings()
            if timeout is not None and monotonic() - started > timeout:
                raise TimeoutError(f"The job is still running after {timeout} seconds.")
        profile = self._outcome.result()
        self._raise_warnings()
        return profile

    def __repr__(self) -> str:
        return str(self._tracker.snapshot())

    def _repr_html_(self) -> str:
        return self._tracker.snapshot().html()

    def _ipython_display_(self) -> None:
        self._tracker.subscribe(Card(self._tracker.snapshot()))

    def _prepare(self) -> None:
        self._destination.prepare(self._executor)
        self._tracker.has_profile(self._destination.join.layout.rows)
        self._prepared.set()

    def _drive(self) -> None:
        try:
            # Subscribers hear of the end first, since the caller may then close the client or the notebook.
            with self._tracker.until_end():
                with self._cleanup:
                    self._run()
                profile = self.snapshot()
                self._tracker.has_recall(profile.recall)
        except BaseException as error:
            self._outcome.set_exception(error)
        else:
            self._outcome.set_result(profile)

    def _run(self) -> None:
        destination = self._destination
        if not self._prepared.is_set():
            self._prepare()
        self._engine.run(destination, self._devices, self._tracker)
        destination.complete()
        if destination.go_on(self._executor):
            self._tracker.has_profile(destination.join.layout.rows)
            self._engine.run(destination, self._devices, self._tracker)
            destination.complete()
        destination.warnings += destination.findings.warnings(destination.join)

    def _raise_warnings(self) -> None:
        """In the caller's thread, where its filters apply, and at its line."""
        for message in self._destination.warnings[self._warned :]:
            self._warned += 1
            warn_caller(message)


def _envelope_reader(destination: Destination) -> EnvelopeReader:
    """Of the nearest neighbour in all dimensions."""
    join = destination.join
    tile, values = join.layout.tile, join.dimensions * join.layout.neighbors

    def read(start: int, stop: int) -> Floats:
        distance = destination.peek().read(["distance"], start, stop)[0]
        return distance.reshape(stop - start, join.dimensions, -1)[:, -1, :1]

    # A store has a file for each block, so the blocks of one read are few however small they are.
    return EnvelopeReader(join.layout.rows, tile * min(max(CHUNK_VALUES // (tile * values), 1), 8), read)
