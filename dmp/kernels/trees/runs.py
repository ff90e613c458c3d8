"""Upper bounds on the distances of the partners that walks found, at a small share of what measuring costs.

Rows have their partners in runs along a diagonal. The windows of a run share a core, so each pair's sum is
the core's plus a running sum on each side. Nothing is subtracted, and so no rounding builds up.
"""

import numpy as np

from dmp.kernels.distance import UNROLL, true_distance, within
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.simd import at, fma, full, lane_count, load, total
from dmp.kernels.trees.lists import NeighborLists, insert
from dmp.kernels.trees.span import Span
from dmp.kernels.trees.walks import WalkRows

_LONGEST_RUN = 64
# A key under this may be that of a copy, which should be at exactly 0.
_NEAR_ZERO = 1e-7


def bound_new(
    other: Span,
    rows: WalkRows,
    _: Floats,
    window: int,
    normalize: bool,
    before: Integers,
    gained: NeighborLists,
) -> int:
    """Stands in for `extension.measure_new`, for one neighbour among the windows of `other`."""
    _bound_runs(
        rows.span, other, rows.lists.partner, before, window, normalize, gained, np.empty(_LONGEST_RUN)
    )
    return 0


@kernel
def _bound_runs(
    own: Span,
    other: Span,
    partners: Integers,
    before: Integers,
    window: int,
    normalize: bool,
    gained: NeighborLists,
    sums: Floats,
) -> None:
    # A sum from any one point of the core is at most (window + 1) times the norms' product.
    rounding, i = 2.0**-53 * (window / 8 + 2 * _LONGEST_RUN) * (window + 1), 0
    while i < len(partners):
        j, count = partners[i, 0], 1
        if j >= 0 and j != before[i, 0]:
            while (
                count < min(_LONGEST_RUN, window // 2, len(partners) - i)
                and partners[i + count, 0] == j + count
            ):
                count += 1
            levels = at(own.values, i + count - 1), at(other.values, j + count - 1)
            _sum_run(own.values, i, other.values, j, count, window, levels, normalize, sums)
            for n in range(count):
                key = sums[n]
                if normalize:
                    rises = _rise(own, i + n, levels[0]) * _rise(other, j + n, levels[1])
                    key = 1 - (key - window * rises) / (own.norm[i + n] * other.norm[j + n])
                if not (own.varying[i + n] and other.varying[j + n]) or (normalize and key < _NEAR_ZERO):
                    distance = true_distance(own.values, i + n, other.values, j + n, window, normalize)
                else:
                    distance = np.sqrt(2 * window * (key + rounding) if normalize else key * (1 + rounding))
                # Walks take a partner that is all but flat, even where flat ones are missing.
                if other.varying[j + n] or other.flat[j + n]:
                    insert(gained, i + n, distance, j + n)
        i += count


@inlined
def _rise(span: Span, i: int, level: float) -> float:
    return float(at(span.mean, i) - level + at(span.residue, i))


@inlined
def _sum_run(
    a: Floats,
    i: int,
    b: Floats,
    j: int,
    count: int,
    window: int,
    levels: tuple[float, float],
    normalize: bool,
    sums: Floats,
) -> None:
    """Of products about the `levels`, or for plain distance of squared differences."""
    core = full(a, 0, UNROLL)
    for t in range(count - 1, window, lane_count(a, UNROLL)):
        x, y = load(a, i + t, UNROLL), load(b, j + t, UNROLL)
        x, y = (x - levels[0], y - levels[1]) if normalize else (x - y, x - y)
        core = fma(within(x, window - t), within(y, window - t), core)
    left, right = total(core), 0.0
    for n in range(count - 1, -1, -1):
        sums[n] = left
        left += _term(at(a, i + n - 1), at(b, j + n - 1), levels, normalize)
    for n in range(1, count):
        right += _term(at(a, i + window + n - 1), at(b, j + window + n - 1), levels, normalize)
        sums[n] += right


@inlined
def _term(x: float, y: float, levels: tuple[float, float], normalize: bool) -> float:
    return (x - levels[0]) * (y - levels[1]) if normalize else (x - y) * (x - y)
