"""What a graph shape needs of a scheduler."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from threading import Event
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

from dask.task_spec import Task
from dask.typing import Key

T = TypeVar("T")

# A waiting runner looks this often for a cancellation, and for tiles to report.
POLL_SECONDS = 0.1

Finish = Callable[[Sequence[Task]], list[Any]]


class Wave(NamedTuple):
    """Tiles and their reductions. No task in it depends on another wave."""

    full_tiles: list[Task]
    small_tiles: list[Task]  # These start last, to even out the end of a job.
    reductions: list[Task]
    outputs: list[Key]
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
    def start(self, wave: Wave) -> Finish:
        """Queue a wave behind the earlier ones. Return a `compute` whose tasks may use the wave's outputs."""

    @abstractmethod
    def compute(self, tasks: Sequence[Task]) -> list[Any]:
        """Run tasks ahead of the queued tiles, and return their results."""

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


def as_graph(tasks: Sequence[Task]) -> dict[Key, Task]:
    return {task.key: task for task in tasks}
