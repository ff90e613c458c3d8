"""An all-to-all exchange of mail, in stages, so that no task has many inputs."""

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


class Parcel(NamedTuple, Generic[M]):
    """`unpack` makes an address's mail from the results of `senders`."""

    senders: Sequence[Key]
    unpack: Callable[..., M]


@dataclass(frozen=True)
class Exchange(Generic[M]):
    """`cut` gives the part of some mail that is for a range of addresses; `join` makes one of several.

    An address gets its mail in the order of the senders. `stages` gathers the tasks that it needs.
    """

    key: Callable[[int], Key]
    cut: Callable[[M, range], M]
    join: Callable[..., M]
    stages: dict[int, list[Task]] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=count)

    def deliver(self, senders: Sequence[Key], addresses: range, stage: int = 0) -> list[Parcel[M]]:
        """For each address. The last stage is left to the task that wants the mail, which saves a task."""
        regions = _shares(addresses, min(FAN, len(addresses)))
        if max(len(senders), len(addresses)) <= FAN:
            return [self._parcel(senders, region) for region in regions]
        groups = _shares(range(len(senders)), -(-len(senders) // FAN))
        delivered = []
        for region in regions:
            moved = [self._move(senders[group.start : group.stop], region) for group in groups]
            self.stages.setdefault(stage, []).extend(moved)
            delivered += self.deliver([task.key for task in moved], region, stage + 1)
        return delivered

    def _parcel(self, senders: Sequence[Key], region: range) -> Parcel[M]:
        return Parcel(senders, partial(_collect, self.cut, self.join, region))

    def _move(self, senders: Sequence[Key], region: range) -> Task:
        unpack = self._parcel(senders, region).unpack
        return Task(self.key(next(self._numbers)), unpack, *map(TaskRef, senders))


def _collect(cut: Callable[[M, range], M], join: Callable[..., M], region: range, *mail: M) -> M:
    return join(*(cut(each, region) for each in mail))


def _shares(whole: range, parts: int) -> list[range]:
    return [whole[low:high] for low, high in pairwise(n * len(whole) // parts for n in range(parts + 1))]
