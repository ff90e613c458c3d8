"""The input of a finding such as `anomalies` or `regimes`: by default, every numeric column."""

from dataclasses import replace
from typing import Any

import numpy as np

from dmp.analysis.scoring.model import Recorded
from dmp.api.files import workers_of
from dmp.api.request import open_like
from dmp.errors import InputError, warn_caller
from dmp.io import ColumnNames, Series, check_same_step, is_key, open_series
from dmp.io.arrays import ColumnView
from dmp.io.names import ALL
from dmp.io.opening import cleaned
from dmp.io.pace import steps_lacking
from dmp.kernels.rules import MAX_DIMENSIONS
from dmp.limits import free_memory
from dmp.model.magnitude import check_magnitudes, largest_magnitudes

_BLOCK_VALUES = 2**20
# The series, its scores, and one sensor's distances.
BYTES_PER_VALUE = 32


def open_sensors(
    source: Any,
    *,
    columns: Any = None,
    gaps: Any = None,
    fill: Any = 0,
    mask: Any = None,
    client: object = None,
    **keywords: Any,
) -> Series:
    """Open a series as `open_series` does, but with all its columns unless `columns` chooses.

    Its `names` say which were taken. A lone column that nobody chose has shape (point,), as in a join.
    With no `gaps`, the caller judges them by its window.
    """
    chosen = ALL if columns is None else columns
    series = open_series(source, columns=chosen, check_times=False, workers=workers_of(client), **keywords)
    if columns is None and series.ndim == 2 and series.dimensions == 1:
        series = replace(series, array=ColumnView(series.array, 0))
    if series.dimensions > min(series.points, MAX_DIMENSIONS):
        raise InputError(
            f"The series has {series.points:,} points of {series.dimensions:,} sensors, and the limit is "
            f"{MAX_DIMENSIONS:,} or one for each point; time is axis 0."
        )
    if (needed := BYTES_PER_VALUE * series.points * (series.dimensions + 6)) > free_memory():
        raise InputError(
            f"The series needs {needed / 1e9:,.1f} GB of memory; give a part of it, or join it with store=."
        )
    series = cleaned(series, "ignore" if gaps is None else gaps, fill, mask, warns_of_gaps=False)
    if columns is None and series.ndim == 2:
        _warn_of_flags(series)
    return series


def open_reference(
    source: Any, series: Series, *, columns: Any = None, time: Any = None, by: Any = None, **keywords: Any
) -> Series:
    """With the sensors of `series`, by their names if both have any."""
    sensors = series.names or (ALL if columns is None else columns)
    chosen = {"columns": sensors, "time": time if is_key(time) else None, "by": by}
    found = open_like(source, chosen, {"read": keywords.pop("read", None)})
    if found.dimensions != series.dimensions:
        raise InputError(
            f"The series has {series.dimensions:,} sensors, but the reference has {found.dimensions:,}."
        )
    check_same_step(series, found, "the reference")
    gaps = keywords.pop("gaps") if found.time else None
    return open_sensors(found, columns=ALL, gaps=gaps, fill=keywords["fill"], mask=keywords["mask"])


def recorded(series: Series, name: str, *, judges_gaps: bool) -> Recorded:
    """If it `judges_gaps`, their lengths come from its times. Otherwise only its breaks and seams count."""
    values, gaps = series.read(0, series.points), np.zeros(series.points)
    values[np.isinf(values)] = np.nan
    check_magnitudes(name, largest_magnitudes(values))
    if judges_gaps and series.time:
        gaps = steps_lacking(series.time.read(0, series.points), series.clock.pace)
    if series.breaks is not None:
        gaps[series.breaks[:]] = np.inf
    if series.members:
        gaps[series.members.bounds[1:-1]] = np.inf
    return Recorded(values, gaps)


def _warn_of_flags(series: Series) -> None:
    is_flag, step = np.ones(series.dimensions, bool), _BLOCK_VALUES // series.dimensions + 1
    has_values = np.zeros_like(is_flag)
    for start in range(0, series.points, step):
        values = series.read(start, start + step)
        is_flag &= ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)
        has_values |= ~np.isnan(values).all(axis=0)
        if not is_flag.any():
            return
    if not (is_flag := is_flag & has_values).any():
        return
    flags = ColumnNames(series.names, series.dimensions).listed(np.flatnonzero(is_flag).tolist())
    warn_caller(
        f"These columns hold only 0 and 1, as labels do, and are taken as sensors: {flags}; "
        "choose the sensors with columns=."
    )
