"""One tab of the explorer. It runs in its server's event loop, and leaves what takes long to a thread."""

import logging
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from bokeh.document import Document
from bokeh.events import SelectionGeometry
from bokeh.models import Column, ColumnDataSource, CustomJS, RangeTool

from dmp.plot import colors
from dmp.plot.document import HEADING_MARGIN, heading
from dmp.plot.explorer.address import MAX_SHAPE, MIN_SHAPE, Address
from dmp.plot.explorer.controls import Controls, on_change
from dmp.plot.explorer.pair import picked
from dmp.plot.explorer.source import KINDS, Explored, Listed, Listing, Query, Source
from dmp.plot.explorer.table import Table
from dmp.plot.lines import Stack, points_of
from dmp.plot.page import USUAL_COLUMNS, profile_title, telling_columns
from dmp.plot.style import panel, side_by_side, text
from dmp.plot.subject import Subject, describe
from dmp.plot.track import Flag, Track
from dmp.plot.view import MAX_COLUMNS

T = TypeVar("T")
logger = logging.getLogger("dmp")

POLL_MILLISECONDS = 1000


class ExplorerPage:
    """`address` is the state, and each method brings some part of the page up to it."""

    def __init__(self, source: Source, pool: Executor, document: Document) -> None:
        self._source, self._pool, self._document = source, pool, document
        self._address = address = Address.parsed(document.session_context.request.arguments)
        wanted, address.window = address.window, source.windows[0]
        self._version, self._explored = source.version(), source.at(source.windows[0])
        self._latest: dict[str, Future[Any]] = {}
        self._picked: list[Flag] = []
        self._view: tuple[float, ...] = ()
        subject, overview = self._subject, self._explored.overview
        address.window = wanted if wanted in source.windows else address.window
        self._timeline = overview.timeline
        self._fit()
        self._chooses_columns = address.columns is None
        self._chosen: tuple[int | None, ...] = address.window, address.size
        self._heading = text(margin=HEADING_MARGIN, name="title")
        self._heading.js_on_change("tags", CustomJS(code="history.replaceState(null, '', cb_obj.tags[0])"))
        self._stack = stack = Stack(
            Track(overview.timeline, overview.span, subject.rules.window), "Zoom in to see them all."
        )
        count = min(subject.dimensions, MAX_COLUMNS)
        for lane in range(count):
            stack.add_line(subject.label("series", lane), 150 if count == 1 else 70, "value", dimension=lane)
        self._profile = stack.add_line("Distance", 110, "distance")
        for line in stack.lines:
            line.plot.on_event(SelectionGeometry, self._on_drag)
        self._controls = Controls(subject, source.windows, stack, address, self._on_choice, self._go)
        self._table, self._pair = Table(self._on_query, self._on_line), Column(sizing_mode="stretch_width")
        on_change(stack.asked, "tags", self._on_view)
        on_change(stack.clicked, "tags", self._on_click)
        below = side_by_side([self._table.layout, self._pair], 480, margin=(0, 0, 0, 11))
        below.styles |= {"align-items": "start"}
        parts = [self._controls.layout, self._new_strip(), stack.layout(is_served=True), below]
        self.root = Column(self._heading, *parts, sizing_mode="stretch_width")
        document.title = source.title
        document.add_periodic_callback(self._poll, POLL_MILLISECONDS)
        self._guarded(lambda: self._show(self._explored))
        if address.window != subject.rules.window:
            self._load()

    @property
    def _subject(self) -> Subject:
        return self._explored.overview.subject

    @property
    def _size(self) -> int:
        """That of the profile which is drawn: as chosen, or else that of what is listed."""
        dots = (flag.dot[0] for line in self._table.lines[:1] for flag in line.flags if flag.dot)
        return self._address.size or next(dots, self._subject.dimensions)

    @property
    def _columns(self) -> tuple[int, ...]:
        return self._address.columns or tuple(range(min(self._subject.dimensions, USUAL_COLUMNS)))

    def _new_strip(self) -> Any:
        """The whole series, with a box where the view is."""
        track = self._stack.track
        self._strip = plot = panel(None, 44, x_range=track.ends, x_axis_type=track.axis_type, name="overview")
        self._whole = ColumnDataSource({"x": [], "y": [], "row": []})
        plot.line("x", "y", source=self._whole, color=colors.FAINT)
        plot.yaxis.visible = plot.grid.visible = False
        track.format(plot.xaxis)
        plot.add_tools(box := RangeTool(x_range=track.range, start_gesture="pan"))
        box.overlay.update(
            fill_color=colors.MOTIFS[0], fill_alpha=0.15, line_color=colors.MOTIFS[0], line_width=2
        )
        box.overlay.update(line_alpha=1, line_dash="solid")
        return plot

    def _in_thread(self, name: str, work: Callable[[], T], then: Callable[[T], None]) -> None:
        """Of the calls with one `name`, only the last has its result used."""

        def finish(future: Future[T]) -> None:
            if self._latest.get(name) is future:
                self._guarded(lambda: then(future.result()))

        if earlier := self._latest.get(name):
            earlier.cancel()
        self._latest[name] = self._pool.submit(work)
        self._latest[name].add_done_callback(
            lambda done: done.cancelled() or self._document.add_next_tick_callback(partial(finish, done))
        )

    def _guarded(self, *acts: Callable[[], None]) -> None:
        """A store may be overwritten, or go out of reach, at any time."""
        try:
            for act in acts:
                act()
        except Exception as error:
            logger.debug("The explorer could not redraw.", exc_info=True)
            self._say_stale(error)

    def _poll(self) -> None:
        if self._version == (version := self._source.version()):
            return
        self._version = version
        if self._source.fault:
            self._say_stale(self._source.fault)
        else:
            self._load()

    def _say_stale(self, why: object) -> None:
        self._heading.text = heading(
            self._source.title, f"The page is out of date. {str(why) or type(why).__name__}"
        )

    def _load(self) -> None:
        window = self._address.window or self._source.windows[0]
        if window != self._subject.rules.window:
            self._heading.text = heading(self._source.title, f"Reading the profile of window {window:,}...")
        self._in_thread("profile", partial(self._source.at, window), self._show)

    def _fit(self) -> None:
        subject = self._subject
        partners = subject.rows_of(subject.layout.partner)
        self._address.fit(
            subject.layout.series.points, subject.layout.rows, len(partners), subject.dimensions
        )

    def _show(self, explored: Explored) -> None:
        is_same_window = explored.overview.subject.rules.window == self._subject.rules.window
        if is_same_window and explored is not self._explored and self._address.list != "matches":
            self._address.neighbor = None
        self._explored, overview, track = explored, explored.overview, self._stack.track
        self._fit()
        self._heading.text = heading(
            self._source.title, f"{describe(self._subject.layout, self._subject.rules)} {explored.notes}"
        )
        track.window = self._subject.rules.window
        track.cover(overview.timeline, overview.span)
        self._strip.x_range.update(start=track.ends[0], end=track.ends[1])
        self._show_pair()
        self._go(self._address.rows or overview.span)
        self._list(keeps_lines=is_same_window and bool(self._table.lines))
        if self._source.fault:
            self._say_stale(self._source.fault)

    def _go(self, rows: range) -> None:
        ends = [rows.start, max(rows.stop - 1, rows.start + 1)]
        start, end = self._stack.track.timeline.refined([rows[0], rows[-1]]).x(ends).tolist()
        self._stack.track.range.update(start=start, end=end)
        self._view = start, end
        self._draw(rows)

    def _draw(self, rows: range | None = None) -> None:
        address, overview, stack, subject = self._address, self._explored.overview, self._stack, self._subject
        rows = rows or address.rows or overview.span
        address.rows = None if rows == overview.span else rows
        columns, members = self._columns, subject.layout.series.members
        lanes, profile, self._timeline = overview.stretch(rows, columns, self._size)
        for lane, line in enumerate(stack.lines[:-1]):
            line.plot.visible = lane < len(columns)
            if line.plot.visible:
                line.dimension = columns[lane]
                line.retitle(subject.label("series", columns[lane]))
                line.show(lanes[lane], self._timeline, members)
        self._profile.size = self._size
        self._profile.retitle(profile_title(self._size, subject.dimensions))
        self._profile.show(profile, self._timeline, members)
        stack.part_members(members, rows, self._timeline)
        flags = [flag for line in self._table.lines for flag in line.flags]
        marked = {(flag.row, flag.length) for flag in flags}
        flags += [flag for flag in self._picked if (flag.row, flag.length) not in marked]
        stack.mark(flags, self._timeline)
        if self._whole.tags != (drawn := [id(overview), columns[0]]):
            whole = overview.stretch(overview.span, columns[:1], 1)
            self._whole.update(data=points_of(whole.lanes[0], whole.timeline, members), tags=drawn)
        self._heading.tags = [str(address)]

    def _list(self, *, keeps_lines: bool = False) -> None:
        address = self._address
        query = Query(address.list, address.count or KINDS[address.list], address.size)
        if query.kind == "matches":
            query = replace(query, size=None, shape=address.shape or range(0), columns=self._columns)
        if not keeps_lines:
            self._table.await_lines(query.kind, query.count)
        self._in_thread("lines", partial(self._explored.listed, query), self._show_lines)

    def _show_lines(self, listing: Listing) -> None:
        self._table.show(listing, self._address.row)
        if self._chooses_columns and listing.lines and self._address.list != "matches":
            self._choose_columns([line.flags[0].dimensions or () for line in listing.lines])
        self._show_pair()  # The size of the subspace may follow from the lines.
        self._draw()

    def _choose_columns(self, ranked: list[tuple[int, ...]]) -> None:
        self._controls.show_columns(telling_columns(ranked, self._subject.dimensions, USUAL_COLUMNS))

    def _show_pair(self) -> None:
        points, card = picked(self._subject, self._address, self._size, self._columns)
        self._picked = [Flag("", points.start, len(points), colors.INK)] if points else []
        self._pair.children = [card]

    def _on_view(self) -> None:
        if (view := tuple(self._stack.asked.tags)) != self._view:
            self._view = view
            self._guarded(lambda: self._draw(self._stack.track.rows_between(view, self._timeline)))

    def _on_choice(self) -> None:
        self._chooses_columns = self._address.columns is None
        if (self._address.window, self._address.size) != self._chosen:
            self._chosen, self._address.neighbor = (self._address.window, self._address.size), None
        self._load()

    def _on_query(self, kind: str, count: int | None) -> None:
        if self._address.list == "matches":
            self._address.row = self._address.neighbor = None
        self._address.list, self._address.count = kind, count
        self._list()
        self._guarded(self._show_pair, self._draw)

    def _on_line(self, line: Listed) -> None:
        address, flag = self._address, line.flags[0]
        address.row, address.neighbor = line.row, line.neighbor
        if self._chooses_columns and flag.dimensions and flag.dimensions[0] not in self._columns:
            self._choose_columns([flag.dimensions, *((at,) for at in self._columns)])
        first, last = self._stack.track.surroundings(flag)
        self._guarded(self._show_pair, lambda: self._go(range(first, last + 1)))

    def _on_click(self) -> None:
        x, flagged, plot, _ = self._stack.clicked.tags
        subject, address = self._subject, self._address
        if flagged is not None and self._table.select(int(flagged)):
            return
        # A row is its window's first point, but on the series one points at a window's middle.
        row = self._timeline.row(x) - (plot != self._profile.plot.id) * (subject.rules.window // 2)
        address.row, address.neighbor = (
            min(max(int(row if flagged is None else flagged), 0), subject.layout.rows - 1),
            None,
        )
        self._guarded(self._show_pair, self._draw)

    def _on_drag(self, event: SelectionGeometry) -> None:
        if not event.final:
            return
        shape = self._stack.track.rows_between([event.geometry["x0"], event.geometry["x1"]], self._timeline)
        if MIN_SHAPE <= len(shape) <= MAX_SHAPE:
            self._address.shape = shape
            self._on_query("matches", None)
        else:
            self._table.show(
                Listing([], f"A shape has from {MIN_SHAPE} to {MAX_SHAPE:,} points, not {len(shape):,}.")
            )
