"""What a user asks to see, checked before anything is read."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, get_args

from dmp.arguments import one_of, row_range, whole_number
from dmp.errors import InputError
from dmp.io import ColumnNames
from dmp.plot.document import page_path
from dmp.plot.subject import Subject

Panel = Literal["series", "profile", "dimensions", "arcs", "motifs", "discords", "matrix"]

USUAL_MOTIFS, USUAL_DISCORDS = 3, 10
# More than these could not be told apart.
MAX_MARKS, MAX_OCCURRENCES, MAX_COLUMNS = 20, 12, 8


@dataclass(frozen=True)
class View:
    """The arguments of `Profile.plot`. `size` is that of the subspace, and None leaves it open."""

    motifs: int
    discords: int
    occurrences: int
    rows: range
    columns: tuple[int, ...] | None
    size: int | None
    panels: frozenset[str]
    title: str
    out: Path | None

    @classmethod
    def checked(cls, subject: Subject, **asked: Any) -> Self:
        columns, size, panels, out = (asked[name] for name in ("columns", "dimensions", "panels", "out"))
        panels = get_args(Panel) if panels is None else _several("panels", panels)
        count = None if asked["count"] is None else whole_number("count", asked["count"], 0, MAX_MARKS)
        return cls(
            USUAL_MOTIFS if count is None else count,
            USUAL_DISCORDS if count is None else count,
            whole_number("occurrences", asked["occurrences"], 2, MAX_OCCURRENCES),
            _rows(subject, asked["rows"]),
            None if columns is None else _columns(subject, _several("columns", columns)),
            None if size is None else whole_number("dimensions", size, 1, subject.dimensions),
            frozenset(one_of("A panel", panel, get_args(Panel)) for panel in panels),
            str(asked["title"]),
            page_path(out),
        )


def _rows(subject: Subject, rows: Any) -> range:
    total = subject.layout.rows
    if total < 1:
        raise InputError("The profile has no rows yet, so there is nothing to draw.")
    if not (shown := row_range(rows, total)):
        raise InputError(f"rows must hold at least one of the {total:,} rows, but {rows!r} holds none.")
    return shown


def _columns(subject: Subject, chosen: list[Any]) -> tuple[int, ...]:
    if len(chosen) > MAX_COLUMNS:
        raise InputError(f"A page shows at most {MAX_COLUMNS} columns, not {len(chosen)}.")
    names = ColumnNames(subject.layout.series.columns, subject.dimensions)
    return tuple(dict.fromkeys(map(names.position, chosen)))


def _several(name: str, value: Any) -> list[Any]:
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not values:
        raise InputError(f"{name} must name at least one.")
    return values
