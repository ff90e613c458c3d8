"""The launches that describe a block and that join a tile, queued on a stream.

A `MemoryError` can leave work queued. Its buffers live as long as the error, so synchronise in the handler.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.cuda import layout, walks
from dmp.kernels.cuda.backend import CudaStream, DeviceBuffer
from dmp.kernels.cuda.layout import Struct, struct
from dmp.kernels.cuda.variant import Variant
from dmp.kernels.partial import Partial
from dmp.kernels.region import Region
from dmp.kernels.rules import Rules

_WORD_BYTES = 8


class Program(NamedTuple):
    """A variant, and its compiled module."""

    variant: Variant
    module: object

    def run(self, stream: CudaStream, kernel: str, threads: int, argument: Struct) -> None:
        size = self.variant.shape.threads
        stream.launch(self.module, kernel, math.ceil(threads / size), size, argument)


@dataclass
class DeviceBlock:
    """A block's terms on the device, which are there once `ready` has passed.

    It `is_known` once a tile that carries thresholds has been queued for it.
    """

    struct: Struct
    rows: int
    dimensions: int
    entries: int
    buffers: dict[str, DeviceBuffer]
    size: int
    ready: object
    is_known: bool = False


def describe(program: Program, stream: CudaStream, block: Block, rules: Rules) -> DeviceBlock:
    variant, (length, dimensions) = program.variant, block.values.shape
    ordered = block.select(rules.included_first(range(dimensions))) if rules.include else block
    points = np.ascontiguousarray(ordered.values, np.float64)
    rows, places = len(block.valid), length + 2 * variant.margin
    entries = variant.wires * places * variant.lanes
    sizes = layout.array_bytes(variant, rows, entries)
    buffers = {name: stream.allocate(size) for name, size in sizes.items()}
    addresses = {"terms": buffers["exact"].ptr} | {name: buffer.ptr for name, buffer in buffers.items()}
    described = struct(layout.BLOCK, **addresses, start=block.start, rows=rows, places=places)
    # The input waits where its terms will go: it is read before those are written.
    stream.upload(points, buffers["exact"])
    stream.upload(ordered.valid, buffers["exact"], points.nbytes)
    inputs = {"points": addresses["exact"], "valid": addresses["exact"] + points.nbytes}
    given = struct(
        layout.BLOCK_INPUT, block=described, **inputs, rules=layout.rules_struct(rules, dimensions)
    )
    for kernel in ("arrange_points", "describe_windows", "derive_terms"):
        program.run(stream, kernel, entries, given)
    if variant.normalize:
        program.run(stream, "round_terms", entries, given)
    return DeviceBlock(described, rows, dimensions, entries, buffers, sum(sizes.values()), stream.record())


class _TileSide:
    """The shortlists of a tile's rows or of its columns, and the partial that is made of them."""

    def __init__(self, stream: CudaStream, block: DeviceBlock, neighbors: int) -> None:
        self.block, self.shape = block, (block.rows, block.dimensions, neighbors)
        self.words, self.places = block.entries * neighbors, math.prod(self.shape)
        self.shortlists = stream.allocate(self.words * _WORD_BYTES)
        self.measured = stream.allocate(2 * self.places * _WORD_BYTES)

    def measure(self, program: Program, stream: CudaStream, tile: Struct) -> None:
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
class RunningTile:
    """A tile on a stream. It keeps alive all the memory that its kernels use."""

    stream: CudaStream
    sides: list[_TileSide]
    in_use: list[object]

    def finish(self) -> tuple[Partial, Partial | None]:
        self.stream.synchronize()
        by_row, *by_column = (side.partial() for side in self.sides)
        return by_row, by_column[0] if by_column else None


class Thresholds(NamedTuple):
    """No pair beyond `ceiling` is wanted. A tile that `carries` wants none that an earlier one beat."""

    ceiling: float = math.inf
    carries: bool = False

    def key(self, rules: Rules) -> float:
        """A word cuts a little off it, which a ceiling's own slack allows."""
        return self.ceiling * self.ceiling / (2 * rules.window if rules.normalize else 1)


# Queues a search of a tile, and returns the buffers that it uses; or returns None, to leave it to the walks.
Pruner = Callable[[Struct], list[DeviceBuffer] | None]


def start(
    program: Program,
    stream: CudaStream,
    blocks: tuple[DeviceBlock, DeviceBlock],
    region: Region,
    rules: Rules,
    thresholds: Thresholds,
    prune: Pruner | None = None,
) -> RunningTile:
    variant = program.variant
    if not region.diagonals:  # Its bounds can lie further off than 32 bits reach.
        region = region._replace(lowest=region.columns, highest=-region.rows)
    sides = [_TileSide(stream, block, rules.neighbors) for block in blocks[: 1 + rules.self_join]]
    tile = struct(
        layout.TILE,
        rows=blocks[0].struct,
        columns=blocks[1].struct,
        by_row=sides[0].shortlists.ptr,
        by_column=sides[1].shortlists.ptr if rules.self_join else 0,
        ceiling=thresholds.key(rules),
        lowest=region.lowest,
        highest=region.highest,
        carries=thresholds.carries,
        rules=layout.rules_struct(rules, blocks[0].dimensions),
        **walks.error_budget(variant, rules.window)._asdict(),
    )
    views = list(zip(sides, (tile, _transposed(tile)), strict=False))
    for block in blocks:
        stream.wait(block.ready)
    for side, view in views:
        program.run(stream, "clear_shortlists", side.words, view)
        if variant.single and variant.normalize:
            program.run(stream, "pair_flats", side.block.rows, view)
    is_cold = not (thresholds.carries and all(side.block.is_known for side in sides))
    buffers = prune(tile) if prune else None
    if buffers is None:
        height = walks.height(variant, rules.window)
        table = walks.walks_of(region, height, variant.width)
        buffers = [stream.allocate(max(table.nbytes, 1))]
        if len(table):
            stream.upload(table, buffers[0])
        batches = walks.launches(len(table), math.ceil(region.rows / height))
        # With no thresholds yet, to settle all of the first launches would cost more than the rest.
        seeding = batches[:-1] if variant.screened and is_cold else []
        for number, batch in enumerate(seeding + batches):
            tile["walks"] = buffers[0].ptr + batch.start * table[0].nbytes
            tile["seeding"] = number < len(seeding)
            program.run(stream, "walk", len(batch) * variant.shape.threads, tile)
    for side, view in views:
        if thresholds.carries:
            program.run(stream, "record_known", side.block.rows, view)
            side.block.is_known = True
        side.measure(program, stream, view)
    return RunningTile(stream, sides, [*blocks, *buffers])


def _transposed(tile: Struct) -> Struct:
    view = tile.copy()
    view["rows"], view["columns"] = tile["columns"], tile["rows"]
    view["by_row"], view["by_column"] = tile["by_column"], tile["by_row"]
    view["lowest"], view["highest"] = -tile["highest"], -tile["lowest"]
    return view
