"""From whatever the user passed to a series."""

import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from dmp.errors import InputError
from dmp.io.arrays import reading
from dmp.io.formats import identify
from dmp.io.names import Keys, is_key
from dmp.io.objects import as_column, open_object
from dmp.io.options import Options, checked_options
from dmp.io.paths import locate
from dmp.io.series import Series
from dmp.io.tables import column_times
from dmp.io.time_faults import warn_of_irregular_times
from dmp.io.times import Times, regular_times


def open_series(
    source: object,
    *,
    columns: Keys = None,
    time: Any = None,
    read: Options | None = None,
    check_times: bool = True,
) -> Series:
    """Open an array, a table or a path. Arrays are not copied, and of lazy ones only the times are read.

    `columns` is a name or a position, a list of them, or "all". `time` is a column, an array, or
    `(start, step)`. `read` has options for text. A series that is open already is returned as it is.
    """
    if isinstance(source, Series):
        return source
    key = time if time is None or is_key(time) else False
    if path := isinstance(source, str | os.PathLike) and locate(source):
        with reading(path):
            file = identify(path, checked_options(read))
        with reading(file.path):
            series = replace(file.open().select(columns, key), file=path)
    else:
        series = open_object(source).select(columns, key)
    if key is False:
        series = replace(series, time=_given_times(time, series.points))
    if check_times and series.time and not series.time.is_regular:
        with reading(path) if path else nullcontext():
            warn_of_irregular_times(series.time, PurePath(path).name if path else "the series")
    return series


def check_read(read: object, *sources: object) -> None:
    """Options apply to those of a call's series that are text. If none is, they would be silently ignored."""
    if checked_options(read):
        for path in (locate(source) for source in sources if isinstance(source, str | os.PathLike)):
            with reading(path):
                if identify(path, {}).format.is_text:
                    return
        raise InputError("The options in read= are for text files and workbooks, and the series is neither.")


def _given_times(time: Any, points: int) -> Times:
    if isinstance(time, tuple) and len(time) == 2:
        return regular_times(time[0], time[1], points)
    return column_times(as_column(time), "The array of times")
