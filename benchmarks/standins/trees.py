"""Rounds of a tree search with their real spans, shapes and graphs, on stand-in workers."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import psutil
from distributed import get_worker

from benchmarks.standins.cluster import Counters, Kind, counted_cluster
from benchmarks.standins.job import WINDOW
from benchmarks.standins.tasks import MERGE_RATE, STORE_RATE
from benchmarks.timing import in_fresh_process
from dmp import Trees
from dmp.api.request import request
from dmp.cluster import executor_for
from dmp.engines.trees.pacing import Pacing
from dmp.engines.trees.phases import SAMPLED, Iterations
from dmp.engines.trees.record import SearchRecord
from dmp.engines.trees.spans import Spans
from dmp.graphs.shapes.forest import Forest
from dmp.kernels.trees import costs
from dmp.kernels.trees.settings import FEWEST_FEATURES, TreeSettings
from dmp.progress import RecallEstimate

# The round that is run begins here, where a long search spends most of its time.
DONE = 48
# As on a random walk.
SEEDS_PER_LANDMARK, STEPS_PER_SPACING = 2, 3
ROW_BYTES, MEMBER_BYTES, SEED_BYTES = 16, 24 + 4 * FEWEST_FEATURES, 24


class Outcome(NamedTuple):
    """`busy` is the seconds of one thread that the iterations' tasks slept."""

    points: int
    teams: int
    iterations: int
    seconds: float
    busy: float
    client_seconds: float
    client_bytes: int
    cluster: Counters


@dataclass(frozen=True)
class Post:
    """In place of batch: `each` items for every one of some addresses, of `item_bytes` each."""

    addresses: range
    each: float
    item_bytes: int

    def __sizeof__(self) -> int:
        return int(len(self.addresses) * self.each * self.item_bytes)


@dataclass(frozen=True)
class Profile:
    """In place of a span's state. It counts the seeds that it has had."""

    rows: int
    seeds: float = 0.0

    def __sizeof__(self) -> int:
        return self.rows * ROW_BYTES


@dataclass(frozen=True)
class Sleepers:
    """The phases of `real`, which sleep for the time that dmp's own cost model gives them."""

    real: Iterations
    spans: int
    parts: int

    def subtrees(self, t: int) -> int:
        return self.real.subtrees(t)

    def plant(self, t: int) -> None:
        _work(costs.features(SAMPLED * self.subtrees(t), WINDOW, FEWEST_FEATURES) * 2)

    def mark(self, t: int, part: int, top: None, state: Profile) -> Post:
        landmarks = state.rows / self.real.settings.spacing
        _work(self._marking(state.rows))
        return Post(range(self.subtrees(t)), landmarks / self.subtrees(t), MEMBER_BYTES)

    def search(self, t: int, subtree: int, batch: Post) -> Post:
        _work(self._searching(t, batch.each))
        return Post(range(self.spans), SEEDS_PER_LANDMARK * batch.each / self.spans, SEED_BYTES)

    def extend(self, t: int, span: int, batch: Post, state: Profile) -> Profile:
        _work(self._extending(state.rows, batch.each))
        return replace(state, seeds=state.seeds + batch.each)

    def cut(self, batch: Post, addresses: range) -> Post:
        assert addresses[0] in batch.addresses
        assert addresses[-1] in batch.addresses
        return replace(batch, addresses=addresses)

    def join(self, *batch: Post) -> Post:
        joined = replace(batch[0], each=sum(post.each for post in batch))
        time.sleep(joined.__sizeof__() / MERGE_RATE)
        return joined

    def cost(self, t: int, rows: int) -> float:
        """Of a whole iteration."""
        landmarks = rows / self.real.settings.spacing
        seeds = SEEDS_PER_LANDMARK * landmarks
        return self._marking(rows) + self._searching(t, landmarks) + self._extending(rows, seeds)

    def _marking(self, rows: int) -> float:
        return rows * costs.ROW / 2 + costs.features(
            2 * rows // self.real.settings.spacing, WINDOW, FEWEST_FEATURES
        )

    def _searching(self, t: int, landmarks: float) -> float:
        return landmarks * (costs.LANDMARK + costs.products(self.real.settings.leaf(t) / 2, FEWEST_FEATURES))

    def _extending(self, rows: int, seeds: float) -> float:
        steps = round(seeds * STEPS_PER_SPACING * self.real.settings.spacing)
        return rows * costs.ROW / 2 + costs.walks(round(seeds), steps, WINDOW)


def run(points: int, kinds: Sequence[Kind]) -> Outcome:
    """In a new process, so that the client's memory is this round's alone."""
    return in_fresh_process(_run, points, kinds)


def _run(points: int, kinds: Sequence[Kind]) -> Outcome:
    join = request(np.broadcast_to(0.0, points), WINDOW, engine=Trees()).join
    spans, nothing = Spans.of(join), np.arange(0)
    settings = TreeSettings(join.rules, nothing, nothing, nothing)
    real = Iterations(None, settings, 0, len(spans), len(spans), spans.rows // settings.spacing)
    phases = Sleepers(real, len(spans), len(spans))
    loads = [partial(_load, len(spans[span])) for span in range(len(spans))]
    with counted_cluster(kinds, import_modules) as (client, used), executor_for(client) as executor:
        pacing = Pacing(
            join,
            SearchRecord(Trees(), (RecallEstimate(DONE, 0, 0, 0),)),
            executor.threads(),
            join.tiling.pairs,
        )
        teams, depth = pacing.shape(phases.parts, len(executor.workers()))
        iterations = range(DONE, DONE + pacing.round_length(phases.parts, teams, depth))
        forest = Forest(executor, executor.workers, phases, teams, depth)
        seeds = sum(forest.run(iterations, loads, [_save] * len(spans)))
        memory, (seconds, client_seconds, cluster) = psutil.Process().memory_info().rss, used()
    if not np.isclose(seeds, len(iterations) * SEEDS_PER_LANDMARK * spans.rows / settings.spacing):
        raise AssertionError("The spans have not had the seeds that were sent.")
    busy = sum(phases.cost(t, spans.rows) for t in iterations) / kinds[0].rate
    return Outcome(points, teams, len(iterations), seconds, busy, client_seconds, memory, cluster)


def import_modules() -> None:
    """A process that unpickles this has imported all that the round needs."""


def _work(pairs: float) -> None:
    time.sleep(pairs / get_worker().kind.rate)


def _load(rows: int) -> Profile:
    time.sleep(rows * ROW_BYTES / STORE_RATE / 2)
    return Profile(rows)


def _save(*states: Profile) -> float:
    time.sleep(states[0].rows * ROW_BYTES / STORE_RATE / 2)
    return sum(state.seeds for state in states)
