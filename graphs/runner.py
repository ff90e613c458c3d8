"""What a graph shape needs of a scheduler."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from threading import Event
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

from dask.task_spec import GraphNode, Task
from dask.typing import Key

T = TypeVar("T")

# A waiting runner looks this often for a cancellation, and for tiles to report.
POLL_SECONDS = 0.1


class Wave(NamedTuple):
    """Tiles, which depend on nothing, and reductions of them. Nothing in it writes anywhere.

    The small tiles start last, to even out the end of a job. The results of `kept` await the wave's merges.
    """

    full: list[Task]
    small: list[Task]
    reductions: list[Task]
    kept: list[Key]
    on_tile: Callable[[Key], None]


class QueuedWave(ABC):
    @abstractmethod
    def wait(self, seconds: float) -> bool:
        """Whether the wave can be merged, after waiting so long at most."""

    @abstractmethod
    def merge(self, tasks: Sequence[Task]) -> list[Any]:
        """Run tasks on what was kept, ahead of any queued tiles. This is the end of the wave."""

    @abstractmethod
    def drop(self) -> None:
        """Give the wave up."""


class Runner(ABC):
    """Runs the tasks of one job. One thread drives it; any thread may cancel it."""

    # How many waves it takes to keep every thread busy while the first is merged and committed.
    open_waves = 2

    def __init__(self) -> None:
        self._token = uuid4().hex
        self._cancelled = Event()

    @abstractmethod
    def threads(self) -> int:
        """How many tasks can run at once just now."""

    @abstractmethod
    def ask_workers(self, question: Callable[[], T]) -> dict[str, T]:
        """Call `question` once in each worker process that there is just now. Answers are by address."""

    @abstractmethod
    def share(self, value: T) -> Callable[[], T]:
        """Return a small callable by which any task can get a large value."""

    @abstractmethod
    def start(self, wave: Wave) -> QueuedWave:
        """Queue a wave behind the job's others."""

    @abstractmethod
    def compute(self, tasks: Sequence[Task], wanted: Sequence[Key]) -> list[Any]:
        """Run tasks, in turn with those of other jobs, and return the wanted results."""

    @abstractmethod
    def close(self) -> None:
        """Drop whatever is queued or shared."""

    def key(self, action: str, *numbers: int) -> Key:
        """Name a task. The dashboard groups tasks by `action`."""
        return (f"{action}-{self._token}", *numbers)

    def cancel(self) -> None:
        self._cancelled.set()

    def raise_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError("The job was cancelled.")

    def raise_if_closed(self) -> None:  # noqa: B027
        """Raise if the scheduler is out of reach for good."""

    def raise_if_stopped(self) -> None:
        """Whatever waits for tasks must call this now and then."""
        self.raise_if_cancelled()
        self.raise_if_closed()


def as_graph(tasks: Sequence[GraphNode]) -> dict[Key, GraphNode]:
    return {task.key: task for task in tasks}
