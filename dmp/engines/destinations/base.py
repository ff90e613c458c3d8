"""Where a job's inputs are staged and its partials end up."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from dmp.engines.destinations.counts import RowCounts
from dmp.graphs.executors import Executor
from dmp.model.join import Join
from dmp.model.layout import Arrays
from dmp.model.partials import Partials

# What an engine keeps of its progress, as plain JSON.
Record = Mapping[str, Any]


class Destination(ABC):
    """Where a job's results go. One thread calls `prepare`, commits, then calls `complete` and `close`.

    `position` counts the committed tiles, and `record` is the engine's at its last checkpoint.
    `warnings` only ever grows.
    """

    def __init__(self, join: Join, record: Record | None) -> None:
        self.join, self.record = join, record
        self.position = 0
        self.findings = RowCounts()
        self.warnings: list[str] = []

    @property
    def name(self) -> str:
        """For the dashboard, which other people may see."""
        return "Join in memory"

    @property
    def prepares_slowly(self) -> bool:
        """Whether `prepare` is long, and safe to leave until after the caller has gone on."""
        return False

    @property
    def needs_workers(self) -> bool:
        """False if it is known, before `prepare`, that no tile will be run."""
        return True

    @abstractmethod
    def prepare(self, executor: Executor) -> None:
        """Check and stage the inputs, and take up any committed work."""

    @abstractmethod
    def inputs_for_tasks(self, executor: Executor) -> Callable[[], Arrays]:
        """A small callable that gives any task the staged inputs."""

    @abstractmethod
    def merger(self, block: int, position: int) -> Callable[[Partials], Any]:
        """The task that takes a block's partials from the wave that ends at `position`."""

    @abstractmethod
    def commit(self, position: int, merged: Mapping[int, Any]) -> None:
        """Accept a wave, given what its mergers returned, by block."""

    @abstractmethod
    def reader(self, rows: range) -> Callable[[], Partials]:
        """The task that gives these rows as they are committed. It holds until the next commit."""

    @abstractmethod
    def saver(self, block: int, stage: str) -> Callable[[Partials], Any]:
        """The task that takes all that is known of a block, for the checkpoint named `stage`."""

    @abstractmethod
    def checkpoint(self, saved: Mapping[int, Any], record: Record) -> None:
        """Commit a record. With it may come what the savers of all blocks returned, in place of any tiles."""

    @abstractmethod
    def complete(self) -> None:
        """Declare the profile final."""

    def go_on(self, executor: Executor) -> bool:
        """Whether, once complete, it has taken up a further `join` that is to be run and completed too."""
        return False

    @abstractmethod
    def snapshot(self) -> tuple[Arrays, bool]:
        """The arrays so far, and whether they are final. Any thread may ask, once they are prepared."""

    def peek(self) -> Arrays:
        """The arrays so far, with no copy made. They may change as they are read, so only draw them."""
        return self.snapshot()[0]

    @abstractmethod
    def close(self) -> None:
        """Let go of whatever is held, however far the job got."""
