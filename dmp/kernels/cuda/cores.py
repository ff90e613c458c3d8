"""The search of a tile by the bound on cores: a matrix product, and a kernel that settles what it leaves.

A sample of the cores is searched first at a few strides, to choose among those and the walks.
Work is counted in pairs of a walk, from counts of instructions and bytes. None of it was timed on a card.
"""

import math
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.cpu.cores import Basis
from dmp.kernels.cpu.pruning import Strides, strides_for
from dmp.kernels.cuda import layout
from dmp.kernels.cuda.backend import CudaStream, DeviceBuffer, Matrix
from dmp.kernels.cuda.launch import Program
from dmp.kernels.cuda.layout import Struct, struct
from dmp.kernels.cuda.variant import Variant, source_of
from dmp.kernels.region import Region

# A core's features, of which two carry its norm.
DEPTH = 64
# The cores on each side of one product, which then takes 256 MiB; and those of a sample.
PANEL, SAMPLED = 2**13, 2**11
ROWS_PER_THREAD = 32
# A smaller tile is walked before it could be sampled.
MIN_PAIRS = 2**34
# A pair of cores: its FMAs, and its product written and read.
PRODUCT_WORK = 24
# Of the walks' work, the most that may be foretold.
WORTH_TRYING = 0.5


def source(variant: Variant) -> str:
    """A thread holds all of a core's features, so fewer blocks fit on a multiprocessor than of the walks."""
    own = {"DEPTH": DEPTH, "ROWS_PER_THREAD": ROWS_PER_THREAD, "RESIDENT_BLOCKS": 1}
    return source_of("cores.cu", variant.macros() | own)


@dataclass
class CoreSearch:
    """One tile. `fp64_cost` is that of an fp64 instruction beside one of the walks'.

    If `forced`, it never leaves the tile to the walks.
    """

    program: Program
    stream: CudaStream
    rows: Block
    region: Region
    window: int
    fp64_cost: float
    forced: bool
    _buffers: list[DeviceBuffer] = field(default_factory=list)

    def __call__(self, tile: Struct) -> list[DeviceBuffer] | None:
        foretold = {strides: self._foretold(tile, strides) for strides in strides_for(self.window)}
        strides = min(foretold, key=foretold.__getitem__)
        share = min(self.region.diagonals / max(self.region.rows, self.region.columns), 1)
        if foretold[strides] > WORTH_TRYING * share and not self.forced:
            return None
        self._search(tile, strides, (1, 1))
        return self._buffers

    def _foretold(self, tile: Struct, strides: Strides) -> float:
        """The work for each pair of the tile."""
        counts = [self._count(side, strides[side], strides.hop) for side in range(2)]
        steps = [-(-count // SAMPLED) for count in counts]
        tally = self._allocate(8)
        self.stream.upload(np.zeros(1, np.uint64), tally)
        self._search(tile, strides, (steps[0], steps[1]), tally)
        near = self.stream.download(tally, 8)
        self.stream.synchronize()
        self._buffers.clear()
        settling = self.fp64_cost * (self.window / 2 + 5 * strides.hop + 100)
        share = int(near.view(np.uint64)[0]) * math.prod(steps) / math.prod(counts)
        return (PRODUCT_WORK + share * settling) / strides.hop

    def _search(
        self, tile: Struct, strides: Strides, steps: tuple[int, int], tally: DeviceBuffer | None = None
    ) -> None:
        """Of every `steps`-th core. With a `tally`, near pairs are only counted."""
        hop, length = strides.hop, self.window - strides.hop + 1
        values = np.nan_to_num(self.rows.values[:, 0], posinf=0, neginf=0)
        basis = Basis.of(values, np.arange(0, self.region.rows, strides.rows), length, DEPTH - 2, True)
        cosines = np.zeros((length, DEPTH), np.float32)
        angles = np.outer(np.arange(length) + 0.5, basis.frequencies) * (np.pi / length)
        cosines[:, : angles.shape[1]] = np.cos(angles) * math.sqrt(2 / length)
        self.stream.upload(cosines, table := self._allocate(cosines.nbytes))
        key = float(tile["ceiling"][0])
        shared = {"cosines": table.ptr, "sine": key * (2 - key) if key < 1 else 2, "error": basis.error}
        (rows, down), (columns, across) = (
            self._describe(tile, side, strides[side] * steps[side], hop, shared) for side in range(2)
        )
        height, width = int(rows["count"][0]), int(columns["count"][0])
        products = self._allocate(4 * min(height, PANEL) * min(width, PANEL))
        for top, left in product(range(0, height, PANEL), range(0, width, PANEL)):
            shape = min(height - top, PANEL), min(width - left, PANEL)
            lags = [
                (left + n * shape[1]) * int(columns["stride"][0])
                - (top + (1 - n) * shape[0]) * int(rows["stride"][0])
                for n in range(2)
            ]
            if lags[1] < self.region.lowest or lags[0] > self.region.highest:
                continue
            self.stream.multiply(
                Matrix(down, (shape[0], DEPTH), top),
                Matrix(across, (shape[1], DEPTH), left),
                Matrix(products, shape),
            )
            panel = struct(layout.PANEL, tile=tile, rows=rows, columns=columns, top=top, left=left)
            panel["products"], panel["near"] = products.ptr, tally.ptr if tally else 0
            panel["height"], panel["width"] = shape
            threads = -(-shape[0] // ROWS_PER_THREAD) * -(-shape[1] // 32) * 32
            self.program.run(self.stream, "search_panel", threads, panel)

    def _describe(
        self, tile: Struct, side: int, stride: int, hop: int, shared: dict[str, float]
    ) -> tuple[Struct, DeviceBuffer]:
        """One side's cores, and the buffer of their features."""
        count = self._count(side, stride, hop)
        features = self._allocate(4 * DEPTH * count)
        cores = struct(
            layout.CORES,
            block=tile["columns" if side else "rows"],
            features=features.ptr,
            reach=self._allocate(4 * count).ptr,
            count=count,
            stride=stride,
            hop=hop,
            window=self.window,
            is_columns=side,
            **shared,
        )
        self.program.run(self.stream, "describe_cores", count, cores)
        return cores, features

    def _count(self, side: int, stride: int, hop: int) -> int:
        return len(range(0, self.region[side] + hop - 1, stride))

    def _allocate(self, size: int) -> DeviceBuffer:
        self._buffers.append(self.stream.allocate(size))
        return self._buffers[-1]
