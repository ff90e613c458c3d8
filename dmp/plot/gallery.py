"""Cards: a small figure for each finding, with its windows overlaid or among its surroundings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from bokeh.events import Tap
from bokeh.models import Column, CustomJS, Range1d, Row
from bokeh.plotting import figure

from dmp.kernels.distance import by_dimension, subspace_means
from dmp.kernels.rules import Floats, Rules
from dmp.plot import colors
from dmp.plot.extremes import Trace, trace_of
from dmp.plot.lines import points_of
from dmp.plot.style import BORDER, captioned, panel, side_by_side
from dmp.plot.timeline import Timeline
from dmp.plot.track import Flag, Track

# About the width of a figure in pixels, and the bins of all the motifs, or discords, of a page.
BINS_PER_LINE, BINS_PER_GALLERY = 384, 2**14
MAX_DIMENSIONS = 3


class Windows(NamedTuple):
    """A window, its neighbour and any more like them, each shaped (point, dimension).

    `dimensions` are those that count, the most telling first. `labels` names all of the series'.
    """

    windows: Sequence[Floats]
    dimensions: Sequence[int]
    labels: Sequence[str]
    rules: Rules

    def distance(self, size: int) -> float:
        """Of the first two, in a subspace of this size."""
        distances = by_dimension(self.windows[0], self.windows[1], self.rules)
        return float(subspace_means(distances[None], self.rules)[0, size - 1])

    def worst_first(self) -> "Windows":
        distances = by_dimension(self.windows[0], self.windows[1], self.rules)
        return self._replace(dimensions=sorted(self.dimensions, key=lambda at: -distances[at]))


def overlay(
    shown: Windows,
    title: str,
    notes: Sequence[str],
    color: str,
    *,
    is_motif: bool,
    bins: int = BINS_PER_LINE,
    most: int = MAX_DIMENSIONS,
) -> Column:
    """Dimensions lie one above another. Unless it `is_motif`, the neighbour is grey."""
    windows, dimensions, labels, rules = shown
    drawn, has_several = list(dimensions[:most]) or [0], len(labels) > 1
    looks = [(color, 1.8, 1.0), (color, 1.4, 0.6) if is_motif else (colors.FAINT, 1.2, 1.0)]
    looks += [(color, 1.0, 0.3)] * (len(windows) - 2)
    inks, widths, alphas = (list(reversed(part)) for part in zip(*looks, strict=True))
    distances = by_dimension(windows[0], windows[1], rules)
    plot = panel(None, 60 + 52 * len(drawn), x_range=(0, rules.window - 1), y_range=Range1d(len(drawn), 0))
    plot.yaxis.visible = plot.ygrid.visible = False
    plot.update(background_fill_color="#f8fafb", min_border_left=8, min_border_top=4, min_border_bottom=24)
    for lane, dimension in enumerate(drawn):
        lines = [trace_of(_comparable(each[:, dimension], rules), 0, bins) for each in reversed(windows)]
        values = np.concatenate([line.value for line in lines])
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        scale = (0.66 if has_several else 0.88) / (high - low or 1)
        plot.multi_line(
            [line.at.astype(np.float32) for line in lines],
            [(lane + 0.94 - scale * (line.value - low)).astype(np.float32) for line in lines],
            color=inks,
            line_width=widths,
            alpha=alphas,
            line_join="round",
            name="windows",
        )
    if has_several:
        words = [f"{labels[at]}: {distances[at]:.3g}" for at in drawn]
        look = {
            "text_font_size": "11px",
            "text_color": colors.MUTED,
            "text_baseline": "top",
            "name": "sensors",
        }
        plot.text(
            [0] * len(drawn),
            list(range(len(drawn))),
            words,
            text_font={"value": colors.FONT},
            x_offset=4,
            y_offset=2,
            **look,
        )
    if left_out := len(dimensions[most:]):
        notes = [*notes, f"{left_out} more that match {'worse' if is_motif else 'better'} are left out."]
    return captioned(plot, title, *notes, color=color)


def close_look(trace: Trace, timeline: Timeline, flag: Flag, title: str, notes: Sequence[str]) -> Column:
    """One sensor around a stretch."""
    track = Track(timeline, range(int(trace.at[0]), int(trace.at[-1]) + 1), flag.length)
    track.range.name = None
    plot = track.panel("", 110, tools="", active_drag=None, name="anomaly")
    plot.xaxis.ticker.desired_num_ticks = 3
    plot.vstrip(
        *([x] for x in timeline.x([flag.row, flag.stop - 1])),
        color=flag.color,
        fill_alpha=0.12,
        line_alpha=0.2,
    )
    inside = (flag.row <= trace.at) & (trace.at < flag.stop)
    for part, look in (
        (trace, {"color": colors.SERIES}),
        (Trace(trace.at[inside], trace.value[inside]), {"color": flag.color, "line_width": 1.5}),
    ):
        points = points_of(part, timeline, None)
        plot.line(points["x"], points["y"], line_join="round", **look)
    return captioned(plot, title, *notes, color=flag.color, margin=BORDER)


def leading_to(card: Column, flag: Flag, track: Track) -> Column:
    """A click on the card goes to its stretch."""
    plot: figure = card.children[-1]
    if flag.row in track.span:
        start, end = track.timeline.x(track.surroundings(flag)).tolist()
        zoom = "view.setv({start, end}); window.scrollTo({top: 0, behavior: 'smooth'})"
        plot.js_on_event(Tap, CustomJS(args={"view": track.range, "start": start, "end": end}, code=zoom))
        plot.styles = {"cursor": "pointer"}
    return card


def bins_for(shown: Sequence[Windows]) -> int:
    lines = sum(len(each.windows) * len(each.dimensions[:MAX_DIMENSIONS]) for each in shown)
    return min(BINS_PER_LINE, max(BINS_PER_GALLERY // max(lines, 1), 1))


def grid(cards: Sequence[Column], least_width: int = 280) -> Row:
    return side_by_side(cards, least_width, margin=(0, 0, 0, 8))


def _comparable(window: Floats, rules: Rules) -> Floats:
    if not rules.normalize:
        return window
    with np.errstate(invalid="ignore"):
        centred = window - window[0]
        centred -= centred.mean()
        return np.asarray(centred / (centred.std() or 1))
