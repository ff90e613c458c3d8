"""One GPU: tiles in flight on its streams, and the blocks that it keeps between them."""

import contextlib
import threading
from collections import OrderedDict, deque
from collections.abc import Hashable, Iterator, Sequence

from dmp.kernels.cuda import launch
from dmp.kernels.cuda.backend import Backend, CupyBackend, Stream
from dmp.kernels.cuda.launch import Program, Resident, Running
from dmp.kernels.cuda.variant import OPTIONS, Shape, Variant, refusal
from dmp.kernels.partial import Partial
from dmp.kernels.region import Region
from dmp.kernels.rules import Block, Rules

# Tiles in flight. Others fill the card while one is copied, or runs its small first rounds.
STREAMS = 4
_DEFAULT_SHAPE = Shape()


class Device:
    """Runs tiles on `backend`, by default this process's first GPU. Threads may share it, and take turns.

    Blocks stay on the device within `budget` bytes, by default a quarter of its free memory.
    After `idle_seconds` with no tile to run, all its memory is released.
    """

    def __init__(
        self,
        backend: Backend | None = None,
        *,
        budget: int | None = None,
        idle_seconds: float | None = None,
        shape: Shape = _DEFAULT_SHAPE,
    ) -> None:
        self._backend, self._shape = backend or CupyBackend(), shape
        self._budget = self._backend.free_memory() // 4 if budget is None else budget
        self._streams = [self._backend.stream() for _ in range(STREAMS)]
        self._programs: dict[Variant, Program] = {}
        self._blocks: OrderedDict[Hashable, Resident] = OrderedDict()
        self._lock = threading.Lock()
        self._idle_seconds = idle_seconds
        self._countdown: threading.Timer | None = None

    def join_tiles(
        self, pairs: Sequence[tuple[Block, Block]], rules: Rules, job: Hashable
    ) -> list[tuple[Partial, Partial | None]]:
        """What `cpu.join_tile` gives for each pair of blocks. No result depends on the other pairs.

        `job` stands for the values of the series: a block is known again by it, its start and its length.
        Raises `MemoryError` only if a single tile does not fit on an otherwise empty device.
        """
        results: list[tuple[Partial, Partial | None]] = []
        running: deque[Running] = deque()
        with self._turn():
            while (number := len(results) + len(running)) < len(pairs):
                stream = self._streams[number % STREAMS]
                if len(running) == STREAMS or not self._start(stream, pairs[number], rules, job, running):
                    results.append(running[0].finish())
                    running.popleft()
            return results + [tile.finish() for tile in running]

    def release(self) -> None:
        """Drop the blocks, and give all memory back to the driver. The next tile starts afresh."""
        with self._lock:
            self._blocks.clear()
            self._backend.trim()

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if self._countdown:
                self._countdown.cancel()
            try:
                yield
            finally:
                for stream in self._streams:  # After an error too, no kernel may outlive its memory.
                    stream.synchronize()
                if self._idle_seconds is not None:
                    self._countdown = threading.Timer(self._idle_seconds, self.release)
                    self._countdown.daemon = True
                    self._countdown.start()

    def _start(
        self, stream: Stream, pair: tuple[Block, Block], rules: Rules, job: Hashable, running: deque[Running]
    ) -> bool:
        """Add a tile to those running. False if there is no room until one of them is done."""
        # The two series of an AB-join have blocks with the same start.
        keys = [
            (job, rules, 0 if rules.self_join else side, block.start, len(block.values))
            for side, block in enumerate(pair)
        ]
        tile = self._launch(stream, pair, keys, rules)
        if tile is None:
            self._evict(0, keep=keys)
            # A module, and a kernel's local memory, come from the driver and not from the pool.
            self._backend.trim()
            tile = self._launch(stream, pair, keys, rules)
        if tile is not None:
            running.append(tile)
            self._evict(self._budget, keep=())
        elif not running:
            raise MemoryError(
                f"The GPU has too little free memory for one tile of {_side(pair, rules):,} rows: "
                "give a smaller tile, or stop what else is using it."
            )
        return tile is not None

    def _launch(
        self, stream: Stream, pair: tuple[Block, Block], keys: Sequence[Hashable], rules: Rules
    ) -> Running | None:
        """Queue a tile. None if memory ran out at any step, with nothing of the tile left queued."""
        try:
            program = self._program(pair, rules)
            for key, block in zip(keys, pair, strict=True):
                if key not in self._blocks:
                    self._blocks[key] = launch.describe(program, stream, block, rules)
                self._blocks.move_to_end(key)
            blocks, dimensions = (self._blocks[keys[0]], self._blocks[keys[1]]), pair[0].values.shape[1]
            return launch.start(program, stream, blocks, Region.of(*pair, rules), rules, dimensions)
        except MemoryError:
            stream.synchronize()
            return None

    def _evict(self, budget: int, keep: Sequence[Hashable]) -> None:
        """Drop the blocks least lately used. A running tile keeps its own until it is done."""
        size = sum(block.size for block in self._blocks.values())
        for key in list(self._blocks):
            if size <= budget:
                break
            if key not in keep:
                size -= self._blocks.pop(key).size

    def _program(self, pair: tuple[Block, Block], rules: Rules) -> Program:
        dimensions = pair[0].values.shape[1]
        if reason := refusal(rules, dimensions, _side(pair, rules)):
            raise ValueError(reason)
        variant = Variant.of(rules, dimensions, self._shape)
        if variant not in self._programs:
            self._programs[variant] = Program(variant, self._backend.compile(variant.source(), OPTIONS))
        return self._programs[variant]


def _side(pair: tuple[Block, Block], rules: Rules) -> int:
    return max(len(block.values) for block in pair) - rules.window + 1
