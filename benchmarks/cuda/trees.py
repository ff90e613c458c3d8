"""The tree kernels: their oracle suite, and their time beside that of one core."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.cuda import table
from benchmarks.cuda.speed import seconds, walk
from dmp.kernels.cuda import trees
from dmp.kernels.cuda.backend import Backend
from dmp.kernels.cuda.card import Card
from dmp.kernels.partial import Partial
from dmp.kernels.trees import proposals, walks
from dmp.kernels.trees.extension import extend
from dmp.kernels.trees.landmarks import Filter
from dmp.kernels.trees.recipe import Recipe
from dmp.kernels.trees.span import Span, with_margins
from tests.cuda.joins import rules_of
from tests.cuda.tree_cases import leaf_cases, walk_cases

# The longest span, which is the work of one task.
ROWS, ITERATIONS = 2**19, 8
WINDOWS_AND_NEIGHBORS = [(128, 1), (1000, 1), (128, 4)]


def report(backend: Backend, *, timed: bool) -> bool:
    """Whether every case passed."""
    card, cases, failed = Card(backend), [*leaf_cases(), *walk_cases()], []
    for case in cases:
        try:
            case.check(case.run(card))
        except AssertionError as error:
            print(f"{case.name}: {error}", flush=True)
            failed.append(case.name)
    table.show("Trees against brute force", ["Cases", "Failed"], [[len(cases), ", ".join(failed) or "none"]])
    if timed and not failed:
        table.show(
            f"Trees: seconds for {ITERATIONS} iterations over a random walk of {ROWS:,} rows, with copies",
            ["Window", "Neighbours", "Where", "Leaves", "Walks", "The rest, on the host", "Mean distance"],
            (row for options in WINDOWS_AND_NEIGHBORS for row in timings(card, ROWS, *options)),
        )
    return not failed


def timings(card: Card, rows: int, window: int, neighbors: int) -> Iterator[list[object]]:
    places: dict[str, dict[str, Callable[..., Any]]] = {
        "one core": {"leaves": proposals.mates_in, "walks": walks.walk},
        "the card": {"leaves": partial(trees.mates_in, card), "walks": partial(trees.walk, card, object())},
    }
    for where, kernels in places.items():
        _iterate(rows, window, neighbors, 1, kernels)  # This compiles.
        spent, distance = _iterate(rows, window, neighbors, ITERATIONS, kernels)
        yield [window, neighbors, where, *(f"{each:.3f}" for each in spent), f"{distance:.5f}"]


def _iterate(
    rows: int, window: int, neighbors: int, iterations: int, kernels: dict[str, Callable[..., Any]]
) -> tuple[list[float], float]:
    """The seconds in each kernel and in all else, and the profile's mean. It is one span and one subtree."""
    rules, series = rules_of(window, neighbors=neighbors), with_margins(rows + window - 1)
    series[:] = walk(len(series), 1)[:, 0]
    # A random walk's strongest frequencies are its lowest, so no survey is needed, and no SciPy.
    recipe = Recipe(rules, np.arange(1, 32), np.arange(0), np.r_[:neighbors, rows - neighbors : rows])
    span, best = Span.of(series, range(rows), rules), Partial.empty(rows, 1, neighbors)
    spent, random = dict.fromkeys(kernels, 0.0), np.random.default_rng(0)

    def timed(name: str, *arguments: Any) -> Any:
        results = []
        spent[name] += seconds(lambda: results.append(kernels[name](*arguments)))
        return results[0]

    def iterate() -> None:
        nonlocal best
        for t in range(iterations):
            marking = Filter.drawn(random, window, recipe.spacing)
            points = proposals.row_points(span, best, series, recipe, marking, t)
            seeds, _ = proposals.subtree_seeds(points, recipe, t, random, partial(timed, "leaves"))
            best, _ = extend(span, best, series, seeds, recipe, t, partial(timed, "walks"))

    total = seconds(iterate)
    return [*spent.values(), total - sum(spent.values())], float(best.distance.mean())
