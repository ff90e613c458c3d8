"""The arrays and tables of other libraries. None is imported here unless the user's object came from it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np

from dmp.errors import InputError, warn_caller
from dmp.io.arrays import DaskArray, Sliceable, is_a
from dmp.io.names import Key, Names
from dmp.io.tables import Column, Matrix, Table
from dmp.io.times import Times
from dmp.io.zones import zone_name

# How the data frames of Arrow, cuDF, Spark, Dask and lazy Polars become one that is known here.
_TO_MEMORY = ("to_pandas", "toPandas", "compute", "collect")
_UNITS = r"(year|quarter|month|week|date|day|hour|minute|second)s?"


def open_object(source: Any, by: Key | None = None) -> Matrix | Table:
    is_pandas = is_a(source, "pandas", "DataFrame") or is_a(source, "pandas", "Series")
    if is_pandas and (by is not None or source.index.nlevels > 1):
        return _with_levels(source, by)
    if is_a(source, "pandas", "DataFrame"):
        columns = [as_column(column) for _, column in source.items()]
        return Table(columns, _names(source.columns), [_index_times(source.index)] * len(columns))
    if is_a(source, "pandas", "Series"):
        names = None if source.name is None else _names([source.name])
        return Matrix(as_column(source).array, names, _index_times(source.index))
    if is_a(source, "polars", "DataFrame"):
        return Table([as_column(column) for column in source.get_columns()], _names(source.columns))
    if is_a(source, "polars", "Series"):
        return Matrix(as_column(source).array, _names([source.name]) if source.name else None)
    if is_a(source, "xarray", "DataArray"):
        return _data_array(source)
    if is_a(source, "xarray", "Dataset"):
        return open_variables(source.data_vars)
    if is_a(source, "zarr", "Group"):
        return _zarr_group(source)
    for method in _TO_MEMORY if hasattr(type(source), "columns") else ():
        if hasattr(type(source), method):
            return open_object(getattr(source, method)(), by)
    return Matrix(as_column(source).array)


def as_column(source: Any) -> Column:
    """Anything like an array, with no copy where its library allows."""
    if is_a(source, "pandas", "Series") or is_a(source, "pandas", "Index"):
        return _pandas_column(source)
    if is_a(source, "polars", "Series"):
        return Column(source.to_numpy(), getattr(source.dtype, "time_zone", None))
    if is_a(source, "xarray", "DataArray"):
        return Column(DaskArray(source.data) if source.chunks else source.variable)
    if is_a(source, "dask.array", "Array"):
        return Column(DaskArray(source))
    if is_a(source, "zarr", "Array"):
        return Column(source)
    return _numpy_column(source if isinstance(source, np.ndarray) else _from_sequence(source))


def _numpy_column(array: Any) -> Column:
    """NumPy holds dates that have a zone as objects."""
    if array.dtype.kind == "O" and array.ndim == 1:
        first = next((cell for cell in array if cell is not None), None)
        if isinstance(first, datetime) and first.tzinfo:
            import pandas as pd

            with suppress(TypeError, ValueError):  # Those of several zones are read as text, into UTC.
                return _pandas_column(pd.DatetimeIndex(array))
    return Column(array)


def _from_sequence(source: Any) -> Sliceable:
    if not isinstance(source, Sequence) and not hasattr(source, "__array__"):
        raise InputError(f"Expected an array, a table, a list or a path, not {type(source).__name__}.")
    try:
        return np.asarray(source)
    except ValueError:
        raise InputError("The rows of the list differ in length.") from None


def _pandas_column(column: Any) -> Column:
    import pandas as pd

    if isinstance(column.dtype, pd.PeriodDtype):
        return Column(pd.PeriodIndex(column).to_timestamp().to_numpy())
    if column.dtype.kind == "M":
        instants = pd.DatetimeIndex(column)
        return Column((instants.tz_convert(None) if instants.tz else instants).values, zone_name(instants.tz))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return Column(column.to_numpy())
    if column.dtype.kind in "biuf":
        return Column(column.to_numpy(np.float64, na_value=np.nan))
    return _numpy_column(column.astype(object).where(column.notna(), None).to_numpy())


def _with_levels(source: Any, by: Key | None) -> Matrix | Table:
    """A pandas object whose index may name members. Its levels follow its columns, and must be asked for."""
    levels = [source.index.get_level_values(at) for at in range(source.index.nlevels)]
    dated = [level for level in levels if _index_times(level) and (by is None or level.name != by)]
    times = _index_times(dated[0]) if len(dated) == 1 else None
    if by is None:
        varying = [level for level in levels if not (level == level[:1].repeat(len(level))).all()]
        if len(varying) > 1:
            _warn_of_levels([level for level in varying if not _index_times(level)])
        plain = source.set_axis(dated[0]) if times and len(varying) < 2 else source.reset_index(drop=True)
        return open_object(plain)
    frame = source if source.ndim == 2 else source.to_frame("" if source.name is None else source.name)
    own = _names(frame.columns) or ()
    named = {
        f"level_{at}" if level.name is None else str(level.name): level for at, level in enumerate(levels)
    }
    named = {name: level for name, level in named.items() if name not in own}
    columns = [as_column(column) for column in (*(column for _, column in frame.items()), *named.values())]
    aside = frozenset(range(len(own), len(columns)))
    return Table(
        columns, (*own, *named), [times] * len(columns), aside=aside, lone=0 if source.ndim == 1 else None
    )


def _warn_of_levels(levels: list[Any]) -> None:
    """Levels such as year and month only count time."""
    for level in levels[:1]:
        if not re.fullmatch(_UNITS, str(level.name), re.IGNORECASE):
            name = "level_0" if level.name is None else level.name
            warn_caller(
                f"The index has several levels, but is read as one series, with windows across its seams. "
                f"If {name!r} tells series apart, say by={name!r}."
            )


def _index_times(index: Any) -> Times | None:
    if index.dtype.kind in "mM" or is_a(index, "pandas", "PeriodIndex"):
        return Times(*_pandas_column(index))
    return None


def _data_array(array: Any) -> Matrix:
    if array.ndim == 2:
        if _axis_times(array, array.dims[1]) and not _axis_times(array, array.dims[0]):
            raise InputError(f"Time is axis 0, but this array has it second in {array.dims}; transpose it.")
        names = _names(array.indexes[array.dims[1]]) if array.dims[1] in array.indexes else None
    else:
        names = None if array.name is None else _names([array.name])
    return Matrix(as_column(array).array, names, _axis_times(array, array.dims[0]) if array.ndim else None)


def open_variables(variables: Mapping[Any, Any]) -> Table:
    """xarray's variables as columns, each with the times of its own first axis."""
    arrays = {name: variable for name, variable in variables.items() if variable.ndim}
    times = [_axis_times(array, array.dims[0]) for array in arrays.values()]
    return Table([as_column(array) for array in arrays.values()], _names(arrays), times, from_file=True)


def _axis_times(labelled: Any, axis: str) -> Times | None:
    return _index_times(labelled.indexes[axis]) if axis in labelled.indexes else None


def _zarr_group(group: Any) -> Table:
    arrays = dict(sorted(group.arrays()))
    if arrays and all(map(_has_named_axes, arrays.values())):
        # Only xarray decodes the times, scales and missing values of the groups that it writes.
        import xarray as xr

        dataset = xr.open_zarr(group.store, group=group.path or None, chunks=None, consolidated=False)
        return open_variables(dataset.data_vars)
    return Table([Column(array) for array in arrays.values()], _names(arrays), from_file=True)


def _has_named_axes(array: Any) -> bool:
    named = getattr(array.metadata, "dimension_names", None) or "_ARRAY_DIMENSIONS" in array.attrs
    return bool(named) or not array.ndim


def _names(labels: Any) -> Names:
    return tuple(map(str, labels))
