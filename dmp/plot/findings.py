"""The page of anomalies, regimes or matches: the series, its scores, and a close look at each."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from bokeh.models import Column
from bokeh.plotting import figure

from dmp.kernels.rules import Floats
from dmp.plot import colors, gallery
from dmp.plot.detail import MAX_VALUES, hold_wholes
from dmp.plot.document import document, page_path
from dmp.plot.extremes import Trace, trace_of
from dmp.plot.lines import Stack, points_of
from dmp.plot.page import telling_columns
from dmp.plot.subject import Subject
from dmp.plot.timeline import Timeline, when
from dmp.plot.track import Flag, Track

BINS, CLOSE_BINS = 2**13, 2**10
MAX_LANES, MAX_NAMED, MAX_CLOSE, MAX_MARKED = 4, 20, 10, 500
ADVICE = "For all of them, draw a shorter series."


class Marked(NamedTuple):
    """A stretch, with the `sensors` that are to blame for it. A regime has none, and is marked on all."""

    name: str
    start: int
    stop: int
    words: str
    sensors: tuple[int, ...]
    color: str = colors.DISCORD

    def flag(self, rank: int) -> Flag:
        color = self.color if self.sensors else colors.of_motif(rank)
        name = self.name if rank < MAX_NAMED else ""
        return Flag(name, self.start, self.stop - self.start, color, self.sensors or None)

    def surroundings(self, window: int, span: range) -> range:
        """Enough on each side to show what is usual."""
        margin = max(3 * (self.stop - self.start), 10 * window)
        return range(max(self.start - margin, span.start), min(self.stop + margin, span.stop))

    def card(self, trace: Trace, timeline: Timeline, labels: Sequence[str], place: str) -> Column:
        """`trace` is of the sensor that is most to blame."""
        names = [labels[sensor] for sensor in self.sensors]
        others = f"; also {', '.join(names[1:4])}{', ...' * (len(names) > 4)}" if names[1:] else ""
        notes = [f"{place}; {self.words}{others}"]
        return gallery.close_look(trace, timeline, self.flag(0), f"{self.name}: {names[0]}", notes)


def findings_page(
    subject: Subject,
    scores: tuple[Floats, float] | None,
    marks: Sequence[Marked],
    title: str,
    words: str,
    out: Any,
    under: Callable[[Track], figure] | None = None,
) -> Column:
    """`scores` are a curve and its threshold. `under` draws one more panel on the same axis."""
    path, span, marks = page_path(out), range(subject.layout.series.points), marks[:MAX_MARKED]
    values, members = subject.points("series", span), subject.layout.series.members
    blamed = [mark.sensors for mark in marks if mark.sensors]
    lanes = telling_columns(blamed, subject.dimensions, MAX_LANES)
    if len(lanes) < subject.dimensions:
        words += (
            f" {len(lanes)} of the {subject.dimensions} sensors are drawn"
            + ", those to blame first" * bool(blamed)
            + "."
        )
    curves = [*(values[:, at] for at in lanes), *(scores or ())[:1]]
    keeps_all, window = len(span) * len(curves) <= MAX_VALUES, subject.rules.window
    near = [mark.surroundings(window, span) for mark in marks[:MAX_CLOSE] if mark.sensors]
    traces = [
        Trace.through(trace_of(curve, 0, BINS), *(_trace(curve, each) for each in near)) for curve in curves
    ]
    at = (
        np.arange(len(span))
        if keeps_all
        else np.unique(np.concatenate([[0, span[-1]], *(each.at for each in traces)]))
    )
    stack = Stack(track := Track(Timeline(subject, "series", at), span, window), ADVICE)
    for sensor in lanes:
        stack.add_line(subject.label("series", sensor), max(190 // len(lanes), 80), "value", dimension=sensor)
    if scores:
        stack.add_line(score_title(scores[1]), 150, "score", threshold=scores[1])
    for line, trace in zip(stack.lines, traces, strict=True):
        line.show(trace, members=members)
    if under:
        stack.plots.append(under(track))
    stack.mark([mark.flag(rank) for rank, mark in enumerate(marks)])
    stack.part_members(members, span)
    cards = [
        gallery.leading_to(
            mark.card(
                _trace(values[:, mark.sensors[0]], rows),
                track.timeline,
                subject.labels(),
                when(subject, "series", mark.start),
            ),
            mark.flag(0),
            track,
        )
        for mark, rows in zip([each for each in marks[:MAX_CLOSE] if each.sensors], near, strict=True)
    ]
    parts = [stack.layout(), *([gallery.grid(cards, 440)] if cards else [])]
    if keeps_all:
        wholes = (points_of(trace_of(curve, 0, len(span)), track.timeline, members) for curve in curves)
        hold_wholes(parts, dict(zip(stack.lines, wholes, strict=True)))
    return document(str(title), words, parts, path)


def score_title(threshold: float) -> str:
    return f"Score, and the threshold of {threshold:g}"


def _trace(values: Floats, span: range) -> Trace:
    return trace_of(values[span.start : span.stop], span.start, CLOSE_BINS)
