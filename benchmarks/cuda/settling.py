"""How often the screened kernel settles, counted on the host shim. A count needs no GPU."""

from collections.abc import Iterator

import numpy as np

from benchmarks.cuda import table
from dmp.kernels.cuda import Gpu
from dmp.kernels.cuda.variant import LaunchShape, Variant
from tests.cuda.joins import blocks_of, rules_of
from tests.cuda.shim import Shim

_OPENING = "RARE float settle(const Tile& tile, int a, int b) {"
EARLIER_TILES = 4


def settled(side: int, window: int) -> Iterator[float]:
    """Settlements for each step of a warp, in a self-join of a random walk, by the tiles that came before."""
    count, rules = EARLIER_TILES + 1, rules_of(window)
    blocks = blocks_of(
        np.random.default_rng(0).normal(size=2 * count * side + window - 1).cumsum(), window, side
    )
    variant = Variant.of(rules, 1, LaunchShape()).with_screen()
    shim = Shim(edit=(_OPENING, f"{_OPENING} shim_counter += own_lane() == 0;"))
    device, counter = Gpu(shim, screens=True), shim.counter(variant.source())
    # In each round, every block of the first half meets another of the second.
    for turn in range(count):
        counter.value = 0
        for row in range(count):
            device.join_tiles(
                [(blocks[row], blocks[count + (row + turn) % count])], rules, "walk", carries=True
            )
        yield counter.value / (count * side * side / (32 * variant.diagonals))


def report(side: int) -> None:
    table.show(
        f"Settlements on a random walk, in tiles of {side:,} rows, m = 256",
        ["Earlier tiles of each block", "For each step of a warp"],
        ([earlier, f"{share:.2%}"] for earlier, share in enumerate(settled(side, 256))),
    )
