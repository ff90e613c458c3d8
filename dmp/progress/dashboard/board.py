"""The scheduler's record of every client's jobs, and the page's place on its dashboard."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dask.typing import Key
from distributed import Scheduler, SchedulerPlugin

from dmp.graphs.executors.base import action_and_token
from dmp.graphs.internals import SchedulerState
from dmp.graphs.shapes.tiling import Tile
from dmp.progress.dashboard.tally import Entry, Kind, Pace, TileMap

if TYPE_CHECKING:
    from bokeh.document import Document

PAGE, HANDLER = "dmp", "dmp_dashboard"
# Jobs that are over stay on the page until so many others are.
KEPT = 3


def add_board(dask_scheduler: Scheduler) -> bool:
    """Whether the scheduler has the page now. It needs a dashboard for that."""
    state = SchedulerState(dask_scheduler)
    if Board.name not in state.extensions and (board := Board(dask_scheduler)).is_watched:
        state.serve(HANDLER, board.post)
        state.extensions[Board.name] = board
    return Board.name in state.extensions


class Board(SchedulerPlugin):
    """The `jobs` on the page, by token. It stays with the page, but is a plugin only while one is running.

    It reads a task's tiles from the task's own arguments, so workers and graphs need not know of it.
    """

    name = "dmp-dashboard"

    def __init__(self, scheduler: Scheduler) -> None:
        self.jobs: dict[str, Entry] = {}
        self._by_tasks: dict[str, Entry] = {}
        self._scheduler, self._state = scheduler, SchedulerState(scheduler)
        self.is_watched: Callable[[], bool] | None = self._state.add_page(PAGE, self._open)

    def post(self, token: str, tasks: str, client: str, news: bytes) -> bool:
        """Take a job's snapshot and envelope. Returns whether the page is open anywhere.

        `tasks` is the token of its tasks, which changes in a call that runs several jobs.
        """
        snapshot, envelope = pickle.loads(news)
        entry = self.jobs.setdefault(token, Entry(client, snapshot))
        entry.snapshot, entry.profile = snapshot, envelope
        if tasks != entry.token or (entry.tiles and entry.tiles.tiling != snapshot.tiling):
            entry.token, entry.tiles = tasks, None
            self._by_tasks = {each.token: each for each in self.jobs.values()}
        # A stream's segment has no profile of its own, and no whole matrix to map.
        if snapshot.tiling and snapshot.rows and entry.tiles is None:
            entry.tiles = TileMap(snapshot.tiling)
        self._scheduler.add_plugin(self, idempotent=True)
        if snapshot.is_over:
            self._retire(token)
        elif not self._state.has_client(client):  # The snapshot was on its way as the client left.
            self.remove_client(self._scheduler, client)
        return bool(self.is_watched and self.is_watched())

    def transition(self, key: Key, start: str, finish: str, *args: Any, **details: Any) -> None:
        if finish != "memory" or start != "processing":
            return
        action, token = action_and_token(key)
        entry = self._by_tasks.get(token)
        timing = next((span for span in details.get("startstops", ()) if span["action"] == "compute"), None)
        if entry is None or timing is None:
            return
        kind, address = Kind.GPU if action == "join-group" else Kind.CPU, details["worker"]
        tiling, tiles = entry.snapshot.tiling, list(_tiles_in(self._state.arguments(key)))
        paces = entry.pairs if tiles and tiling else entry.tasks
        if address not in paces:
            paces[address] = Pace(self._state.worker(address).name, kind, timing["start"])
        paces[address].add(sum(map(tiling.pairs_in, tiles)) if tiles and tiling else 1, timing["stop"])
        if entry.tiles:
            for tile in tiles:
                entry.tiles.add(tile, kind)

    def remove_worker(self, scheduler: Scheduler, worker: str, **details: Any) -> None:
        for entry in self.jobs.values():
            if not entry.snapshot.is_over:
                entry.pairs.pop(worker, None)
                entry.tasks.pop(worker, None)

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        for token, entry in list(self.jobs.items()):
            if entry.client == client and not entry.snapshot.is_over:
                entry.snapshot = replace(entry.snapshot, state="lost with its client")
                self._retire(token)

    def _retire(self, token: str) -> None:
        self.jobs[token] = self.jobs.pop(token)
        over = [token for token, entry in self.jobs.items() if entry.snapshot.is_over]
        if len(over) == len(self.jobs):
            self._scheduler.remove_plugin(self.name)
        for old in over[:-KEPT]:
            del self.jobs[old]

    def _open(self, document: "Document") -> None:
        from dmp.progress.dashboard.page import Page

        Page(self.jobs, lambda: len(self._state.workers())).fill(document)


def _tiles_in(arguments: tuple[Any, ...]) -> Iterator[Tile]:
    for argument in arguments:
        several = argument if type(argument) in (list, tuple) else [argument]
        yield from (tile for tile in several if isinstance(tile, Tile))
