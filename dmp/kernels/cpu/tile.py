"""One tile, from two blocks of a series to partial profiles."""

import numpy as np

from dmp.kernels.cpu import multi, single
from dmp.kernels.cpu.flats import with_flat_partners
from dmp.kernels.cpu.region import Region
from dmp.kernels.cpu.shape import MARGIN
from dmp.kernels.measure import Ruler
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Block, Integers, Rules
from dmp.kernels.windows import describe


def join_tile(rows: Block, columns: Block, rules: Rules) -> tuple[Partial, Partial | None]:
    """The partial of the rows, and in a self-join that of the columns.

    A self-join takes only pairs whose column is later than their row. The first partial then holds
    right neighbours and the second left ones. The result depends on nothing but the arguments.
    """
    region = Region.of(rows, columns, rules)
    a, b = ([describe(points, rules, MARGIN) for points in block.values.T] for block in (rows, columns))
    if len(a) == 1:
        by_row, by_column = single.nearest(a[0], b[0], region, rules)
    else:
        by_row, by_column = multi.nearest(a, b, region, rules)
    left, right = Ruler(a, MARGIN), Ruler(b, MARGIN)
    return (
        _partial(left, right, by_row, region, rules, columns.start),
        None
        if by_column is None
        else _partial(right, left, by_column, region.transposed(), rules, rows.start),
    )


def _partial(
    own: Ruler, other: Ruler, partners: Integers, region: Region, rules: Rules, start: int
) -> Partial:
    partial = own.measure(other, partners, rules)
    if rules.normalize and len(own.dimensions) == 1:
        partial = with_flat_partners(partial, own.dimensions[0], other.dimensions[0], region, rules)
    return Partial(partial.distance, np.where(partial.neighbor < 0, -1, partial.neighbor + start))
