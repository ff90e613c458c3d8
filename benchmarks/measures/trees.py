"""The tree engine, timed to its own stop and then scored on rows that it never saw."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import Any, NamedTuple

import numpy as np
import psutil

import dmp
from benchmarks import agreement, curves, ours
from benchmarks.measures import questions
from benchmarks.measures.cluster import local_client
from benchmarks.report import Row
from benchmarks.timing import Timing, alternately, timed
from benchmarks.workloads import Settings, Workload, walk
from dmp.api.request import request
from dmp.engines.exact import ceilings
from dmp.engines.trees.record import SearchRecord
from dmp.kernels import cpu
from dmp.kernels.block import Block
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Floats, Rules
from dmp.kernels.trees.sample import nearest_in
from dmp.kernels.trees.span import whole_series
from dmp.kernels.trees.zone import Zone
from dmp.model.memory import MemoryArrays

TARGET, FRESH_ROWS, SEEDS = 0.99, 5000, 20


class Run(NamedTuple):
    seconds: float
    profile: dmp.Profile
    search: SearchRecord

    def __str__(self) -> str:
        then = ", then exact" if self.search.exact else ""
        return f"{self.seconds:.3g} s, {self.search.last.iterations} iterations{then}"


def warm_up(workload: Workload) -> None:
    ours.join(workload.warm_up(), engine=dmp.Trees(iterations=2))
    ours.warm_up(workload.head(2**18))


def run(workload: Workload, **options: float) -> Run:
    return _run(workload, engine=dmp.Trees(**options))


def _run(workload: Workload, **keywords: Any) -> Run:
    started, job = time.perf_counter(), ours.submit(workload, **keywords)
    profile = job.result()
    return Run(time.perf_counter() - started, profile, SearchRecord.from_json(job._destination.record))


def by_turns(workload: Workload, *others: Callable[[], Any]) -> tuple[Run, list[Timing[Any]]]:
    """Trees, which do the same work in each run, timed alternately with other calls."""
    warm_up(workload)
    trees, *rest = alternately(partial(run, workload), *others)
    return trees.result._replace(seconds=trees.seconds), rest


def recall_of(workload: Workload, distance: Floats, nearest: Floats) -> float:
    return float(np.mean(agreement.excess(workload, distance, nearest) <= agreement.FP64_PROMISE))


def scored(workload: Workload, profile: dmp.Profile) -> str:
    """Brute force would take hours, so dmp's exact sampler finds the truth, and brute force checks some."""
    rules = Rules(workload.window, workload.exclusion)
    block = Block.of(0, workload.series[:, None], rules.window)
    series = whole_series([block], len(workload.series), rules)
    rows = np.random.default_rng(FRESH_ROWS).integers(0, workload.rows, FRESH_ROWS)
    nearest = Partial(profile.distance[rows, None, None], profile.index[rows, None, None])
    stretches = [range(workload.rows)[start : start + 2**19] for start in range(0, workload.rows, 2**19)]
    for stretch in stretches:
        nearest, _ = nearest_in(series.part(stretch), series, rows, nearest, rules, Zone.of(rules))
    truth = _Truth(
        dict(zip(rows, nearest.distance, strict=True)), dict(zip(rows, nearest.neighbor, strict=True))
    )
    agreement.verify(workload, truth, rows[:1])
    return f"recall {recall_of(workload, profile.distance[rows], nearest.distance.ravel()):.2%}"


class _Truth(NamedTuple):
    distance: dict[int, Floats]
    index: dict[int, Floats]


def _exact_join_seconds(workload: Workload) -> float:
    """From the first pass of two stretches, and some tiles between them."""
    join, arrays = request(workload.series, workload.window).join, MemoryArrays({"series": workload.series})
    side, rows, random = join.tiling.side, workload.rows, np.random.default_rng(0)
    length = min(ceilings.stretch_rows(join), rows // 2)
    stretches = [range(start, start + length) for start in (rows // length // 4 * length, rows - length)]
    first_pass, distances = 0.0, [None, None]
    if ceilings.suits_ceilings(join):
        first_pass, distances = timed(
            lambda: [ceilings.ceilings_in(join, lambda: arrays, 1, each) for each in stretches]
        )
    down, across = (
        join.block(arrays, "series", each)._replace(ceiling=ceiling)
        for each, ceiling in zip(stretches, distances, strict=True)
    )
    tiles = [
        (down.part(down.rows[i * side :][:side]), across.part(across.rows[j * side :][:side]))
        for i, j in enumerate(random.permutation(max(length // side, 1)))
    ]
    seconds, _ = timed(lambda: [cpu.join_tile(*tile, join.rules) for tile in tiles])
    pairs = sum(len(down.valid) * len(across.valid) for down, across in tiles)
    return first_pass * rows / (2 * length) + seconds * workload.pairs / pairs


def beside_sampled_exact(workload: Workload) -> list[Row]:
    questions.warm_up()
    trees, (tiles,) = by_turns(workload, partial(_exact_join_seconds, workload))
    curves.keep(str(workload), trees.search.history)
    exact, answers = tiles.result, scored(workload, trees.profile)
    theirs = f"dmp's exact join {exact:,.0f} s, extrapolated ({tiles.how_often})"
    return [Row(str(workload), str(trees), theirs, exact / trees.seconds, answers=answers)]


def few_iterations(workload: Workload) -> list[Row]:
    warm_up(workload)
    trees, exact = alternately(partial(run, workload, iterations=3), partial(ours.join, workload))
    recall = recall_of(workload, trees.result.profile.distance, exact.result.distance)
    own, theirs = (
        str(trees.result._replace(seconds=trees.seconds)),
        f"dmp's exact join {exact.seconds:.3g} s ({exact.how_often})",
    )
    return [Row(str(workload), own, theirs, exact.seconds / trees.seconds, answers=f"recall {recall:.2%}")]


def beside_exact(workload: Workload) -> list[Row]:
    trees, (exact,) = by_turns(workload, partial(ours.join, workload))
    answers = f"recall {recall_of(workload, trees.profile.distance, exact.result.distance):.2%}"
    theirs, speedup = (
        f"dmp's exact join {exact.seconds:.3g} s ({exact.how_often})",
        exact.seconds / trees.seconds,
    )
    return [Row(str(workload), str(trees), theirs, speedup, at_least=1 / 1.5, answers=answers)]


def beside_scrump(workload: Workload) -> list[Row]:
    import stumpy

    def scrump_to_target() -> None:
        scrump = stumpy.scrump(workload.series, workload.window, pre_scrump=True)
        while recall_of(workload, scrump.P_, exact) < TARGET:
            scrump.update()

    exact = ours.join(workload).distance
    stumpy.scrump(workload.warm_up().series, workload.window, pre_scrump=True).update()
    trees, (scrump,) = by_turns(workload, scrump_to_target)
    answers = f"recall {recall_of(workload, trees.profile.distance, exact):.2%}"
    theirs, speedup = f"`scrump` {scrump.seconds:.3g} s ({scrump.how_often})", scrump.seconds / trees.seconds
    return [Row(str(workload), str(trees), theirs, speedup, at_least=100, answers=answers)]


def growth(settings: Settings) -> list[Row]:
    short, long = (settings.workload("Random walk", walk, points, 128) for points in (2**20, 10**7))
    warm_up(short)
    with _Memory() as memory:
        after = run(long, pipeline=1, forest=1)
    before, _ = by_turns(short)
    curves.keep(str(long), after.search.history)
    answers, per_point = scored(long, after.profile), memory.added / len(long.series)
    theirs = f"{before} at n = {len(short.series):,}"
    return [
        Row(f"{long}: time", str(after), theirs, after.seconds / before.seconds, at_most=40, answers=answers),
        Row(f"{long}: memory", f"{memory.added / 1e6:,.0f} MB", "", per_point, " B a point", at_most=250),
    ]


class _Memory:
    """The most that this process, which is the client and the worker, holds above what it began with."""

    def __enter__(self) -> "_Memory":
        self.added, self._over = 0, Event()
        Thread(target=self._watch, args=[psutil.Process().memory_info().rss]).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    def _watch(self, idle: int) -> None:
        while not self._over.wait(0.02):
            self.added = max(self.added, psutil.Process().memory_info().rss - idle)


def many_seeds(workload: Workload) -> list[Row]:
    exact = ours.join(workload).distance
    runs = [run(workload, seed=seed) for seed in range(SEEDS)]
    recalls = [recall_of(workload, each.profile.distance, exact) for each in runs]
    by_trees = f"{sum(not each.search.exact for each in runs)} of {SEEDS} by trees alone"
    answers = f"recall {min(recalls):.2%} to {max(recalls):.2%}"
    under = sum(recall < TARGET for recall in recalls)
    return [
        Row(str(workload), by_trees, "the exact profile", under, " under 99%", at_most=2, answers=answers)
    ]


def shapes(workload: Workload) -> list[Row]:
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch, local_client() as client:
        ours.join(workload, client=client, engine=dmp.Trees(iterations=2))
        for pipeline, forest in ((1, 1), (2, 1), (4, 1), (1, 2), (2, 2)):
            engine, store = dmp.Trees(pipeline=pipeline, forest=forest), Path(scratch, f"{len(rows)}.zarr")
            trees = _run(workload, client=client, engine=engine, store=store)
            each = f"{trees.seconds / trees.search.last.iterations:.2f} s an iteration"
            answers = f"estimate {trees.profile.recall:.2%}"
            work = f"`pipeline={pipeline}`, `forest={forest}`"
            rows.append(Row(work, str(trees), each, trees.seconds, " s", answers=answers))
    return rows


def published(key: str) -> Callable[[Workload], list[Row]]:
    """From the command line on two processes into a store, beside the top motif that Attimo published."""

    def measure(workload: Workload) -> list[Row]:
        baselines = Path(os.environ["DMP_DATA"], "expected", "attimo_baselines.json")
        *pair, distance = json.loads(baselines.read_text())[key][0]
        with tempfile.TemporaryDirectory() as scratch:
            source, store = Path(scratch, "series.npy"), Path(scratch, "profile.zarr")
            np.save(source, workload.series)
            command = [
                sys.executable,
                "-m",
                "dmp",
                "join",
                source,
                "--window",
                str(workload.window),
                "--json",
            ]
            command += ["--engine", "trees", "--recall", str(TARGET), "--workers", "2", "--out", store]
            seconds, printed = timed(lambda: subprocess.check_output(command))
            record = json.loads((store / "zarr.json").read_text())["attributes"]["dmp"]["recall"]
            trees, report = Run(seconds, dmp.open(store), SearchRecord.from_json(record)), json.loads(printed)
        top = report["motifs"][0]
        found = f"{trees}; motif {top['row'], top['neighbor']} at {top['distance']:.7f}"
        theirs, answers = f"{tuple(pair)} at {distance:.7f}", f"estimate {report['recall']:.2%}"
        # The published distances are good to 1e-7.
        return [
            Row(
                str(workload), found, theirs, round(top["distance"] / distance, 6), at_most=1, answers=answers
            )
        ]

    return measure
