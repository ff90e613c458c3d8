"""What `motifs`, `discords` and `pairs` share: a series in memory, the workers, and the steps of a search."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dmp.analysis import Joined
from dmp.analysis.lengths import Found
from dmp.analysis.rejoin import Rejoined
from dmp.api.matches import Matches
from dmp.api.plan import plan_of
from dmp.api.reading import Reading
from dmp.api.request import Request
from dmp.api.watching import watch
from dmp.api.windows import is_several, requests_by_window
from dmp.cluster import executor_for
from dmp.engines.destinations.counts import constant_warnings
from dmp.engines.destinations.memory import InMemory, load, share
from dmp.engines.devices import Devices
from dmp.engines.exact import within
from dmp.engines.exact.ceilings import Stretch, cut, first_pass, has_first_pass
from dmp.errors import InputError, warn_caller
from dmp.graphs.executors import Executor
from dmp.graphs.shapes.waves import map_in_waves
from dmp.io import Length
from dmp.kernels.trees.settings import least_iteration_cost
from dmp.limits import free_memory
from dmp.model.join import Join
from dmp.model.layout import Arrays
from dmp.model.memory import MemoryArrays
from dmp.plot.subject import describe
from dmp.progress import Tracker

# Of the keywords of `join`, those that mean nothing without a profile.
FOREIGN = ("neighbors", "sides", "engine", "store", "overwrite")
# A search must have a join of so many first iterations to save.
LEAST_ITERATIONS_SAVED = 10
# The rows of a first pass's task: enough to hold good neighbours, and few enough for a thread's memory.
MIN_STRETCH, MAX_STRETCH = 2**18, 2**20
# A first pass follows the neighbours of the window before, and searches anew once that is so much longer.
LENGTH_FACTOR = 1.5
# For each row: a profile, and the copies that one is read through.
_PROFILE_BYTES, _ROW_BYTES = 16, 48
# Each keeps a file open.
MAX_WINDOWS = 200


def requests_for(call: str, series: Any, window: Any, keywords: Mapping[str, Any]) -> dict[int, Request]:
    if foreign := [name for name in FOREIGN if name in keywords]:
        raise InputError(f"{call} makes no profile, so it takes no {foreign[0]}; use dmp.join for that.")
    return requests_by_window(series, window if is_several(window) else [window], dict(keywords), MAX_WINDOWS)


def apart(separation: Length | None, asked: Request) -> int | None:
    return asked.inputs["series"].clock.points("separation", separation, 1)


def admissible(join: Join, separation: int | None) -> Join:
    """With only the pairs that may be motifs."""
    rules = join.rules
    if rules.exclusion is not None:
        rules = replace(rules, exclusion=max(rules.exclusion, (separation or rules.window) - 1))
    # In several dimensions, a window with a flat one may still be a motif in the others.
    return replace(join, rules=replace(rules, flat="missing") if join.dimensions == 1 else rules)


@contextmanager
def asking(name: str, requests: Sequence[Request]) -> Iterator["Question"]:
    asked, join = requests[-1], requests[-1].join
    held = sum(spec.nbytes for spec in join.layout.inputs.values())
    # Each window's profile is kept. One by trees goes to a temporary file, if it is long.
    rows, is_joined = join.layout.rows * join.dimensions, not has_first_pass(join) or asked.device == "gpu"
    if (
        needed := 2 * held + rows * (_ROW_BYTES + _PROFILE_BYTES * len(requests) * is_joined)
    ) > free_memory():
        raise InputError(
            f"The search needs {needed / 1e9:.1f} GB of memory, and this process has less free; "
            "join or scan the series into a store, and ask that."
        )
    arrays, survey = load(asked.inputs, join.layout)
    for message in constant_warnings(join, survey.constant):
        warn_caller(message)
    tracker = Tracker(name, describe(join.layout, join.rules), join.tiling.pairs)
    task_bytes = max(plan_of(join, asked.engine, stored=False).task_bytes, within.task_bytes(join))
    with executor_for(asked.client, task_bytes, held) as executor:
        executor.work_left = tracker.work_left
        Devices(asked.device, join, executor).check()
        watch(tracker, executor, asked.progress)
        with tracker.until_end():
            yield Question(asked, MemoryArrays(arrays), share(arrays, executor), executor, tracker)


def reading_of(join: Join, arrays: Arrays) -> Reading:
    """Of the series alone."""
    return Reading(join, arrays, arrays, approximate=False, complete=True)


@dataclass(frozen=True)
class Question:
    """`inputs` gives any task the series, which the client holds in `arrays`."""

    asked: Request
    arrays: MemoryArrays
    inputs: Callable[[], Arrays]
    executor: Executor
    tracker: Tracker

    def is_worth_searching(self, join: Join) -> bool:
        """Otherwise the exact join is all there is, or is as soon."""
        iteration = least_iteration_cost(join.rules.window) * (join.tiling.rows + join.tiling.columns) / 2
        is_long = join.tiling.pairs >= LEAST_ITERATIONS_SAVED * iteration
        return is_long and has_first_pass(join)

    def joined(self, join: Join) -> Joined:
        """With no profile yet."""
        return reading_of(join, self.arrays).joined

    def exactly(self, join: Join) -> Joined:
        """The whole profile."""
        engine, destination = self.asked.engine, InMemory(join, self.asked.engine, self.asked.inputs)
        destination.take_over(self.arrays.arrays, self.inputs)
        self.tracker.begin("Joining", join.tiling.pairs)
        engine.run(destination, Devices(self.asked.device, join, self.executor), self.tracker)
        destination.complete()
        return replace(reading_of(join, self.arrays), outputs=destination.peek()).joined

    def first_passes(
        self,
        joins: Sequence[Join],
        iterations: int,
        *,
        seeds: int | None = None,
        visits: int = 0,
        focus: float = 1.0,
    ) -> Iterator[Joined]:
        """Approximate profiles, for joins by falling window. Each follows the neighbours of the last."""
        last: Rejoined | None = None
        searched = 0
        for join in joins:
            rows, window = join.tiling.rows, join.rules.window
            count = iterations if last is None else int(searched >= LENGTH_FACTOR * window)
            searched = window if count else searched
            longest = min(max(-(-rows // max(self.executor.threads(), 1)), MIN_STRETCH), MAX_STRETCH)
            stretches = [
                Stretch(
                    each,
                    count,
                    last.read(each.start, each.stop)[1][:, 0] if last else None,
                    seeds,
                    visits * bool(count),
                    focus,
                )
                for each in cut(rows, longest)
            ]
            self.tracker.begin("First pass", rows, cost=rows * max(count, 1) * least_iteration_cost(window))
            last, task = Rejoined(1, share=1 / len(joins)), partial(first_pass, join, self.inputs)
            results = map_in_waves(self.executor, "first-pass", task, stretches, per_thread=2)
            for stretch, found in zip(stretches, results, strict=True):
                last.merge(stretch.rows.start, found)
                self.tracker.add(len(stretch.rows))
            yield replace(self.joined(join), profile=last.read, approximate=True)

    def within(self, join: Join, limit: float) -> Joined:
        """A profile that is exact as far as `limit`, and may lack any row beyond."""
        if limit == np.inf or not self.is_worth_searching(join):
            return self.exactly(join)
        self.tracker.begin("Searching", join.tiling.pairs, cost=within.USUAL_SHARE * join.tiling.pairs)
        devices = Devices(self.asked.device, join, self.executor)
        nearest = within.nearest_within(join, self.inputs, limit, devices, self.tracker.add)
        return replace(self.joined(join), profile=nearest.profile)

    def matches(self, name: str, found: Sequence[Found], joins: Mapping[int, Join]) -> Matches:
        record = Reading.discords if name == "Discords" else Reading.matches
        records = [record(reading_of(joins[window], self.arrays), [each])[0] for each, window in found]
        return Matches(
            records,
            self.asked.inputs["series"],
            name,
            paired=name == "Motifs" and self.asked.join.rules.self_join,
        )
