"""Choosing which columns are the series, and which is its time."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from dmp.errors import DataWarning, InputError
from dmp.io.arrays import Array, Picked, Stacked, real_numbers
from dmp.io.header import Header, Key, Keys, Names, is_key
from dmp.io.series import Series
from dmp.io.times import Times

# The column of times; None to find one, or False when the caller has others.
Clock = Key | Literal[False] | None


class Column(NamedTuple):
    array: Array
    zone: str | None = None


@dataclass(frozen=True)
class Matrix:
    """One array, shaped (point,) or (point, column)."""

    array: Array
    names: Names = None
    time: Times | None = None

    def select(self, columns: Keys, time: Clock) -> Series:
        array = _checked(self.array, "The series")
        if columns is None and not is_key(time):
            return Series(array, self.names, self.time)
        if len(array.shape) == 1:
            return Table([Column(array)], self.names, self.time).select(columns, time)
        header = Header(self.names, array.shape[1])
        clock = header.position(time) if is_key(time) else None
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

    def select(self, columns: Keys, time: Clock) -> Series:
        header = Header(self.names, len(self.columns))
        dates = [at for at, column in enumerate(self.columns) if _holds_dates(column.array)]
        clock = header.position(time) if is_key(time) else None
        candidates = [at for at in range(header.width) if at != clock and at not in dates]
        if columns is None and self.from_file and candidates:
            columns = header.only(candidates)
        chosen = header.choose(columns, candidates)
        array, times = self._values(chosen, header), self.time
        if clock is not None:
            times = self._times(clock, header)
        elif time is None and times is None and len(dates) == 1:
            times = self._found_times(dates[0], header)
        is_matrix = isinstance(chosen, int) and len(array.shape) == 2
        return Series(array, None if is_matrix else header.names_of(chosen), times)

    def _values(self, chosen: int | list[int], header: Header) -> Array:
        if isinstance(chosen, int):
            return _checked(self.columns[chosen].array, header.label(chosen))
        arrays = [_checked(self.columns[at].array, header.label(at)) for at in chosen]
        if any(array.shape != arrays[0].shape[:1] for array in arrays):
            shapes = ", ".join(str(array.shape) for array in arrays)
            raise InputError(f"Columns must be one-dimensional and equally long, but have shapes {shapes}.")
        return Stacked(arrays)

    def _times(self, at: int, header: Header) -> Times:
        return column_times(self.columns[at], header.label(at))

    def _found_times(self, at: int, header: Header) -> Times | None:
        from dmp.io.dates import AmbiguousDates

        try:
            return self._times(at, header)
        except AmbiguousDates as doubt:
            warnings.warn(f"{str(doubt).removesuffix('.')} to have times in the results.", DataWarning, 2)
            return None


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
