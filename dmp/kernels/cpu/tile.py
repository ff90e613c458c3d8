"""One tile, from two blocks of the series to partial profiles."""

import numpy as np

from dmp.kernels.cpu import single
from dmp.kernels.cpu.flats import flat_partners
from dmp.kernels.cpu.region import Region
from dmp.kernels.cpu.shape import MARGIN
from dmp.kernels.distance import true_distance
from dmp.kernels.jit import kernel
from dmp.kernels.partial import Partial, merge
from dmp.kernels.rules import Block, Floats, Integers, Rules
from dmp.kernels.windows import Windows, describe


def join_tile(rows: Block, columns: Block, rules: Rules) -> tuple[Partial, Partial | None]:
    region = Region.of(rows, columns, rules)
    a, b = (describe(block.values[:, 0], rules, MARGIN) for block in (rows, columns))
    by_row, by_column = single.nearest(a, b, region, rules)
    first = _finish(a, b, by_row, region, rules, columns.start)
    return first, None if by_column is None else _finish(b, a, by_column, region.transposed(), rules, rows.start)


def _finish(a: Windows, b: Windows, partners: Integers, region: Region, rules: Rules, start: int) -> Partial:
    distance = np.empty(partners.shape)
    _measure(a.values, b.values, partners, rules.window, rules.normalize, distance)
    partial = Partial(distance[:, None], partners[:, None])
    if rules.neighbors > 1:
        order = np.lexsort(partial[::-1])
        partial = Partial._make(np.take_along_axis(x, order, -1) for x in partial)
    if rules.normalize and (a.flat.any() or b.flat.any()):
        kinds = [flags[MARGIN:-MARGIN] for w in (a, b) for flags in (w.flat, ~(w.flat | w.missing))]
        partial = merge(partial, flat_partners(*kinds, region, rules))
    return Partial(partial.distance, np.where(partial.neighbor < 0, -1, partial.neighbor + start))


@kernel
def _measure(a: Floats, b: Floats, partners: Integers, window: int, normalize: bool, distance: Floats) -> None:
    for row in range(len(partners)):
        for k in range(partners.shape[1]):
            j = partners[row, k]
            distance[row, k] = np.inf if j < 0 else true_distance(a, MARGIN + row, b, MARGIN + j, window, normalize)
