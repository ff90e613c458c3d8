"""The pictures of one job. Each sends a browser a bounded amount, and nothing while it is unchanged."""

from collections import Counter
from typing import Any

import numpy as np
from bokeh.colors import RGB
from bokeh.models import (
    ColumnDataSource,
    CustomJSTickFormatter,
    FixedTicker,
    HoverTool,
    NumeralTickFormatter,
    Range1d,
    Span,
)

from dmp.plot import colors
from dmp.plot.cards import compact
from dmp.plot.style import BORDER, compact_ticks, panel, retitle
from dmp.progress.dashboard.tally import Entry, Kind

HEIGHT = 260
KIND_COLORS = {Kind.CPU: "#0072b2", Kind.GPU: "#e69f00", Kind.EARLIER: colors.FAINT}
# Bars beyond the first number have no room for a label, and those beyond the second none for themselves.
MAX_LABELS, MAX_BARS = 16, 64
# Cells that are any more would be lost behind the lines between them.
MAX_RULED = 48

_LABEL = {"text_font": {"value": colors.FONT}, "text_font_size": "11px", "text_baseline": "middle"}


class TilePanel:
    def __init__(self) -> None:
        size = {"sizing_mode": "fixed", "width": HEIGHT + BORDER + 16, "height": HEIGHT + 58}
        self.plot = plot = panel("Tiles", HEIGHT, x_range=(0, 1), y_range=(1, 0), **size)
        self._tiling: object = None
        self._source = ColumnDataSource({"image": [], "width": [], "height": []})
        plot.image_rgba("image", x=0, y=0, dw="width", dh="height", source=self._source, name="tiles")
        for kind, color in KIND_COLORS.items():
            name = "earlier run" if kind is Kind.EARLIER else kind.name
            plot.scatter([np.nan], [np.nan], marker="square", size=11, color=color, legend_label=name)
        plot.legend.orientation, plot.legend.border_line_color, plot.legend.padding = "horizontal", None, 0
        plot.legend.label_text_font, plot.legend.label_text_color = colors.FONT, colors.MUTED
        plot.legend.label_text_font_size, plot.legend.margin, plot.legend.location = "11px", 0, "left"
        plot.add_layout(plot.legend[0], "below")
        plot.grid.level, plot.grid.grid_line_color = "overlay", "white"
        plot.axis.formatter = compact_ticks()
        plot.xaxis.ticker.desired_num_ticks = plot.yaxis.ticker.desired_num_ticks = 4

    def update(self, entry: Entry) -> None:
        tiles, plot = entry.tiles, self.plot
        plot.visible = tiles is not None and not entry.snapshot.iterates
        if tiles is None or not plot.visible:
            return
        side, (down, across) = tiles.cells.side, tiles.shape
        if tiles.tiling != self._tiling:
            self._tiling = tiles.tiling
            plot.x_range.end, plot.y_range.start = tiles.tiling.columns, tiles.tiling.rows
            merged = f", {tiles.tiles_across:,} by {tiles.tiles_across:,} to a cell" * (
                tiles.tiles_across > 1
            )
            retitle(plot, f"{tiles.tiling.count:,} tile{'s' * (tiles.tiling.count != 1)}{merged}")
            for grid, count in ((plot.xgrid, across), (plot.ygrid, down)):
                grid.ticker = FixedTicker(ticks=[side * k for k in range(count) if count <= MAX_RULED])
        image = _painted(tiles.shares(entry.snapshot.position))
        _replace(self._source, image=[image], width=[across * side], height=[down * side])


class WorkerPanel:
    def __init__(self) -> None:
        self.plot = plot = panel("Workers", HEIGHT, x_range=(0, 1), y_range=(1, 0), min_border_left=24)
        self._source = ColumnDataSource({name: [] for name in ("y", "rate", "color", "name", "label")})
        bars = plot.hbar(
            "y", 0.72, "rate", fill_color="color", line_color=None, source=self._source, name="rates"
        )
        plot.text("rate", "y", "label", x_offset=8, text_color=colors.MUTED, source=self._source, **_LABEL)
        plot.ygrid.visible, plot.yaxis.ticker = False, FixedTicker(ticks=[])
        name = "return source.data.name[Math.floor(tick)]?.slice(-28) ?? ''"
        plot.yaxis.formatter = CustomJSTickFormatter(args={"source": self._source}, code=name)
        plot.xaxis.formatter = compact_ticks()
        plot.add_tools(
            HoverTool(renderers=[bars], tooltips=[("worker", "@name"), ("rate", "@rate{0,0.[0]}")])
        )

    def update(self, entry: Entry) -> None:
        """Trees and searches have no tiles, so their workers are measured by tasks."""
        counts_tasks = entry.snapshot.iterates or not entry.pairs
        paces = sorted((entry.tasks if counts_tasks else entry.pairs).values(), key=lambda pace: -pace.rate)
        kinds = Counter(pace.kind for pace in paces)
        who = " and ".join(f"{count:,} {kind.name}" for kind, count in kinds.items())
        who = f"{who} worker{'s' * (len(paces) > 1)}" if paces else "workers"
        retitle(self.plot, f"{'Tasks' if counts_tasks else 'Pairs'}/s of {who}")
        # Evenly by rank, which keeps the fastest and the slowest.
        shown = [paces[round(rank)] for rank in np.linspace(0, len(paces) - 1, min(len(paces), MAX_BARS))]
        labels = [compact(pace.rate) for pace in shown]
        is_labelled = len(shown) <= MAX_LABELS
        self.plot.x_range.end = 1.18 * (shown[0].rate if shown else 0) or 1
        self.plot.y_range.start = max(len(shown), 5)
        _replace(
            self._source,
            y=np.arange(len(shown)) + 0.5,
            rate=np.array([pace.rate for pace in shown]),
            color=[KIND_COLORS[pace.kind] for pace in shown],
            name=[f"worker {pace.name}" if pace.name.isdecimal() else pace.name for pace in shown],
            label=labels if is_labelled else [""] * len(shown),
        )
        self.plot.yaxis.ticker.ticks = [rank + 0.5 for rank in range(len(shown)) if is_labelled]


class RecallPanel:
    def __init__(self) -> None:
        self.plot = plot = panel("Recall, and its 95% lower bound", HEIGHT, y_range=Range1d(0, 1.02))
        self._source = source = ColumnDataSource({"seconds": [], "estimate": [], "bound": []})
        color = colors.MOTIFS[1]
        plot.varea("seconds", "bound", "estimate", color=color, alpha=0.2, source=source)
        plot.line("seconds", "estimate", color=color, line_width=2, source=source, name="recall")
        plot.scatter("seconds", "estimate", color=color, size=5, source=source)
        self._target = Span(dimension="width", line_color=colors.MUTED, line_dash="dashed")
        plot.add_layout(self._target)
        plot.x_range.start, plot.xaxis.axis_label, plot.visible = 0, "seconds", False
        plot.yaxis.formatter = NumeralTickFormatter(format="0.[00]%")

    def update(self, entry: Entry) -> None:
        snapshot = entry.snapshot
        self.plot.visible = snapshot.iterates or bool(snapshot.recalls)
        self._target.location = snapshot.target_recall
        if snapshot.recalls:
            _, seconds, estimate, bound = np.array(snapshot.recalls).T
            shortfall = max(1 - bound.min(), 1 - (snapshot.target_recall or 1), 0.01)
            self.plot.y_range.update(start=max(1 - 1.1 * shortfall, 0), end=1 + 0.03 * shortfall)
            _replace(self._source, seconds=seconds, estimate=estimate, bound=bound)


class ProfilePanel:
    def __init__(self) -> None:
        self.plot = plot = panel("Distance to the nearest neighbour so far", 120, x_range=(0, 1))
        self._source = source = ColumnDataSource({"left": [], "right": [], "low": [], "high": []})
        look = {"color": colors.PROFILE, "fill_alpha": 0.75, "line_alpha": 0.5, "name": "profile"}
        plot.quad("left", "right", "high", "low", source=source, **look)
        plot.xaxis.formatter = NumeralTickFormatter(format="0,0")

    def update(self, entry: Entry) -> None:
        self.plot.visible = entry.profile is not None or bool(
            entry.snapshot.rows and not entry.snapshot.is_over
        )
        if entry.profile and entry.snapshot.rows:
            starts, low, high, is_final = entry.profile
            state = "" if is_final else ", partly read" if entry.snapshot.is_over else " so far"
            retitle(self.plot, f"Distance to the nearest neighbour{state}")
            self.plot.x_range.end = rows = entry.snapshot.rows
            edges = np.append(starts, rows).astype(float)
            _replace(self._source, left=edges[:-1], right=edges[1:], low=low, high=high)


def _painted(shares: Any) -> Any:
    """Each cell mixes the colours of its kinds, and of the work to come, as packed RGBA."""
    mix = np.nan_to_num([*shares, 1 - shares.sum(axis=0)])
    inks = [RGB.from_hex_string(color) for color in (*KIND_COLORS.values(), colors.RULE)]
    pixels = np.einsum("krc,kp->rcp", mix, [(ink.r, ink.g, ink.b, 255) for ink in inks])
    return np.ascontiguousarray(pixels.round().clip(0, 255), np.uint8).view(np.uint32)[..., 0]


def _replace(source: ColumnDataSource, **columns: Any) -> None:
    def is_same(name: str) -> bool:
        old, new = np.asarray(source.data[name]), np.asarray(columns[name])
        return old.shape == new.shape and old.tobytes() == new.tobytes()

    if not all(map(is_same, columns)):
        source.data = columns
