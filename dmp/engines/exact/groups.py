"""The task that joins a group of tiles on a GPU, and the memory that it takes."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from threading import Lock
from typing import Any

from dmp.engines.exact.sizes import tiles_per_thread
from dmp.engines.exact.tile import by_block
from dmp.engines.gpus import device_of
from dmp.graphs.executors.base import TASKS_PER_GPU
from dmp.graphs.shapes.tiling import Tile
from dmp.graphs.shapes.waves import OPEN_WAVES
from dmp.kernels.block import Block
from dmp.kernels.cuda.context import STREAMS
from dmp.model.join import Join
from dmp.model.layout import Arrays
from dmp.model.partials import Partials, merge_partials

# For each process: the blocks that it keeps, which are all of a series of 10⁸ points.
BLOCK_BYTES = 2**30
# For each GPU: the most that a wave's partials may take. Three waves are open at once.
WAVE_BYTES = 2**30
# Small tiles would fit by the million, and each can bring the scheduler a merge.
MAX_TILES_PER_GPU = 1024
# Tiles for one turn on the GPU: enough to keep its streams full, and their partials are held unreduced.
TILES_PER_TURN = 16


def host_bytes(join: Join) -> int:
    """The most that one GPU adds to its process: kept blocks, open waves' partials, and pinned copies."""
    tiling, block = join.tiling, _series_block_bytes(join)
    partials = (2 if join.rules.self_join else 1) * join.layout.block_bytes
    all_blocks = tiling.blocks + (0 if join.rules.self_join else -(-tiling.columns // tiling.side))
    # A turn holds its own blocks, even those that the process no longer keeps.
    blocks = min(BLOCK_BYTES // block + TASKS_PER_GPU * 2 * TILES_PER_TURN, all_blocks)
    wave = TASKS_PER_GPU * tiles_per_thread(join) + tiles_per_gpu(join)
    # CuPy rounds pinned memory up to a power of two.
    pinned = 2 * min(STREAMS, tiling.count) * (2 * block + partials)
    return blocks * block + min(OPEN_WAVES * wave, tiling.count) * partials + pinned


def tiles_per_gpu(join: Join) -> int:
    return min(WAVE_BYTES // join.layout.block_bytes, MAX_TILES_PER_GPU)


def _series_block_bytes(join: Join) -> int:
    rows = min(join.tiling.side, max(join.tiling.rows, join.tiling.columns))
    return 9 * (rows + join.rules.window) * join.dimensions


class Blocks:
    """A job's blocks, each read once by a process that has a copy of this. `job` names them to a GPU."""

    def __init__(self, join: Join, inputs: Callable[[], Arrays], job: str) -> None:
        self.join, self.inputs, self.job = join, inputs, job
        kept = lru_cache(BLOCK_BYTES // _series_block_bytes(join))
        self._read = kept(lambda name, rows: join.block(inputs(), name, rows))
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Blocks, (self.join, self.inputs, self.job)

    def of(self, tile: Tile) -> tuple[Block, Block]:
        rows, columns = self.join.tiling.sides_of(tile)
        with self._lock:
            return self._read("series", rows), self._read(self.join.layout.partner, columns)


def join_group(shared: Callable[[], Blocks], gpu: int, tiles: Sequence[Tile]) -> dict[int, Partials]:
    """The task: run tiles on a GPU, and return one set of partials for each block."""
    blocks = shared()
    # A row's best neighbour says nothing of the best on its other side.
    join, carries = blocks.join, not blocks.join.layout.sides
    best: dict[int, Partials] = {}
    for first in range(0, len(tiles), TILES_PER_TURN):
        turn = tiles[first : first + TILES_PER_TURN]
        results = device_of(gpu).join_tiles(
            [blocks.of(tile) for tile in turn], join.rules, blocks.job, carries
        )
        for tile, result in zip(turn, results, strict=True):
            for block, partials in by_block(join, tile, *result).items():
                best[block] = merge_partials(best[block], partials) if block in best else partials
    return best
