"""Choosing which columns are the series, and which is its time."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, NamedTuple

from dmp.errors import DataWarning, InputError
from dmp.io.arrays import Array, Field, Picked, Stacked, real_numbers
from dmp.io.header import ColumnNames, Key, Keys, Names, is_key
from dmp.io.kinds import counts, holds_dates, holds_days, holds_hours, holds_labels, is_text, numbers_rows
from dmp.io.series import Series
from dmp.io.times import AmbiguousDates, Times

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
            return Table([Column(array)], self.names, [self.time]).select(columns, time)
        header = ColumnNames(self.names, array.shape[1])
        clock = header.position(time) if is_key(time) else None
        chosen = header.choose(columns, [at for at in range(header.width) if at != clock])
        times = self.time if clock is None else Times(Picked(array, clock))
        return Series(Picked(array, chosen), header.names_of(chosen), times)


class Choice(NamedTuple):
    """The positions of the series' columns, of its times, and of the times of day that go with its dates.

    `found` says that the user left the series' columns to be found.
    """

    values: int | list[int]
    clock: int | None
    hours: int | None
    found: bool

    @property
    def dimensions(self) -> list[int]:
        return [self.values] if isinstance(self.values, int) else self.values

    @property
    def positions(self) -> list[int]:
        return sorted({at for at in (*self.dimensions, self.clock, self.hours) if at is not None})


@dataclass(frozen=True)
class Table:
    """Columns of any type. Those of a file may be counters or labels, so they are joined only on request.

    `times` has those that come with each column, if any do. Columns that are `aside` must be asked for.
    """

    columns: Sequence[Column]
    names: Names = None
    times: Sequence[Times | None] = ()
    from_file: bool = False
    aside: frozenset[int] = frozenset()

    @property
    def header(self) -> ColumnNames:
        return ColumnNames(self.names, len(self.columns))

    @cached_property
    def dates(self) -> list[int]:
        """The positions of the columns that hold dates."""
        return [at for at, column in enumerate(self.columns) if holds_dates(column.array)]

    def choose(self, columns: Keys, time: Clock) -> Choice:
        header = self.header
        clock = header.position(time) if is_key(time) else None
        candidates = [at for at in range(header.width) if at not in {clock, *self.dates, *self.aside}]
        if self.from_file:
            candidates = self._without_labels(candidates)
        found = columns is None or header.means_all(columns)
        if columns is None and self.from_file and candidates:
            columns = header.only(candidates)
            if header.width > 1 and numbers_rows(self.columns[columns].array):
                problem = f"{header.label(columns)} looks like a counter, but is the only one to join"
                warnings.warn(f"{problem}; if it is the series, name it with columns=.", DataWarning, 2)
        chosen = header.choose(columns, candidates)
        if time is None and self.dates and not any(self.times):
            clock = header.only_clock(self.dates)
        elif time is None and self.from_file and not any(self.times):
            for at in (at for at, column in enumerate(self.columns) if holds_hours(column.array)):
                problem = f"{header.label(at)} has times of day but no dates, so the results have no times"
                warnings.warn(f"{problem}; give them with time=(start, step).", DataWarning, 2)
        return Choice(chosen, clock, self._hours(clock), found)

    def select(self, columns: Keys, time: Clock) -> Series:
        choice = self.choose(columns, time)
        chosen, clock = choice.values, choice.clock
        header, array = self.header, self._values(chosen)
        if clock is not None:
            read = partial(column_times, self.columns[clock], header.label(clock))
            times = times_unless_doubtful(read, asked=time is not None)
        else:
            times = self.times[choice.dimensions[0]] if self.times else None
        is_matrix = isinstance(chosen, int) and len(array.shape) == 2
        return Series(array, None if is_matrix else header.names_of(chosen), times)

    def _values(self, chosen: int | list[int]) -> Array:
        if isinstance(chosen, int):
            return _checked(self.columns[chosen].array, self.header.label(chosen))
        arrays = [_checked(self.columns[at].array, self.header.label(at)) for at in chosen]
        if any(array.shape != arrays[0].shape[:1] for array in arrays):
            shapes = ", ".join(str(array.shape) for array in arrays)
            raise InputError(f"Columns must be one-dimensional and equally long, but have shapes {shapes}.")
        return Stacked(arrays)

    def _without_labels(self, candidates: list[int]) -> list[int]:
        """Words are no series. But if only a counter would be left, the user must see the columns."""
        numbers = [at for at in candidates if not holds_labels(self.columns[at].array)]
        return candidates if all(counts(self.columns[at].array) for at in numbers) else numbers

    def _hours(self, clock: int | None) -> int | None:
        """The times of day, if they are in the column after dates that have none."""
        if clock is None or clock not in self.dates or clock + 1 == len(self.columns):
            return None
        days, hours = (column.array for column in self.columns[clock : clock + 2])
        return clock + 1 if holds_days(days) and holds_hours(hours) else None


def table_of(records: Array) -> Table:
    names = records.dtype.names or ()
    return Table([Column(Field(records, name)) for name in names], names, from_file=True)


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
        warnings.warn(f"{str(doubt).removesuffix('.')} to have times in the results.", DataWarning, 2)
        return None


def _checked(array: Array, label: str) -> Array:
    if len(array.shape) not in (1, 2):
        raise InputError(f"{label} has shape {array.shape}, but must be (points,) or (points, dimensions).")
    if 0 in array.shape:
        raise InputError(f"{label} is empty.")
    return real_numbers(array, label)
