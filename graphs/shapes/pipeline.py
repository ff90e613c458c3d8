"""Iterations of a randomized tree over spans of rows, several of them in flight.

    plant ─▶ mark(span) ═▶ search(subtree) ═▶ extend(span)       ═▶ is a shuffle

A span's state passes from each `extend` to the next. `mark` sees the state of `depth` iterations before, and
`plant` waits for all of that iteration, so `depth` are in flight at most, and no result depends on timing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from dask.task_spec import Task, TaskRef
from dask.typing import Key

from .shuffle import Partition, Shuffle


class Phases(Protocol):
    """The work of iteration `t`. The first `spans` of the `parts` have a state; the rest only take part."""

    @property
    def spans(self) -> int: ...
    @property
    def parts(self) -> int: ...
    def subtrees(self, t: int) -> int: ...
    def plant(self, t: int) -> Any: ...
    def mark(self, t: int, part: int, top: Any, state: Any = None) -> Any: ...
    def search(self, t: int, subtree: int, records: Any) -> Any: ...
    def extend(self, t: int, span: int, records: Any, state: Any) -> Any: ...
    def cut(self, records: Any, addresses: range) -> Any: ...
    def join(self, *records: Any) -> Any: ...


@dataclass(frozen=True)
class Pipeline:
    """`key` names a task by its action and numbers. `tasks` gathers those of every `chain`.

    `places` spreads them over the workers, as shares of the way from the first to the last.
    """

    key: Callable[..., Key]
    phases: Phases
    depth: int
    tasks: list[Task] = field(default_factory=list)
    places: dict[Key, float] = field(default_factory=dict)

    def chain(self, iterations: Sequence[int], loads: Sequence[Task]) -> Sequence[Key]:
        """The keys of the spans' states after these iterations. `loads` give the first states."""
        history = [self._place(loads)] * self.depth
        for number, t in enumerate(iterations):
            # Where workers outnumber the spans, those between the spans' own take the rest of the work.
            aside = (number % self.depth + 1) / (self.depth + 1)
            seeds = self._propose(t, history[-self.depth], aside, waits=number >= self.depth)
            extends = [
                _receiver(self.key("extend-seeds", t, n), partial(self.phases.extend, t, n), partition, state)
                for n, (state, partition) in enumerate(zip(history[-1], seeds, strict=True))
            ]
            history.append(self._place(extends))
        return history[-1]

    def _propose(self, t: int, states: Sequence[Key], aside: float, *, waits: bool) -> list[Partition[Any]]:
        phases, key = self.phases, self.key
        # Receipts keep the states themselves from travelling to one worker.
        receipts = [
            _task(key("await-span", t, n), _nothing, state) for n, state in enumerate(states) if waits
        ]
        plant = _task(key("plant-tree", t, 0), partial(_plant, phases, t), *self._place(receipts))
        self._place([plant], aside / phases.spans)
        marks = [
            _task(key("mark-windows", t, n), partial(phases.mark, t, n), plant.key, *states[n : n + 1])
            for n in range(phases.parts)
        ]
        senders = [*self._place(marks[: phases.spans]), *self._place(marks[phases.spans :], aside)]
        members = self._shuffle("move-members", t, senders, phases.subtrees(t), aside)
        searches = [
            _receiver(key("search-subtree", t, n), partial(phases.search, t, n), partition)
            for n, partition in enumerate(members)
        ]
        return self._shuffle("move-seeds", t, self._place(searches, aside), phases.spans, aside)

    def _shuffle(
        self, action: str, t: int, senders: Sequence[Key], addresses: int, aside: float
    ) -> list[Partition[Any]]:
        shuffle = Shuffle(partial(self.key, action, t), self.phases.cut, self.phases.join)
        partitions = shuffle.deliver(senders, range(addresses))
        for stage in shuffle.stages.values():
            self._place(stage, aside)
        return partitions

    def _place(self, tasks: Sequence[Task], aside: float = 0.0) -> list[Key]:
        self.tasks.extend(tasks)
        self.places.update({task.key: (n + aside) / len(tasks) for n, task in enumerate(tasks)})
        return [task.key for task in tasks]


def _task(key: Key, function: Callable[..., Any], *inputs: Key) -> Task:
    return Task(key, function, *map(TaskRef, inputs))


def _receiver(key: Key, function: Callable[..., Any], partition: Partition[Any], *more: Key) -> Task:
    return _task(
        key,
        partial(_with_records, function, partition.unpack, len(partition.senders)),
        *partition.senders,
        *more,
    )


def _plant(phases: Phases, t: int, *_receipts: None) -> Any:
    return phases.plant(t)


def _with_records(
    function: Callable[..., Any], unpack: Callable[..., Any], senders: int, *inputs: Any
) -> Any:
    return function(unpack(*inputs[:senders]), *inputs[senders:])


def _nothing(*_: object) -> None:
    return None
