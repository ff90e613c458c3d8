"""An all-to-all exchange of mail, in stages, so that no task has many inputs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise
from typing import Generic, TypeVar

from dask.task_spec import Task, TaskRef
from dask.typing import Key

M = TypeVar("M")

# Each stage moves all the mail once, in this many tasks for each sender.
FAN = 16


@dataclass(frozen=True)
class Exchange(Generic[M]):
    """`cut` gives the part of some mail that is for a range of addresses; `join` makes one of several.

    An address gets its mail in the order of the senders. `tasks` gathers those that the exchange needs.
    """

    key: Callable[[int], Key]
    cut: Callable[[M, range], M]
    join: Callable[..., M]
    tasks: list[Task] = field(default_factory=list)
    _numbers: Iterator[int] = field(default_factory=count)

    def deliver(self, senders: Sequence[Key], addresses: range) -> list[Key]:
        """The key of each address's mail."""
        if len(addresses) == 1:
            return self._joined(senders, 1)
        delivered = []
        for region in _shares(addresses, min(FAN, len(addresses))):
            parts = [self._add(self.cut, TaskRef(sender), region) for sender in senders]
            delivered += self.deliver(self._joined(parts, len(region)), region)
        return delivered

    def _joined(self, keys: Sequence[Key], most: int) -> list[Key]:
        while len(keys) > most:
            groups = _shares(range(len(keys)), max(most, -(-len(keys) // FAN)))
            keys = [self._add(self.join, *(TaskRef(keys[n]) for n in group)) for group in groups]
        return list(keys)

    def _add(self, function: Callable[..., M], *arguments: object) -> Key:
        self.tasks.append(Task(self.key(next(self._numbers)), function, *arguments))
        return self.tasks[-1].key


def _shares(whole: range, parts: int) -> list[range]:
    return [whole[low:high] for low, high in pairwise(n * len(whole) // parts for n in range(parts + 1))]
