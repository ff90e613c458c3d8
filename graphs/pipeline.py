"""Iterations of a randomized tree over spans of rows, several of them in flight.

    plant ─▶ mark(span) ═▶ search(subtree) ═▶ extend(span)       ═▶ is an exchange

A span's state passes from each `extend` to the next. `mark` sees the state of `depth` iterations before, and
`plant` waits for all of that iteration, so `depth` are in flight at most, and no result depends on timing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from dask.task_spec import Task, TaskRef
from dask.typing import Key

from .exchange import Exchange, Parcel


class Phases(Protocol):
    """The work of iteration `t`. The first `spans` of the `parts` have a state; the rest only take part."""

    @property
    def spans(self) -> int: ...
    @property
    def parts(self) -> int: ...
    def subtrees(self, t: int) -> int: ...
    def plant(self, t: int) -> Any: ...
    def mark(self, t: int, part: int, top: Any, state: Any = None) -> Any: ...
    def search(self, t: int, subtree: int, mail: Any) -> Any: ...
    def extend(self, t: int, span: int, mail: Any, state: Any) -> Any: ...
    def cut(self, mail: Any, addresses: range) -> Any: ...
    def join(self, *mail: Any) -> Any: ...


@dataclass(frozen=True)
class Pipeline:
    """`key` names a task by its action and numbers. `tasks` gathers those of every `chain`."""

    key: Callable[..., Key]
    phases: Phases
    depth: int
    tasks: list[Task] = field(default_factory=list)

    def chain(self, iterations: Sequence[int], states: Sequence[Key]) -> Sequence[Key]:
        """The keys of the spans' states after these iterations."""
        history = [states] * self.depth
        for number, t in enumerate(iterations):
            seeds = self._propose(t, history[-self.depth], waits=number >= self.depth)
            states = [
                self._receive("extend-seeds", t, span, partial(self.phases.extend, t, span), parcel, state)
                for span, (state, parcel) in enumerate(zip(states, seeds, strict=True))
            ]
            history.append(states)
        return states

    def _propose(self, t: int, states: Sequence[Key], *, waits: bool) -> list[Parcel[Any]]:
        phases = self.phases
        # Receipts keep the states themselves from travelling to one worker.
        receipts = [self._add("await-span", t, n, _nothing, key) for n, key in enumerate(states) if waits]
        top = self._add("plant-tree", t, 0, partial(_plant, phases, t), *receipts)
        marked = [
            self._add("mark-windows", t, n, partial(phases.mark, t, n), top, *states[n : n + 1])
            for n in range(phases.parts)
        ]
        searched = [
            self._receive("search-subtree", t, n, partial(phases.search, t, n), parcel)
            for n, parcel in enumerate(self._exchange("move-members", t, marked, phases.subtrees(t)))
        ]
        return self._exchange("move-seeds", t, searched, phases.spans)

    def _exchange(self, action: str, t: int, senders: Sequence[Key], addresses: int) -> list[Parcel[Any]]:
        exchange = Exchange(partial(self.key, action, t), self.phases.cut, self.phases.join, self.tasks)
        return exchange.deliver(senders, range(addresses))

    def _receive(
        self, action: str, t: int, number: int, function: Callable[..., Any], parcel: Parcel[Any], *more: Key
    ) -> Key:
        task = partial(_with_mail, function, parcel.unpack, len(parcel.senders))
        return self._add(action, t, number, task, *parcel.senders, *more)

    def _add(self, action: str, t: int, number: int, function: Callable[..., Any], *inputs: Key) -> Key:
        self.tasks.append(Task(self.key(action, t, number), function, *map(TaskRef, inputs)))
        return self.tasks[-1].key


def _plant(phases: Phases, t: int, *_receipts: None) -> Any:
    return phases.plant(t)


def _with_mail(function: Callable[..., Any], unpack: Callable[..., Any], senders: int, *inputs: Any) -> Any:
    return function(unpack(*inputs[:senders]), *inputs[senders:])


def _nothing(*_: object) -> None:
    return None
