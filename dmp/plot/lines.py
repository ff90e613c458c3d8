"""The panels of every page: lines on one axis, with stretches marked on them.

Python gives each line its points. lines.js then does all that depends on the zoom, in the browser.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from bokeh.events import MouseMove, Tap
from bokeh.layouts import gridplot
from bokeh.models import (
    Column,
    ColumnDataSource,
    CrosshairTool,
    CustomJS,
    HoverTool,
    Range1d,
    Span,
)
from bokeh.plotting import figure

from dmp.model.members import Members
from dmp.plot import colors
from dmp.plot.extremes import Floats, Trace
from dmp.plot.style import BORDER, retitle, text
from dmp.plot.timeline import Timeline
from dmp.plot.track import Flag, Track

MAX_MEMBERS_SHOWN, MAX_NAMES = 40, 64
# A line draws the least and the greatest point of so many bins: a few to a pixel.
BINS = 2**11
# Pixels above the top line, for three rows of names.
NAME_ROOM = 39
_TEXT = {"text_font": {"value": colors.FONT}, "text_font_size": "11px"}


@cache
def script(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _source(*columns: str) -> ColumnDataSource:
    """What the browser does to it stays there."""
    return ColumnDataSource({name: [] for name in columns}, syncable=False)


class Line:
    """A panel of `what` values. Flags are painted on that of a `dimension`, and dot that of a `size`."""

    def __init__(
        self,
        track: Track,
        title: str,
        height: int,
        what: str,
        *,
        dimension: int | None = None,
        size: int | None = None,
        threshold: float | None = None,
    ) -> None:
        self.dimension, self.size, self._track = dimension, size, track
        self.plot = plot = track.panel(title, height, y_range=Range1d(syncable=False))
        self.shown, self.detail = _source("x", "y", "row"), _source("dx", "y", "step")
        self._flags, self._dots = _source("x0", "x1", "color"), _source("x", "y", "color")
        painted, lone = _source("xs", "ys", "color"), _source("x", "y")
        color = colors.SERIES if what == "value" else colors.PROFILE
        # Its outline keeps a window in sight where it is narrower than a pixel.
        plot.vstrip(
            "x0", "x1", color="color", fill_alpha=0.12, line_alpha=0.2, source=self._flags, name="marked"
        )
        line = plot.line("x", "y", source=self.shown, color=color, line_join="round", name=what)
        plot.scatter("x", "y", size=3, color=color, source=lone)
        plot.multi_line("xs", "ys", color="color", line_width=1.5, line_join="round", source=painted)
        plot.scatter("x", "y", size=9, fill_color="color", line_color="white", source=self._dots, name="dots")
        if threshold is not None:
            plot.hspan([threshold], line_color=colors.DISCORD, line_dash="dashed", name="threshold")
        has_dates, has_times = track.timeline.has_dates, track.timeline.label != "row"
        time = [("time", "@x{%F %T.%3N}" if has_dates else "@x{%.15g}")]
        plot.add_tools(
            HoverTool(
                renderers=[line],
                mode="vline",
                tooltips=[*time * has_times, ("row", "@row{0,0}"), (what, "@y{%.7g}")],
                formatters={"@x": "datetime" if has_dates else "printf", "@y": "printf"},
                limit=1,
                visible=False,
            )
        )
        self.parts = {
            "plot": plot,
            "shown": self.shown,
            "detail": self.detail,
            "flags": self._flags,
            "painted": painted if what == "value" else None,
            "lone": lone,
            "reach": [] if threshold is None else [0, threshold],
        }

    def show(self, trace: Trace, timeline: Timeline | None = None, members: Members | None = None) -> None:
        """A long trace goes to the browser whole, which draws as much of it as suits the zoom."""
        timeline = timeline or self._track.timeline
        self.shown.data = points_of(trace.thinned(BINS), timeline, members)
        if len(trace.at) > 2 * BINS:
            self.detail.data = encoded(points_of(trace, timeline, members))

    def mark(self, flags: Sequence[Flag], timeline: Timeline) -> None:
        own = [
            flag
            for flag in flags
            if self.dimension is None or flag.dimensions is None or self.dimension in flag.dimensions
        ]
        # Those with names are painted last, and so on top.
        own.sort(key=lambda flag: bool(flag.name))
        self._flags.data = {
            "x0": timeline.x([flag.row for flag in own]),
            "x1": timeline.x([flag.stop - 1 for flag in own]),
            "color": [flag.color for flag in own],
        }
        dots = [(flag, flag.dot[1]) for flag in flags if flag.dot and flag.dot[0] == self.size]
        self._dots.data = {
            "x": timeline.x([flag.row for flag, _ in dots]),
            "y": [distance for _, distance in dots],
            "color": [flag.color for flag, _ in dots],
        }

    def retitle(self, title: str) -> None:
        retitle(self.plot, title)


def points_of(trace: Trace, timeline: Timeline, members: Members | None) -> dict[str, Floats]:
    """With a break at each gap in time and between members: the point before it again, as NaN."""
    breaks = timeline.gaps(trace.at)
    if members and len(members) < len(trace.at) / 8:
        breaks = np.union1d(breaks, 1 + np.flatnonzero(np.diff(members.of(trace.at))))
    at = np.insert(trace.at, breaks, trace.at[breaks - 1])
    return {"x": timeline.x(at), "y": np.insert(trace.value, breaks, np.nan), "row": at.astype(float)}


def encoded(points: dict[str, Floats]) -> dict[str, Any]:
    """By their differences, even rows and times compress to almost nothing."""
    return {
        "dx": np.diff(points["x"], prepend=0),
        "y": points["y"],
        "step": np.diff(points["row"], prepend=0),
    }


class Stack:
    """Lines and other panels, one above another, with one toolbar and one cursor.

    Where a zoom is closer than the points that the browser has, a notice says so and gives the `advice`.
    The browser sets the `tags` of `asked` to the ends of each new view, and those of `clicked` to a click.
    """

    def __init__(self, track: Track, advice: str = "") -> None:
        self.track, self.lines, self.plots = track, list[Line](), list[figure]()
        self.asked, self.clicked = Range1d(), Range1d()
        self._advice = advice
        self._flags = _source("x", "x0", "x1", "start", "end", "row", "text", "color")
        # Bokeh's text fails if its length changes as it is being laid out, so unused places stay blank.
        blank = {"x": np.nan, "y": 0, "text": "", "color": colors.INK}
        self._names = ColumnDataSource(
            {key: [each] * MAX_NAMES for key, each in blank.items()}, syncable=False
        )
        self._members = _source("x", "name")

    def add_line(self, title: str, height: int, what: str, **options: Any) -> Line:
        self.lines.append(line := Line(self.track, title, height, what, **options))
        self.plots.append(line.plot)
        return line

    def mark(self, flags: Sequence[Flag], timeline: Timeline | None = None) -> None:
        track, timeline = self.track, timeline or self.track.timeline
        flags = [flag for flag in flags if flag.stop > track.span.start and flag.row < track.span.stop]
        for line in self.lines:
            line.mark(flags, timeline)
        rows = np.array([(flag.row, flag.stop - 1, *track.surroundings(flag)) for flag in flags]).reshape(
            -1, 4
        )
        x0, x1, start, end = timeline.x(rows.T)
        self._flags.data = {
            "x": (x0 + x1) / 2,
            "x0": x0,
            "x1": x1,
            "start": start,
            "end": end,
            "row": rows[:, 0].astype(float),
            "text": [flag.name for flag in flags],
            "color": [flag.color for flag in flags],
        }

    def part_members(self, members: Members | None, rows: range, timeline: Timeline | None = None) -> None:
        """A line where each begins, and its name, unless they are too many to read."""
        first, last = members.of([rows[0], rows[-1]]) if members else (0, 0)
        shown = range(first, last + 1) if members and last - first < MAX_MEMBERS_SHOWN else ()
        starts = [max(members.bounds[at], rows.start) for at in shown if members]
        names = [str(members.names[at]) for at in shown if members]
        self._members.data = {"x": (timeline or self.track.timeline).x(starts), "name": names}

    def layout(self, *, is_served: bool = False) -> Column:
        """Once all panels are there. If it `is_served`, its lines are given new points as it runs."""
        track, plots, cursor = self.track, self.plots, Span(dimension="height", line_color=colors.FAINT)
        last_line = self.lines[-1].plot if self.lines else None
        for plot in plots:
            plot.add_tools(CrosshairTool(overlay=cursor, visible=False))
            plot.xaxis.visible = plot in (last_line, plots[-1])
        for line in self.lines:
            line.plot.vspan("x", line_color=colors.FAINT, line_dash="dotted", source=self._members)
        if last_line:
            last_line.min_border_bottom = 34
            self._add_names(self.lines[0].plot)
        track.name_axis(plots[-1])
        notice = text(margin=(0, 0, 0, BORDER), min_height=18, name="notice", syncable=False)
        self._follow(notice, is_served)
        panels = gridplot(
            [[plot] for plot in plots], sizing_mode="stretch_width", toolbar_options={"logo": None}
        )
        return Column(panels, notice, sizing_mode="stretch_width")

    def _add_names(self, plot: figure) -> None:
        plot.frame_height += NAME_ROOM
        plot.extra_y_ranges = {"pixels": Range1d(plot.frame_height, 0, syncable=False)}
        look = {"y_range_name": "pixels", **_TEXT}
        names = {"text_font_style": "bold", "text_align": "center", "text_baseline": "top"}
        plot.text("x", "y", "text", text_color="color", source=self._names, name="names", **names | look)
        members = {"text_color": colors.MUTED, "x_offset": 3, "name": "members"}
        plot.text("x", plot.frame_height, "name", source=self._members, **members | look)
        self._flags.name = "flags"

    def _follow(self, notice: Any, is_served: bool) -> None:
        view = self.track.range
        shared = {"view": view, "flags": self._flags, "isServed": is_served}
        drawn = {"lines": [line.parts for line in self.lines], "names": self._names, "room": NAME_ROOM}
        told = {"notice": notice, "advice": self._advice, "ink": colors.DISCORD, "asked": self.asked}
        redraw = CustomJS(args=shared | drawn | told, code=script("lines.js"))
        for end in ("start", "end"):
            view.js_on_change(end, redraw)
        self.plots[0].js_on_change("inner_width", redraw)
        for source in [self._flags, *(line.shown for line in self.lines)] if is_served else ():
            source.js_on_change("data", redraw)
        point = CustomJS(args=shared | {"clicked": self.clicked}, code=script("pointer.js"))
        for line in self.lines:
            line.plot.js_on_event(MouseMove, point)
            line.plot.js_on_event(Tap, point)
