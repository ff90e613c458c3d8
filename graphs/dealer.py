"""Dealing the tiles of waves to GPUs and CPUs, which may differ a thousandfold in speed.

    GPUs take groups from here ─▶ ▓▓▓▓░░░░░░░░ ░░░░░░░░░▒▒▒ ◀─ CPUs take single tiles from here
                                   this wave   the next wave

A CPU takes from the end of the first wave that leaves it time for a tile. A GPU that reaches a tile that a
CPU still holds runs it too, and the first result wins: no wave, and so no job, waits for a CPU.
"""

import math
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic

from dask.typing import Key

from .crew import Ticket, Worker
from .tiling import Tile, Tiling

# From dealing a group to hearing that it is done. A card has two groups at once, so each takes it half
# of this, and it stays busy unless messages take more than the other half.
GROUP_SECONDS = 2.0
# A CPU is given so many times what its tiles take.
LEEWAY = 1.2
# As often as Dask lets a task's worker die.
MAX_DEATHS = 3


class DeadlyTileError(RuntimeError):
    """Every worker that is given this tile dies."""


class OpenWave:
    """A tile is either `waiting` for a GPU, or with one, or has a winner."""

    def __init__(self, tiles: Sequence[Tile], end: int, band: int) -> None:
        # By column within a band of rows, a group covers few blocks, and so has few partials to return.
        self.unoffered = deque(sorted(tiles, key=lambda tile: (tile.row // band, tile.column, tile.row)))
        self.waiting = OrderedDict.fromkeys(self.unoffered)
        self.size, self.end = len(tiles), end
        self.winners: dict[Tile, Hand] = {}
        self.hands: set[Hand] = set()  # Those that won a tile.
        self.deaths: Counter[Tile] = Counter()

    @property
    def finished(self) -> bool:
        return len(self.winners) == self.size and all(hand.ticket.finished() for hand in self.hands)


@dataclass(eq=False)
class Hand:
    """The tiles of one task."""

    worker: Worker
    wave: OpenWave
    tiles: list[Tile]
    key: Key
    ticket: Ticket
    dealt: float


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


class Dealer:
    """Who has which tile. `on_pairs` is told of pairs won and lost.

    `start` runs a task for each of some workers' lists of tiles, and gives their keys and tickets.
    Until the end of the job a group has `least` tiles or more. Otherwise a slow scheduler would make a card
    seem slow, and so be given smaller groups, and more of them.
    """

    def __init__(
        self,
        tiling: Tiling,
        start: Callable[[list[tuple[Worker, list[Tile]]]], list[tuple[Key, Ticket]]],
        on_pairs: Callable[[int], None],
        least: int,
    ) -> None:
        self._tiling, self._start, self._on_pairs, self._least = tiling, start, on_pairs, least
        self.waves: list[OpenWave] = []
        self._running: list[Hand] = []
        self._paces: dict[Worker, _Pace] = defaultdict(_Pace)

    def rate(self, workers: Sequence[Worker]) -> float:
        """The tiles a second that these workers have shown together."""
        return sum(self._paces[worker].rate * worker.slots for worker in workers)

    def collect(self, workers: Sequence[Worker]) -> None:
        """Take in what has finished, and take back what has gone with its worker."""
        present, running = set(workers), []
        for hand in self._running:
            if hand.ticket.finished():
                self._win(hand)
            elif hand.worker in present:
                running.append(hand)
            else:
                self._bury(hand)
        self._running = running
        for hand in [hand for wave in self.waves for hand in wave.hands if not hand.ticket.finished()]:
            self._take_back(hand)

    def deal(self, workers: Sequence[Worker]) -> None:
        """Fill every free slot."""
        busy = Counter(hand.worker for hand in self._running)
        gpu_slots = sum(worker.slots for worker in workers if worker.has_gpu)
        rate = self.rate(workers)
        dealt: list[tuple[Worker, OpenWave, list[Tile]]] = []
        for worker in sorted(workers, key=lambda worker: (not worker.has_gpu, busy[worker])):
            for _ in range(worker.slots - busy[worker]):
                if choice := self._group(worker, gpu_slots) if worker.has_gpu else self._single(worker, rate):
                    dealt.append((worker, *choice))
        started = self._start([(worker, tiles) for worker, _, tiles in dealt])
        self._running += [Hand(*hand, *task, monotonic()) for hand, task in zip(dealt, started, strict=True)]

    def drop(self, wave: OpenWave) -> None:
        """Forget a wave. A worker that is still running part of it stays busy."""
        self.waves.remove(wave)
        wave.winners.clear()
        wave.hands.clear()

    def abandon(self) -> None:
        """Give up every wave that is still open."""
        for hand in self._running:
            hand.ticket.release()
        for wave in list(self.waves):
            self._on_pairs(-self._pairs(list(wave.winners)))
            self.drop(wave)

    def _group(self, worker: Worker, gpu_slots: int) -> tuple[OpenWave, list[Tile]] | None:
        wave = next((wave for wave in self.waves if wave.waiting), None)
        if wave is None:
            return None
        paced = int(self._paces[worker].rate * GROUP_SECONDS)
        size = max(paced, self._least)
        if self.waves[-1].end == self._tiling.count:
            # Groups shrink, for GPUs to end the job together, but not to where messages take all the time.
            share = math.ceil(sum(len(wave.waiting) for wave in self.waves) / gpu_slots)
            size = min(size, max(share, paced // 4))
        return wave, [wave.waiting.popitem(last=False)[0] for _ in range(min(size, len(wave.waiting)))]

    def _single(self, worker: Worker, rate: float) -> tuple[OpenWave, list[Tile]] | None:
        """`rate` is that of all the workers, which come to a tile when they have run those before it."""
        pace = self._paces[worker].rate
        needed, chosen = LEEWAY * rate / pace if pace else math.inf, None
        for wave in self.waves:
            while wave.unoffered and wave.unoffered[0] not in wave.waiting:
                wave.unoffered.popleft()
            chosen, needed = wave if wave.unoffered else chosen, needed - len(wave.unoffered)
            if needed < 0:
                break
        return (chosen, [chosen.unoffered.pop()]) if chosen else None

    def _win(self, hand: Hand) -> None:
        self._paces[hand.worker].add(len(hand.tiles), monotonic() - hand.dealt)
        if hand.wave in self.waves:
            won = [tile for tile in hand.tiles if tile not in hand.wave.winners]
            for tile in won:
                hand.wave.winners[tile] = hand
                hand.wave.hands.add(hand)
                hand.wave.waiting.pop(tile, None)
            self._on_pairs(self._pairs(won))

    def _bury(self, hand: Hand) -> None:
        hand.ticket.release()
        if hand.wave in self.waves:
            self._take_back(hand)

    def _take_back(self, hand: Hand) -> None:
        # A lost result counts too, or a merge that kills its worker would be tried for ever.
        hand.wave.deaths.update(hand.tiles)
        if deadly := [tile for tile in hand.tiles if hand.wave.deaths[tile] > MAX_DEATHS]:
            raise DeadlyTileError(tuple(deadly[0]))
        winners = hand.wave.winners
        lost = [tile for tile in hand.tiles if winners.get(tile) is hand]
        for tile in lost:
            del winners[tile]
        hand.wave.hands.discard(hand)
        self._on_pairs(-self._pairs(lost))
        hand.wave.waiting.update(dict.fromkeys(tile for tile in hand.tiles if tile not in winners))

    def _pairs(self, tiles: Sequence[Tile]) -> int:
        return sum(map(self._tiling.pairs_in, tiles))
