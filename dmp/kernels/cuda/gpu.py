"""Tiles on one GPU: several in flight on its streams, with their blocks cached between them."""

from collections import deque
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.cuda import launch
from dmp.kernels.cuda.backend import Backend, CudaStream
from dmp.kernels.cuda.context import STREAMS, GpuContext
from dmp.kernels.cuda.launch import Program, RunningTile
from dmp.kernels.cuda.variant import LaunchShape, Variant, refusal
from dmp.kernels.members import Part, Sides, assembled, parts_of
from dmp.kernels.region import Region
from dmp.kernels.rules import Rules

_Pair = tuple[Block, Block]


class Gpu(GpuContext):
    """A GPU that joins tiles, in launches of this `shape`."""

    def __init__(self, backend: Backend | None = None, *, shape: LaunchShape | None = None, **options: Any):
        super().__init__(backend, **options)
        self._shape = shape or LaunchShape()
        self._programs: dict[Variant, Program] = {}

    def join_tiles(self, pairs: Sequence[_Pair], rules: Rules, job: Hashable) -> list[Sides]:
        """What `cpu.join_tile` gives for each pair of blocks. No result depends on the other pairs.

        `job` stands for the series and its valid windows: a block is cached by it, its start and its length.
        Raises `MemoryError` only if a single tile does not fit on an otherwise empty device.
        """
        plans = [list(parts_of(*pair, rules)) for pair in pairs]
        found = iter(self._join([part for plan in plans for part in plan], job))
        return [
            assembled(*pair, rules, [(part, next(found)) for part in plan])
            for pair, plan in zip(pairs, plans, strict=True)
        ]

    def _join(self, parts: Sequence[Part], job: Hashable) -> list[Sides]:
        results: list[Sides] = []
        running: deque[RunningTile] = deque()
        with self.exclusive():
            while (number := len(results) + len(running)) < len(parts):
                stream = self.streams[number % STREAMS]
                if len(running) == STREAMS or not self._start(stream, parts[number], job, running):
                    results.append(running[0].finish())
                    running.popleft()
            return results + [tile.finish() for tile in running]

    def _start(self, stream: CudaStream, part: Part, job: Hashable, running: deque[RunningTile]) -> bool:
        """Add a tile to those running. False if there is no room until one of them is done."""
        pair, rules = part[:2], part.rules
        # The two series of an AB-join have blocks with the same start, and so have a collection's parts.
        keys = [
            (job, rules, 0 if rules.self_join else side, block.start, len(block.values), _left_out(block))
            for side, block in enumerate(pair)
        ]
        tile = self._launch(stream, pair, keys, rules)
        if tile is None:
            self.make_room(keep=keys)
            tile = self._launch(stream, pair, keys, rules)
        if tile is not None:
            running.append(tile)
            self.evict(self.budget)
        elif not running:
            raise MemoryError(
                f"The GPU has too little free memory for one tile of {_side(pair):,} rows: "
                "give a smaller tile, or stop what else is using it."
            )
        return tile is not None

    def _launch(
        self, stream: CudaStream, pair: _Pair, keys: Sequence[Hashable], rules: Rules
    ) -> RunningTile | None:
        """Queue a tile. None if memory ran out at any step, with nothing of the tile left queued."""
        try:
            program = self._program(pair, rules)
            rows, columns = (
                self.cached(key, partial(launch.describe, program, stream, block, rules))
                for key, block in zip(keys, pair, strict=True)
            )
            return launch.start(program, stream, (rows, columns), Region.of(*pair, rules), rules)
        except MemoryError:
            stream.synchronize()
            return None

    def _program(self, pair: _Pair, rules: Rules) -> Program:
        dimensions = pair[0].values.shape[1]
        if reason := refusal(rules, dimensions, _side(pair)):
            raise ValueError(reason)
        variant = Variant.of(rules, dimensions, self._shape)
        if variant not in self._programs:
            self._programs[variant] = Program(variant, self.module(variant.source()))
        return self._programs[variant]


def _side(pair: _Pair) -> int:
    return max(len(block.valid) for block in pair)


def _left_out(block: Block) -> bytes | None:
    return None if block.member is None else np.packbits(block.valid).tobytes()
