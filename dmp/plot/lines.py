"""The series and its profile on linked axes, with motifs and discords marked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from bokeh.layouts import gridplot
from bokeh.models import (
    ColumnDataSource,
    CrosshairTool,
    CustomJSTickFormatter,
    DatetimeTickFormatter,
    HoverTool,
    PlainText,
    Range1d,
    Span,
)
from bokeh.plotting import figure

from dmp.model.members import Members
from dmp.plot import colors
from dmp.plot.extremes import Floats, Trace
from dmp.plot.style import panel
from dmp.plot.timeline import Timeline

MAX_MEMBERS_SHOWN = 40


class Flag(NamedTuple):
    """A marked window. `dot` is the subspace size whose profile shows it, and that profile's value.

    `length` is that of a marked stretch, which is no window.
    """

    name: str
    row: int
    color: str
    dot: tuple[int, float] | None = None
    length: int = 0

    @property
    def stop(self) -> int:
        return self.row + self.length


class Track:
    """The horizontal axis that the panels of one input share."""

    def __init__(self, timeline: Timeline, span: range, window: int, flags: Sequence[Flag]) -> None:
        self.timeline, self.span, self._window = timeline, span, window
        self.flags = [flag._replace(length=flag.length or window) for flag in flags if flag.row in span]
        ends = tuple(timeline.x([span[0], span[-1]]))
        self.range = Range1d(*ends, bounds=ends)

    @property
    def axis_type(self) -> str:
        return "datetime" if self.timeline.has_dates else "linear"

    def with_flags(self, flags: Sequence[Flag]) -> "Track":
        """On the same axis."""
        track = Track(self.timeline, self.span, self._window, flags)
        track.range = self.range
        return track

    def panel(self, title: str, height: int, **options: Any) -> figure:
        tools = {"tools": "xbox_zoom,xpan,xwheel_zoom,reset", "active_drag": "xbox_zoom"}
        plot = panel(title, height, x_range=self.range, x_axis_type=self.axis_type, **tools | options)
        self.format(plot.xaxis)
        return plot

    def format(self, axis: Any) -> None:
        if self.timeline.has_dates:
            day = "%Y-%m-%d"
            axis.formatter = DatetimeTickFormatter(
                **dict.fromkeys(("microseconds", "milliseconds"), "%T.%3N"),
                **dict.fromkeys(("seconds", "minsec"), "%T"),
                **dict.fromkeys(("minutes", "hourmin", "hours"), "%H:%M"),
                days=day,
                months="%b %Y",
                context=DatetimeTickFormatter(
                    **dict.fromkeys(("microseconds", "milliseconds", "seconds", "minsec"), day),
                    **dict.fromkeys(("minutes", "hourmin", "hours"), day),
                    **dict.fromkeys(("days", "months", "years"), ""),
                ),
                context_which="all",
                hide_repeats=True,
            )
        else:
            digits = "return tick.toLocaleString('en', {maximumSignificantDigits: 15})"
            axis.formatter = CustomJSTickFormatter(code=digits)

    def name_axis(self, plot: figure) -> None:
        if self.timeline.label != "time" or not self.timeline.has_dates:
            plot.xaxis.axis_label = PlainText(self.timeline.label)

    def around(self, row: int) -> tuple[float, float]:
        """The view of a window and its surroundings."""
        first, last = self.timeline.x([row - 2 * self._window, row + 3 * self._window])
        return float(first), float(last)

    def series(self, title: str, trace: Trace, height: int) -> figure:
        plot = self._line(title, trace, height, colors.SERIES, "value")
        # Each point is drawn again at most once, however many windows hold it.
        inks = np.full(len(trace.at), "", object)
        for flag in sorted(self.flags, key=lambda flag: bool(flag.name)):
            inks[slice(*np.searchsorted(trace.at, [flag.row, flag.stop]))] = flag.color
        runs = np.split(np.arange(len(inks)), np.flatnonzero(inks[1:] != inks[:-1]) + 1)
        runs = [run for run in runs if inks[run[0]]]
        plot.multi_line(
            [self.timeline.x(trace.at[run]) for run in runs],
            [trace.value[run] for run in runs],
            color=[inks[run[0]] for run in runs],
            line_width=1.5,
            line_join="round",
        )
        return plot

    def profile(self, title: str, trace: Trace, height: int, size: int) -> figure:
        plot = self._line(title, trace, height, colors.PROFILE, "distance")
        dots = [(flag, flag.dot[1]) for flag in self.flags if flag.dot and flag.dot[0] == size]
        x, color = self.timeline.x([flag.row for flag, _ in dots]), [flag.color for flag, _ in dots]
        plot.scatter(x, [distance for _, distance in dots], size=9, fill_color=color, line_color="white")
        return plot

    def score(self, title: str, trace: Trace, height: int, threshold: float) -> figure:
        plot = self._line(title, trace, height, colors.PROFILE, "score")
        plot.y_range.update(start=0, end=max(plot.y_range.end, 1.1 * threshold))
        plot.hspan([threshold], line_color=colors.DISCORD, line_dash="dashed", name="threshold")
        return plot

    def name_flags(self, plot: figure) -> None:
        """Above the top panel, in lines that alternate so that close neighbours stay legible."""
        flags = sorted((flag for flag in self.flags if flag.name), key=lambda flag: flag.row)
        x = self.timeline.x([(flag.row + flag.stop) / 2 for flag in flags])
        crowded, ends = (self.range.end - self.range.start) / 40, [-np.inf] * 3
        levels = []
        for place in x:
            level = next((k for k, end in enumerate(ends) if place - end > crowded), int(np.argmin(ends)))
            levels.append(level)
            ends[level] = place
        room = 13 * (max(levels, default=-1) + 1)
        plot.y_range.end += (plot.y_range.end - plot.y_range.start) * room / plot.frame_height
        plot.frame_height += room
        plot.extra_y_ranges = {"flags": Range1d(plot.frame_height, 0)}
        plot.text(
            x,
            [13 * level + 2 for level in levels],
            text=[flag.name for flag in flags],
            text_color=[flag.color for flag in flags],
            text_font={"value": colors.FONT},
            text_font_size="11px",
            text_font_style="bold",
            text_align="center",
            text_baseline="top",
            name="flags",
            y_range_name="flags",
        )

    def part_members(self, plots: Sequence[figure], members: Members) -> None:
        """A line where each begins, and its name, unless they are too many to read."""
        first, last = members.of([self.span[0], self.span[-1]])
        if last - first >= MAX_MEMBERS_SHOWN:
            return
        x = self.timeline.x(members.bounds[first : last + 1])
        for plot in plots:
            plot.vspan(x[1:], line_color=colors.FAINT, line_dash="dotted")
        look = {"text_font": {"value": colors.FONT}, "text_font_size": "10px", "text_color": colors.MUTED}
        names = [str(name) for name in members.names[first : last + 1]]
        plots[0].text(x, [plots[0].y_range.start] * len(x), text=names, x_offset=3, name="members", **look)

    def _line(self, title: str, trace: Trace, height: int, color: str, what: str) -> figure:
        plot = self.panel(title, height, y_range=_extent(trace.value))
        self._shade(plot)
        points = {"x": self.timeline.x(trace.at), "y": trace.value, "row": trace.at.astype(float)}
        line = plot.line("x", "y", source=ColumnDataSource(points), color=color, line_join="round", name=what)
        # A line shows nothing of a point between two gaps.
        gaps = np.pad(np.isnan(trace.value), 1, constant_values=True)
        alone = gaps[:-2] & ~gaps[1:-1] & gaps[2:]
        if alone.any():
            plot.scatter(points["x"][alone], trace.value[alone], size=3, color=color)
        time = [("time", "@x{%F %T.%3N}" if self.timeline.has_dates else "@x{%.15g}")]
        plot.add_tools(
            HoverTool(
                renderers=[line],
                mode="vline",
                tooltips=[*time * (self.timeline.label != "row"), ("row", "@row{0,0}"), (what, "@y{%.8g}")],
                formatters={"@x": "datetime" if self.timeline.has_dates else "printf", "@y": "printf"},
                limit=1,
                visible=False,
            )
        )
        return plot

    def _shade(self, plot: figure) -> None:
        """The metadata keeps a window in sight where it is narrower than a pixel."""
        rows = np.array([flag.row for flag in self.flags])
        plot.vstrip(
            x0=self.timeline.x(rows),
            x1=self.timeline.x([flag.stop - 1 for flag in self.flags]),
            color=[flag.color for flag in self.flags],
            fill_alpha=0.12,
            line_alpha=0.2,
        )


def linked(plots: list[figure], track: Track) -> Any:
    """One toolbar and one cursor for them all."""
    last_line = next((plot for plot in reversed(plots) if plot.select(name="distance")), None)
    cursor = Span(dimension="height", line_color=colors.FAINT)
    for plot in plots:
        plot.add_tools(CrosshairTool(overlay=cursor, visible=False))
    for plot in plots[:-1]:
        plot.xaxis.visible = plot is last_line
    if last_line:
        last_line.min_border_bottom = 34
    track.name_axis(plots[-1])
    return gridplot([[plot] for plot in plots], sizing_mode="stretch_width", toolbar_options={"logo": None})


def _extent(values: Floats) -> tuple[float, float]:
    known = values[np.isfinite(values)]
    low, high = (known.min(), known.max()) if len(known) else (0, 1)
    margin = 0.06 * (high - low or abs(high) or 1)
    return float(low - margin), float(high + margin)
