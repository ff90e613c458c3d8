"""Pictures of the whole profile: a heat map of its subspace sizes, its index as arcs, and the matrix."""

from collections.abc import Sequence

import numpy as np
from bokeh.models import Column, FixedTicker, HoverTool, LinearColorMapper, PlainText, Range1d
from bokeh.palettes import Blues256, Inferno256
from bokeh.plotting import figure

from dmp.kernels.rules import Floats, Integers
from dmp.plot import colors
from dmp.plot.digest import Digest
from dmp.plot.pooling import PooledMatrix
from dmp.plot.style import BORDER, captioned, color_bar, panel
from dmp.plot.subject import Mark
from dmp.plot.track import Track

MATRIX_PIXELS = 512


def heat_map(track: Track, digest: Digest) -> figure:
    """The greatest distance in each bin, so that a discord of a few dimensions stands out."""
    bands, heat, timeline = digest.bands, digest.heat, track.timeline
    image = timeline.evenly(heat.high.T, heat.starts, digest.rows.stop, np.fmax, axis=1)
    height, size = int(np.clip(14 * len(bands), 70, 220)), int(bands[-1])
    plot = track.panel("Distance, in each number of dimensions", height, y_range=(0.5, size + 0.5))
    left, right = timeline.x([digest.rows.start, digest.rows.stop])
    scale = scale_for(image, Inferno256, saturated=0)
    drawn = plot.image([image], x=left, y=0.5, dw=right - left, dh=size, color_mapper=scale, name="heat")
    plot.yaxis.ticker = FixedTicker(ticks=np.unique(np.linspace(1, size, 5).round()).tolist())
    plot.yaxis.axis_label = "dimensions"
    plot.add_layout(color_bar(scale, height=7, width=220, location="right"), "below")
    plot.add_tools(distance_hover(drawn))
    return plot


def arcs(track: Track, digest: Digest, motifs: Sequence[Mark]) -> figure:
    """Few arcs pass over a change of regime."""
    plot = track.panel("Arcs to nearest neighbours", 150, y_range=Range1d(0, 1.04))
    plot.yaxis.visible = plot.ygrid.visible = False
    row, neighbor = digest.arcs
    shown = (digest.rows.start <= neighbor) & (neighbor < digest.rows.stop)
    pairs = [
        (mark.rows[:2], colors.of_motif(rank))
        for rank, mark in enumerate(motifs)
        if all(row in digest.rows for row in mark.rows[:2])
    ]
    starts, ends = np.array([pair for pair, _ in pairs], np.int64).reshape(-1, 2).T
    longest = max(abs(np.r_[row[shown] - neighbor[shown], starts - ends]).max(initial=0), 1)

    def draw(row: Integers, neighbor: Integers, **look: object) -> None:
        x0, x1 = track.timeline.x(row), track.timeline.x(neighbor)
        # A cubic curve rises to three quarters of the height of its handles.
        handle = 4 / 3 * np.sqrt(abs(row - neighbor) / longest)
        plot.bezier(x0=x0, y0=0, x1=x1, y1=0, cx0=x0, cy0=handle, cx1=x1, cy1=handle, **look)

    draw(row[shown], neighbor[shown], color=colors.PROFILE, alpha=0.12, name="arcs")
    draw(starts, ends, color=[color for _, color in pairs], line_width=2)
    return plot


def matrix(pool: PooledMatrix, down: Track, across: Track) -> Column:
    image = np.where(np.isfinite(pool.least), pool.least, np.nan)
    image = down.timeline.evenly(image, pool.starts(0), pool.rows.stop, np.fmin, axis=0)
    image = across.timeline.evenly(image, pool.starts(1), pool.columns.stop, np.fmin, axis=1)
    top, bottom = down.timeline.x([pool.rows.start, pool.rows.stop])
    left, right = across.timeline.x([pool.columns.start, pool.columns.stop])
    plot = panel(
        None,
        MATRIX_PIXELS,
        max_width=MATRIX_PIXELS + 160,
        x_range=(left, right),
        y_range=(bottom, top),
        x_axis_type=across.axis_type,
        y_axis_type=down.axis_type,
    )
    among = "all its pairs" if pool.is_exact else "a sample of its pairs, and those of the profile"
    scale = scale_for(image, Blues256, saturated=0.01)
    drawn = plot.image(
        [image], x=left, y=top, dw=right - left, dh=bottom - top, color_mapper=scale, name="matrix"
    )
    across.format(plot.xaxis)
    down.format(plot.yaxis)
    plot.yaxis.ticker.desired_num_ticks = plot.xaxis.ticker.desired_num_ticks = 3
    across.name_axis(plot)
    if across is not down:
        plot.xaxis.axis_label, plot.yaxis.axis_label = PlainText("second series"), PlainText("series")
    plot.add_layout(color_bar(scale, width=9), "right")
    plot.add_tools(distance_hover(drawn))
    return captioned(
        plot, "Distance matrix", f"Each cell has the least distance among {among}.", margin=BORDER
    )


def scale_for(image: Floats, palette: Sequence[str], saturated: float) -> LinearColorMapper:
    """The farthest cells, so large a share of them, all get the last colour."""
    known = image[np.isfinite(image)]
    low, high = np.quantile(known, [0, 1 - saturated]) if len(known) else (0, 1)
    return LinearColorMapper(palette=list(palette), low=low, high=high, nan_color=colors.RULE)


def distance_hover(image: object) -> HoverTool:
    tooltips = [("distance", "@image{%.5g}")]
    return HoverTool(renderers=[image], tooltips=tooltips, formatters={"@image": "printf"}, visible=False)
