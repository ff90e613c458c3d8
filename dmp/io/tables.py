"""Tables of arrays, and the choice of which columns are the series and which is its time."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np

from dmp.errors import DataWarning, InputError
from dmp.io.arrays import ColumnView, FieldView, Sliceable, StackedColumns, real_numbers
from dmp.io.kinds import counts, holds_dates, holds_days, holds_hours, holds_labels, is_text, numbers_rows
from dmp.io.labels import FILE, Labels
from dmp.io.names import ColumnNames, Key, Keys, Names, is_key
from dmp.io.series import Series
from dmp.io.times import AmbiguousDates, Times

# The column of times; None to find one, or False when the caller has others.
TimeKey = Key | Literal[False] | None


class Column(NamedTuple):
    """The values of one column. Dates that have a `zone` are in UTC."""

    array: Sliceable
    zone: str | None = None


@dataclass(frozen=True)
class Matrix:
    """One array, shaped (point,) or (point, column)."""

    array: Sliceable
    names: Names = None
    time: Times | None = None

    def select(self, columns: Keys, time: TimeKey, by: Key | None = None) -> Series:
        if by is not None and (by != FILE or FILE in (self.names or ())) and len(self.array.shape) == 2:
            views = [Column(ColumnView(self.array, at)) for at in range(self.array.shape[1])]
            return Table(views, self.names, [self.time] * len(views)).select(columns, time, by)
        if by not in (None, FILE):
            raise InputError(f"by={by!r} names a column beside the values, but the series has only those.")
        array = _checked(self.array, "The series")
        if columns is None and not is_key(time):
            return Series(array, self.names, self.time)
        if len(array.shape) == 1:
            return Table([Column(array)], self.names, [self.time]).select(columns, time)
        header = ColumnNames(self.names, array.shape[1])
        time_at = header.position(time) if is_key(time) else None
        chosen = header.choose(columns, [at for at in range(header.width) if at != time_at])
        times = self.time if time_at is None else Times(ColumnView(array, time_at))
        return Series(ColumnView(array, chosen), header.names_of(chosen), times)


class Selection(NamedTuple):
    """The positions of the series' columns, of its times, and of the times of day that go with its dates.

    `is_found` says that the user left the series' columns to be found. `by` names each point's member.
    """

    values: int | list[int]
    time: int | None
    hours: int | None
    is_found: bool
    by: int | None = None

    @property
    def dimensions(self) -> list[int]:
        return [self.values] if isinstance(self.values, int) else self.values

    @property
    def positions(self) -> list[int]:
        return sorted({at for at in (*self.dimensions, self.time, self.hours, self.by) if at is not None})


@dataclass(frozen=True)
class Table:
    """Columns of any type. Those of a file may be counters or labels, so they are joined only on request.

    `times` has those that come with each column, if any do. Columns that are `aside` must be asked for.
    `lone` is the column of an object that has only one, beside those that label it.
    """

    columns: Sequence[Column]
    names: Names = None
    times: Sequence[Times | None] = ()
    from_file: bool = False
    aside: frozenset[int] = frozenset()
    stated_dates: frozenset[int] = frozenset()
    lone: int | None = None

    @property
    def header(self) -> ColumnNames:
        return ColumnNames(self.names, len(self.columns))

    @cached_property
    def dates(self) -> list[int]:
        """The positions of the columns that hold dates."""
        return [
            at for at, each in enumerate(self.columns) if at in self.stated_dates or holds_dates(each.array)
        ]

    def choose(self, columns: Keys, time: TimeKey, by: Key | None = None) -> Selection:
        header = self.header
        time_at = header.position(time) if is_key(time) else None
        by_at = None if by is None or (by == FILE and FILE not in (self.names or ())) else header.position(by)
        dates = [at for at in self.dates if at != by_at]
        candidates = [at for at in range(header.width) if at not in {time_at, by_at, *dates, *self.aside}]
        if self.from_file:
            candidates = self._without_labels(candidates)
        found = columns is None or header.means_all(columns)
        if columns is None and self.from_file and candidates:
            columns = header.only(candidates)
            if header.width > 1 and numbers_rows(self.columns[columns].array):
                problem = f"{header.label(columns)} looks like a counter, but is the only one to join"
                warnings.warn(f"{problem}; if it is the series, name it with columns=.", DataWarning, 2)
        chosen = header.choose(columns, candidates)
        if by_at is not None and by_at in ([chosen] if isinstance(chosen, int) else chosen):
            raise InputError(f"{header.label(by_at)} names the members, so it cannot be joined too.")
        if time is None and dates and not any(self.times):
            time_at = header.only_dates(dates)
        elif time is None and self.from_file and not any(self.times):
            for at in (at for at, column in enumerate(self.columns) if holds_hours(column.array)):
                problem = f"{header.label(at)} has times of day but no dates, so the results have no times"
                warnings.warn(f"{problem}; give them with time=(start, step).", DataWarning, 2)
        return Selection(chosen, time_at, self._hours(time_at), found, by_at)

    def select(self, columns: Keys, time: TimeKey, by: Key | None = None) -> Series:
        choice = self.choose(self.lone if columns is None else columns, time, by)
        chosen, time_at = choice.values, choice.time
        header, array = self.header, self._values(chosen)
        if time_at is not None:
            read = partial(column_times, self.columns[time_at], header.label(time_at))
            times = times_unless_doubtful(read, asked=time is not None)
        else:
            times = self.times[choice.dimensions[0]] if self.times else None
        is_matrix = isinstance(chosen, int) and len(array.shape) == 2
        labels = None if choice.by is None else self._labels(choice.by, array.shape[0])
        names = (
            None
            if is_matrix or (self.lone is not None and header.names_of(chosen) == ("",))
            else header.names_of(chosen)
        )
        return Series(array, names, times, labels=labels)

    def _labels(self, at: int, points: int) -> Labels:
        array, labels = self.columns[at].array, Labels(self.header.label(at))
        if array.shape != (points,):
            raise InputError(f"{labels.column} has shape {array.shape}, so it cannot name {points:,} points.")
        for start in range(0, points, 2**18):
            labels.add(np.asarray(array[start : start + 2**18]))
        return labels

    def _values(self, chosen: int | list[int]) -> Sliceable:
        if isinstance(chosen, int):
            return _checked(self.columns[chosen].array, self.header.label(chosen))
        arrays = [_checked(self.columns[at].array, self.header.label(at)) for at in chosen]
        if any(array.shape != arrays[0].shape[:1] for array in arrays):
            shapes = ", ".join(str(array.shape) for array in arrays)
            advice = "; choose those of one sampling rate with columns=" * any(self.times)
            raise InputError(
                f"Columns must be one-dimensional and equally long, but have shapes {shapes}{advice}."
            )
        return StackedColumns(arrays)

    def _without_labels(self, candidates: list[int]) -> list[int]:
        """Words are no series. But if only a counter would be left, the user must see the columns."""
        numbers = [at for at in candidates if not holds_labels(self.columns[at].array)]
        return candidates if all(counts(self.columns[at].array) for at in numbers) else numbers

    def _hours(self, time_at: int | None) -> int | None:
        """The times of day, if they are in the column after dates that have none."""
        if time_at is None or time_at not in self.dates or time_at + 1 == len(self.columns):
            return None
        days, hours = (column.array for column in self.columns[time_at : time_at + 2])
        return time_at + 1 if holds_days(days) and holds_hours(hours) else None


def file_of_array(array: Sliceable) -> Matrix | Table:
    """A file that is one array: of numbers, or of records whose fields are the columns."""
    if names := array.dtype.names:
        return Table([Column(FieldView(array, name)) for name in names], names, from_file=True)
    return Matrix(array)


def file_of_arrays(arrays: Mapping[str, Sliceable], aside: frozenset[int] = frozenset()) -> Matrix | Table:
    """A file of named arrays, which are its columns, unless a lone one has columns of its own."""
    lone = next(iter(arrays.values())) if len(arrays) == 1 else None
    if lone is not None and (lone.dtype.names or len(lone.shape) == 2):
        return file_of_array(lone)
    return Table([Column(array) for array in arrays.values()], tuple(arrays), from_file=True, aside=aside)


def file_of_channels(channels: Sequence[tuple[str, Sliceable, Times | None]]) -> Table:
    """An instrument's file: the name, the values and the times of each channel."""
    if not channels:
        raise InputError("The file has no channel of values.")
    names, arrays, times = zip(*channels, strict=True)
    return Table([Column(array) for array in arrays], names, times, from_file=True)


def column_times(column: Column, label: str) -> Times:
    if not is_text(column.array):
        return Times(*column)
    from dmp.io.dates import parse_dates

    return parse_dates(column.array, label)


def times_unless_doubtful(read: Callable[[], Times], *, asked: bool) -> Times | None:
    """A series can do without times that nobody asked for."""
    try:
        return read()
    except AmbiguousDates as doubt:
        if asked:
            raise
        warnings.warn(f"{doubt} The results have no times.", DataWarning, 2)
        return None


def _checked(array: Sliceable, label: str) -> Sliceable:
    if len(array.shape) not in (1, 2):
        raise InputError(f"{label} has shape {array.shape}, but must be (points,) or (points, dimensions).")
    if 0 in array.shape:
        raise InputError(f"{label} is empty.")
    return real_numbers(array, label)
