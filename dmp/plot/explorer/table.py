"""The explorer's table of findings, with the buttons that step through it and download it."""

import csv
import io
from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from typing import Any

from bokeh.events import ButtonClick
from bokeh.models import (
    Button,
    Column,
    ColumnDataSource,
    CustomJS,
    DataTable,
    RadioButtonGroup,
    Spinner,
    StringFormatter,
    TableColumn,
)

from dmp.io.escaping import as_csv_text
from dmp.plot import colors
from dmp.plot.explorer.controls import on_change, wrapping
from dmp.plot.explorer.source import KINDS, MAX_COUNT, Listed, Listing
from dmp.plot.style import text

_DOWNLOAD = """
const [name, content] = button.tags
const link = document.createElement("a")
link.href = URL.createObjectURL(new Blob([content], {type: "text/csv"}))
link.download = name
link.click()
URL.revokeObjectURL(link.href)
"""
# A cell is cut short on the page, and whole in the download.
_CELL_LETTERS = 60


class Table:
    """`on_query` takes a kind and a count, which is None for a new kind. `on_pick` takes a line."""

    def __init__(
        self, on_query: Callable[[str, int | None], None], on_pick: Callable[[Listed], None]
    ) -> None:
        self.lines: Sequence[Listed] = ()
        self._asked, self._is_set_here = ("", 0), False
        self._kinds = RadioButtonGroup(
            labels=[kind.capitalize() for kind in KINDS], stylesheets=[".bk-btn { padding: 6px 8px }"]
        )
        self._count = Spinner(low=1, high=MAX_COUNT, mode="int", width=70, name="count")
        self._words = text(margin=(0, 5), name="status")
        self._source = ColumnDataSource({}, name="listed")
        self._table = DataTable(
            source=self._source,
            height=270,
            sizing_mode="stretch_width",
            index_position=None,
            sortable=False,
            reorderable=False,
            autosize_mode="none",
        )
        self._download = Button(label="Download CSV")
        self._download.js_on_event(ButtonClick, CustomJS(args={"button": self._download}, code=_DOWNLOAD))
        steps = [Button(label="Previous"), Button(label="Next")]
        for button, step in zip(steps, (-1, 1), strict=True):
            button.on_click(partial(self._step, step))

        def ask() -> None:
            kind, count = list(KINDS)[self._kinds.active], self._count.value
            if not self._is_set_here:
                on_query(
                    kind, min(max(int(count), 1), MAX_COUNT) if count and kind == self._asked[0] else None
                )

        def pick() -> None:
            for at in [] if self._is_set_here else self._source.selected.indices[-1:]:
                on_pick(self.lines[at])

        on_change(self._kinds, "active", ask)
        on_change(self._count, "value", ask)
        on_change(self._source.selected, "indices", pick)
        buttons = wrapping(self._kinds, self._count, *steps, self._download)
        self.layout = Column(
            buttons, self._words, self._table, sizing_mode="stretch_width", styles={"min-width": "0"}
        )

    def await_lines(self, kind: str, count: int) -> None:
        self._asked, self._is_set_here = (kind, count), True
        self._kinds.active, self._count.value = list(KINDS).index(kind), count
        self._is_set_here = False
        self.show(Listing([], f"Looking for {kind}..."))

    def show(self, listing: Listing, row: int | None = None) -> None:
        """The line that picks this `row` stays selected."""
        self.lines, names = listing.lines, list(listing.lines[0].cells) if listing.lines else []
        self._words.text = f'<span style="color: {colors.MUTED}">{escape(listing.words)}</span>'
        self._source.selected.indices = []
        cells = {name: [_shown(line.cells[name]) for line in self.lines] for name in names}
        self._source.data = cells
        self._table.columns = [
            TableColumn(
                field=name,
                title=name,
                width=20 + 8 * min(max(map(len, [name, *column])), 28),
                formatter=StringFormatter(),
            )
            for name, column in cells.items()
        ]
        self._table.visible, self._is_set_here = bool(names), True
        self._source.selected.indices = [
            at for at, line in enumerate(self.lines) if line.row == row and row is not None
        ][:1]
        self._is_set_here = False
        self._download.update(disabled=not names, tags=[f"{self._asked[0]}.csv", _as_csv(names, self.lines)])

    def select(self, row: int) -> bool:
        """The line that has a flag at this row. Returns whether that is another than before."""
        found = [at for at, line in enumerate(self.lines) if line.flags[0].row == row][:1]
        is_new = bool(found) and found != self._source.selected.indices
        self._source.selected.indices = found
        return is_new

    def _step(self, step: int, event: object) -> None:
        if self.lines:
            now = next(iter(self._source.selected.indices), -1 if step > 0 else 0)
            self._source.selected.indices = [(now + step) % len(self.lines)]


def _shown(value: Any) -> str:
    words = f"{value:.5g}" if isinstance(value, float) else "" if value is None else str(value)
    return words if len(words) <= _CELL_LETTERS else words[:_CELL_LETTERS] + "..."


def _as_csv(names: Sequence[str], lines: Sequence[Listed]) -> str:
    out = io.StringIO()
    # Quoted, since a spreadsheet may split a line at semicolons or tabs as well.
    csv.writer(out, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [names, *([as_csv_text(line.cells[name]) for name in names] for line in lines)]
    )
    return out.getvalue()
