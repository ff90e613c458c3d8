"""Users' arrays, tables and files, as series that are read a block at a time."""

from dmp.io.series import Series
from dmp.io.sources import open_series
from dmp.io.times import Times
from dmp.io.window import window_points

__all__ = ["Series", "Times", "open_series", "window_points"]
