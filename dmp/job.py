"""A running job, and the thread that drives it."""

import inspect
import warnings
from concurrent.futures import CancelledError, Future, wait
from contextlib import ExitStack, nullcontext
from pathlib import Path
from threading import Event, Thread
from time import monotonic

from dmp.cluster import cluster_errors, declare_work
from dmp.cluster.dashboard.report import State
from dmp.cluster.dashboard.reporter import Reporter
from dmp.engines.destination import Destination
from dmp.engines.engine import Engine
from dmp.errors import DataWarning
from dmp.graphs.runner import POLL_SECONDS, Runner
from dmp.planning import plan_of
from dmp.plot.notebook import Cards, in_notebook
from dmp.profile import Profile
from dmp.progress import Meter, Progress, Status, bar, wants_bar


class Job:
    """A join that a thread of this process drives. If the process exits it stops, and can be resumed."""

    def __init__(
        self, destination: Destination, runner: Runner, engine: Engine, progress: bool | None
    ) -> None:
        self._destination, self._runner, self._shows_bar = destination, runner, wants_bar(progress)
        self._engine = engine
        self._meter = Meter(destination.join.tiling.pairs)
        self._prepared = Event()
        self._outcome: Future[Profile] = Future()
        self._warned = 0
        self._status = status = Status(destination, self._meter, self._prepared)
        self._cards = Cards(status.html, status.__str__)
        with ExitStack() as cleanup:
            cleanup.callback(destination.close)
            cleanup.callback(runner.close)
            task_bytes, meter = plan_of(destination.join, stored=True).task_bytes, self._meter
            declare_work(runner, task_bytes, lambda: (meter.progress.done, meter.progress.total))
            with cluster_errors(runner):
                engine.check(destination, runner)
            if not destination.prepares_slowly:
                self._prepare()
            if self._shows_bar and in_notebook():
                self._shows_bar = False
                self._cards.show()
            self._reporter = Reporter(runner, status.report, status.sketch)
            self._cleanup = cleanup.pop_all()
        Thread(target=self._drive, name="dmp-job", daemon=True).start()

    @property
    def progress(self) -> Progress:
        """Pairs `done` out of `total`, with `fraction`, `rate` and `seconds_left`."""
        return self._meter.progress

    def done(self) -> bool:
        """Whether the job has completed, failed or been cancelled."""
        return self._outcome.done()

    def snapshot(self) -> Profile:
        """The best neighbours committed so far, with their true distances."""
        while not self._prepared.wait(POLL_SECONDS):
            if self.done():
                return self._outcome.result()
        return Profile(self._destination.join, *self._destination.snapshot())

    def cancel(self) -> None:
        """Stop the job and release its store, which keeps what was committed."""
        self._runner.cancel()
        wait([self._outcome])

    def result(self, timeout: float | None = None) -> Profile:
        """Wait for the profile. Raises what stopped the job, `CancelledError`, or `TimeoutError`."""
        started = monotonic()
        while not wait([self._outcome], POLL_SECONDS).done:
            self._raise_warnings()
            if timeout is not None and monotonic() - started > timeout:
                raise TimeoutError(f"The job is still running after {timeout} seconds.")
        profile = self._outcome.result()
        self._raise_warnings()
        return profile

    def __repr__(self) -> str:
        return str(self._status)

    def _repr_html_(self) -> str:
        return self._status.html()

    def _ipython_display_(self) -> None:
        self._cards.show()

    def _prepare(self) -> None:
        with cluster_errors(self._runner):
            self._destination.prepare(self._runner)
        self._meter.start(self._destination.join.tiling.pairs_before(self._destination.position))
        self._prepared.set()

    def _drive(self) -> None:
        try:
            with self._cleanup:
                if not self._prepared.is_set():
                    self._prepare()
                self._reporter.flush()  # So that the scheduler knows whose the first tiles are.
                self._run()
            profile = self.snapshot()
        except BaseException as error:
            self._end("cancelled" if isinstance(error, CancelledError) else "failed")
            self._outcome.set_exception(error)
        else:
            self._end("complete")
            self._outcome.set_result(profile)

    def _end(self, state: State) -> None:
        """Before the outcome is known, since the caller may then close the client or the notebook."""
        self._status.end(state)
        self._reporter.flush()
        self._cards.close()

    def _run(self) -> None:
        destination, meter = self._destination, self._meter
        with bar(lambda: meter.progress) if self._shows_bar else nullcontext():
            with cluster_errors(self._runner):
                self._engine.run(destination, self._runner, meter)
            destination.complete()
            # A tile whose worker died just after it finished was never reported.
            meter.add(meter.progress.total - meter.progress.done)
        destination.warnings += destination.findings.warnings(destination.join)

    def _raise_warnings(self) -> None:
        """In the caller's thread, where its filters apply, and at its line."""
        for message in self._destination.warnings[self._warned :]:
            self._warned += 1
            warnings.warn(message, DataWarning, stacklevel=_frames_inside_package())


def _frames_inside_package() -> int:
    frame, count = inspect.currentframe(), 0
    while frame and Path(frame.f_code.co_filename).is_relative_to(Path(__file__).parent):
        frame, count = frame.f_back, count + 1
    return count
