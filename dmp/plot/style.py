"""Figures and text that look alike on every page, and that show users' words only as text.

Bokeh reads `$$...$$` in a plain string as mathematics, and `@name` in a tooltip as a field. So a name goes
through these functions or an escaped `text`, and never into a tooltip's template.
"""

from collections.abc import Sequence
from html import escape
from typing import Any

from bokeh.models import (
    ColorBar,
    Column,
    CustomJSTickFormatter,
    Div,
    LinearColorMapper,
    PlainText,
    Row,
    Title,
)
from bokeh.plotting import figure

from dmp.plot.colors import FONT, INK, MUTED, RULE

# Wide enough for any tick label, so that the frames of stacked panels line up.
BORDER = 64


def panel(title: str | None, height: int, /, **options: Any) -> figure:
    """A figure as wide as its place. `options` are those of `bokeh.plotting.figure`."""
    defaults = {
        "tools": "",
        "toolbar_location": None,
        "sizing_mode": "stretch_width",
        "min_border_left": BORDER,
        "min_border_right": 16,
        "min_border_top": 10,
        "outline_line_color": None,
    }
    plot = figure(frame_height=height, **defaults | options)
    if title:
        caption(plot, title)
    plot.grid.grid_line_color = RULE
    for axis in plot.axis:
        axis.update(
            axis_line_color=None,
            major_tick_line_color=None,
            minor_tick_line_color=None,
            major_tick_out=0,
            major_label_text_color=MUTED,
            major_label_text_font=FONT,
            axis_label_text_color=MUTED,
            axis_label_text_font=FONT,
            axis_label_text_font_size="11px",
            axis_label_text_font_style="normal",
        )
    plot.yaxis.ticker.desired_num_ticks = max(height // 35, 3)
    return plot


def caption(plot: figure, title: str) -> None:
    """A short title above a figure. A canvas clips its text, so longer words go in `text`."""
    plot.title = Title(
        text=PlainText(title), text_font=FONT, text_font_size="13px", text_color=INK, standoff=3
    )


def retitle(plot: figure, title: str) -> None:
    """A browser draws again only for a new text, and not for a change within one."""
    if plot.title.text.text != title:
        plot.title.text = PlainText(title)


def captioned(plot: Any, title: str, *notes: str, color: str = INK, margin: int = 8) -> Column:
    """A figure under a title and lines of small print, which wrap."""
    lines = "".join(f'<div style="font-size: 11px; color: {MUTED}">{escape(note)}</div>' for note in notes)
    heading = f'<div style="font-size: 13px; font-weight: 600; color: {color}">{escape(title)}</div>{lines}'
    words = text(heading, margin=(10, 0, 0, margin), name="caption")
    return Column(words, plot, sizing_mode="stretch_width", styles={"min-width": "0"})


def side_by_side(parts: Sequence[Any], least_width: int, **options: Any) -> Row:
    """As many across as there is room for, so that on a narrow page they stack."""
    columns = f"repeat(auto-fit, minmax(min({least_width}px, 100%), 1fr))"
    styles = {"display": "grid", "grid-template-columns": columns, "align-items": "end"}
    return Row(children=list(parts), styles=styles, sizing_mode="stretch_width", **options)


def text(markup: str = "", **options: Any) -> Div:
    """HTML, in which the caller has escaped users' words."""
    styles = {"font-family": FONT, "color": INK, "display": "block", "overflow-wrap": "anywhere"}
    full_width = [".bk-clearfix { width: 100%; }"]
    return Div(
        text=markup,
        disable_math=True,
        sizing_mode="stretch_width",
        styles=styles,
        stylesheets=full_width,
        **options,
    )


def compact_ticks() -> CustomJSTickFormatter:
    """As `cards.compact` writes numbers."""
    options = "{notation: 'compact', maximumSignificantDigits: 3}"
    return CustomJSTickFormatter(code=f"return tick.toLocaleString('en', {options})")


def color_bar(colors: LinearColorMapper, **options: Any) -> ColorBar:
    return ColorBar(
        color_mapper=colors,
        major_label_text_color=MUTED,
        major_label_text_font=FONT,
        major_tick_line_color=None,
        padding=8,
        **options,
    )
