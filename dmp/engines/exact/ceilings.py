"""The first pass of an exact search: for each row, a neighbour that its nearest can be no farther than.

Each task takes one stretch of the rows, and searches a few stretches by trees. What it finds depends on the
job alone, and not on the workers or on a resumption, so tiles that start from it repeat bit for bit.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from dmp.graphs.executors import Executor
from dmp.graphs.shapes.waves import map_in_waves
from dmp.kernels import cpu
from dmp.kernels.block import Block
from dmp.kernels.partial import Partial, merge
from dmp.kernels.product import Floats32
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.tolerances import ceiling_over
from dmp.kernels.trees.first_pass import FirstPass
from dmp.kernels.trees.settings import least_iteration_cost
from dmp.model.join import Join
from dmp.model.layout import Arrays

# Among a stretch's own windows. It has one more with each of up to so many other stretches.
ITERATIONS, MOST_VISITS = 2, 7
# The most of a join that its first pass may cost, by the least that an iteration does. Noise gains little.
MOST_SHARE = 0.02
# So many neighbours are slow to collect in every tile. Their first pass is one tile, and not trees.
MANY_NEIGHBORS = 8
# In a longer series, neighbouring rows share a ceiling.
MOST_CEILINGS = 2**23


class Ceilings(NamedTuple):
    """One for each `step` rows. Every worker holds them all, so they are rounded up to float32."""

    step: int
    distance: Floats32

    def applied(self, block: Block) -> Block:
        own = self.distance[np.arange(block.start, block.rows.stop) // self.step]
        return block._replace(ceiling=own.astype(np.float64))


class Stretch(NamedTuple):
    """Some rows, with the `neighbors` that the first of them have at another window, if any are known.

    `seeds` limits the pairs that each iteration follows to so many of the nearest. It `visits` so many
    other stretches for partners. `FirstPass` explains the `focus`.
    """

    rows: range
    iterations: int
    neighbors: Integers | None = None
    seeds: int | None = None
    visits: int = 0
    focus: float = 1.0


def stretch_rows(join: Join) -> int:
    """So many take about the time and the memory of one tile. A short window has more landmarks."""
    return join.tiling.side * (1 if join.rules.neighbors > 1 else 2 if join.rules.window < 256 else 4)


def has_first_pass(join: Join) -> bool:
    """Whether trees take its rules."""
    return join.dimensions == 1 and join.rules.history is None and join.tiling.pairs > 0


def suits_ceilings(join: Join) -> bool:
    rules, tiling = join.rules, join.tiling
    if (
        not has_first_pass(join)
        or join.layout.sides
        or rules.precision != "fp64"
        or tiling.side <= 8 * rules.window
    ):
        return False
    if rules.neighbors > 1:
        return rules.neighbors >= MANY_NEIGHBORS and _new_pairs(join) > 1.5 * tiling.rows * tiling.side
    return _affordable_iterations(join) >= ITERATIONS


def _affordable_iterations(join: Join) -> int:
    rules, tiling = join.rules, join.tiling
    partners = 0 if rules.self_join else max(tiling.rows, min(stretch_rows(join), tiling.columns))
    return int(
        MOST_SHARE * _new_pairs(join) / (least_iteration_cost(rules.window) * (tiling.rows + partners))
    )


def _new_pairs(join: Join) -> int:
    """All, but for those that a recording had before it grew."""
    return join.tiling.pairs - join.tiling.pairs_before(0)


def ceilings_of(join: Join, inputs: Callable[[], Arrays], executor: Executor) -> Ceilings:
    rows = join.tiling.rows
    step = -(-rows // MOST_CEILINGS)
    stretches = cut(rows, stretch_rows(join), step)
    found = map_in_waves(executor, "first-pass", partial(ceilings_in, join, inputs, step), stretches)
    with np.errstate(over="ignore", under="ignore"):
        rounded = [np.nextafter(each.astype(np.float32), np.float32(np.inf)) for each in found]
    return Ceilings(step, np.concatenate(rounded))


def cut(rows: int, longest: int, multiple: int = 1) -> Iterator[range]:
    """Into stretches of about one length, which begin at a `multiple`."""
    length = -(-rows // (-(-rows // longest) * multiple)) * multiple
    return (range(start, min(start + length, rows)) for start in range(0, rows, length))


def first_pass(join: Join, inputs: Callable[[], Arrays], stretch: Stretch) -> Partial:
    """The task of a search's first pass, for the nearest neighbour alone."""
    own, partners = _blocks(join, inputs(), stretch.rows, stretch_rows(join))
    search = FirstPass(own, partners, join.rules, stretch.focus)
    if stretch.neighbors is not None:
        search.follow(stretch.neighbors)
    for _ in range(stretch.iterations):
        search.iterate(stretch.seeds)
    found, apart = search.found, replace(join.rules, exclusion=None, across=False)
    for other in islice(_others(join, inputs(), own, partners.rows), stretch.visits):
        search = FirstPass(own._replace(ceiling=found.distance[:, 0, 0]), other, apart, stretch.focus)
        search.iterate()
        found = merge(found, search.found)
    return found


def _others(join: Join, arrays: Arrays, own: Block, searched: range) -> Iterator[Block]:
    """The partners beside those that are `searched`, nearest first, less any that some row may not have."""
    columns, rules, length = range(join.tiling.columns), join.rules, len(searched)
    starts = [*range(searched.stop, len(columns), length), *range(searched.start - length, -length, -length)]
    for start in sorted(starts, key=lambda start: abs(start - searched.start)):
        block = join.block(arrays, join.layout.partner, rows := columns[max(start, 0) : start + length])
        if rules.exclusion is not None:
            places = np.arange(rows.start, rows.stop)
            counts = (places < own.start - rules.exclusion) | (places >= own.rows.stop + rules.exclusion)
            if rules.across and own.member is not None and block.member is not None:
                counts &= (block.member < own.member[0]) | (block.member > own.member[-1])
            block = block._replace(valid=block.valid & counts[:, None])
        if block.valid.any():
            yield block._replace(member=None)


def _blocks(join: Join, arrays: Arrays, rows: range, least: int) -> tuple[Block, Block]:
    """In an AB-join, the partners are at `least` so many, from as far along the second series."""
    own, tiling = join.block(arrays, "series", rows), join.tiling
    if join.rules.self_join:
        return own, own
    count = min(max(len(rows), least), tiling.columns)
    first = (tiling.columns - count) * rows.start // max(tiling.rows - len(rows), 1)
    return own, join.block(arrays, "against", range(first, first + count))


def ceilings_in(join: Join, inputs: Callable[[], Arrays], step: int, rows: range) -> Floats:
    """The task of a join's first pass."""
    own, partners = _blocks(join, inputs(), rows, join.tiling.side)
    if join.rules.neighbors == 1:
        visits = min(_affordable_iterations(join) - ITERATIONS, MOST_VISITS)
        found = first_pass(join, inputs, Stretch(rows, ITERATIONS, visits=visits))
    else:
        found = merge(*filter(None, cpu.join_tile(own, partners, join.rules)))
    # A window that is missing needs no neighbour, and must not lift the ceiling of those beside it.
    distance = np.where(own.valid[:, 0], found.distance[:, 0, -1], 0)
    return ceiling_over(np.maximum.reduceat(distance, np.arange(0, len(distance), step)), join.rules)
