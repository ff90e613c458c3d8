"""The input of a finding such as `anomalies` or `regimes`: by default, every numeric column."""

from dataclasses import replace
from typing import Any

import numpy as np

from dmp.errors import warn_caller
from dmp.io import ColumnNames, Series, check_read, open_series
from dmp.io.arrays import ColumnView
from dmp.io.names import ALL

_BLOCK_VALUES = 2**20


def open_sensors(source: Any, *, columns: Any = None, read: Any = None, **keywords: Any) -> Series:
    """Open a series as `open_series` does, but with all its columns unless `columns` chooses.

    Its `names` say which were taken. A lone column that nobody chose has shape (point,), as in a join.
    """
    if isinstance(source, Series):
        return source
    check_read(read, source)
    series = open_series(source, columns=ALL if columns is None else columns, read=read, **keywords)
    if columns is not None or series.ndim == 1:
        return series
    if series.dimensions == 1:
        return replace(series, array=ColumnView(series.array, 0))
    _warn_of_flags(series)
    return series


def _warn_of_flags(series: Series) -> None:
    is_flag, step = np.ones(series.dimensions, bool), _BLOCK_VALUES // series.dimensions + 1
    for start in range(0, series.points, step):
        values = series.read(start, start + step)
        is_flag &= ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)
        if not is_flag.any():
            return
    flags = ColumnNames(series.names, series.dimensions).listed(np.flatnonzero(is_flag).tolist())
    warn_caller(
        f"These columns hold only 0 and 1, as labels do, and are taken as sensors: {flags}; "
        "choose the sensors with columns=."
    )
