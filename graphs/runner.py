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

# Takes tasks and the keys that are wanted of them, and returns those results.
Compute = Callable[[Sequence[Task], Sequence[Key]], list[Any]]


class Wave(NamedTuple):
    """Tiles, which depend on nothing. The small ones start last, to even out the end of a job."""

    full: list[Task]
    small: list[Task]
    on_tile: Callable[[Key], None]


class Runner(ABC):
    """Runs the tasks of one job. One thread drives it; any thread may cancel it."""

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
    def start(self, wave: Wave) -> Compute:
        """Queue a wave behind the others. Return a one-off `compute` whose tasks may refer to its tiles."""

    @abstractmethod
    def compute(self, tasks: Sequence[Task], wanted: Sequence[Key]) -> list[Any]:
        """Run tasks ahead of any queued tiles, and return the wanted results."""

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


def as_graph(tasks: Sequence[GraphNode]) -> dict[Key, GraphNode]:
    return {task.key: task for task in tasks}
