"""The side of a tile, the length of a wave, and the memory that they take."""

import math

from dmp.graphs.shapes.reductions import FAN_IN
from dmp.model.join import Join

# A tile and the partials that wait behind it leave a worker thread well under a gigabyte.
MAX_THREAD_BYTES = 900 * 10**6
MIN_TILES_PER_THREAD = 4
MAX_FAN_IN = 32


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


def fan_in(join: Join) -> int:
    """The tiles whose partials one task reduces: more make fewer tasks, and these take a tile's memory."""
    side = join.tiling.side
    memory = task_bytes(side, side, join.dimensions, join.rules.neighbors)
    return min(max(memory // (2 * join.layout.block_bytes), FAN_IN), MAX_FAN_IN)


def _waiting_bytes(block_bytes: int, self_join: bool, tiles: float = math.inf) -> int:
    return int(min(2 * _wave_length(block_bytes), tiles)) * (2 if self_join else 1) * block_bytes


def _wave_length(block_bytes: int) -> int:
    """Small partials come of quick tiles, which need long waves to pay for a commit."""
    return min(max(2**23 // block_bytes, MIN_TILES_PER_THREAD), 16)


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()
