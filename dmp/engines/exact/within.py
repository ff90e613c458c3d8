"""The nearest neighbours that lie within a distance, in one dimension.

So low a ceiling rules out nearly all pairs, and a task can take a far larger tile than a join's.
Where that fails, a GPU sweeps it, and a CPU cuts it up until its parts are small enough to sweep.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from dmp.engines.devices import Devices
from dmp.engines.exact.ceilings import cut
from dmp.engines.gpus import device_of
from dmp.graphs.shapes.rectangles import Rectangle, map_rectangles
from dmp.kernels import cpu
from dmp.kernels.cpu.pruning import MAX_CORES, strides_for
from dmp.kernels.members import Sides
from dmp.kernels.partial import Partial, merge
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.tolerances import within_limit
from dmp.model.join import Join
from dmp.model.layout import Arrays

MAX_SIDE = 3 * 2**19
# Of the cost of the whole join, for a cluster to grow by until the search has shown its pace.
USUAL_SHARE = 0.01


class Nearest(NamedTuple):
    """Some rows, ascending, and the nearest neighbour of each, shaped (row, 1, 1)."""

    rows: Integers
    found: Partial

    @classmethod
    def among(cls, start: int, found: Partial) -> "Nearest":
        """Those from row `start` on that have a neighbour."""
        near = np.flatnonzero(found.neighbor[:, 0, 0] >= 0)
        return cls(start + near, Partial._make(array[near] for array in found))

    def profile(self, start: int, stop: int) -> tuple[Floats, Integers]:
        """Of all these rows, with inf and -1 for the others."""
        inside = slice(*self.rows.searchsorted([start, stop]))
        whole = Partial.empty(stop - start, *self.found.distance.shape[1:])
        for into, array in zip(whole, self.found, strict=True):
            into[self.rows[inside] - start] = array[inside]
        return whole.distance[..., 0], whole.neighbor[..., 0]


def nearest_within(
    join: Join,
    inputs: Callable[[], Arrays],
    limit: float,
    devices: Devices,
    on_pairs: Callable[[int], None],
) -> Nearest:
    tiling, best = join.tiling, Partial.empty(join.tiling.rows, 1, 1)
    executor, only = devices.executor, devices.workers if devices.gpus_only else None
    task = partial(_nearest_in, join, inputs, limit, devices.gpu_of_task(), executor.token)
    tiles = _tiles(join, executor.threads())
    for tile, sides in map_rectangles(executor, "prune-tile", task, tiles, tiling.exclusion, only):
        for rows, found in sides:
            best.distance[rows], best.neighbor[rows] = merge(
                Partial._make(each[rows] for each in best), found
            )
        on_pairs(tile.pairs(tiling.exclusion))
    return Nearest.among(0, best)


def task_bytes(join: Join) -> int:
    """The windows of a tile, with their statistics and their lists; and its cores."""
    windows = min(join.tiling.rows, MAX_SIDE) + min(join.tiling.columns, MAX_SIDE)
    return 130 * windows + 700 * min(windows // 2, MAX_CORES)


def _tiles(join: Join, threads: int) -> Iterator[Rectangle]:
    tiling = join.tiling
    side = min(
        MAX_SIDE, MAX_CORES // 2 * max((each.rows for each in strides_for(join.rules.window)), default=0)
    )
    # Each tile prepares its cores anew, so they are as few as will give each thread two or more.
    side = max(min(side, int((tiling.rows * tiling.columns / (4 * max(threads, 1))) ** 0.5) + 1), tiling.side)
    for rows in cut(tiling.rows, side):
        yield from (Rectangle(rows, columns) for columns in cut(tiling.columns, side))


def _nearest_in(
    join: Join,
    inputs: Callable[[], Arrays],
    limit: float,
    gpu_of: Callable[[int], int | None],
    job: str,
    tile: Rectangle,
) -> list[Nearest] | None:
    arrays, rules = inputs(), join.rules
    rows = columns = within_limit(join.block(arrays, "series", tile.rows), limit, rules)
    if not rules.self_join or tile.columns != tile.rows:
        columns = within_limit(join.block(arrays, join.layout.partner, tile.columns), limit, rules)
    sides: Sides | None
    if (gpu := gpu_of(sum(each.start // len(each) for each in tile))) is not None:
        (sides,) = device_of(gpu).join_tiles([(rows, columns)], rules, job)
    else:
        is_small = max(map(len, tile)) <= join.tiling.side
        sides = (cpu.join_tile if is_small else cpu.prune_tile)(rows, columns, rules)
    if not sides:
        return None
    return [Nearest.among(own.start, found) for own, found in zip(tile, sides, strict=True) if found]
