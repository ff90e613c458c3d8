"""A round of iterations, from the committed profile to what is to be committed next."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dmp.engines.destinations.base import Destination
from dmp.engines.devices import Devices
from dmp.engines.trees.phases import Iterations, State
from dmp.engines.trees.spans import Spans
from dmp.graphs.shapes.forest import Forest
from dmp.kernels.partial import Partial, merge
from dmp.kernels.rules import Integers
from dmp.model.partials import Partials


class Outcome(NamedTuple):
    """What the destination's tasks returned, by block; the profile at the sampled rows; and the cost."""

    saved: dict[int, Any]
    sampled: Partial
    cost: float


@dataclass(frozen=True)
class Rounds:
    destination: Destination
    devices: Devices
    phases: Iterations
    sample: Integers

    def run(self, iterations: range, teams: int, depth: int) -> Outcome:
        spans = Spans.of(self.destination.join)
        loads = [self._loader(spans[span], iterations.start) for span in range(len(spans))]
        saves = [self._saver(spans[span], iterations.stop) for span in range(len(spans))]
        devices = self.devices
        forest = Forest(devices.executor, devices.workers, self.phases, teams, depth, devices.gpus_only)
        saved, sampled, costs = zip(*forest.run(iterations, loads, saves), strict=True)
        return Outcome(
            {block: result for span in saved for block, result in span.items()},
            Partial._make(map(np.concatenate, zip(*sampled, strict=True))),
            sum(costs),
        )

    def _loader(self, rows: range, done: int) -> Callable[[], State]:
        """A first round that was saved, but killed before its estimate, is done again from nothing."""
        if not done:
            return partial(_begin, len(rows), self.destination.join.rules.neighbors)
        return partial(_load, self.destination.reader(rows))

    def _saver(self, rows: range, iterations: int) -> Callable[..., Outcome]:
        tile, stage = self.destination.join.layout.tile, f"tree{iterations}"
        savers = {start // tile: self.destination.saver(start // tile, stage) for start in rows[::tile]}
        sampled = self.sample[slice(*np.searchsorted(self.sample, [rows.start, rows.stop]))]
        return partial(_save, savers, tile, sampled - rows.start)


def _begin(rows: int, neighbors: int) -> State:
    return State(Partial.empty(rows, 1, neighbors))


def _load(read: Callable[[], Partials]) -> State:
    return State(read()[0])


def _save(
    savers: Mapping[int, Callable[[Partials], Any]], tile: int, sampled: Integers, *states: State
) -> Outcome:
    best, saved = merge(*(state.best for state in states)), {}
    for n, (block, save) in enumerate(savers.items()):
        saved[block] = save((Partial._make(array[n * tile : (n + 1) * tile] for array in best),))
    return Outcome(
        saved, Partial._make(array[sampled] for array in best), sum(state.cost for state in states)
    )
