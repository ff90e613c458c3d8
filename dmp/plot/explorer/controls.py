"""The explorer's controls: what is drawn, and what a drag does."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any

from bokeh.events import ButtonClick
from bokeh.models import (
    AutocompleteInput,
    BoxSelectTool,
    Button,
    CustomJS,
    MultiChoice,
    RadioButtonGroup,
    Row,
    Select,
)

from dmp.plot.explorer.address import Address
from dmp.plot.lines import Stack
from dmp.plot.subject import Subject
from dmp.plot.view import MAX_COLUMNS

# Any other member is found by typing its whole name.
MAX_COMPLETIONS = 5000
_DRAG = "for (const tool of tools[cb_obj.active]) tool.active = true"
_WIDEN = """
const [[first, last], margin] = [view.bounds, factor * (view.end - view.start)]
view.setv({start: Math.max(view.start - margin, first), end: Math.min(view.end + margin, last)})
"""


def on_change(model: Any, name: str, act: Callable[[], None]) -> None:
    model.on_change(name, lambda attr, old, new: act())


def wrapping(*widgets: Any) -> Row:
    for widget in widgets:
        widget.align = "end"
    return Row(*widgets, sizing_mode="stretch_width", styles={"flex-wrap": "wrap"})


class Controls:
    """`on_choice` is told of a new window, columns or size in the `address`; `on_member` of its points."""

    def __init__(
        self,
        subject: Subject,
        windows: Sequence[int],
        stack: Stack,
        address: Address,
        on_choice: Callable[[], None],
        on_member: Callable[[range], None],
    ) -> None:
        self._address, self._on_choice = address, on_choice
        self.columns = MultiChoice(
            title="Columns",
            # Bokeh shows these as HTML.
            options=[(str(at), escape(label)) for at, label in enumerate(subject.labels())],
            max_items=MAX_COLUMNS,
            width=340,
            name="columns",
        )
        self.show_columns(address.columns or ())
        sizes = [("0", "As found"), *((str(size), str(size)) for size in range(1, subject.dimensions + 1))]
        size = Select(title="Subspace size", options=sizes, value=str(address.size or 0))
        window = Select(title="Window", options=list(map(str, windows)), value=str(address.window))
        on_change(self.columns, "value", lambda: self._choose("columns", tuple(map(int, self.columns.value))))
        on_change(size, "value", lambda: self._choose("size", int(size.value)))
        on_change(window, "value", lambda: self._choose("window", int(window.value)))
        widgets = [
            *_of_view(stack),
            *[window] * (len(windows) > 1),
            *[size, self.columns] * (subject.dimensions > 1),
        ]
        if members := subject.layout.series.members:
            spans = dict(zip(map(str, members.names), members.spans, strict=True))
            member = AutocompleteInput(
                title="Member",
                completions=list(spans)[:MAX_COMPLETIONS],
                min_characters=0,
                restrict=False,
                width=160,
            )
            on_change(
                member, "value", lambda: on_member(spans[member.value]) if member.value in spans else None
            )
            widgets.append(member)
        self.layout = wrapping(*widgets)
        self.layout.margin = 4, 0, 0, 11

    def show_columns(self, columns: Sequence[int]) -> None:
        self._address.columns = tuple(columns) or None
        self.columns.value = list(map(str, columns))

    def _choose(self, name: str, value: Any) -> None:
        if getattr(self._address, name) != (value or None):
            setattr(self._address, name, value or None)
            self._on_choice()


def _of_view(stack: Stack) -> list[Any]:
    zooms, shapes = [], []
    for line in stack.lines:
        zooms.append(line.plot.toolbar.active_drag)
        shapes.append(BoxSelectTool(dimensions="width", renderers=[], visible=False))
        line.plot.add_tools(shapes[-1])
    drag = RadioButtonGroup(labels=["Drag to zoom", "Drag to find a shape"], active=0)
    drag.js_on_change("active", CustomJS(args={"tools": [zooms, shapes]}, code=_DRAG))
    buttons = {"Zoom out": 1.5, "Show all": 1e18}
    return [drag, *(_widening(label, stack, factor) for label, factor in buttons.items())]


def _widening(label: str, stack: Stack, factor: float) -> Button:
    button = Button(label=label)
    button.js_on_event(ButtonClick, CustomJS(args={"view": stack.track.range, "factor": factor}, code=_WIDEN))
    return button
