"""The true distance of a pair, from its two windows alone. Every engine reports this and nothing else."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmp.kernels.block import Block
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Floats, Integers, Rules
from dmp.kernels.simd import at, fma, full, keep_first, lane_count, load, total
from dmp.kernels.tolerances import FLAT_NORM
from dmp.kernels.vectors import REGISTER_BYTES, Vector

# Four sums in flight hide the latency of an addition.
UNROLL = 4
# A window's last vector reaches this far past its end, so the array must go on that long.
OVERHANG = UNROLL * REGISTER_BYTES // 8
# A window's mean less its first value, and its norm.
Centre = tuple[float, float]


def by_dimension(a: Floats, b: Floats, rules: Rules) -> Floats:
    """The distance in each dimension between two windows, each shaped (point, dimension)."""
    distances = np.empty(a.shape[1])
    _by_dimension(_padded_rows(a), _padded_rows(b), rules.normalize, distances)
    for block in (Block.of(0, a, len(a)), Block.of(0, b, len(b))):
        distances[~block.valid[0] | (rules.flat == "missing" and block.flat()[0])] = np.inf
    return distances


def ranked_dimensions(distances: Floats, rules: Rules) -> Integers:
    """Dimensions in the order in which they enter the subspace. Of two that tie, the lower is first."""
    tie_break = np.arange(len(distances)) * (-1 if rules.worst_first else 1)
    ranked: Integers = _in_subspace_order(np.rec.fromarrays([distances, tie_break]), rules)["f1"]
    return np.abs(ranked)


def culprits(a: Floats, b: Floats, dimensions: Iterable[int], rules: Rules) -> tuple[int, ...]:
    """Those that keep two windows apart, worst first: each at least halfway from the best to the worst."""
    distances = by_dimension(a, b, rules)
    ranked = sorted(dimensions, key=lambda at: -distances[at])
    least = (distances[ranked[0]] + distances[ranked[-1]]) / 2 if ranked else 0
    return tuple(at for at in ranked if distances[at] >= least)


def subspace_means(distances: Floats, rules: Rules) -> Floats:
    """From distances shaped (pair, dimension) to their means over each size of subspace."""
    if distances.shape[1] == 1:
        return distances
    sums: Floats = _in_subspace_order(distances, rules).cumsum(axis=1)
    return sums / np.arange(1, distances.shape[1] + 1)


def _in_subspace_order(values: NDArray[Any], rules: Rules) -> NDArray[Any]:
    """Along the last axis: the included dimensions, and then the others, sorted."""
    others = np.sort(np.delete(values, rules.include, axis=-1))
    included = values[..., list(rules.include)]
    return np.concatenate([included, others[..., ::-1] if rules.worst_first else others], axis=-1)


def _padded_rows(window: Floats) -> Floats:
    return np.ascontiguousarray(np.pad(window.T, ((0, 0), (0, OVERHANG))))


@kernel
def _by_dimension(a: Floats, b: Floats, normalize: bool, distances: Floats) -> None:
    window = a.shape[1] - OVERHANG
    for k in range(len(distances)):
        distances[k] = true_distance(a[k], 0, b[k], 0, window, normalize)


@inlined
def true_distance(a: Floats, i: int, b: Floats, j: int, window: int, normalize: bool) -> float:
    """Between `a[i:i + window]` and `b[j:j + window]`. Swapping them gives the same bits."""
    if normalize:
        return normalized_distance(a, i, centre(a, i, window), b, j, centre(b, j, window), window)
    return float(np.sqrt(squared_difference(a, i, b, j, window)))


@inlined
def centre(values: Floats, start: int, window: int) -> Centre:
    lanes, first = lane_count(values, UNROLL), at(values, start)
    sums = squares = full(values, 0, UNROLL)
    for t in range(0, window, lanes):
        sums = sums + within(load(values, start + t, UNROLL) - first, window - t)
    offset = total(sums) / window
    for t in range(0, window, lanes):
        centred = within(load(values, start + t, UNROLL) - first - offset, window - t)
        squares = fma(centred, centred, squares)
    return offset, np.sqrt(total(squares))


@inlined
def normalized_distance(
    a: Floats, i: int, centre_a: Centre, b: Floats, j: int, centre_b: Centre, window: int
) -> float:
    (offset_a, norm_a), (offset_b, norm_b) = centre_a, centre_b
    if norm_a < FLAT_NORM or norm_b < FLAT_NORM:
        return 0.0 if max(norm_a, norm_b) < FLAT_NORM else np.sqrt(window)
    first_a, first_b, inverse_a, inverse_b = at(a, i), at(b, j), 1 / norm_a, 1 / norm_b
    squares = full(a, 0, UNROLL)
    for t in range(0, window, lane_count(a, UNROLL)):
        unit_a = fma(load(a, i + t, UNROLL) - first_a, inverse_a, -offset_a * inverse_a)
        unit_b = fma(load(b, j + t, UNROLL) - first_b, inverse_b, -offset_b * inverse_b)
        apart = within(unit_a - unit_b, window - t)
        squares = fma(apart, apart, squares)
    return float(np.sqrt(window * total(squares)))


@inlined
def squared_difference(a: Floats, i: int, b: Floats, j: int, window: int) -> float:
    squares = full(a, 0, UNROLL)
    for t in range(0, window, lane_count(a, UNROLL)):
        apart = within(load(a, i + t, UNROLL) - load(b, j + t, UNROLL), window - t)
        squares = fma(apart, apart, squares)
    return float(total(squares))


@inlined
def within(vector: Vector, remaining: int) -> Vector:
    """Zero the lanes that lie past the end of the window."""
    return vector if remaining >= OVERHANG else keep_first(vector, remaining)
