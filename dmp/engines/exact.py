"""The exact engine: every tile of the distance matrix, each in a task of its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import get_args

from dmp.arguments import one_of, whole_number
from dmp.engines.join import Join
from dmp.engines.partials import Partials, merge_partials
from dmp.graphs.shapes.tiling import Tile
from dmp.kernels import cpu
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Precision
from dmp.store.layout import Arrays

# A tile and the partials that wait behind it leave a worker thread well under a gigabyte.
MAX_THREAD_BYTES = 900 * 10**6
MIN_TILES_PER_THREAD = 4


@dataclass(frozen=True, kw_only=True)
class Exact:
    """Compare every pair of windows.

    `precision` is that of the search; reported distances are always recomputed in fp64.
    "fp16", "mixed" and "fp16c" are experimental, and run only on GPUs.
    `tile` is the side of a tile in rows. By default it follows from the job.
    """

    precision: Precision = "fp64"
    tile: int | None = None

    def __post_init__(self) -> None:
        one_of("precision", self.precision, get_args(Precision))
        if self.tile is not None:
            object.__setattr__(self, "tile", whole_number("tile", self.tile, 1))


def tile_side(longest: int, window: int, dimensions: int, neighbors: int) -> int:
    """The default tile for a join whose longer series has `longest` rows. Workers have no say in it."""
    # Each tile pays a warm-up, so large is good, but a dozen blocks give workers and waves enough to share.
    side = min(max(_power_of_two(longest // 16), 2**15), 2**17)
    if dimensions > 1:  # Smaller, to keep a tile, and so the work that a kill loses, to seconds.
        side = 2**14 if dimensions <= 16 else 2**13
    # A diagonal begins with a dot product of two windows, which a long diagonal hides.
    side = max(side, _power_of_two(8 * window))
    # A block reads a window past its end, so a side shorter than that saves little.
    while side > window:
        waiting = _waiting_bytes(16 * side * dimensions * neighbors, self_join=True)
        if task_bytes(side, side, dimensions, neighbors) + waiting <= MAX_THREAD_BYTES:
            break
        side //= 2
    return side


def task_bytes(rows: int, columns: int, dimensions: int, neighbors: int) -> int:
    """The memory of one tile: each window's terms and partials, and a batch of true distances."""
    return (rows + columns) * (200 + dimensions * (120 + 48 * neighbors)) + 2**25


def waiting_bytes(join: Join) -> int:
    """For each thread, the partials of two waves that may be waiting for their merges."""
    return _waiting_bytes(join.layout.block_bytes, join.rules.self_join, join.tiling.count)


def tiles_per_thread(join: Join) -> int:
    """The length of a wave."""
    return _wave_length(join.layout.block_bytes)


def join_tile(join: Join, inputs: Callable[[], Arrays], tile: Tile) -> dict[int, Partials]:
    """The task: read a tile's two blocks, and return its partials by block."""
    arrays, tiling = inputs(), join.tiling
    on_diagonal = join.rules.self_join and tile.row == tile.column
    rows = join.block(arrays, "series", tiling.rows_of(tile.row))
    columns = rows if on_diagonal else join.block(arrays, join.layout.partner, tiling.columns_of(tile.column))
    return by_block(join, tile, *cpu.join_tile(rows, columns, join.rules))


def by_block(join: Join, tile: Tile, later: Partial, earlier: Partial | None) -> dict[int, Partials]:
    """What a kernel found in a tile, as partials of the profile's blocks."""
    if earlier is None:
        return {tile.row: (later,)}
    for_rows: Partials = (later,)
    for_columns: Partials = (earlier,)
    if join.layout.sides:
        for_rows += (_empty_side(later), later.nearest(1))
        for_columns += (earlier.nearest(1), _empty_side(earlier))
    if tile.row == tile.column:
        return {tile.row: merge_partials(for_rows, for_columns)}
    return {tile.row: for_rows, tile.column: for_columns}


def _waiting_bytes(block_bytes: int, self_join: bool, tiles: float = math.inf) -> int:
    return int(min(2 * _wave_length(block_bytes), tiles)) * (2 if self_join else 1) * block_bytes


def _wave_length(block_bytes: int) -> int:
    """Small partials come of quick tiles, which need long waves to pay for a commit."""
    return min(max(2**23 // block_bytes, MIN_TILES_PER_THREAD), 16)


def _empty_side(like: Partial) -> Partial:
    rows, dimensions, _ = like.distance.shape
    return Partial.empty(rows, dimensions, 1)


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()
