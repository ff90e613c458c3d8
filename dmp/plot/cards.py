"""Summaries in plain HTML, which need no script, for notebooks and for the headings of pages."""

from collections.abc import Mapping
from html import escape

from dmp.plot import colors


def card(title: str, facts: Mapping[str, str], *, caption: str = "", fraction: float | None = None) -> str:
    """A title, a bar if there is a fraction, and a line of named figures. Its ink is that of its page."""
    figures = "".join(
        f'<div><div style="opacity: 0.65; font-size: 11px">{escape(name)}</div>'
        f'<div style="font-size: 15px; font-variant-numeric: tabular-nums">{escape(value)}</div></div>'
        for name, value in facts.items()
    )
    # The classes keep a notebook's MathJax off users' words.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="font-family: {colors.FONT}; line-height: 1.45">'
        f'<div style="font-size: 16px; font-weight: 600">{escape(title)}</div>'
        f'<div style="opacity: 0.65; font-size: 13px">{escape(caption)}</div>'
        f"{'' if fraction is None else _bar(fraction)}"
        f'<div style="display: flex; flex-wrap: wrap; gap: 4px 32px; margin-top: 6px">{figures}</div></div>'
    )


def compact(number: float) -> str:
    """Such as 2.31B."""
    rounded = float(f"{number:.3g}")
    for power, suffix in ((12, "T"), (9, "B"), (6, "M"), (3, "K")):
        if rounded >= 10**power:
            return f"{rounded / 10**power:g}{suffix}"
    return f"{rounded:g}"


def _bar(fraction: float) -> str:
    return (
        f'<div role="progressbar" aria-valuenow="{100 * fraction:.0f}" '
        'style="height: 6px; margin-top: 8px; border-radius: 3px; background: #8883; overflow: hidden">'
        f'<div style="height: 100%; width: {fraction:.2%}; background: {colors.MOTIFS[0]}"></div></div>'
    )
