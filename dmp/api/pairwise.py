"""The pass over the pairs of a collection's members that `compare` and `snippets` share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from dmp.analysis.comparison import Compared, compare_groups, groups_of
from dmp.api.plan import check_memory, plan_for
from dmp.api.request import Request
from dmp.api.watching import watch_step
from dmp.cluster import executor_for
from dmp.engines.destinations.memory import load
from dmp.errors import InputError
from dmp.graphs.shapes.waves import map_in_waves
from dmp.model.join import Join
from dmp.model.members import Members
from dmp.model.memory import MemoryArrays
from dmp.progress import Tracker

# The keywords of `join` that say what the series is and how two windows compare.
KEYWORDS = {
    "columns",
    "time",
    "read",
    "by",
    "gaps",
    "fill",
    "mask",
    "normalize",
    "flat",
    "client",
    "progress",
}


def check_keywords(call: str, keywords: Mapping[str, Any]) -> None:
    if foreign := sorted(keywords.keys() - KEYWORDS):
        raise InputError(
            f"{call} takes no {foreign[0]}; of the keywords of join it takes {', '.join(sorted(KEYWORDS))}."
        )


@dataclass(frozen=True)
class Collection:
    """A collection in memory, with the rules by which its windows compare."""

    join: Join
    arrays: MemoryArrays

    @classmethod
    def of(cls, asked: Request) -> Self:
        check_memory(plan_for(asked), runs_tiles_here=False)
        return cls(asked.join, MemoryArrays(load(asked.inputs, asked.join.layout)[0]))

    @property
    def members(self) -> Members:
        assert self.join.layout.series.members
        return self.join.layout.series.members

    def groups(self) -> list[range]:
        """Those that have a window."""
        return [group for group in groups_of(self.members) if self.rows_of(group)]

    def rows_of(self, group: range) -> range:
        start, stop = self.members.bounds[[group.start, group.stop]]
        return range(start, stop - self.join.rules.window + 1)

    def compared(
        self, pairs: Sequence[tuple[range, range]], fraction: float, client: object
    ) -> Iterator[Compared]:
        """A task for each pair of groups."""
        tracker = Tracker(
            "Comparison", f"Of {len(self.members):,} series, window {self.join.rules.window:,}.", len(pairs)
        )
        tracker.start(
            0, sum(len(self.rows_of(a)) * len(self.rows_of(b)) for a, b in pairs) * self.join.dimensions
        )
        with executor_for(client) as executor:
            executor.work_left = tracker.work_left
            watch_step(tracker, executor)
            task = partial(_compare, executor.share(self).get, fraction)
            for result in map_in_waves(executor, "compare-members", task, pairs):
                tracker.add(1)
                yield result


def _compare(shared: Callable[[], Collection], fraction: float, pair: tuple[range, range]) -> Compared:
    collection = shared()
    blocks = {
        group: collection.join.block(collection.arrays, "series", collection.rows_of(group)) for group in pair
    }
    own, other = (collection.members.bounds[group.start : group.stop + 1] for group in pair)
    return compare_groups(blocks[pair[0]], blocks[pair[1]], own, other, collection.join.rules, fraction)
