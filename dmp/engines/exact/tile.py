"""The task that joins one tile on a CPU."""

from collections.abc import Callable

from dmp.engines.exact.ceilings import Ceilings
from dmp.graphs.shapes.tiling import Tile
from dmp.kernels import cpu
from dmp.kernels.partial import Partial
from dmp.model.join import Join
from dmp.model.layout import Arrays
from dmp.model.partials import Partials, merge_partials, padded


def join_tile(
    join: Join, inputs: Callable[[], Arrays], tile: Tile, ceilings: Callable[[], Ceilings] | None = None
) -> dict[int, Partials]:
    """The task: read a tile's two blocks, and return its partials by block."""
    arrays, (down, across) = inputs(), join.tiling.sides_of(tile)
    rows = columns = join.block(arrays, "series", down)
    if ceilings:
        rows = columns = ceilings().applied(rows)
    if not join.rules.self_join or down != across:
        columns = join.block(arrays, join.layout.partner, across)
        columns = ceilings().applied(columns) if ceilings and join.rules.self_join else columns
    return by_block(join, tile, *cpu.join_tile(rows, columns, join.rules))


def by_block(join: Join, tile: Tile, later: Partial, earlier: Partial | None) -> dict[int, Partials]:
    """What a kernel found in a tile, as partials of the profile's blocks."""
    if earlier is None:
        return {tile.row: (later,)}
    block = len(join.tiling.columns_of(tile.column))
    # The tile of a recording that has grown may begin inside its block.
    earlier = padded(earlier, block - len(earlier.distance), block)
    for_rows: Partials = (later,)
    for_columns: Partials = (earlier,)
    if join.layout.sides:
        for_rows += (_empty_side(later), later.nearest(1))
        for_columns += (earlier.nearest(1), _empty_side(earlier))
    if tile.row == tile.column:
        return {tile.row: merge_partials(for_rows, for_columns)}
    return {tile.row: for_rows, tile.column: for_columns}


def _empty_side(like: Partial) -> Partial:
    rows, dimensions, _ = like.distance.shape
    return Partial.empty(rows, dimensions, 1)
