"""A tile of several dimensions: lay out its terms, choose its float types, and plan its walks."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from dmp.kernels.cpu.metrics import Correlation, CovarianceTerms, Difference, DifferenceTerms, Metric
from dmp.kernels.cpu.network import WIRES, block_merges
from dmp.kernels.cpu.patches import LANES, STEPS, Recurrence, Workspace, sweep
from dmp.kernels.cpu.region import Region, shuffled
from dmp.kernels.cpu.scaling import fp32_scale, typical
from dmp.kernels.cpu.shape import MARGIN
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.rules import Floats, Integers, Reals, Rules
from dmp.kernels.windows import Windows

Terms = TypeVar("Terms", CovarianceTerms, DifferenceTerms)

# The promise allows 3.1e-5 in the square root of a key, so 1.5e-5 for each of two rivals. These errors
# move the root by 4e-6 at most, and summing 256 roots in fp32 moves their mean by 1.1e-5 at most.
_NORMALIZED_FP64, _MAX_FP32_SUM = (8e-12, 1.3e-6), 256
_RAW_FP64 = (2e-10, 0.0)
# "fp32" allows for typical rounding, and not for the worst.
_FP32, _FP32_STEP_ERROR = (1e-5, 1e-4), 2.0**-29
# A raw series stays in fp64 if rounding its points would cost more than 12 of a typical window's 24 bits.
_MAX_FP32_LEVEL = 2.0**12


def nearest(
    rows: Sequence[Windows], columns: Sequence[Windows], region: Region, rules: Rules
) -> tuple[Integers, Integers | None]:
    """The partners of each row, and of each column in a self-join, shaped (row, subspace size, neighbour)."""
    dimensions = len(rows)
    included_first = [*rules.include, *(k for k in range(dimensions) if k not in rules.include)]
    recurrence = _recurrence([rows[k] for k in included_first], [columns[k] for k in included_first], rules)
    carried = recurrence.row_discount.dtype.type
    summed = np.float32 if rules.normalize and dimensions <= _MAX_FP32_SUM else carried
    work = _workspace(dimensions, rules, carried, summed)
    by_row = Shortlists.of(np.full(dimensions * recurrence.row_stride, True), rules.neighbors, summed)
    by_column = Shortlists.of(
        np.full(dimensions * recurrence.column_stride, rules.self_join), rules.neighbors, summed
    )
    height = min(max(4 * rules.window, 512), 4096)
    for top in shuffled(np.arange(0, region.rows, height)).tolist():
        first, last = max(top + region.lowest, 1 - height), min(top + region.highest, region.columns - 1)
        walks = shuffled(np.arange(first, last + 1, LANES))
        sweep(recurrence, work, region, top, min(height, region.rows - top), walks, by_row, by_column)

    def partners(lists: Shortlists, count: int) -> Integers:
        by_size = lists.partners.reshape(dimensions, -1, rules.neighbors)[:, MARGIN : MARGIN + count]
        return np.ascontiguousarray(by_size.swapaxes(0, 1), np.int64)

    return partners(by_row, region.rows), partners(by_column, region.columns) if rules.self_join else None


def _workspace(dimensions: int, rules: Rules, carried: type[Any], summed: type[Any]) -> Workspace:
    fixed = len(rules.include)
    blocks = math.ceil((dimensions - fixed) / WIRES)
    order = np.arange(dimensions)
    if rules.worst_first:
        order[fixed:] = order[fixed:][::-1]
    value, error = np.zeros((2, dimensions * LANES), carried)
    wires = np.full((fixed + blocks * WIRES, _stride(STEPS * LANES)), np.inf, summed)
    return Workspace(value, error, wires, np.zeros(STEPS * LANES, summed), fixed, block_merges(blocks), order)


def _recurrence(rows: Sequence[Windows], columns: Sequence[Windows], rules: Rules) -> Recurrence:
    row_stride, column_stride = _stride(len(rows[0].values)), _stride(len(columns[0].values))
    exact: Metric
    if rules.normalize:
        a, b = (_stacked([CovarianceTerms.of(w, rules.window) for w in side]) for side in (rows, columns))
        exact, limits = Correlation(a, b, rules.window), _NORMALIZED_FP64
    else:
        c, d = (_stacked([DifferenceTerms.of(w) for w in side]) for side in (rows, columns))
        exact, limits = Difference(c, d, rules.window), _RAW_FP64
    carried, scale, dtype = exact, np.ones(len(rows)), np.float64
    if rules.precision == "fp32" and (rounded := _in_fp32(exact, rows, columns)):
        (carried, scale), limits, dtype = rounded, _FP32, np.float32
    # Flat to any other is sqrt(window), a key of 1/2, where a correlation of 0 would give 1.
    row_discount, column_discount = (
        _end_to_end([w.flat * (0.5 * rules.normalize) for w in side], stride).astype(dtype)
        for side, stride in ((rows, row_stride), (columns, column_stride))
    )
    return Recurrence(
        exact, carried, scale, row_stride, column_stride, row_discount, column_discount, *limits
    )


def _in_fp32(
    exact: Metric, rows: Sequence[Windows], columns: Sequence[Windows]
) -> tuple[Metric, Floats] | None:
    """The metric in fp32 and each dimension's scale, or None for data that fp32 cannot hold."""
    if isinstance(exact, Correlation):
        scales = [[fp32_scale(w.norm.max(), w.norm.min(where=~(w.flat | w.missing), initial=np.inf)) for w in side]
                  for side in (rows, columns)]  # fmt: skip
        if None in scales[0] + scales[1]:
            return None
        row_scale, column_scale = np.array(scales)
        a, b = _scaled_terms(exact.rows, row_scale), _scaled_terms(exact.columns, column_scale)
        return Correlation(a, b, exact.window, _FP32_STEP_ERROR), row_scale * column_scale
    pivots = np.array([[typical(w.values)] for w in rows])
    peaks = np.array(
        [max(abs(w.values - p).max() for w in pair) for *pair, p in zip(rows, columns, pivots, strict=True)]
    )
    spreads = np.array([typical(w.norm) for w in rows]) / math.sqrt(exact.window)
    scale = fp32_scale(peaks.max(), peaks.min(where=peaks > 0, initial=np.inf))
    if scale is None or (peaks > _MAX_FP32_LEVEL * spreads).any(where=spreads > 0):
        return None
    c, d = (
        DifferenceTerms(
            _fp32(
                _end_to_end(
                    [(w.values - p) * scale for w, p in zip(side, pivots, strict=True)],
                    len(terms.values) // len(side),
                )
            ),
            _fp32(terms.present),
        )
        for side, terms in ((rows, exact.rows), (columns, exact.columns))
    )
    return Difference(c, d, exact.window, _FP32_STEP_ERROR), np.full(len(rows), scale * scale)


def _scaled_terms(terms: CovarianceTerms, scales: Floats) -> CovarianceTerms:
    scale = scales.repeat(len(terms.df) // len(scales))
    df, dg, weight = (_fp32(array * scale) for array in (terms.df, terms.dg, terms.weight))
    return terms._replace(inverse=_fp32(terms.inverse / scale), df=df, dg=dg, weight=weight)


def _fp32(array: Reals) -> Reals:
    return array.astype(np.float32)


def _stacked(dimensions: Sequence[Terms]) -> Terms:
    stride = _stride(len(dimensions[0].values))
    return dimensions[0]._make(_end_to_end(field, stride) for field in zip(*dimensions, strict=True))


def _end_to_end(arrays: Sequence[Reals], stride: int) -> Floats:
    joined = np.zeros((len(arrays), stride))
    for place, array in zip(joined, arrays, strict=True):
        place[: len(array)] = array
    return joined.reshape(-1)


def _stride(length: int) -> int:
    """An odd number of cache lines, so that the same place in each dimension falls in another cache set."""
    return (-(-length // 16) | 1) * 16
