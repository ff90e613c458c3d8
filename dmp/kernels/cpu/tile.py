"""The entry point for one tile: from two blocks of a series to their partial profiles."""

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.cpu import multi, pruning, single
from dmp.kernels.cpu.flats import with_flat_partners
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.measure import Measurable, measure
from dmp.kernels.members import Sides, assembled, parts_of
from dmp.kernels.partial import Partial
from dmp.kernels.region import Region, for_both
from dmp.kernels.rules import Floats, Rules
from dmp.kernels.windows import MARGIN, Windows, describe


def join_tile(rows: Block, columns: Block, rules: Rules) -> Sides:
    """The partial of the rows, and in a self-join that of the columns.

    A self-join takes only pairs whose column is later than their row. The first partial then holds
    right neighbours and the second left ones. The result depends on nothing but the arguments.
    """
    return assembled(rows, columns, rules, [(part, _join(*part)) for part in parts_of(rows, columns, rules)])


def prune_tile(rows: Block, columns: Block, rules: Rules) -> Sides | None:
    """The same for a tile that is too large to sweep: None unless its ceilings rule most pairs out."""
    try:
        return assembled(
            rows,
            columns,
            rules,
            [(part, _join(*part, may_sweep=False)) for part in parts_of(rows, columns, rules)],
        )
    except _NotPrunedError:
        return None


class _NotPrunedError(Exception):
    """The tile would have to be swept."""


def _join(rows: Block, columns: Block, rules: Rules, may_sweep: bool = True) -> Sides:
    region = Region.of(rows, columns, rules)
    a, b = for_both(lambda block: Measurable.of(describe(block, rules)), rows, columns)
    if rows.values.shape[1] > 1:
        by_row, by_column = multi.nearest(a.windows, b.windows, region, rules)
    else:
        # Flat windows are paired later.
        own, other = for_both(lambda each: each.varying() if rules.normalize else each, a.windows, b.windows)

        def unfilled() -> tuple[Shortlists, Shortlists | None]:
            by_row = _shortlists(own, rows.ceiling, rules)
            return by_row, _shortlists(other, columns.ceiling, rules) if rules.self_join else None

        is_bounded = rows.ceiling is not None and (columns.ceiling is not None or not rules.self_join)
        if not (is_bounded and pruning.search(own, other, region, rules, lists := unfilled())):
            if not may_sweep and region.diagonals:
                raise _NotPrunedError
            single.search(own, other, region, rules, lists := unfilled())
        by_row, by_column = lists
    return (
        _partial(a, b, by_row, region, rules, columns.start),
        by_column and _partial(b, a, by_column, region.transposed(), rules, rows.start),
    )


def _shortlists(windows: Windows, ceiling: Floats | None, rules: Rules) -> Shortlists:
    lists = Shortlists.of(~windows.missing, rules.neighbors)
    return lists if ceiling is None else lists.under(slice(MARGIN, MARGIN + len(ceiling)), ceiling, rules)


def _partial(
    own: Measurable, other: Measurable, lists: Shortlists, region: Region, rules: Rules, start: int
) -> Partial:
    dimensions = len(own.windows.values)
    partners = lists.partners.reshape(dimensions, -1, rules.neighbors)[:, MARGIN : MARGIN + region.rows]
    partial = measure(own, other, np.ascontiguousarray(partners.swapaxes(0, 1), np.int64), rules)
    if rules.normalize and dimensions == 1:
        partial = with_flat_partners(partial, own.windows, other.windows, region, rules)
    return Partial(partial.distance, np.where(partial.neighbor < 0, -1, partial.neighbor + start))
