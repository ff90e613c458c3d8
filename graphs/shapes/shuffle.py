"""An all-to-all shuffle of records, in stages, so that no task has many inputs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count, pairwise
from typing import Generic, NamedTuple, TypeVar

from dask.task_spec import Task, TaskRef
from dask.typing import Key

M = TypeVar("M")

# A task fetches so many inputs whole, and keeps its share of each. Tasks that cut them first would save
# traffic, but be this many times more, and the scheduler is slower than the network.
FAN = 8


class Partition(NamedTuple, Generic[M]):
    """`unpack` makes an address's records from the results of `senders`."""

    senders: Sequence[Key]
    unpack: Callable[..., M]


@dataclass(frozen=True)
class Shuffle(Generic[M]):
    """`cut` gives the part of some records that is for a range of addresses; `join` makes one of several.

    An address gets its records in the order of the senders. `stages` gathers the tasks that it needs.
    """

    key: Callable[[int], Key]
    cut: Callable[[M, range], M]
    join: Callable[..., M]
    stages: dict[int, list[Task]] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=count)

    def deliver(self, senders: Sequence[Key], addresses: range, stage: int = 0) -> list[Partition[M]]:
        """For each address. The last stage is left to the task that wants the records, which saves a task."""
        regions = _shares(addresses, min(FAN, len(addresses)))
        if max(len(senders), len(addresses)) <= FAN:
            return [self._partition(senders, region) for region in regions]
        groups = _shares(range(len(senders)), -(-len(senders) // FAN))
        delivered = []
        for region in regions:
            moved = [self._move(senders[group.start : group.stop], region) for group in groups]
            self.stages.setdefault(stage, []).extend(moved)
            delivered += self.deliver([task.key for task in moved], region, stage + 1)
        return delivered

    def _partition(self, senders: Sequence[Key], region: range) -> Partition[M]:
        return Partition(senders, partial(_collect, self.cut, self.join, region))

    def _move(self, senders: Sequence[Key], region: range) -> Task:
        unpack = self._partition(senders, region).unpack
        return Task(self.key(next(self._numbers)), unpack, *map(TaskRef, senders))


def _collect(cut: Callable[[M, range], M], join: Callable[..., M], region: range, *records: M) -> M:
    return join(*(cut(each, region) for each in records))


def _shares(whole: range, parts: int) -> list[range]:
    return [whole[low:high] for low, high in pairwise(n * len(whole) // parts for n in range(parts + 1))]
