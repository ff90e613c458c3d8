"""Workers that are given tasks by name, and not by the scheduler's choice."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from dask.task_spec import Task
from dask.typing import Key

# One task reads blocks and reduces partials while the other has the card.
TASKS_PER_GPU = 2


class Worker(NamedTuple):
    """`card` is the number of its GPU within its process, and None for a CPU worker."""

    name: str
    threads: int
    card: int | None

    @property
    def has_gpu(self) -> bool:
        return self.card is not None

    @property
    def slots(self) -> int:
        """How many tasks of tiles it runs at once."""
        return TASKS_PER_GPU if self.has_gpu else self.threads


class Ticket(Protocol):
    """A task that was started, and then its result."""

    def finished(self) -> bool:
        """Whether the result is there, which ceases if its worker is lost. Raises what the task raised."""

    def release(self) -> None:
        """Give up a task that has not finished."""


class Tree(NamedTuple):
    """Tasks, of which the last is wanted, on the results of finished tickets. Trees may share tasks.

    Each comes with the worker that had best run it.
    """

    tasks: Sequence[tuple[Worker, Task]]
    sources: Sequence[Ticket]

    @property
    def wanted(self) -> Key:
        return self.tasks[-1][1].key


class Crew(ABC):
    @abstractmethod
    def workers(self) -> list[Worker]:
        """Those that there are just now."""

    @abstractmethod
    def start(self, worker: Worker, task: Task, on_done: Callable[[], None]) -> Ticket:
        """Run a task on this worker and no other, at once, and without holding up any tree."""

    def start_all(self, tasks: Sequence[tuple[Worker, Task]], on_done: Callable[[], None]) -> list[Ticket]:
        return [self.start(worker, task, on_done) for worker, task in tasks]

    @abstractmethod
    def compute(self, trees: Mapping[int, Tree]) -> dict[int, Any]:
        """The result of each tree, leaving out those that lose a source."""
