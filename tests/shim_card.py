"""A preload that gives a worker the shim for its card, and ways to watch and to slow a process."""

import time
from collections import Counter

from distributed.utils import thread_state

from dmp.kernels import cpu, cuda
from dmp.model.join import Join
from tests.cuda.shim import Shim


def dask_setup(worker):
    cuda.backend.CupyBackend = lambda card: Shim()


class Spy:
    """Counts this process's tiles and reads. A kernel waits while its kind or its worker is in `held`."""

    def __init__(self):
        self.counts, self.reads, self.held = Counter(), Counter(), set()

    def install(self, patch=setattr):
        join_tile, join_tiles, block = cpu.join_tile, cuda.Gpu.join_tiles, Join.block

        def on_cpu(*arguments):
            self._enter("cpu", 1)
            return join_tile(*arguments)

        def on_card(device, pairs, *arguments):
            self._enter("gpu", len(pairs) * (arguments[1] is not None))  # A card's own check has no job.
            return join_tiles(device, pairs, *arguments)

        def read(join, arrays, name, rows):
            self.reads[name, rows.start] += 1
            return block(join, arrays, name, rows)

        patch(cpu, "join_tile", on_cpu)
        patch(cuda.Gpu, "join_tiles", on_card)
        patch(Join, "block", read)
        return self

    def _enter(self, kind, tiles):
        self.counts[kind] += tiles
        state = getattr(thread_state, "execution_state", None)
        while self.held & {kind, state and state["worker"].name}:
            time.sleep(0.01)
