"""Tasks that take as long as the real ones would, and results that claim their size."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from threading import Lock

from distributed import get_worker

from dmp.graphs.shapes.tiling import Tile, Tiling

# Bytes of partials a second: one core's merge, and reading and then writing them in a shared file system.
MERGE_RATE = 2e9
STORE_RATE = 1e8

_cards = Lock()


@dataclass(frozen=True)
class Tally:
    """In place of a block's partial: a bit for each block that it has met. To Dask it takes `size` bytes."""

    met: int
    size: int

    def __sizeof__(self) -> int:
        return self.size


class StandInGpus:
    """Finds a GPU on each worker that declares one."""

    def in_worker(self) -> int:
        return 0


def join_tile(tiling: Tiling, size: int, tile: Tile) -> dict[int, Tally]:
    return join_group(tiling, size, None, [tile])


def join_group(tiling: Tiling, size: int, card: int | None, tiles: Sequence[Tile]) -> dict[int, Tally]:
    worker = get_worker()
    seconds = sum(map(tiling.pairs_in, tiles)) / worker.kind.rate
    if card is not None:  # It runs one group at a time.
        with _cards:
            worker.card_free_at = max(worker.card_free_at, time.monotonic()) + seconds
            seconds = worker.card_free_at - time.monotonic()
    time.sleep(max(seconds, 0))
    return {block: Tally(met, size) for block, met in meetings(tiles).items()}


def meetings(tiles: Iterable[Tile]) -> dict[int, int]:
    met: dict[int, int] = defaultdict(int)
    for row, column in tiles:
        met[row] |= 1 << column
        met[column] |= 1 << row
    return met


def merge(*tallies: Tally) -> Tally:
    time.sleep(sum(tally.size for tally in tallies[1:]) / MERGE_RATE)
    return Tally(reduce(or_, (tally.met for tally in tallies)), tallies[0].size)


def store(tally: Tally) -> int:
    time.sleep(tally.size / STORE_RATE)
    return tally.met
