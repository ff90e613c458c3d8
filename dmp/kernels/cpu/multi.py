"""The driver of a tile of several dimensions: it chooses the float types, and plans the walks."""

import math

import numpy as np

from dmp.kernels.cpu.metrics import Correlation, CovarianceTerms, Difference, DifferenceTerms, Metric
from dmp.kernels.cpu.network import SortingNetwork
from dmp.kernels.cpu.patches import LANES, PatchWorkspace, Recurrence, sweep
from dmp.kernels.cpu.scaling import fp32_scale, typical
from dmp.kernels.cpu.shape import LEG
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.recurrence import FLAT_KEY
from dmp.kernels.region import Region, for_both, shuffled
from dmp.kernels.rules import Floats, Reals, Rules
from dmp.kernels.tolerances import FP32_STEP_ERROR, key_tolerance
from dmp.kernels.vectors import aligned_zeros
from dmp.kernels.windows import Windows

# The error allowed in a key with precision="fp32", as (floor, slope).
_FP32_TOLERANCE = 1e-5, 1e-4
# The most roots that `key_tolerance` lets be summed in fp32.
_MAX_FP32_SUM = 256
# Raw points stay in fp64 if their level would take more than half of a typical window's 24 bits.
_MAX_FP32_LEVEL = 2.0**12


def nearest(
    rows: Windows, columns: Windows, region: Region, rules: Rules
) -> tuple[Shortlists, Shortlists | None]:
    """The shortlists of the rows, and in a self-join of the columns, one subspace size after another."""
    dimensions = len(rows.values)
    recurrence = _recurrence(rows, columns, rules)
    summed = recurrence.row_discount.dtype.type
    carried = np.float64 if recurrence.carried is recurrence.exact else np.float32
    value, error = aligned_zeros(2 * dimensions * LANES, carried).reshape(2, -1)
    network = SortingNetwork.of(dimensions, rules, LEG * LANES, summed)
    work = PatchWorkspace(value, error, aligned_zeros(LEG * LANES, summed), network)
    by_row = Shortlists.of(np.full(rows.values.size, True), rules.neighbors, summed)
    by_column = Shortlists.of(np.full(columns.values.size * rules.self_join, True), rules.neighbors, summed)
    # Tall strips spread the cost of the first dot product, until all dimensions' terms outgrow the cache.
    height = min(max((8 if dimensions <= 64 else 4) * rules.window, 512), max(rules.window, 4096))
    for top in shuffled(np.arange(0, region.rows, height)).tolist():
        first, last = max(top + region.lowest, 1 - height), min(top + region.highest, region.columns - 1)
        walks = shuffled(np.arange(first, last + 1, LANES))
        sweep(recurrence, work, region, top, min(height, region.rows - top), walks, by_row, by_column)
    return by_row, by_column if rules.self_join else None


def _recurrence(rows: Windows, columns: Windows, rules: Rules) -> Recurrence:
    exact: Metric = (Correlation if rules.normalize else Difference).of(rows, columns, rules.window)
    row_discount, column_discount = (w.flat * ((1 - FLAT_KEY) * rules.normalize) for w in (rows, columns))
    if rules.precision == "fp32":
        rounded = (
            _correlation_in_fp32(exact)
            if isinstance(exact, Correlation)
            else _difference_in_fp32(exact, rows)
        )
        if rounded:
            return Recurrence(exact, *rounded, _fp32(row_discount), _fp32(column_discount), *_FP32_TOLERANCE)
    if rules.normalize and len(rows.values) <= _MAX_FP32_SUM:
        row_discount, column_discount = _fp32(row_discount), _fp32(column_discount)
    limits = key_tolerance(rules.normalize, len(rows.values))
    return Recurrence(exact, exact, np.ones(len(rows.values)), row_discount, column_discount, *limits)


def _correlation_in_fp32(exact: Correlation) -> tuple[Metric, Floats] | None:
    """The metric, and what each dimension's values are scaled by. None for data that fp32 cannot hold."""

    def scales(terms: CovarianceTerms) -> Floats:
        smallest = terms.norm.min(axis=1, where=terms.inverse > 0, initial=np.inf)
        ranges = zip(terms.norm.max(axis=1), smallest, strict=True)
        return np.array([fp32_scale(*each) or np.nan for each in ranges])

    def scaled(terms: CovarianceTerms) -> CovarianceTerms:
        scale = scales(terms)[:, None]
        return terms._replace(
            df=_fp32(terms.df * scale),
            dg=_fp32(terms.dg * scale),
            weight=_fp32(terms.weight * scale),
            leg_weight=_fp32(terms.leg_weight * scale),
            inverse=_fp32(terms.inverse / scale),
            leg_inverse=_fp32(terms.leg_inverse / scale),
        )

    row_scale, column_scale = for_both(scales, exact.rows, exact.columns)
    if np.isnan(row_scale + column_scale).any():
        return None
    rows, columns = for_both(scaled, exact.rows, exact.columns)
    return Correlation(rows, columns, exact.window, FP32_STEP_ERROR), row_scale * column_scale


def _difference_in_fp32(exact: Difference, rows: Windows) -> tuple[Metric, Floats] | None:
    """Likewise. Raw distances are compared across dimensions, which therefore share one scale."""
    pivots, spreads = typical(rows.values), typical(rows.norm)[:, 0] / math.sqrt(exact.window)
    peaks = np.maximum(*(abs(terms.values - pivots).max(axis=1) for terms in (exact.rows, exact.columns)))
    scale = fp32_scale(peaks.max(), peaks.min(where=peaks > 0, initial=np.inf))
    if scale is None or (peaks > _MAX_FP32_LEVEL * spreads).any(where=spreads > 0):
        return None
    a, b = (
        DifferenceTerms(_fp32((t.values - pivots) * scale), _fp32(t.present))
        for t in (exact.rows, exact.columns)
    )
    return Difference(a, b, exact.window, FP32_STEP_ERROR), np.full(len(peaks), scale * scale)


def _fp32(array: Reals) -> Reals:
    return array.astype(np.float32)
