"""A view of the explorer, as the query of its URL."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self
from urllib.parse import urlencode

from dmp.plot.explorer.source import KINDS, MAX_COUNT
from dmp.plot.view import MAX_COLUMNS

# The points of a shape that is sought.
MIN_SHAPE, MAX_SHAPE = 3, 2**16


@dataclass
class Address:
    """All that a tab shows. None leaves a choice to the page. `row` and `neighbor` are the picked pair."""

    window: int | None = None
    rows: range | None = None
    columns: tuple[int, ...] | None = None
    size: int | None = None
    list: str = "discords"
    count: int | None = None
    shape: range | None = None
    row: int | None = None
    neighbor: int | None = None

    @classmethod
    def parsed(cls, arguments: Mapping[str, Sequence[bytes]]) -> Self:
        """What makes no sense is left to the page."""

        def numbers(name: str) -> tuple[int, ...]:
            text = b"".join(arguments.get(name, ())[:1]).decode("ascii", "replace")
            return (
                tuple(map(int, re.split("[-,]", text)))
                if re.fullmatch(r"\d{1,15}([-,]\d{1,15})*", text)
                else ()
            )

        kind = b"".join(arguments.get("list", ())[:1]).decode("ascii", "replace")
        found: dict[str, Any] = {
            "list": kind if kind in KINDS else cls.list,
            "columns": numbers("columns") or None,
        }
        found |= {
            name: next(iter(numbers(name)), None) for name in ("window", "size", "count", "row", "neighbor")
        }
        found |= {name: range(*ends) for name in ("rows", "shape") if len(ends := numbers(name)) == 2}
        return cls(**found)

    def fit(self, points: int, rows: int, partners: int, dimensions: int) -> None:
        """Leave to the page whatever a profile of this size does not have."""

        def within(number: int | None, least: int, stop: int) -> int | None:
            return number if number is not None and least <= number < stop else None

        self.rows = range(points)[self.rows.start : self.rows.stop] if self.rows else None
        self.rows = self.rows if self.rows and len(self.rows) > 1 else None
        known = dict.fromkeys(at for at in self.columns or () if at < dimensions)
        self.columns = tuple(known)[:MAX_COLUMNS] or None
        self.size, self.count = within(self.size, 1, dimensions + 1), within(self.count, 1, MAX_COUNT + 1)
        self.row, self.neighbor = within(self.row, 0, rows), within(self.neighbor, 0, partners)
        if self.shape and not (self.shape.stop <= points and MIN_SHAPE <= len(self.shape) <= MAX_SHAPE):
            self.shape = None

    def __str__(self) -> str:
        def written(value: object) -> str:
            if isinstance(value, range):
                return f"{value.start}-{value.stop}"
            return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)

        given = {name: written(value) for name, value in asdict(self).items() if value is not None}
        return "?" + urlencode(given, safe=",")
