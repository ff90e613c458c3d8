"""Users' arrays, tables and files, as series that are read a block at a time.

`opening` hands an object to `objects` and a path to one of the `formats`. They give a table, from which
`tables` chooses the columns of the `series` and of its `times`.
"""

from dmp.io.names import ColumnNames, is_key
from dmp.io.opening import check_read, open_series
from dmp.io.options import Options
from dmp.io.series import Series
from dmp.io.times import Times
from dmp.io.window import check_same_step, window_points
from dmp.io.zones import in_zone

__all__ = [
    "ColumnNames",
    "Options",
    "Series",
    "Times",
    "check_read",
    "check_same_step",
    "in_zone",
    "is_key",
    "open_series",
    "window_points",
]
