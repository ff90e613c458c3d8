"""From whatever the user passed to a series."""

import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from dmp.io.arrays import reading
from dmp.io.columns import column_times
from dmp.io.files import open_file
from dmp.io.header import Keys, is_key
from dmp.io.locations import locate
from dmp.io.objects import as_column, open_object
from dmp.io.regularity import warn_of_irregular_times
from dmp.io.series import Series
from dmp.io.times import Times, regular_times


def open_series(
    source: object, *, columns: Keys = None, time: Any = None, check_times: bool = True
) -> Series:
    """Open an array, a table or a path. Arrays are not copied, and of lazy ones only the times are read.

    `columns` is a name or a position, a list of them, or "all".
    `time` is a column, an array, or `(start, step)`. A series that is open already is returned as it is.
    """
    if isinstance(source, Series):
        return source
    file = locate(source) if isinstance(source, str | os.PathLike) else None
    is_column = time is None or is_key(time)
    with nullcontext(open_object(source)) if file is None else open_file(file) as opened:
        series = replace(opened.select(columns, time if is_column else False), file=file)
    if not is_column:
        series = replace(series, time=_given_times(time, series.points))
    if check_times and series.time and not series.time.is_regular:
        with reading(file) if file else nullcontext():
            warn_of_irregular_times(series.time, PurePath(file).name if file else "the series")
    return series


def _given_times(time: Any, points: int) -> Times:
    if isinstance(time, tuple) and len(time) == 2:
        return regular_times(time[0], time[1], points)
    return column_times(as_column(time), "The array of times")
