"""The entry point for one tile: from two blocks of a series to their partial profiles."""

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.cpu import multi, single
from dmp.kernels.cpu.flats import with_flat_partners
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.measure import Measurable, measure
from dmp.kernels.members import Sides, assembled, parts_of
from dmp.kernels.partial import Partial
from dmp.kernels.region import Region, for_both
from dmp.kernels.rules import Rules
from dmp.kernels.windows import MARGIN, describe


def join_tile(rows: Block, columns: Block, rules: Rules) -> Sides:
    """The partial of the rows, and in a self-join that of the columns.

    A self-join takes only pairs whose column is later than their row. The first partial then holds
    right neighbours and the second left ones. The result depends on nothing but the arguments.
    """
    return assembled(rows, columns, rules, [(part, _join(*part)) for part in parts_of(rows, columns, rules)])


def _join(rows: Block, columns: Block, rules: Rules) -> Sides:
    region = Region.of(rows, columns, rules)
    a, b = for_both(lambda block: Measurable.of(describe(block, rules)), rows, columns)
    if rows.values.shape[1] == 1:
        by_row, by_column = single.nearest(a.windows, b.windows, region, rules, rows.ceiling)
    else:
        by_row, by_column = multi.nearest(a.windows, b.windows, region, rules)
    return (
        _partial(a, b, by_row, region, rules, columns.start),
        by_column and _partial(b, a, by_column, region.transposed(), rules, rows.start),
    )


def _partial(
    own: Measurable, other: Measurable, lists: Shortlists, region: Region, rules: Rules, start: int
) -> Partial:
    dimensions = len(own.windows.values)
    partners = lists.partners.reshape(dimensions, -1, rules.neighbors)[:, MARGIN : MARGIN + region.rows]
    partial = measure(own, other, np.ascontiguousarray(partners.swapaxes(0, 1), np.int64), rules)
    if rules.normalize and dimensions == 1:
        partial = with_flat_partners(partial, own.windows, other.windows, region, rules)
    return Partial(partial.distance, np.where(partial.neighbor < 0, -1, partial.neighbor + start))
