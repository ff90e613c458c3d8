"""The horizontal axis that panels share, and the stretches that are marked on it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from bokeh.models import CustomJSTickFormatter, DatetimeTickFormatter, PlainText, Range1d
from bokeh.plotting import figure

from dmp.plot.style import panel
from dmp.plot.timeline import Timeline


class Flag(NamedTuple):
    """A marked stretch, which is painted on these `dimensions` or on all.

    `dot` is the subspace size whose profile shows it, and that profile's value.
    """

    name: str
    row: int
    length: int
    color: str
    dimensions: tuple[int, ...] | None = None
    dot: tuple[int, float] | None = None

    @property
    def stop(self) -> int:
        return self.row + self.length


class Track:
    """The axis of the points in `span` of one input."""

    def __init__(self, timeline: Timeline, span: range, window: int) -> None:
        self.window, self.range = window, Range1d(name="view")
        self.cover(timeline, span)
        self.range.update(start=self.ends[0], end=self.ends[1])

    def cover(self, timeline: Timeline, span: range) -> None:
        """The series has grown, or another has taken its place."""
        self.timeline, self.span = timeline, span
        first, last = timeline.x([span.start, max(span.stop - 1, span.start + 1)]).tolist()
        self.ends = first, last
        self.range.update(bounds=self.ends, reset_start=first, reset_end=last)

    @property
    def axis_type(self) -> str:
        return "datetime" if self.timeline.has_dates else "linear"

    def panel(self, title: str, height: int, **options: Any) -> figure:
        tools = {"tools": "xbox_zoom,xpan,xwheel_zoom,reset", "active_drag": "xbox_zoom"}
        plot = panel(title, height, x_range=self.range, x_axis_type=self.axis_type, **tools | options)
        self.format(plot.xaxis)
        return plot

    def format(self, axis: Any) -> None:
        axis.ticker.desired_num_ticks = 5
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

    def surroundings(self, flag: Flag) -> tuple[int, int]:
        """The first and the last point of the view of a stretch."""
        margin = max(2 * self.window, flag.length // 8)
        return max(flag.row - margin, self.span.start), min(flag.stop + margin, self.span.stop - 1)

    def rows_between(self, ends: Sequence[float], timeline: Timeline | None = None) -> range:
        """The points of a view, of which there are at least two."""
        first, last = np.clip(
            [(timeline or self.timeline).row(x) for x in sorted(ends)], self.span.start, self.span[-1]
        )
        return range(max(min(int(first), int(last) - 1), self.span.start), int(last) + 1)
