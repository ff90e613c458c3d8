"""The scheduler's record of every client's jobs, and the page's place on its dashboard."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from dask.typing import Key
from distributed import Scheduler, SchedulerPlugin

from dmp.cluster.dashboard.report import Envelope, Letter, Report
from dmp.cluster.dashboard.tally import Kind, Pace, TileMap
from dmp.graphs.tiling import Tile

if TYPE_CHECKING:
    from bokeh.document import Document
    from bokeh.server.tornado import BokehTornado

PAGE = "dmp"
# Jobs that are over stay on the page until so many others are.
KEPT = 3


@dataclass
class Entry:
    """One job. Workers go by address: `pairs` has their rates of tiles, and `tasks` of everything else."""

    client: str
    report: Report
    profile: Envelope | None = None
    tiles: TileMap | None = None
    pairs: dict[str, Pace] = field(default_factory=dict)
    tasks: dict[str, Pace] = field(default_factory=dict)


class Board(SchedulerPlugin):
    """It reads a task's tiles from the task's own arguments, so workers and graphs need not know of it."""

    name = "dmp-dashboard"
    idempotent = True

    def __init__(self) -> None:
        self.jobs: dict[str, Entry] = {}
        self._application: BokehTornado | None = None

    def start(self, scheduler: Scheduler) -> None:  # type: ignore[override]
        self.scheduler = scheduler
        scheduler.handlers["dmp_report"] = self.take
        # Dask has none when it was started without a dashboard, or found no Bokeh.
        if dashboard := next(
            (app for app in scheduler.http_application.applications if _is_bokeh(app)), None
        ):
            self._application = self._add_page(dashboard.prefix)

    def take(self, letter: bytes) -> bool | None:
        """Returns whether the page is open anywhere, or None if there is no page."""
        if self._application is None:
            return None
        self.file(pickle.loads(letter))
        return any(session.connection_count for session in self._application.get_sessions(f"/{PAGE}"))

    def file(self, letter: Letter) -> None:
        report = letter.report
        entry = self.jobs.setdefault(letter.token, Entry(letter.client, report))
        entry.report, entry.profile = report, letter.profile
        if report.tiling and entry.tiles is None and not report.is_segment:
            entry.tiles = TileMap(report.tiling)
        if report.is_over:
            self._retire(letter.token)
        elif letter.client not in self.scheduler.clients:  # The letter was on its way as the client left.
            self.remove_client(self.scheduler, letter.client)

    def transition(self, key: Key, start: str, finish: str, *args: Any, **details: Any) -> None:
        if finish != "memory" or start != "processing":
            return
        action, token = token_of(key)
        entry = self.jobs.get(token)
        timing = next((span for span in details.get("startstops", ()) if span["action"] == "compute"), None)
        if entry is None or entry.report.tiling is None or timing is None:
            return
        kind, address = Kind.GPU if action == "join-group" else Kind.CPU, details["worker"]
        tiles = list(_tiles_in(getattr(self.scheduler.tasks[key].run_spec, "args", ())))
        paces = entry.pairs if tiles else entry.tasks
        if address not in paces:
            paces[address] = Pace(str(self.scheduler.workers[address].name), kind, timing["start"])
        paces[address].add(sum(map(entry.report.tiling.pairs_in, tiles)) if tiles else 1, timing["stop"])
        if entry.tiles:
            for tile in tiles:
                entry.tiles.add(tile, kind)

    def remove_worker(self, scheduler: Scheduler, worker: str, **details: Any) -> None:
        for entry in self.jobs.values():
            if not entry.report.is_over:
                entry.pairs.pop(worker, None)
                entry.tasks.pop(worker, None)

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        for token, entry in list(self.jobs.items()):
            if entry.client == client and not entry.report.is_over:
                facts = {name: value for name, value in entry.report.facts.items() if name != "time left"}
                entry.report = replace(entry.report, state="lost with its client", facts=facts)
                self._retire(token)

    def _retire(self, token: str) -> None:
        self.jobs[token] = self.jobs.pop(token)
        for old in [token for token, entry in self.jobs.items() if entry.report.is_over][:-KEPT]:
            del self.jobs[old]

    def _add_page(self, prefix: str) -> "BokehTornado":
        from distributed.dashboard.core import BokehApplication
        from distributed.dashboard.scheduler import template_variables
        from tornado.ioloop import IOLoop

        # Dask's pages share these variables, so this puts a link in the menu of each.
        variables = template_variables(self.scheduler)
        variables["pages"].append(PAGE)
        application: BokehTornado = BokehApplication(
            {f"/{PAGE}": self._open}, self.scheduler, prefix, variables
        )
        self.scheduler.http_application.add_application(application)
        application.initialize(IOLoop.current())
        application.start()
        return application

    def _open(self, scheduler: Scheduler, variables: dict[str, Any], document: "Document") -> None:
        from dmp.cluster.dashboard.page import Page

        Page(self.jobs, lambda: len(scheduler.workers)).fill(document, variables)


def token_of(key: Key) -> tuple[str, str]:
    """The action and the job of a key from `Runner.key`. Other programs' keys give tokens that no job has."""
    name = key[0] if isinstance(key, tuple) and key else key
    action, _, token = str(name).rpartition("-")
    return action, token


def _tiles_in(arguments: tuple[Any, ...]) -> Iterator[Tile]:
    for argument in arguments:
        several = argument if type(argument) in (list, tuple) else [argument]
        yield from (tile for tile in several if isinstance(tile, Tile))


def _is_bokeh(application: object) -> bool:
    """Without importing Bokeh, which a scheduler may lack."""
    return any(kind.__name__ == "BokehTornado" for kind in type(application).__mro__)
