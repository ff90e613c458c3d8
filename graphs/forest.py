"""A round of a forest: groups of workers iterate apart, each on its own copy of the state, and then merge.

    load(span) ─┬─▶ group 0: iterations first, first + groups, ...     ─┬─▶ save(span)
                └─▶ group 1: iterations first + 1, first + 1 + groups  ─┘

Iterations belong to groups, and workers are dealt to groups anew for each round. So workers may come and go,
and the result is the same. No task depends on another round.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

from dask.task_spec import Task, TaskRef
from dask.typing import Key

from .pipeline import Phases, Pipeline
from .runner import Runner


class Seat(NamedTuple):
    """Where a task should run: this share of the way along the workers of a group."""

    group: int
    share: float


@dataclass(frozen=True)
class Round:
    """A graph. `inputs` are large values that tasks refer to."""

    tasks: list[Task]
    seats: Mapping[Key, Seat]
    inputs: Mapping[Key, Any]
    wanted: list[Key]


class Ground(Protocol):
    """Where a forest grows."""

    def workers(self) -> int: ...

    def run(self, draw: Callable[[int], Round]) -> list[Any]:
        """Draw a round, given the number of the attempt, and return what is wanted of it."""


@dataclass(frozen=True)
class Forest:
    """`loads` gives a callable for each span, which returns its state. It may hold that state, if `bulky`.

    `saves` gives one for each span too, which takes its state from each group.
    """

    runner: Runner
    phases: Phases
    groups: int
    depth: int
    loads: Sequence[Callable[[], Any]]
    saves: Sequence[Callable[..., Any]]
    bulky: bool

    def draw(self, iterations: range, attempt: int) -> Round:
        def key(action: str, *numbers: int) -> Key:
            return self.runner.key(action, *numbers, attempt)

        inputs = {key("send-span", iterations.start, n): load for n, load in enumerate(self.loads)}
        sources = [TaskRef(name) for name in inputs] if self.bulky else self.loads
        seats: dict[Key, Seat] = {}
        tasks, ends, groups = [], [], max(min(self.groups, len(iterations)), 1)
        for group in range(groups):
            name = partial(key, "load-span", iterations.start + group)
            loads = [Task(name(span), _call, source) for span, source in enumerate(sources)]
            pipeline = Pipeline(key, self.phases, self.depth)
            ends.append(pipeline.chain(iterations[group :: self.groups], loads))
            tasks += pipeline.tasks
            seats |= {task: Seat(group, share) for task, share in pipeline.seats.items()}
        saves = [
            Task(key("save-span", iterations.stop, span), save, *(TaskRef(end[span]) for end in ends))
            for span, save in enumerate(self.saves)
        ]
        seats |= {save.key: seats[ends[span % groups][span]] for span, save in enumerate(saves)}
        return Round(tasks + saves, seats, inputs if self.bulky else {}, [task.key for task in saves])


def _call(load: Callable[[], Any]) -> Any:
    return load()
