"""One browser's view of the board. It runs in the scheduler's event loop, so each tick does little."""

from collections.abc import Callable, Mapping

from bokeh.document import Document
from bokeh.models import Column, Row

from dmp.plot import colors
from dmp.plot.cards import card
from dmp.plot.server import follow_connection
from dmp.plot.style import text
from dmp.progress.dashboard.panels import ProfilePanel, RecallPanel, TilePanel, WorkerPanel
from dmp.progress.dashboard.tally import Entry

TICK_MILLISECONDS = 1000
# Further jobs have their figures but no pictures.
MAX_PICTURED = 8
# A narrower picture goes under the others.
MIN_WIDTH = 300


class Page:
    """Running jobs come first, oldest first; then those that are over, newest first."""

    def __init__(self, jobs: Mapping[str, Entry], workers: Callable[[], int]) -> None:
        self._jobs, self._workers = jobs, workers
        self._views: dict[str, JobView] = {}
        self._idle = text(card("No dmp job is running", {}, caption="Jobs appear here as they start."))
        self.root = Column(sizing_mode="stretch_width", spacing=14, margin=(8, 0, 16, 0))

    def fill(self, document: Document) -> None:
        self.update()
        document.title = "Dask: dmp"
        follow_connection(document, self.root)
        document.add_periodic_callback(self.update, TICK_MILLISECONDS)

    def update(self) -> None:
        over = [token for token, entry in self._jobs.items() if entry.snapshot.is_over]
        order = [*(token for token in self._jobs if token not in over), *reversed(over)]
        self._views = {token: self._views.get(token) or JobView() for token in order}
        # Figures are slow to make, so one job a tick gets them.
        bare = [view for view in list(self._views.values())[:MAX_PICTURED] if not view.has_pictures]
        if bare:
            bare[0].add_pictures()
        for token, view in self._views.items():
            view.update(self._jobs[token], self._workers())
        self.root.children = [view.root for view in self._views.values()] or [self._idle]


class JobView:
    def __init__(self) -> None:
        self._heading = text(margin=(0, 16, 6, 16), name="heading")
        frame = {"background": "white", "border": f"1px solid {colors.RULE}", "padding": "14px 2px 6px"}
        self.root = Column(
            self._heading, sizing_mode="stretch_width", styles=frame | {"border-radius": "8px"}
        )
        self._panels: list[TilePanel | RecallPanel | WorkerPanel | ProfilePanel] = []
        self._drawn: object = None

    @property
    def has_pictures(self) -> bool:
        return bool(self._panels)

    def add_pictures(self) -> None:
        self._panels, self._drawn = [TilePanel(), RecallPanel(), WorkerPanel(), ProfilePanel()], None
        *beside, below = (panel.plot for panel in self._panels)
        for plot in beside[1:]:
            plot.min_width = MIN_WIDTH
        self.root.children = [
            self._heading,
            Row(*beside, sizing_mode="stretch_width", margin=(6, 0), styles={"flex-wrap": "wrap"}),
            below,
        ]

    def update(self, entry: Entry, workers: int) -> None:
        snapshot = entry.snapshot
        self._heading.text = snapshot.html(None if workers or snapshot.is_over else "waiting for workers")
        self._heading.tags = [] if snapshot.is_over else [snapshot.html("unknown")]
        if snapshot is not self._drawn:
            self._drawn = snapshot
            for panel in self._panels:
                panel.update(entry)
