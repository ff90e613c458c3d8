"""The page of anomalies, regimes or matches: the series, its scores, and a close look at each."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from bokeh.layouts import grid
from bokeh.models import Column
from bokeh.plotting import figure

from dmp.kernels.rules import Floats
from dmp.plot import colors
from dmp.plot.document import document, page_path
from dmp.plot.extremes import Extremes, Trace
from dmp.plot.lines import Flag, Track, linked
from dmp.plot.style import caption
from dmp.plot.subject import Subject
from dmp.plot.timeline import Timeline, when

BINS, CLOSE_BINS = 2**13, 2**10
MAX_LANES, MAX_NAMED, MAX_CLOSE, MAX_MARKED = 4, 20, 10, 500


class Marked(NamedTuple):
    """A stretch, with the `sensors` that are to blame for it. A regime has none, and is marked on all."""

    name: str
    start: int
    stop: int
    words: str
    sensors: tuple[int, ...]
    color: str = colors.DISCORD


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
    values = subject.points("series", span)
    # The worst sensor of each comes before the second of any.
    blamed = [
        sensor
        for _, sensor in sorted(
            ((rank, order), sensor)
            for order, mark in enumerate(marks)
            for rank, sensor in enumerate(mark.sensors)
        )
    ]
    lanes = list(dict.fromkeys([*blamed, *range(subject.dimensions)]))[:MAX_LANES]
    if len(lanes) < subject.dimensions:
        words += (
            f" {len(lanes)} of the {subject.dimensions} sensors are drawn"
            + ", those to blame first" * bool(blamed)
            + "."
        )
    traces = [_trace(each, span, BINS) for each in (*(values[:, at] for at in lanes), *(scores or ())[:1])]
    flags = [_flag(mark, rank) for rank, mark in enumerate(marks)]
    track = _track(subject, span, traces, flags)
    stack = []
    for sensor, trace in zip(lanes, traces, strict=False):
        own = [
            flag
            for flag, mark in zip(flags, marks, strict=True)
            if sensor in mark.sensors or not mark.sensors
        ]
        stack.append(
            track.with_flags(own).series(subject.label("series", sensor), trace, max(220 // len(lanes), 80))
        )
    if scores:
        stack.append(track.score(f"Score, and the threshold of {scores[1]:g}", traces[-1], 150, scores[1]))
    if under:
        stack.append(under(track))
    track.name_flags(stack[0])
    if members := subject.layout.series.members:
        track.part_members(stack, members)
    close = [
        _close_look(subject, values, mark, flag)
        for mark, flag in zip(marks[:MAX_CLOSE], flags, strict=False)
        if mark.sensors
    ]
    cards = [grid(close, ncols=2, sizing_mode="stretch_width")] if close else []
    return document(str(title), words, [linked(stack, track), *cards], path)


def _flag(mark: Marked, rank: int) -> Flag:
    color = mark.color if mark.sensors else colors.of_motif(rank)
    return Flag(mark.name if rank < MAX_NAMED else "", mark.start, color, length=mark.stop - mark.start)


def _trace(values: Floats, span: range, bins: int) -> Trace:
    extremes = Extremes(span, bins)
    extremes.add(0, values[:, None])
    return extremes.trace()


def _track(subject: Subject, span: range, traces: Sequence[Trace], flags: Sequence[Flag]) -> Track:
    at = np.unique(np.concatenate([[span[0], span[-1]], *(trace.at for trace in traces)]))
    return Track(Timeline(subject, "series", at), span, subject.rules.window, flags)


def _close_look(subject: Subject, values: Floats, mark: Marked, flag: Flag) -> figure:
    """The sensor that is most to blame, with enough on each side to show what is usual."""
    margin = max(3 * flag.length, 10 * subject.rules.window)
    span = range(max(mark.start - margin, 0), min(mark.stop + margin, len(values)))
    trace = _trace(values[:, mark.sensors[0]], span, CLOSE_BINS)
    plot = _track(subject, span, [trace], [flag]).series("", trace, 110)
    names = [subject.label("series", sensor) for sensor in mark.sensors]
    others = f"; also {', '.join(names[1:4])}{', ...' * (len(names) > 4)}" if names[1:] else ""
    caption(
        plot,
        f"{mark.name}: {names[0]}",
        f"{when(subject, 'series', mark.start)}; {mark.words}{others}",
        color=flag.color,
    )
    plot.name = "anomaly"
    return plot
