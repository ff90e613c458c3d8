"""Tables that can only be read from start to end. The chosen columns are kept, and the rest let go."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dmp.errors import InputError
from dmp.io.cells import to_numbers
from dmp.io.columns import Choice, Clock, Table, times_unless_doubtful
from dmp.io.dates import Dates
from dmp.io.header import Keys
from dmp.io.kinds import holds_labels
from dmp.io.objects import as_column
from dmp.io.series import Series
from dmp.io.spool import Spool
from dmp.io.times import Times

# Large enough to hide pandas' cost per chunk, and small enough that a chunk of text takes tens of MB.
CHUNK_CELLS = 2**18


@dataclass(frozen=True)
class Chunked:
    """Columns are chosen by the first points, `head`. The columns of `frames` are labelled by position."""

    head: Table
    frames: Callable[[Choice], Iterator[pd.DataFrame]]
    decimal: str = "."
    is_growing: bool = False

    def select(self, columns: Keys, time: Clock) -> Series:
        choice, header = self.head.choose(columns, time), self.head.header
        values = Spool()
        clock = None if choice.clock is None else self._clock(choice.clock, choice.hours)
        for frame in self.frames(choice):
            if clock:
                clock.add(frame)
            chunk = [self._numbers(frame, at, values.shape[0]) for at in choice.dimensions]
            stacked = chunk[0] if isinstance(choice.values, int) else np.stack(chunk, axis=1)
            values.append(stacked.astype(np.float64, copy=False))
        if not values.shape[0]:
            raise InputError("The series is empty: it has no line of values.")
        times = times_unless_doubtful(clock.times, asked=time is not None) if clock else None
        return Series(values, header.names_of(choice.values), times)

    def _numbers(self, frame: pd.DataFrame, at: int, first: int) -> NDArray[Any]:
        return to_numbers(frame[at], self.head.header.label(at), first, self.decimal)

    def _clock(self, at: int, hours: int | None) -> "_DateClock | _NumberClock":
        if at in self.head.dates or holds_labels(self.head.columns[at].array):
            return _DateClock(at, hours, Dates(self.head.header.label(at), is_growing=self.is_growing))
        return _NumberClock(lambda frame, first: self._numbers(frame, at, first), Spool())


@dataclass(frozen=True)
class _DateClock:
    at: int
    hours: int | None
    dates: Dates

    def add(self, frame: pd.DataFrame) -> None:
        cells = frame[self.at]
        if self.hours is not None:
            days = cells.astype("string").str.strip().str.removesuffix(" 00:00:00")
            cells = days + " " + frame[self.hours].astype("string").str.strip()
        if cells.dtype.kind == "M":
            self.dates.add_instants(Times(*as_column(cells)))
        else:
            self.dates.add_text(cells)

    def times(self) -> Times:
        return self.dates.times()


@dataclass(frozen=True)
class _NumberClock:
    numbers: Callable[[pd.DataFrame, int], NDArray[Any]]
    spool: Spool

    def add(self, frame: pd.DataFrame) -> None:
        chunk = self.numbers(frame, self.spool.shape[0])
        self.spool.append(Times(chunk).read(0, len(chunk)))

    def times(self) -> Times:
        return Times(self.spool)
