"""Repairing a damaged store, at the cost of only what was damaged."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial, reduce

from dmp.engines.destinations.staging import Staging
from dmp.engines.exact.tile import join_tile
from dmp.errors import InputError
from dmp.graphs.executors import Executor
from dmp.graphs.shapes.tiling import Tile
from dmp.graphs.shapes.waves import map_in_waves
from dmp.kernels.rules import HALF_PRECISIONS
from dmp.model.join import Join
from dmp.model.layout import Array
from dmp.model.partials import Partials, merge_partials, to_arrays
from dmp.store import undo
from dmp.store.chunks import ZarrArrays
from dmp.store.damage import Damage, is_final
from dmp.store.folder import Folder
from dmp.store.header import Header
from dmp.store.names import CHUNKS
from dmp.store.work import Ledger, write_arrays

# A block's tiles are shared among so many tasks at most, each of which sends the client one partial.
MOST_TASKS = 64


def restore_inputs(
    executor: Executor, folder: Folder, stored: Header, staging: Staging, damage: Damage
) -> None:
    """`staging` has the inputs that the store was made from."""
    root, bad = ZarrArrays(folder, stored.layout), set(damage.inputs)
    try:
        staging.copy(executor, partial(_write_if_bad, root, bad), stored.fingerprints)
    except InputError:  # They have changed since their survey, so what was written must not pass for them.
        for name, start in bad:
            root.delete(name, start)
        raise


def recompute(
    executor: Executor, folder: Folder, stored: Header, ledger: Ledger, blocks: Sequence[int]
) -> None:
    """Blocks of an exact profile, on CPUs. Each gets all its tiles, since merging one twice does no harm."""
    join, root = Join.restore(stored.parameters, stored.layout), ZarrArrays(folder, stored.layout)
    if join.rules.precision in HALF_PRECISIONS:
        join = replace(join, rules=replace(join.rules, precision="fp64"))
    for block in blocks:
        tiles = join.tiling.tiles_of(block)
        shares = [tiles[first::MOST_TASKS] for first in range(min(len(tiles), MOST_TASKS))]
        found = map_in_waves(
            executor, f"repair-block{block}", partial(_join_tiles, join, root, block), shares
        )
        arrays = to_arrays(join, reduce(merge_partials, found))
        if is_final(block, stored, ledger):
            for name, array in arrays.items():
                root.write(name, block * stored.layout.tile, array)
        else:
            write_arrays(folder, f"{CHUNKS}/{ledger.chunks[block]}", list(arrays.values()))
    undo.drop_damaged(folder, stored)


def _join_tiles(join: Join, arrays: ZarrArrays, block: int, tiles: Sequence[Tile]) -> Partials:
    return reduce(merge_partials, (join_tile(join, lambda: arrays, tile)[block] for tile in tiles))


def _write_if_bad(
    root: ZarrArrays, bad: Container[tuple[str, int]], name: str, start: int, values: Array
) -> None:
    if (name, start) in bad:
        root.write(name, start, values)
