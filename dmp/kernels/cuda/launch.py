"""The kernels that describe a block and that join a tile, queued on a stream.

A `MemoryError` can leave work queued. Its buffers live as long as the error, so synchronise in the handler.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dmp.kernels.cuda import layout, walks
from dmp.kernels.cuda.backend import Buffer, Stream
from dmp.kernels.cuda.layout import Struct, struct
from dmp.kernels.cuda.variant import Variant
from dmp.kernels.partial import Partial
from dmp.kernels.region import Region
from dmp.kernels.rules import Block, Rules

_WORD_BYTES = 8


class Program(NamedTuple):
    variant: Variant
    module: object

    def run(self, stream: Stream, kernel: str, threads: int, argument: Struct) -> None:
        size = self.variant.shape.threads
        stream.launch(self.module, kernel, math.ceil(threads / size), size, argument)


class Resident(NamedTuple):
    """A block's terms on the device, which are there once `ready` has passed."""

    struct: Struct
    rows: int
    entries: int
    buffers: dict[str, Buffer]
    size: int
    ready: object


def describe(program: Program, stream: Stream, block: Block, rules: Rules) -> Resident:
    variant, (length, dimensions) = program.variant, block.values.shape
    order = rules.included_first(range(dimensions))
    points = np.ascontiguousarray(block.values[:, order] if rules.include else block.values, np.float64)
    rows, places = length - rules.window + 1, length + 2 * variant.margin
    entries = variant.wires * places * variant.lanes
    sizes = layout.array_bytes(variant, rows, entries)
    buffers = {name: stream.allocate(size) for name, size in sizes.items()}
    addresses = {"terms": buffers["exact"].ptr} | {name: buffer.ptr for name, buffer in buffers.items()}
    described = struct(layout.BLOCK, **addresses, start=block.start, rows=rows, places=places)
    # The points wait where their terms will go: they are arranged before those are written.
    stream.upload(points, buffers["exact"])
    source = struct(
        layout.SOURCE,
        block=described,
        points=addresses["exact"],
        rules=layout.rules_struct(rules, dimensions),
    )
    for kernel in ("arrange_points", "describe_windows", "derive_terms"):
        program.run(stream, kernel, entries, source)
    if variant.normalize:
        program.run(stream, "round_terms", entries, source)
    return Resident(described, rows, entries, buffers, sum(sizes.values()), stream.record())


class _Side:
    """The shortlists of a tile's rows or of its columns, and the partial that is made of them."""

    def __init__(self, stream: Stream, block: Resident, dimensions: int, neighbors: int) -> None:
        self.block, self.shape = block, (block.rows, dimensions, neighbors)
        self.words, self.places = block.entries * neighbors, math.prod(self.shape)
        self.shortlists = stream.allocate(self.words * _WORD_BYTES)
        self.measured = stream.allocate(2 * self.places * _WORD_BYTES)

    def measure(self, program: Program, stream: Stream, tile: Struct) -> None:
        (rows, dimensions, neighbors), size = self.shape, self.places * _WORD_BYTES
        out = struct(
            layout.MEASUREMENT, tile=tile, distance=self.measured.ptr, neighbor=self.measured.ptr + size
        )
        program.run(stream, "measure", self.places * program.variant.lanes, out)
        if neighbors > 1:
            program.run(stream, "order_neighbors", rows * dimensions, out)
        self.downloaded = stream.download(self.measured, 2 * size)

    def partial(self) -> Partial:
        """Copies, since the download is in memory that the device has pinned."""
        distance, neighbor = self.downloaded.view(np.int64).reshape(2, *self.shape)
        return Partial(distance.view(np.float64).copy(), neighbor.copy())


@dataclass(frozen=True)
class Running:
    """A tile on a stream. It keeps alive all the memory that its kernels use."""

    stream: Stream
    sides: list[_Side]
    held: tuple[Resident, Resident, Buffer]

    def finish(self) -> tuple[Partial, Partial | None]:
        self.stream.synchronize()
        by_row, *by_column = (side.partial() for side in self.sides)
        return by_row, by_column[0] if by_column else None


def start(
    program: Program,
    stream: Stream,
    blocks: tuple[Resident, Resident],
    region: Region,
    rules: Rules,
    dimensions: int,
) -> Running:
    variant, height = program.variant, walks.height(program.variant, rules.window)
    if not region.diagonals:  # Its bounds can lie further off than 32 bits reach.
        region = region._replace(lowest=region.columns, highest=-region.rows)
    table = walks.walks_of(region, height, variant.width)
    sides = [_Side(stream, block, dimensions, rules.neighbors) for block in blocks[: 1 + rules.self_join]]
    on_device = stream.allocate(max(table.nbytes, 1))
    tile = struct(
        layout.TILE,
        rows=blocks[0].struct,
        columns=blocks[1].struct,
        by_row=sides[0].shortlists.ptr,
        by_column=sides[1].shortlists.ptr if rules.self_join else 0,
        lowest=region.lowest,
        highest=region.highest,
        rules=layout.rules_struct(rules, dimensions),
        **walks.tolerance(variant, rules.window)._asdict(),
    )
    views = list(zip(sides, (tile, _transposed(tile)), strict=False))
    if len(table):
        stream.upload(table, on_device)
    for block in blocks:
        stream.wait(block.ready)
    for side, view in views:
        program.run(stream, "clear_shortlists", side.words, view)
        if variant.single and variant.normalize:
            program.run(stream, "pair_flats", side.block.rows, view)
    for batch in walks.rounds(len(table), math.ceil(region.rows / height)):
        tile["walks"] = on_device.ptr + batch.start * table[0].nbytes
        program.run(stream, "walk", len(batch) * variant.shape.threads, tile)
    for side, view in views:
        side.measure(program, stream, view)
    return Running(stream, sides, (*blocks, on_device))


def _transposed(tile: Struct) -> Struct:
    view = tile.copy()
    view["rows"], view["columns"] = tile["columns"], tile["rows"]
    view["by_row"], view["by_column"] = tile["by_column"], tile["by_row"]
    view["lowest"], view["highest"] = -tile["highest"], -tile["lowest"]
    return view
