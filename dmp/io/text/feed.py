"""`Stream.feed`: the table in a text that is still arriving, in batches of points."""

import math
import os
import re
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from numbers import Real
from time import monotonic
from typing import IO

import numpy as np

from dmp.arguments import flag, whole_number
from dmp.errors import DataWarning, InputError
from dmp.io.arrays import reading
from dmp.io.names import Keys
from dmp.io.options import Options
from dmp.io.series import Series
from dmp.io.tables import TimeKey
from dmp.io.text.arrivals import Arrivals
from dmp.io.text.reader import TextReader
from dmp.io.times import Times

# A dialect is not settled by fewer lines with a digit than this, unless the text has ended.
MIN_LINES = 3
# If the first lines have a fault, a line of values is sought among so many.
MAX_HEADING = 50
# Input outruns the stream when its wait has grown for this many batches running, and is over a second.
LATE_BATCHES = 3
_PLACE = re.compile(r" at point \d+| in line \d+")


class Feed:
    """The points of a file, a growing file or a pipe. The first lines to arrive settle how all are read."""

    def __init__(
        self,
        file: str | os.PathLike[str] | IO[bytes],
        columns: Keys,
        time: TimeKey,
        options: Options,
        *,
        follow: bool,
        batch: int,
        seconds: float,
    ) -> None:
        if not _is_duration(seconds):
            raise InputError(f"seconds must be a number of at least 0, not {seconds!r}.")
        self._size, self._seconds = whole_number("batch", batch, 1), float(seconds)
        self._arrivals = Arrivals(file, options, follow=flag("follow", follow))
        self._asked = self._arrivals.name, columns, time, options
        self._reader: TextReader | None = None
        self._first_lines: list[bytes] = []
        self.is_pipe = self._arrivals.is_pipe

    def batches(self, known: int) -> Iterator[Series]:
        """The first `known` points are only to be checked, and come in batches of any size."""
        waiting: Series | None = None
        waits: list[float] = []
        for arrived in self._arrivals.gathered(self._size, self._seconds):
            with reading(self._arrivals.name):
                if self._reader:
                    fault = self._add(self._reader, arrived.lines)
                else:
                    fault = self._settle(arrived.lines, is_last=arrived.is_last)
            if self._reader:
                waiting = _joined(waiting, self._reader.chunks.take(is_growing=True))
            while waiting and (known > 0 or waiting.points >= self._size or arrived.is_due or fault):
                count = known if known > 0 else self._size
                batch, waiting = _part(waiting, slice(count)), _part(waiting, slice(count, None))
                assert batch
                if known <= 0 and arrived.time is not None:
                    waits = [*waits[-LATE_BATCHES:], monotonic() - arrived.time]
                    self._warn_if_outrun(waits)
                known -= batch.points
                yield batch
            if fault:
                raise fault

    def close(self) -> None:
        self._arrivals.close()

    def _settle(self, lines: list[bytes], *, is_last: bool) -> InputError | None:
        """Make the reader from the first lines, as far as a bad one, and say what is wrong with that."""
        self._first_lines = lines = self._first_lines + lines
        if not lines or (not is_last and sum(bool(re.search(rb"\d", line)) for line in lines) < MIN_LINES):
            return None
        try:
            self._reader = self._reader_of(lines)
            return None
        except InputError:
            least = next((n for n in range(1, min(len(lines), MAX_HEADING)) if not self._fault(lines[:n])), 0)
            if not least:  # No one line is to blame.
                raise
        good = least + bisect_left(
            range(least + 1, len(lines)), True, key=lambda n: bool(self._fault(lines[:n]))
        )
        self._reader = self._reader_of(lines[:good])
        return self._stopped(self._reader.line, self._fault(lines[: good + 1]))

    def _reader_of(self, lines: list[bytes]) -> TextReader:
        reader = TextReader(text := b"".join(lines), *self._asked, is_whole=True)
        reader.add(text[reader.settings.offset :])
        return reader

    def _fault(self, lines: list[bytes]) -> InputError | None:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            try:
                self._reader_of(lines)
            except InputError as error:
                return error
        return None

    def _add(self, reader: TextReader, lines: list[bytes]) -> InputError | None:
        """Add these as far as the first bad one, which halving finds, and say what is wrong with that."""
        try:
            if lines:
                reader.add(b"".join(lines))
        except InputError as error:
            if half := len(lines) // 2:
                return self._add(reader, lines[:half]) or self._add(reader, lines[half:])
            return self._stopped(reader.line, error)
        return None

    def _stopped(self, line: int, cause: InputError | None) -> InputError:
        place = f"line {line} of {self._arrivals.name}"
        return InputError(f"Stopped at {place}, with all before it kept. {_PLACE.sub('', str(cause))}")

    def _warn_if_outrun(self, waits: list[float]) -> None:
        if len(waits) > LATE_BATCHES and waits == sorted(waits) and waits[1] > self._seconds + 1:
            warnings.warn(
                f"Points come from {self._arrivals.name} faster than they are joined, so updates fall "
                "behind; use a shorter history, larger batches or more workers.",
                DataWarning,
                stacklevel=3,
            )


def _is_duration(seconds: object) -> bool:
    return isinstance(seconds, Real) and not isinstance(seconds, bool) and 0 <= float(seconds) < math.inf


def _part(series: Series, points: slice) -> Series | None:
    values, times = series.array[points], series.time
    times = times and Times(times.array[points], times.zone)
    return Series(values, series.names, times) if len(values) else None


def _joined(first: Series | None, second: Series | None) -> Series | None:
    if not first or not second:
        return first or second
    times = None
    if first.time and second.time:
        times = Times(np.concatenate([first.time.array[:], second.time.array[:]]), first.time.zone)
    return Series(np.concatenate([first.array[:], second.array[:]]), first.names, times)
