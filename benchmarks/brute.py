"""Brute force, a row at a time. Unlike the tests' oracle it never holds all windows, so any length fits."""

import numpy as np
from numba import njit

from benchmarks.workloads import Workload
from dmp.kernels.rules import Floats


def distances(workload: Workload, row: int) -> Floats:
    """From one row to every partner, shaped (partner, subspace size); inf where the pair does not count."""
    partners = workload.series if workload.against is None else workload.against
    window = workload.series[row : row + workload.window]
    normalize = workload.options.get("normalize", True)
    skip_flat = workload.options.get("flat") == "missing"
    by_dimension = np.column_stack([
        _slide(query, points, normalize, skip_flat)
        for query, points in zip(_by_dimension(window), _by_dimension(partners), strict=True)
    ])  # fmt: skip
    means = np.sort(by_dimension, axis=1).cumsum(axis=1) / np.arange(1, workload.dimensions + 1)
    if workload.against is None:
        means[max(0, row - workload.exclusion) : row + workload.exclusion + 1] = np.inf
    return means


def _by_dimension(points: Floats) -> Floats:
    return np.array(points.reshape(len(points), -1).T, order="C")


@njit(fastmath={"reassoc"})
def _slide(query: Floats, points: Floats, normalize: bool, skip_flat: bool) -> Floats:
    window = len(query)
    result = np.full(len(points) - window + 1, np.inf)
    ours, theirs = np.empty(window), np.empty(window)
    if _prepare(query, ours, normalize, skip_flat):
        for partner in range(len(result)):
            if _prepare(points[partner : partner + window], theirs, normalize, skip_flat):
                squares = 0.0
                for k in range(window):
                    squares += (ours[k] - theirs[k]) ** 2
                result[partner] = np.sqrt(squares)
    return result


@njit(fastmath={"reassoc"})
def _prepare(values: Floats, out: Floats, normalize: bool, skip_flat: bool) -> bool:
    """Write the window to `out` as it is compared, and say whether it counts."""
    first, total, squares = values[0], 0.0, 0.0
    for k in range(len(values)):
        out[k] = values[k] - first  # Exactly 0 when flat, which subtracting the mean alone may not give.
        total += out[k]
    mean = total / len(values)
    for k in range(len(values)):
        out[k] -= mean
        squares += out[k] ** 2
    scale = np.sqrt(len(values) / squares) if squares > 0 else 0.0
    for k in range(len(values)):
        out[k] = out[k] * scale if normalize else values[k]
    return bool(np.isfinite(total)) and not (skip_flat and squares == 0)
