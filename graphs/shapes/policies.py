"""Who gets a tile: whichever worker the scheduler finds free, or one that is chosen by its measured rate.

The scheduler takes all workers to be equally fast, and GPUs and CPUs may differ a thousandfold. So by rate,

    GPUs take groups from here ─▶ ▓▓▓▓░░░░░░░░ ░░░░░░░░░▒▒▒ ◀─ CPUs take single tiles from here
                                   this wave   the next wave

A CPU takes from the end of the first wave that leaves it time for a tile. A GPU that reaches a tile that a
CPU still holds runs it too, and the first result wins: no wave, and so no job, waits for a CPU.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import NamedTuple

from ..executors import Worker
from .assignments import Assignment, Assignments, OpenWave
from .tiling import Tile, Tiling

# From assigning a group to hearing that it is done. A GPU has two groups at once, so each takes it half
# of this, and it stays busy unless messages take more than the other half.
GROUP_SECONDS = 2.0
# A CPU is given so many times what its tiles take.
LEEWAY = 1.2


class Choice(NamedTuple):
    """The tiles for one new task. `worker` is None if any will do."""

    worker: Worker | None
    wave: OpenWave
    tiles: list[Tile]


def by_scheduler(tiling: Tiling, record: Assignments) -> Iterator[list[Choice]]:
    """Every tile that no task has, in batches that are to run in order. Small tiles even out a job's end."""
    for wave in record.waves:
        tiles = sorted(wave.waiting.keys() & wave.unoffered) if wave.unoffered else []
        wave.unoffered.clear()
        is_full = {tile: 4 * tiling.pairs_in(tile) > 3 * tiling.side**2 for tile in tiles}
        for full in (True, False):
            yield [Choice(None, wave, [tile]) for tile in tiles if is_full[tile] == full]


@dataclass
class _Pace:
    """The tiles that a worker's tasks took and their seconds, each task counting half as much as the next."""

    tiles: float = 0.0
    seconds: float = 0.0

    def add(self, tiles: int, seconds: float) -> None:
        self.tiles, self.seconds = self.tiles / 2 + tiles, self.seconds / 2 + seconds

    @property
    def rate(self) -> float:
        return self.tiles / self.seconds if self.seconds else 0.0


class ByRate:
    """Fills each worker's free slots, with as many tiles as its rate suits.

    Until the end of the job a group has `least` tiles or more. Otherwise a slow scheduler would make a GPU
    seem slow, and so be given smaller groups, and more of them.
    """

    def __init__(self, tiling: Tiling, record: Assignments, least: int) -> None:
        self._tiling, self._record, self._least = tiling, record, least
        self._paces: dict[Worker, _Pace] = defaultdict(_Pace)

    def measure(self, finished: Sequence[Assignment]) -> None:
        for assignment in finished:
            if assignment.worker:
                self._paces[assignment.worker].add(len(assignment.tiles), monotonic() - assignment.started)

    def rate(self, workers: Sequence[Worker]) -> float:
        """The tiles a second that these workers have shown together."""
        return sum(self._paces[worker].rate * worker.slots for worker in workers)

    def choose(self, workers: Sequence[Worker]) -> list[Choice]:
        busy = Counter(assignment.worker for assignment in self._record.running)
        gpu_slots = sum(worker.slots for worker in workers if worker.has_gpu)
        rate = self.rate(workers) if gpu_slots else None
        choices = (
            self._group(worker, gpu_slots) if worker.has_gpu else self._single(worker, rate)
            for worker in sorted(workers, key=lambda worker: (not worker.has_gpu, busy[worker]))
            for _ in range(worker.slots - busy[worker])
        )
        return [choice for choice in choices if choice]

    def _group(self, worker: Worker, gpu_slots: int) -> Choice | None:
        waves = self._record.waves
        wave = next((wave for wave in waves if wave.waiting), None)
        if wave is None:
            return None
        paced = int(self._paces[worker].rate * GROUP_SECONDS)
        size = max(paced, self._least)
        if waves[-1].end == self._tiling.count:
            # Groups shrink, for GPUs to end the job together, but not to where messages take all the time.
            share = math.ceil(sum(len(wave.waiting) for wave in waves) / gpu_slots)
            size = min(size, max(share, paced // 4))
        tiles = [wave.waiting.popitem(last=False)[0] for _ in range(min(size, len(wave.waiting)))]
        return Choice(worker, wave, tiles)

    def _single(self, worker: Worker, rate: float | None) -> Choice | None:
        """GPUs come to a tile once all the workers, at `rate`, have run those before it. None with no GPU."""
        pace = self._paces[worker].rate
        needed, chosen = 0.0 if rate is None else LEEWAY * rate / pace if pace else math.inf, None
        for wave in self._record.waves:
            while wave.unoffered and wave.unoffered[0] not in wave.waiting:
                wave.unoffered.popleft()
            chosen, needed = wave if wave.unoffered else chosen, needed - len(wave.unoffered)
            if needed < 0:
                break
        return Choice(worker, chosen, [chosen.unoffered.pop()]) if chosen else None
