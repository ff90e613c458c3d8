"""Tables that are read from start to end, a chunk at a time. Only the chosen columns are kept."""

import numpy as np
import pandas as pd

from dmp.io.cells import Notation, NumberParser
from dmp.io.dates import DateParser
from dmp.io.kinds import holds_labels
from dmp.io.labels import Labels
from dmp.io.names import Key, Keys
from dmp.io.objects import as_column
from dmp.io.series import Series
from dmp.io.spool import Spool
from dmp.io.tables import Table, TimeKey, times_unless_doubtful
from dmp.io.times import Times

# Large enough to hide pandas' cost per chunk, and small enough that a chunk of text takes tens of MB.
CHUNK_CELLS = 2**18


class ChunkReader:
    """A builder of a series from data frames, labelled by position. `head` has the table's first points."""

    def __init__(
        self, head: Table, columns: Keys, time: TimeKey, notation: Notation, by: Key | None = None
    ) -> None:
        self.head, self.selection = head, head.choose(columns, time, by)
        self._is_time_asked, self._time = time is not None, self.selection.time
        self._numbers = {
            at: NumberParser(head.header.label(at), notation, at) for at in self.selection.positions
        }
        self._values, self._times, self._points = Spool(), Spool(), 0
        self._labels = None if self.selection.by is None else Labels(head.header.label(self.selection.by))
        self._dates: DateParser | None = None
        if (at := self._time) is not None:
            stated = notation.date_format(at)
            if stated or at in head.dates or holds_labels(head.columns[at].array):
                self._dates = DateParser(head.header.label(at), stated, notation.options.get("dayfirst"))

    @property
    def has_dates(self) -> bool:
        return self._dates is not None

    def add(self, frame: pd.DataFrame) -> None:
        """A frame that is refused adds nothing."""
        chosen, hours = self.selection.values, self.selection.hours
        columns = [self._numbers[at].parse(frame[at], self._points) for at in self.selection.dimensions]
        if self._dates and self._time is not None and len(frame):
            cells = frame[self._time]
            if hours is not None:
                days = cells.astype("string").str.strip().str.removesuffix(" 00:00:00")
                cells = days + " " + frame[hours].astype("string").str.strip()
            if cells.dtype.kind == "M":
                self._dates.add_instants(Times(*as_column(cells)))
            else:
                self._dates.add_text(cells)
        elif self._time is not None and len(frame):
            times = Times(self._numbers[self._time].parse(frame[self._time], self._points))
            self._times.append(times.read(0, len(frame)))
        if self._labels:
            self._labels.add(frame[self.selection.by])
        values = columns[0] if isinstance(chosen, int) else np.stack(columns, axis=1)
        self._values.append(values.astype(np.float64, copy=False))
        self._points += len(frame)

    def take(self, *, is_growing: bool = False) -> Series | None:
        """The points that were added since the last call. If the table `is_growing`, more may follow."""
        values, times = self._values, None
        if not values.shape[0]:
            return None
        if dates := self._dates:
            times = times_unless_doubtful(
                lambda: dates.take(is_growing=is_growing), asked=self._is_time_asked
            )
        elif self._time is not None:
            times = Times(self._times)
        if times is None:
            self._dates = self._time = None
        self._values, self._times = Spool(), Spool()
        return Series(values, self.head.header.names_of(self.selection.values), times, labels=self._labels)
