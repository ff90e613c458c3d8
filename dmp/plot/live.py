"""A page that follows points as they arrive: that of a stream, and that of a monitor."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from bokeh.document import Document
from bokeh.models import Column

from dmp.kernels.rules import Floats
from dmp.plot import gallery
from dmp.plot.cards import card
from dmp.plot.document import HEADING_MARGIN
from dmp.plot.extremes import trace_of
from dmp.plot.lines import BINS, Stack
from dmp.plot.page import telling_columns
from dmp.plot.style import text
from dmp.plot.timeline import Timeline
from dmp.plot.track import Flag, Track

REFRESH_MILLISECONDS = 500
MAX_LANES = 8


class Finding(NamedTuple):
    """Its `card` is made again only when its `key` changes."""

    key: Hashable
    flags: Sequence[Flag]
    card: Callable[[], Column] | None


class Glance(NamedTuple):
    """The `values` from point `first` to the end, and the `curve` under them, which may be shorter.

    The curve is of distances, or if it has a `threshold` of scores.
    """

    facts: Mapping[str, str]
    labels: Sequence[str]
    window: int
    first: int
    values: Floats
    curve_title: str
    curve: Floats
    threshold: float | None
    findings: Sequence[Finding]


class LivePage:
    """One browser tab. `look` is called only when the count of `points` has changed."""

    def __init__(self, title: str, points: Callable[[], int], look: Callable[[], Glance | None]) -> None:
        self._title, self._points, self._look, self._shown = title, points, look, 0
        self._heading = text(card(title, {}, caption="Waiting for points."), margin=HEADING_MARGIN)
        self._root, self._grid = Column(self._heading, sizing_mode="stretch_width"), gallery.grid([], 340)
        self._stack: Stack | None = None
        self._cards: dict[Hashable, Column] = {}

    def fill(self, document: Document) -> Column:
        document.title = f"dmp: {self._title}"
        document.add_periodic_callback(self._refresh, REFRESH_MILLISECONDS)
        self._refresh()
        return self._root

    def _refresh(self) -> None:
        if (points := self._points()) == self._shown or not (glance := self._look()):
            return
        self._shown, self._glance = points, glance
        span = range(glance.first, glance.first + len(glance.values))
        stack = self._stack = self._stack or self._built(glance, span)
        track, flags = stack.track, [flag for finding in glance.findings for flag in finding.flags]
        # A view that the user has chosen stays, for as long as its points do.
        start, end = track.range.start, track.range.end
        is_whole = (start <= track.ends[0] and end >= track.ends[1]) or start < span.start
        track.cover(track.timeline, span)
        if is_whole:
            track.range.update(start=track.ends[0], end=track.ends[1])
        lanes = list(range(len(glance.labels)))
        if len(lanes) > MAX_LANES:
            lanes = sorted(telling_columns([flag.dimensions or () for flag in flags], len(lanes), MAX_LANES))
        for line, dimension in zip(stack.lines, lanes, strict=False):
            line.dimension = dimension
            line.retitle(glance.labels[dimension])
        left_out = (
            f"{len(lanes)} of the {len(glance.labels):,} columns are drawn, those of the findings first."
        )
        self._heading.text = card(
            self._title, glance.facts, caption=left_out * (len(lanes) < len(glance.labels))
        )
        stack.mark(flags)
        self._draw()
        self._cards = {
            each.key: self._cards.get(each.key) or each.card() for each in glance.findings if each.card
        }
        self._grid.children = list(self._cards.values())

    def _built(self, glance: Glance, span: range) -> Stack:
        stack, count = Stack(Track(Timeline(), span, glance.window)), min(len(glance.labels), MAX_LANES)
        for dimension in range(count):
            stack.add_line(glance.labels[dimension], max(150 // count, 50), "value", dimension=dimension)
        what = "distance" if glance.threshold is None else "score"
        stack.add_line(glance.curve_title, 130, what, size=len(glance.labels), threshold=glance.threshold)
        stack.asked.on_change("tags", lambda attr, old, new: self._draw())
        self._root.children = [self._heading, stack.layout(is_served=True), self._grid]
        return stack

    def _draw(self) -> None:
        assert self._stack
        glance, track = self._glance, self._stack.track
        rows = track.rows_between([track.range.start, track.range.end])
        start, stop = max(rows.start - 1 - glance.first, 0), rows.stop + 1 - glance.first
        for line in self._stack.lines:
            values = glance.curve if line.dimension is None else glance.values[:, line.dimension]
            line.show(trace_of(values[start:stop], glance.first + start, BINS))
