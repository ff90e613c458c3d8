"""Figures under a heading, as a Bokeh layout and as a page that opens offline."""

import os
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

from bokeh.embed import file_html
from bokeh.models import Column
from bokeh.resources import INLINE

from dmp.errors import InputError
from dmp.plot import colors
from dmp.plot.style import text

PAGE = """{% block postamble %}
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<style>
  html, body { height: auto; }
  body { max-width: 1400px; margin: 0 auto; padding: 0 min(24px, 1.5vw) 24px 0; box-sizing: border-box; }
</style>
{% endblock %}"""
HEADING_MARGIN = 16, 0, 0, 16


def document(title: str, caption: str, parts: Sequence[Any], out: Path | None) -> Column:
    """It is written to `out`, if that is given."""
    layout = Column(
        children=[text(heading(title, caption), margin=HEADING_MARGIN), *parts], sizing_mode="stretch_width"
    )
    # Bokeh's own lists a layout's properties. This shows it in a notebook, with nothing to set up or fetch.
    layout._repr_html_ = lambda: _framed(_html(layout, title))
    if out:
        out.write_text(_html(layout, title), encoding="utf-8", errors="replace")
    return layout


def page_path(path: Any) -> Path | None:
    """The suffix keeps a slip from overwriting a series."""
    if path is None:
        return None
    target = Path(path).expanduser() if isinstance(path, str | os.PathLike) else None
    if target is None or target.suffix.lower() not in (".html", ".htm") or target.is_dir():
        raise InputError(f"A page must be a file whose name ends in .html, not {path}.")
    if not target.parent.is_dir():
        raise InputError(f"There is no folder {target.parent} to write the page in.")
    return target


def _html(layout: Column, title: str) -> str:
    html: str = file_html(layout, INLINE, title, template=PAGE)
    return html


def _framed(document: str) -> str:
    return f'<iframe srcdoc="{escape(document)}" style="width: 100%; height: 720px; border: 0"></iframe>'


def heading(title: str, caption: str) -> str:
    return (
        f'<div style="font-size: 20px; font-weight: 600">{escape(title)}</div>'
        f'<div style="color: {colors.MUTED}">{escape(caption)}</div>'
    )
