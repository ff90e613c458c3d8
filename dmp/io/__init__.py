"""Users' arrays, tables and files, as series that are read a block at a time."""

from dmp.io.header import ColumnNames, is_key
from dmp.io.series import Series
from dmp.io.sources import open_series
from dmp.io.times import Times
from dmp.io.window import check_same_step, window_points
from dmp.io.zones import in_zone

__all__ = [
    "ColumnNames",
    "Series",
    "Times",
    "check_same_step",
    "in_zone",
    "is_key",
    "open_series",
    "window_points",
]
