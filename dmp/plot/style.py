"""Figures and text that look alike on every page, and that show users' words only as text.

Bokeh reads `$$...$$` in a plain string as mathematics, and `@name` in a tooltip as a field. So a name goes
through `panel`, `caption` or an escaped `text`, and never into a tooltip's template.
"""

from typing import Any

from bokeh.models import ColorBar, CustomJSTickFormatter, Div, LinearColorMapper, PlainText, Title
from bokeh.plotting import figure

from dmp.plot.colors import FONT, INK, MUTED, RULE

# Wide enough for any tick label, so that the frames of stacked panels line up.
BORDER = 76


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


def caption(plot: figure, title: str, *notes: str, color: str = INK) -> None:
    """A title above a figure, with lines of small print under it."""
    plot.title = Title(
        text=PlainText(title), text_font=FONT, text_font_size="13px", text_color=color, standoff=3
    )
    look = {"text_font": FONT, "text_font_size": "11px", "text_font_style": "normal", "text_color": MUTED}
    for note in reversed(notes):
        plot.add_layout(Title(text=PlainText(note), standoff=3, **look), "above")


def text(markup: str = "", **options: Any) -> Div:
    """HTML, in which the caller has escaped users' words."""
    styles = {"font-family": FONT, "color": INK, "display": "block"}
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
