"""Iterations of a randomized tree over spans of rows, several of them in flight.

    mark(span) ─▶ sample ─▶ plant ─▶ route(span) ═▶ search(subtree) ═▶ extend(span)       ═▶ is an exchange

A span's state passes from each `extend` to the next. `mark` sees the state of `depth` iterations before, and
waits for all of that iteration, so `depth` are in flight at most, and no result depends on timing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from dask.task_spec import Task, TaskRef
from dask.typing import Key

from .exchange import Exchange


class Phases(Protocol):
    """The work of iteration `t`. The first `spans` of the `parts` have a state; the rest only take part."""

    @property
    def spans(self) -> int: ...
    @property
    def parts(self) -> int: ...
    def subtrees(self, t: int) -> int: ...
    def mark(self, t: int, part: int, state: Any) -> Any: ...
    def sample(self, t: int, part: int, points: Any) -> Any: ...
    def plant(self, t: int, *samples: Any) -> Any: ...
    def route(self, t: int, part: int, top: Any, points: Any) -> Any: ...
    def search(self, t: int, subtree: int, mail: Any) -> Any: ...
    def extend(self, t: int, span: int, state: Any, mail: Any) -> Any: ...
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
        history: list[tuple[Sequence[Key], list[Key]]] = [(states, [])] * self.depth
        for t in iterations:
            seeds = self._propose(t, *history[-self.depth])
            states = [
                self._add("extend-seeds", t, span, partial(self.phases.extend, t, span), state, mail)
                for span, (state, mail) in enumerate(zip(states, seeds, strict=True))
            ]
            # Receipts keep the states themselves from travelling to the gate.
            receipts = [self._add("end-span", t, n, _nothing, state) for n, state in enumerate(states)]
            history.append((states, [self._add("end-iteration", t, 0, _nothing, *receipts)]))
        return states

    def _propose(self, t: int, states: Sequence[Key], gate: list[Key]) -> list[Key]:
        phases, parts = self.phases, range(self.phases.parts)
        points = [
            self._add("mark-windows", t, n, partial(_mark, phases, t, n), *states[n : n + 1], *gate)
            for n in parts
        ]
        samples = [self._add("sample-tree", t, n, partial(phases.sample, t, n), points[n]) for n in parts]
        top = self._add("plant-tree", t, 0, partial(phases.plant, t), *samples)
        routed = [
            self._add("route-members", t, n, partial(phases.route, t, n), top, points[n]) for n in parts
        ]
        searched = [
            self._add("search-subtree", t, n, partial(phases.search, t, n), members)
            for n, members in enumerate(self._exchange("move-members", t, routed, phases.subtrees(t)))
        ]
        return self._exchange("move-seeds", t, searched, phases.spans)

    def _exchange(self, action: str, t: int, senders: Sequence[Key], addresses: int) -> list[Key]:
        exchange = Exchange(partial(self.key, action, t), self.phases.cut, self.phases.join, self.tasks)
        return exchange.deliver(senders, range(addresses))

    def _add(self, action: str, t: int, number: int, function: Callable[..., Any], *inputs: Key) -> Key:
        self.tasks.append(Task(self.key(action, t, number), function, *map(TaskRef, inputs)))
        return self.tasks[-1].key


def _mark(phases: Phases, t: int, part: int, state: Any = None, *_gate: None) -> Any:
    return phases.mark(t, part, state)


def _nothing(*_: object) -> None:
    return None
