"""From whatever the user passed to a series."""

import os
from dataclasses import replace
from typing import Any

from dmp.io.columns import column_times
from dmp.io.files import locate, open_file
from dmp.io.header import Keys, is_key
from dmp.io.objects import as_column, open_object
from dmp.io.series import Series
from dmp.io.times import Times, regular_times


def open_series(source: object, *, columns: Keys = None, time: Any = None) -> Series:
    """Open an array, a table or a path. Arrays are not copied, and lazy ones are not read.

    `columns` is a name or a position, a list of them, or "all".
    `time` is a column, an array, or `(start, step)`.
    """
    file = locate(source) if isinstance(source, str | os.PathLike) else None
    opened = open_object(source) if file is None else open_file(file)
    if time is None or is_key(time):
        return replace(opened.select(columns, time), file=file)
    series = opened.select(columns, False)
    return replace(series, time=_given_times(time, series.points), file=file)


def _given_times(time: Any, points: int) -> Times:
    if isinstance(time, tuple) and len(time) == 2:
        return regular_times(time[0], time[1], points)
    return column_times(as_column(time), "The array of times")
