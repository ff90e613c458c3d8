"""Users' arrays, tables and files, as series that are read a block at a time.

`opening` hands an object to `objects` and a path to one of the `formats`. They give a table, from which
`tables` chooses the columns of the `series` and of its `times`. The files of a `recording` and the
members of a collection are laid end to end, and `cleaning` applies `gaps`, `fill` and `mask`.
A series' `clock` turns durations and dates into points.
"""

from dmp.io.clock import Clock, Length, Place, Span, is_time
from dmp.io.names import ColumnNames, is_key
from dmp.io.opening import check_read, open_series
from dmp.io.options import Options
from dmp.io.series import Series
from dmp.io.times import Times, is_duration, nanoseconds
from dmp.io.window import check_same_step, window_points
from dmp.io.zones import in_zone

__all__ = [
    "Clock",
    "ColumnNames",
    "Length",
    "Options",
    "Place",
    "Series",
    "Span",
    "Times",
    "check_read",
    "check_same_step",
    "in_zone",
    "is_duration",
    "is_key",
    "is_time",
    "nanoseconds",
    "open_series",
    "window_points",
]
