"""The tree kernels: their oracle suite, and their time beside that of one core."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.cuda import table
from benchmarks.cuda.speed import seconds, walk
from dmp.kernels.block import Block
from dmp.kernels.cuda import trees
from dmp.kernels.cuda.backend import Backend
from dmp.kernels.cuda.context import GpuContext
from dmp.kernels.partial import Partial
from dmp.kernels.trees import proposals, walks
from dmp.kernels.trees.extension import extend
from dmp.kernels.trees.landmarks import LandmarkFilter
from dmp.kernels.trees.settings import TreeSettings
from dmp.kernels.trees.span import Span, whole_series
from tests.cuda.joins import rules_of
from tests.cuda.tree_cases import leaf_cases, walk_cases

# The longest span, which is the work of one task.
ROWS, ITERATIONS = 2**19, 8
WINDOWS_AND_NEIGHBORS = [(128, 1), (1000, 1), (128, 4)]


def report(backend: Backend, shrink: int) -> bool:
    """Whether every case passed."""
    gpu, cases, failed = GpuContext(backend), [*leaf_cases(), *walk_cases()], []
    for case in cases:
        try:
            case.check(case.run(gpu))
        except AssertionError as error:
            print(f"{case.name}: {error}", flush=True)
            failed.append(case.name)
    table.show("Trees against brute force", ["Cases", "Failed"], [[len(cases), ", ".join(failed) or "none"]])
    if not failed:
        rows = max(ROWS // shrink, 2**13)
        table.show(
            f"Trees: seconds for {ITERATIONS} iterations over a random walk of {rows:,} rows, with copies",
            ["Window", "Neighbours", "Where", "Leaves", "Walks", "The rest, on the host", "Mean distance"],
            (row for options in WINDOWS_AND_NEIGHBORS for row in timings(gpu, rows, *options)),
        )
    return not failed


def timings(gpu: GpuContext, rows: int, window: int, neighbors: int) -> Iterator[list[object]]:
    places: dict[str, dict[str, Callable[..., Any]]] = {
        "one core": {"leaves": proposals.search_leaves, "walks": walks.walk},
        "the GPU": {"leaves": partial(trees.search_leaves, gpu), "walks": partial(trees.walk, gpu, object())},
    }
    for where, kernels in places.items():
        _iterate(rows, window, neighbors, 1, kernels)  # This compiles.
        spent, distance = _iterate(rows, window, neighbors, ITERATIONS, kernels)
        yield [window, neighbors, where, *(f"{each:.3f}" for each in spent), f"{distance:.5f}"]


def _iterate(
    rows: int, window: int, neighbors: int, iterations: int, kernels: dict[str, Callable[..., Any]]
) -> tuple[list[float], float]:
    """The seconds in each kernel and in all else, and the profile's mean. It is one span and one subtree."""
    rules, points = rules_of(window, neighbors=neighbors), walk(rows + window - 1, 1)
    series = whole_series([Block.of(0, points, window)], len(points), rules)
    # A random walk's strongest frequencies are its lowest, so no survey is needed, and no SciPy.
    settings = TreeSettings(rules, np.arange(1, 32), np.arange(0), np.r_[:neighbors, rows - neighbors : rows])
    span, best = Span.of(series, rules), Partial.empty(rows, 1, neighbors)
    spent, random = dict.fromkeys(kernels, 0.0), np.random.default_rng(0)

    def timed(name: str, *arguments: Any) -> Any:
        results = []
        spent[name] += seconds(lambda: results.append(kernels[name](*arguments)))
        return results[0]

    def iterate() -> None:
        nonlocal best
        for t in range(iterations):
            marking = LandmarkFilter.drawn(random, window, settings.spacing)
            marks = proposals.row_landmarks(span.bare, best, series, settings, marking, t)
            seeds, _ = proposals.subtree_seeds(marks, settings, t, random, partial(timed, "leaves"))
            best, _ = extend(span, best, series, seeds, settings, t, partial(timed, "walks"))

    total = seconds(iterate)
    return [*spent.values(), total - sum(spent.values())], float(best.distance.mean())
