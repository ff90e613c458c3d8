"""Choosing which columns are the series, and which is its time."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

from dmp.errors import DataWarning, InputError
from dmp.io.arrays import Array, Picked, Stacked, real_numbers
from dmp.io.series import Series
from dmp.io.times import Times

Key = str | int
Names = tuple[str, ...] | None
ALL = "all"
_MAX_LISTED = 20


class Column(NamedTuple):
    array: Array
    zone: str | None = None


@dataclass(frozen=True)
class Matrix:
    """One array, shaped (point,) or (point, column)."""

    array: Array
    names: Names = None
    time: Times | None = None

    def select(self, columns: Key | Iterable[Key] | None, time: Key | None) -> Series:
        array = _checked(self.array, "The series")
        if columns is None and time is None:
            return Series(array, self.names, self.time)
        if len(array.shape) == 1:
            return Table([Column(array)], self.names, self.time).select(columns, time)
        header = _Header(self.names, array.shape[1])
        clock = None if time is None else header.position(time)
        chosen = header.choose(columns, [at for at in range(header.width) if at != clock])
        times = self.time if clock is None else Times(Picked(array, clock))
        return Series(Picked(array, chosen), header.names_of(chosen), times)


@dataclass(frozen=True)
class Table:
    """Columns of any type. Those of a file may be counters or labels, so they are joined only on request."""

    columns: Sequence[Column]
    names: Names = None
    time: Times | None = None
    from_file: bool = False

    def select(self, columns: Key | Iterable[Key] | None, time: Key | None, *, dated: bool = True) -> Series:
        """`dated=False` leaves the table's own dates unread, for a caller who has other times."""
        header = _Header(self.names, len(self.columns))
        dates = [at for at, column in enumerate(self.columns) if _holds_dates(column.array)]
        clock = None if time is None else header.position(time)
        candidates = [at for at in range(header.width) if at != clock and at not in dates]
        if columns is None and self.from_file and candidates:
            columns = header.only(candidates)
        chosen = header.choose(columns, candidates)
        if clock is not None:
            times: Times | None = self._times(clock, header)
        else:
            times = self.time or (self._found_times(dates[0], header) if dated and len(dates) == 1 else None)
        array = self._values(chosen, header)
        is_one_array = isinstance(chosen, int) and len(array.shape) == 2
        return Series(array, None if is_one_array else header.names_of(chosen), times)

    def _values(self, chosen: int | list[int], header: "_Header") -> Array:
        if isinstance(chosen, int):
            return _checked(self.columns[chosen].array, header.label(chosen))
        arrays = [_checked(self.columns[at].array, header.label(at)) for at in chosen]
        if any(array.shape != arrays[0].shape[:1] for array in arrays):
            shapes = ", ".join(str(array.shape) for array in arrays)
            raise InputError(f"Columns must be one-dimensional and equally long, but have shapes {shapes}.")
        return Stacked(arrays)

    def _times(self, at: int, header: "_Header") -> Times:
        return column_times(self.columns[at], header.label(at))

    def _found_times(self, at: int, header: "_Header") -> Times | None:
        from dmp.io.dates import AmbiguousDates

        try:
            return self._times(at, header)
        except AmbiguousDates as doubt:
            warnings.warn(f"{str(doubt).removesuffix('.')} to have times in the results.", DataWarning, 2)
            return None


def is_key(value: object) -> bool:
    return isinstance(value, str | Integral) and not isinstance(value, bool)


def column_times(column: Column, label: str) -> Times:
    if not _is_text(column.array):
        return Times(*column)
    from dmp.io.dates import parse_dates

    return parse_dates(column.array, label)


def _is_text(array: Array) -> bool:
    return array.dtype.kind in "OUT" and len(array.shape) == 1


def _holds_dates(array: Array) -> bool:
    if not _is_text(array):
        return array.dtype.kind == "M"
    from dmp.io.dates import holds_dates

    return holds_dates(array)


def _checked(array: Array, label: str) -> Array:
    if len(array.shape) not in (1, 2):
        raise InputError(f"{label} has shape {array.shape}, but must be (points,) or (points, dimensions).")
    if 0 in array.shape:
        raise InputError(f"{label} is empty.")
    return real_numbers(array, label)


@dataclass(frozen=True)
class _Header:
    """Finds columns by name or position, and speaks of them."""

    names: Names
    width: int

    def choose(self, columns: Any, candidates: list[int]) -> int | list[int]:
        """One position for one key, which makes a one-dimensional series; otherwise a list."""
        if columns is None or (isinstance(columns, str) and columns == ALL and ALL not in (self.names or ())):
            chosen = candidates
        elif isinstance(columns, str) or not isinstance(columns, Iterable):
            return self.position(columns)
        else:
            chosen = [self.position(key) for key in columns]
        if not chosen:
            raise InputError("The series is empty: it has no column of values.")
        if len(set(chosen)) < len(chosen):
            raise InputError(f"{self.label(max(chosen, key=chosen.count))} is chosen twice.")
        return chosen

    def position(self, key: Any) -> int:
        if isinstance(key, str) and self.names and key in self.names:
            if self.names.count(key) > 1:
                raise InputError(f"Several columns are named {key!r}; choose by position, from 0.")
            return self.names.index(key)
        if is_key(key) and str(key).removeprefix("-").isdecimal() and -self.width <= int(key) < self.width:
            return int(key) % self.width
        raise InputError(f"There is no column {key!r}; the columns are {self._list(range(self.width))}.")

    def only(self, candidates: list[int]) -> int:
        if len(candidates) > 1:
            raise InputError(
                f"The file has several columns ({self._list(candidates)}); choose one or more with "
                f"columns= (--column), or say '{ALL}'."
            )
        return candidates[0]

    def names_of(self, chosen: int | list[int]) -> Names:
        return self.names and tuple(
            self.names[at] for at in ([chosen] if isinstance(chosen, int) else chosen)
        )

    def label(self, at: int) -> str:
        return f"Column {self._list([at])}"

    def _list(self, positions: Sequence[int]) -> str:
        shown = [repr(self.names[at] or at if self.names else at) for at in positions[:_MAX_LISTED]]
        rest = len(positions) - len(shown)
        return ", ".join(shown) + (f" and {rest:,} more" if rest else "")
