"""The record of the open waves: who has which tile, and whose result counts."""

from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import monotonic

from ..executors import Future, LostError, Worker
from ..executors.base import deadly
from .tiling import Tile, Tiling

# As often as Dask lets a task's worker die.
MAX_DEATHS = 3


class OpenWave:
    """Tiles that are committed together, up to position `end`. Each has a winner once a task has run it.

    A tile is `unoffered` until any task has it. It is `waiting` until it has a winner or a GPU has it.
    """

    def __init__(self, tiles: Sequence[Tile], end: int, band: int) -> None:
        # By column within a band of rows, a group covers few blocks, and so has few partials to return.
        self.unoffered = deque(sorted(tiles, key=lambda tile: (tile.row // band, tile.column, tile.row)))
        self.waiting = OrderedDict.fromkeys(self.unoffered)
        self.size, self.end = len(tiles), end
        self.winners: dict[Tile, Assignment] = {}
        self.won: set[Assignment] = set()
        self.deaths: Counter[Tile] = Counter()
        # It is raised in the wave's turn, so that the waves before it are still committed.
        self.failure: Exception | None = None

    @property
    def finished(self) -> bool:
        return len(self.winners) == self.size


@dataclass(eq=False)
class Assignment:
    """The tiles of one task. `worker` is None if the scheduler chooses it."""

    worker: Worker | None
    wave: OpenWave
    tiles: list[Tile]
    future: Future
    started: float = field(default_factory=lambda: monotonic())


class Assignments:
    """A tile may be in several tasks, and the first result wins. `on_pairs` is told of pairs won and lost."""

    def __init__(self, tiling: Tiling, on_pairs: Callable[[int], None]) -> None:
        self._tiling, self._on_pairs = tiling, on_pairs
        self.waves: list[OpenWave] = []
        self.running: list[Assignment] = []

    def collect(self) -> list[Assignment]:
        """Take back the tiles of tasks and results that are lost, and return the tasks that have finished."""
        running: list[Assignment] = []
        finished: list[Assignment] = []
        for assignment in self.running:
            if (is_done := self._is_done(assignment)) is not None:
                (finished if is_done else running).append(assignment)
        self.running = running
        for assignment in [assignment for wave in self.waves for assignment in wave.won]:
            self._is_done(assignment)
        for assignment in finished:
            self._win(assignment)
        return finished

    def withdraw_queued(self) -> None:
        """Take back the tiles that were left to the scheduler and have not finished."""
        for assignment in [each for each in self.running if each.worker is None]:
            assignment.future.release()
            if assignment.wave in self.waves:
                self._take_back(assignment, died=False)
        self.running = [each for each in self.running if each.worker]

    def close(self, wave: OpenWave) -> None:
        """Forget a wave. A worker that was given part of it stays busy until that ends."""
        self.waves.remove(wave)
        for assignment in wave.won:
            assignment.future.release()
        wave.winners.clear()
        wave.won.clear()

    def abandon(self) -> None:
        """Give up every wave that is still open."""
        for assignment in self.running:
            assignment.future.release()
        for wave in list(self.waves):
            self._on_pairs(-self._pairs(list(wave.winners)))
            self.close(wave)

    def _is_done(self, assignment: Assignment) -> bool | None:
        """None if it is lost, or has failed."""
        try:
            return assignment.future.done()
        except LostError as error:
            assignment.future.release()
            if assignment.wave in self.waves:
                self._take_back(assignment, error.died)
        except Exception as error:
            assignment.wave.failure = assignment.wave.failure or error
        return None

    def _win(self, assignment: Assignment) -> None:
        wave = assignment.wave
        won = [tile for tile in assignment.tiles if tile not in wave.winners] if wave in self.waves else []
        for tile in won:
            wave.winners[tile] = assignment
            wave.waiting.pop(tile, None)
        if won:
            wave.won.add(assignment)
            self._on_pairs(self._pairs(won))
        else:
            assignment.future.release()

    def _take_back(self, assignment: Assignment, died: bool) -> None:
        wave, tiles = assignment.wave, assignment.tiles
        # A lost result counts too, or a merge that kills its worker would be tried for ever.
        wave.deaths.update(tiles if died else ())
        if fatal := [tile for tile in tiles if wave.deaths[tile] > MAX_DEATHS]:
            raise deadly(f"tile {tuple(fatal[0])}")
        lost = [tile for tile in tiles if wave.winners.get(tile) is assignment]
        for tile in lost:
            del wave.winners[tile]
        wave.won.discard(assignment)
        self._on_pairs(-self._pairs(lost))
        again = [tile for tile in tiles if tile not in wave.winners]
        wave.waiting.update(dict.fromkeys(again))
        wave.unoffered.extend(again)

    def _pairs(self, tiles: Sequence[Tile]) -> int:
        return sum(map(self._tiling.pairs_in, tiles))
