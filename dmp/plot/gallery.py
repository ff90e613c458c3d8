"""A small figure for each motif and discord, with its windows laid over one another."""

from collections.abc import Sequence

import numpy as np
from bokeh.events import Tap
from bokeh.models import CustomJS, Range1d, Row
from bokeh.plotting import figure

from dmp.kernels.rules import Floats
from dmp.plot import colors
from dmp.plot.extremes import Extremes
from dmp.plot.lines import Track
from dmp.plot.style import BORDER, caption, panel
from dmp.plot.subject import Mark, Subject
from dmp.plot.timeline import when

# About the width of a figure in pixels, and the bins of all the motifs, or discords, of a page.
BINS_PER_LINE, BINS_PER_GALLERY = 384, 2**14
MAX_DIMENSIONS = 3


def motifs(subject: Subject, marks: Sequence[Mark], track: Track) -> Row:
    plots = []
    for rank, mark in enumerate(marks):
        color, count = colors.of_motif(rank), len(mark.rows)
        looks = [(color, 1.8, 1.0), (color, 1.4, 0.6)] + [(color, 1.0, 0.3)] * (count - 2)
        title = f"M{rank + 1}  Motif, {count} windows, distance {mark.distance:.3g}"
        plots.append(_overlay(subject, mark, title, looks, _bins(marks), track))
    return _grid(plots)


def discords(subject: Subject, marks: Sequence[Mark], track: Track) -> Row:
    """Each beside its nearest neighbour, in grey."""
    looks, bins = [(colors.DISCORD, 1.6, 1.0), (colors.FAINT, 1.2, 1.0)], _bins(marks)
    return _grid(
        [
            _overlay(subject, mark, f"D{rank + 1}  Discord, distance {mark.distance:.3g}", looks, bins, track)
            for rank, mark in enumerate(marks)
        ]
    )


def _overlay(
    subject: Subject,
    mark: Mark,
    title: str,
    looks: Sequence[tuple[str, float, float]],
    bins: int,
    track: Track,
) -> figure:
    """`looks` holds the colour, width and opacity of each window. Dimensions lie one above another."""
    places, dimensions = subject.placed(mark), list(mark.dimensions[:MAX_DIMENSIONS]) or [0]
    window = subject.rules.window
    traces = []
    for name, row in places:
        values = subject.window(name, row)[:, dimensions]
        traces.append(Extremes(range(window), bins, len(dimensions)))
        traces[-1].add(0, _normalised(values) if subject.rules.normalize else values)

    lanes = len(dimensions)
    plot = panel(None, 70 + 45 * lanes, x_range=(0, window - 1), y_range=Range1d(lanes, 0), min_border_left=8)
    plot.yaxis.visible = plot.ygrid.visible = False
    plot.update(background_fill_color="#f8fafb", min_border_bottom=30)
    for lane, dimension in enumerate(dimensions):
        lines = [extremes.trace(lane) for extremes in traces]
        values = np.concatenate([line.value for line in lines])
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        margin = 0.2 if subject.dimensions > 1 else 0.06
        heights = [(line.value - low) / (high - low or 1) for line in lines]
        color, width, alpha = (list(reversed(part)) for part in zip(*looks, strict=True))
        plot.multi_line(
            [line.at.astype(np.float32) for line in reversed(lines)],
            [(lane + 0.94 - (0.94 - margin) * height).astype(np.float32) for height in reversed(heights)],
            color=color,
            line_width=width,
            alpha=alpha,
            line_join="round",
            name="windows",
        )
        if subject.dimensions > 1:
            label = [subject.label("series", dimension)]
            look = {"text_font_size": "10px", "text_color": colors.MUTED, "text_baseline": "top"}
            plot.text(
                [0], [lane], text=label, text_font={"value": colors.FONT}, x_offset=4, y_offset=2, **look
            )

    nearest = "against" if places[1][0] == "against" else "nearest"
    caption(
        plot, title, when(subject, *places[0]), f"{nearest}: {when(subject, *places[1])}", color=looks[0][0]
    )
    if mark.rows[0] in track.span:
        start, end = track.around(mark.rows[0])
        zoom = "view.setv({start, end}); window.scrollTo({top: 0, behavior: 'smooth'})"
        plot.js_on_event(Tap, CustomJS(args={"view": track.range, "start": start, "end": end}, code=zoom))
    return plot


def _normalised(window: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        centred = window - window[0]
        centred -= centred.mean(axis=0)
        deviation = centred.std(axis=0)
        return np.asarray(centred / np.where(deviation > 0, deviation, 1))


def _bins(marks: Sequence[Mark]) -> int:
    lines = sum(len(mark.rows) * len(mark.dimensions[:MAX_DIMENSIONS]) for mark in marks)
    return min(BINS_PER_LINE, max(BINS_PER_GALLERY // max(lines, 1), 1))


def _grid(plots: Sequence[figure]) -> Row:
    """As many across as there is room for."""
    styles = {"display": "grid", "grid-template-columns": "repeat(auto-fit, minmax(280px, 1fr))"}
    return Row(
        children=list(plots), styles=styles, sizing_mode="stretch_width", margin=(14, 0, 0, BORDER - 8)
    )
