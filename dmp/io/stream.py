"""A table in a text that is still arriving, in batches of points."""

import io
import math
import os
import re
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from time import monotonic
from typing import IO

import numpy as np

from dmp.arguments import flag, whole_number
from dmp.errors import DataWarning, InputError
from dmp.io.columns import Clock
from dmp.io.header import Keys
from dmp.io.series import Series
from dmp.io.stream_lines import Lines
from dmp.io.text import SAMPLE_LINES, open_text
from dmp.io.times import Times

# A table's form is not judged by fewer lines with a digit than this, unless the text has ended.
MIN_LINES = 3
# A first line of values is sought among so many.
MAX_HEADING = 50
# Input outruns the stream when its wait has grown for this many batches running, and is over a second.
LATE_BATCHES = 3
_POINT = re.compile(r" at point \d+| in line \d+")


class Feed:
    def __init__(
        self,
        file: str | os.PathLike[str] | IO[bytes],
        columns: Keys,
        time: Clock,
        *,
        follow: bool,
        batch: int,
        seconds: float,
    ) -> None:
        if not _is_duration(seconds):
            raise InputError(f"seconds must be a number of at least 0, not {seconds!r}.")
        self._size, self._seconds = whole_number("batch", batch, 1), float(seconds)
        self._lines = Lines(file, follow=flag("follow", follow))
        self._table = _Table(self._lines.name, columns, time)
        self.is_pipe = self._lines.is_pipe

    def batches(self, known: int) -> Iterator[Series]:
        """The first `known` points are only to be checked, and come in batches of any size."""
        waiting: Series | None = None
        waits: list[float] = []
        for lines in self._lines.gulps(self._size, self._seconds):
            points, fault = self._table.read(lines.text, is_last=lines.is_last)
            waiting = _joined(waiting, points)
            while waiting and (known > 0 or waiting.points >= self._size or lines.is_due or fault):
                batch, waiting = _split(waiting, known if known > 0 else self._size)
                if known <= 0 and lines.arrival is not None:
                    waits = [*waits[-LATE_BATCHES:], monotonic() - lines.arrival]
                    self._warn_if_outrun(waits)
                known -= batch.points
                yield batch
            if fault:
                raise fault

    def close(self) -> None:
        self._lines.close()

    def _warn_if_outrun(self, waits: list[float]) -> None:
        if len(waits) > LATE_BATCHES and waits == sorted(waits) and waits[1] > self._seconds + 1:
            warnings.warn(
                f"Points come from {self._lines.name} faster than they are joined, so updates fall behind; "
                "use a shorter history, larger batches or more workers.",
                DataWarning,
                stacklevel=3,
            )


class _Table:
    """New lines are read below the text's first ones, by the reader of whole files. So they mean the same."""

    def __init__(self, name: str, columns: Keys, time: Clock) -> None:
        self._name, self._columns, self._time = name, columns, time
        self._head: list[str] = []
        self._head_values = np.empty((0, 0))
        self._held: list[str] = []
        self._lines_read = 0

    def read(self, lines: list[str], *, is_last: bool) -> tuple[Series | None, InputError | None]:
        """The points of these lines as far as the first bad one, and what is wrong with that."""
        lines = self._held + lines
        # Empty cells are missing values only if a value follows them. At the end of a file they are nothing.
        count = next((at for at in range(len(lines), 0, -1) if lines[at - 1].strip(" \t\n,;|")), 0)
        if not (self._head or is_last) and sum(bool(re.search(r"\d", line)) for line in lines) < MIN_LINES:
            count = 0
        lines, self._held = lines[:count], lines[count:]
        if not lines:
            return None, None
        try:
            return self._take(lines), None
        except InputError as error:
            good = self._count_good(lines, error)
        points, number = self._take(lines[:good]) if good else None, self._lines_read + 1
        cause = _POINT.sub("", str(self._fault(lines[good : good + 1]) or "It does not fit the table."))
        return points, InputError(
            f"Stopped at line {number} of {self._name}, with all before it kept. {cause}"
        )

    def _take(self, lines: list[str]) -> Series | None:
        whole, known = self._parse(lines), len(self._head_values)
        self._lines_read += len(lines)
        if len(self._head) < SAMPLE_LINES:
            self._head, self._head_values = self._head + lines, whole.read(0, whole.points)
        return _split(whole, known)[1]

    def _parse(self, lines: list[str]) -> Series:
        text = io.StringIO("".join(self._head + lines))
        whole = replace(open_text(text, self._name), is_growing=True).select(self._columns, self._time)
        known = self._head_values
        if len(known) and not np.array_equal(whole.read(0, min(len(known), whole.points)), known, True):
            raise InputError("It changes how the lines above it are read.")
        return whole

    def _fault(self, lines: list[str]) -> InputError | None:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            try:
                self._parse(lines)
            except InputError as error:
                return error
        return None

    def _count_good(self, lines: list[str], error: InputError) -> int:
        """Raises `error` if no first lines of the text are a table, since then no one line is to blame."""
        least = 0
        if not self._head:
            counts = range(1, min(len(lines), MAX_HEADING))
            least = next((count for count in counts if not self._fault(lines[:count])), 0)
            if not least:
                raise error
        good = least + bisect_left(
            range(least + 1, len(lines)), True, key=lambda n: bool(self._fault(lines[:n]))
        )
        return good


def _is_duration(seconds: object) -> bool:
    return isinstance(seconds, Real) and not isinstance(seconds, bool) and 0 <= float(seconds) < math.inf


def _split(series: Series, count: int) -> tuple[Series, Series | None]:
    count = min(count, series.points)
    return _part(series, 0, count), _part(series, count, series.points) if count < series.points else None


def _part(series: Series, start: int, stop: int) -> Series:
    times = series.time and Times(series.time.array[start:stop], series.time.zone)
    return Series(series.array[start:stop], series.names, times)


def _joined(first: Series | None, second: Series | None) -> Series | None:
    if not first or not second:
        return first or second
    times = None
    if first.time and second.time:
        times = Times(np.concatenate([first.time.array[:], second.time.array[:]]), first.time.zone)
    return Series(np.concatenate([first.array[:], second.array[:]]), first.names, times)
