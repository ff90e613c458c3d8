"""Tiles on one GPU: several in flight on its streams, with their blocks cached between them."""

import math
from collections import deque
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dmp.errors import ClusterError
from dmp.kernels.block import Block
from dmp.kernels.cpu.pruning import strides_for
from dmp.kernels.cuda import cores, launch, proof, screening
from dmp.kernels.cuda.backend import Backend, CudaStream
from dmp.kernels.cuda.context import STREAMS, GpuContext
from dmp.kernels.cuda.launch import Program, RunningTile, Thresholds
from dmp.kernels.cuda.variant import LaunchShape, Variant, refusal
from dmp.kernels.members import Part, Sides, assembled, parts_of
from dmp.kernels.region import Region
from dmp.kernels.rules import Rules

_Pair = tuple[Block, Block]


class _Plan(NamedTuple):
    """How one part of a tile is searched. If it `prunes`, the bound on cores is tried before the walks."""

    part: Part
    variant: Variant
    thresholds: Thresholds
    prunes: bool


class Gpu(GpuContext):
    """A GPU that joins tiles, in launches of this `shape`.

    Where a tile could take the screened kernel or the bound on cores, `screens` and `prunes` say whether it
    does. By default each is used where it should be sooner. If it `proves` itself, each variant is checked
    against the CPU before its first tile.
    """

    def __init__(
        self,
        backend: Backend | None = None,
        *,
        shape: LaunchShape | None = None,
        screens: bool | None = None,
        prunes: bool | None = None,
        proves: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(backend, **options)
        self.shape, self._screens, self._prunes, self._proves = (
            shape or LaunchShape(),
            screens,
            prunes,
            proves,
        )
        self._programs: dict[tuple[Variant, bool], Program] = {}

    def join_tiles(
        self, pairs: Sequence[_Pair], rules: Rules, job: Hashable, carries: bool = False
    ) -> list[Sides]:
        """What `cpu.join_tile` gives for each pair of blocks.

        `job` stands for the series and its valid windows: a block is cached by it, its start and its length.
        If it `carries` thresholds, a tile may leave out what an earlier one of the job has beaten, on either
        side. The merge of them all has the same bits.
        Raises `MemoryError` only if a single tile does not fit on an otherwise empty device.
        """
        parts = [list(parts_of(*pair, rules)) for pair in pairs]
        found = iter(self._join([self._plan(part, carries) for some in parts for part in some], job))
        return [
            assembled(*pair, rules, [(part, next(found)) for part in some])
            for pair, some in zip(pairs, parts, strict=True)
        ]

    def _plan(self, part: Part, carries: bool) -> _Plan:
        (rows, columns, rules), dimensions = part, part.rows.values.shape[1]
        if reason := refusal(rules, dimensions, _side(part[:2])):
            raise ValueError(reason)
        variant = Variant.of(rules, dimensions, self.shape)
        if rules.precision != "fp64" or not variant.takes_ceilings:
            return _Plan(part, variant, Thresholds(), False)
        screens, prunes = self._screens, self._prunes
        if screens is None:
            is_slow = self.backend.fp64_ratio >= screening.LEAST_FP64_RATIO
            screens = is_slow and rules.normalize and screening.suits(rows, columns, rules.window)
        if prunes is None:
            prunes = len(rows.valid) * len(columns.valid) >= cores.MIN_PAIRS
        ceiling = max(
            math.inf if block.ceiling is None else float(block.ceiling.max())
            for block in (rows, columns)[: 1 + rules.self_join]
        )
        is_bounded = rules.normalize and rules.neighbors == 1 and ceiling < math.inf
        prunes = prunes and is_bounded and bool(strides_for(rules.window))
        return _Plan(
            part, variant.with_screen() if screens else variant, Thresholds(ceiling, carries), prunes
        )

    def _join(self, plans: Sequence[_Plan], job: Hashable) -> list[Sides]:
        results: list[Sides] = []
        running: deque[RunningTile] = deque()
        with self.exclusive():
            while (number := len(results) + len(running)) < len(plans):
                stream = self.streams[number % STREAMS]
                if len(running) == STREAMS or not self._start(stream, plans[number], job, running):
                    results.append(running[0].finish())
                    running.popleft()
            while running:  # No tile may outlive the lock, or an idle device would keep its buffers.
                results.append(running[0].finish())
                running.popleft()
        return results

    def _start(self, stream: CudaStream, plan: _Plan, job: Hashable, running: deque[RunningTile]) -> bool:
        """Add a tile to those running. False if there is no room until one of them is done."""
        pair, rules = plan.part[:2], plan.part.rules
        # The two series of an AB-join have blocks with the same start, and so have a collection's parts.
        keys = [
            (job, rules, plan.variant, 0 if rules.self_join else side, block.rows, _left_out(block))
            for side, block in enumerate(pair)
        ]
        tile = self._launch(stream, plan, keys)
        if tile is None:
            self.make_room(keep=keys)
            tile = self._launch(stream, plan, keys)
        if tile is not None:
            running.append(tile)
            self.evict(self.budget)
        elif not running:
            raise MemoryError(
                f"The GPU has too little free memory for one tile of {_side(pair):,} rows: "
                "give a smaller tile, or stop what else is using it."
            )
        return tile is not None

    def _launch(self, stream: CudaStream, plan: _Plan, keys: Sequence[Hashable]) -> RunningTile | None:
        """Queue a tile. None if memory ran out at any step, with nothing of the tile left queued."""
        pair, rules, region = plan.part[:2], plan.part.rules, Region.of(*plan.part)
        try:
            program, prune = self._program(plan, prunes=False), None
            rows, columns = (
                self.cached(key, partial(launch.describe, program, stream, block, rules))
                for key, block in zip(keys, pair, strict=True)
            )
            if plan.prunes and region.diagonals:
                fp64_cost = self.backend.fp64_ratio / 2 if plan.variant.screened else 1
                bound = self._program(plan, prunes=True)
                prune = cores.CoreSearch(
                    bound, stream, pair[0], region, rules.window, fp64_cost, bool(self._prunes)
                )
            return launch.start(program, stream, (rows, columns), region, rules, plan.thresholds, prune)
        except MemoryError:
            stream.synchronize()
            return None

    def _program(self, plan: _Plan, *, prunes: bool) -> Program:
        variant = plan.variant
        if (variant, prunes) not in self._programs:
            module = self.module(cores.source(variant) if prunes else variant.source())
            if self._proves:
                self._prove(plan.part.rules, plan.part.rows.values.shape[1], variant.screened, prunes)
            self._programs[variant, prunes] = Program(variant, module)
        return self._programs[variant, prunes]

    def _prove(self, rules: Rules, dimensions: int, screens: bool, prunes: bool) -> None:
        twin = Gpu(self.backend, shape=self.shape, screens=screens, prunes=prunes, budget=0)
        twin.module, twin.streams = self.module, self.streams

        def join(block: Block, rules: Rules) -> Sides:
            return twin.join_tiles([(block, block)], rules, None)[0]

        fault = proof.product_fault(self.streams[0]) if prunes else None
        if fault := fault or proof.tile_fault(join, rules, dimensions, limited=prunes):
            raise ClusterError(
                f"The GPU {self.backend.name} failed its check against the CPU: {fault}. "
                "Give device='cpu', and report what `dmp doctor` prints."
            )


def _side(pair: _Pair) -> int:
    return max(len(block.valid) for block in pair)


def _left_out(block: Block) -> bytes | None:
    return None if block.member is None else np.packbits(block.valid).tobytes()
