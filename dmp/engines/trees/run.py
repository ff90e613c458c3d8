"""A tree search, from its first round to its last, or to the exact join."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any

from dmp.engines.destinations.base import Destination
from dmp.engines.devices import Devices
from dmp.engines.exact.engine import run_tiles
from dmp.engines.trees import recall
from dmp.engines.trees.hardware import Kernels, exact_cost, suits_gpus, threads_for_trees
from dmp.engines.trees.options import target_of
from dmp.engines.trees.pacing import Pacing
from dmp.engines.trees.phases import Iterations
from dmp.engines.trees.record import SearchRecord
from dmp.engines.trees.rounds import Outcome, Rounds
from dmp.engines.trees.spans import SeriesCache, Spans
from dmp.graphs.shapes.waves import map_in_waves
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Rules
from dmp.kernels.trees.settings import SpanSummary, TreeSettings
from dmp.model.partials import Partials
from dmp.progress import RecallEstimate, Tracker

# The stretches, as shares of the partner series, that foretell the cost of the exact sample.
PROBES = (0.125, 0.375, 0.625, 0.875)


class TreeRun:
    """One run of a search, which may have had others before it. Only the job's thread uses it."""

    def __init__(
        self, search: SearchRecord, destination: Destination, devices: Devices, tracker: Tracker
    ) -> None:
        self._destination, self._devices, self._tracker = destination, devices, tracker
        self._executor = devices.executor
        self._join, self._search = destination.join, search
        self._began = monotonic() - self._search.last.seconds
        self._spent = self._search.spent

    def finish(self) -> None:
        is_growing = not (self._search.is_over or self._search.exact)
        skipped = self._join.tiling.pairs_before(self._destination.position)
        cost = self._pacing().expected_cost() if is_growing else 0
        self._tracker.start_iterations(skipped, cost, target_of(self._search.trees))
        if is_growing:
            self._grow()
        if self._search.exact:
            self._run_exact()
        elif self._destination.position < self._join.tiling.count:
            self._publish()

    def _grow(self) -> None:
        """Iterate until the search is over, or gives way."""
        why = self._pacing().why_exact()
        if self._search.history or not why:
            rounds = self._prepare()
            # With no iterations, a round takes up what is committed.
            done, outcome = self._round(rounds, 0 if self._search.history else None)
            self._commit(outcome.saved, self._search)
            why = why or self._look_and_iterate(rounds, done, outcome)
        if why:
            self._tracker.tell(f"Running the exact join in place of trees: {why}.")
            self._commit({}, replace(self._search, exact=why))

    def _look_and_iterate(self, rounds: Rounds, done: int, outcome: Outcome) -> str | None:
        # A resumed search measures its sample again. To count that would change where it gives way.
        is_new = len(rounds.sample) > self._search.sample
        if is_new and (why := self._pacing().why_exact(self._foretold(rounds, outcome) + outcome.cost)):
            return why
        pieces = len(Spans.pieces_of(self._join, self._join.layout.partner))
        exact, cost = recall.exact_rows(
            self._executor,
            rounds.phases.cache,
            pieces,
            rounds.sample,
            outcome.sampled,
            rounds.phases.settings,
        )
        if is_new:
            self._spent += cost
            self._search = self._search.with_sample_cost(cost)
        while True:
            self._look(done, outcome, exact)
            if self._search.is_over:
                return None
            if why := self._pacing().why_exact():
                return why
            done, outcome = self._round(rounds)

    def _foretold(self, rounds: Rounds, outcome: Outcome) -> float:
        """The cost of the exact sample."""
        task = partial(
            recall.probe, rounds.phases.cache, rounds.sample, outcome.sampled, rounds.phases.settings
        )
        return sum(map_in_waves(self._executor, "probe-recall", task, PROBES)) / len(PROBES)

    def _prepare(self) -> Rounds:
        join, executor, seed = self._join, self._executor, self._search.trees.seed
        cache = executor.share(SeriesCache(join, self._destination.inputs_for_tasks(executor))).get
        pieces = range(len(Spans.pieces_of(join, join.layout.partner)))
        summaries = map_in_waves(executor, "survey-spectrum", partial(_summary, cache, join.rules), pieces)
        members = join.layout.series.members
        settings = TreeSettings.of(list(summaries), join.rules, members.bounds if members else None)
        spans, *_ = both = Spans.of_each(join)
        landmarks = sum(each.rows for each in both) // settings.spacing
        kernels = Kernels(self._devices.gpu_of_task(), executor.token)
        if not suits_gpus(settings) and any(worker.has_gpu for worker in self._devices.workers()):
            self._tracker.tell("Trees have no GPU kernels for this join's keywords, so they run on the CPUs.")
        phases = Iterations(cache, settings, seed, len(spans), sum(map(len, both)), landmarks, kernels)
        size = self._pacing().sample_size()
        return Rounds(self._destination, self._devices, phases, recall.sample_rows(spans.rows, size, seed))

    def _round(self, rounds: Rounds, length: int | None = None) -> tuple[int, Outcome]:
        pacing, parts, done = self._pacing(), rounds.phases.parts, self._search.last.iterations
        teams, depth = pacing.shape(parts, len({worker.process for worker in self._devices.workers()}))
        stop = done + (pacing.round_length(parts, teams, depth) if length is None else length)
        outcome = rounds.run(range(done, stop), teams, depth)
        self._spent += outcome.cost
        return stop, outcome

    def _look(self, iterations: int, outcome: Outcome, exact: Partial) -> None:
        size, missed = len(exact.distance), recall.misses(outcome.sampled, exact, self._join.rules)
        estimate = RecallEstimate(
            iterations, monotonic() - self._began, 1 - missed / size, recall.lower_bound(missed, size)
        )
        # A resumed search estimates the same profile again. Two equal estimates would pass for a stall.
        search = self._search.before(iterations).with_estimate(estimate, self._spent)
        self._commit(outcome.saved, replace(search, sample=size))
        self._tracker.add_recall(estimate, self._pacing().fraction())

    def _commit(self, saved: dict[int, Any], search: SearchRecord) -> None:
        self._search = search
        self._destination.checkpoint(saved, search.to_json())

    def _run_exact(self) -> None:
        destination, tiling = self._destination, self._join.tiling
        run_tiles(destination, self._devices, self._tracker)
        if self._search.last.bound < 1:
            self._spent += tiling.pairs
            estimate = RecallEstimate(self._search.last.iterations, monotonic() - self._began, 1.0, 1.0)
            self._commit({}, self._search.with_estimate(estimate, self._spent))
            self._tracker.add_recall(estimate, 1.0)

    def _publish(self) -> None:
        """Make every block final, as a last wave with nothing in it would."""
        tiling, neighbors = self._join.tiling, self._join.rules.neighbors
        blocks = range(tiling.blocks)
        self._commit({}, self._search)  # Its limits may be new.
        tasks = (
            (self._destination.merger(block, tiling.count), len(tiling.rows_of(block))) for block in blocks
        )
        merged = map_in_waves(self._executor, "publish-block", partial(_merge_nothing, neighbors), tasks)
        self._destination.commit(tiling.count, dict(zip(blocks, merged, strict=True)))

    def _pacing(self) -> Pacing:
        join, devices = self._join, self._devices
        return Pacing(join, self._search, threads_for_trees(devices), exact_cost(join, devices))


def _summary(cache: Callable[[], SeriesCache], rules: Rules, piece: int) -> SpanSummary:
    return SpanSummary.of(cache().partner_piece(piece), rules)


def _merge_nothing(neighbors: int, task: tuple[Callable[[Partials], Any], int]) -> Any:
    merger, rows = task
    return merger((Partial.empty(rows, 1, neighbors),))
