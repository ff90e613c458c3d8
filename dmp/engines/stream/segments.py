"""A segment as the user gives it, checked against the stream that it is to join."""

import os
from collections.abc import Sized
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from dmp.errors import InputError
from dmp.io import Options, Series, Times, is_key, open_series
from dmp.io.arrays import is_a
from dmp.io.opening import is_dict
from dmp.io.times import kind_of_times, regular_times
from dmp.kernels.rules import MAX_DIMENSIONS
from dmp.model.layout import Array, Arrays, SeriesMetadata

# Points in a series that stands for a stream. No window is longer.
ENDLESS = 2**40


def open_segment(
    source: Any, metadata: SeriesMetadata | None, columns: Any, time: Any, read: Options
) -> Series | None:
    """None if it is empty. A number is one point, and so is one number for each of several dimensions."""
    if (row := _as_row(source, metadata)) is not None:
        source, time = (
            row,
            time if time is None or is_key(time) or isinstance(time, tuple) or np.ndim(time) else [time],
        )
    elif is_dict(source):
        raise InputError("A dict is one point of a stream, so each of its values must be one number or time.")
    elif isinstance(source, Real) or getattr(source, "shape", None) == () or _is_one_point(source, metadata):
        source = np.ma.asarray(source)[None] if np.ma.is_masked(source) else np.asarray(source)[None]
        time = time if time is None or isinstance(time, tuple) or np.ndim(time) else [time]
    elif isinstance(source, Sized) and not isinstance(source, str) and not len(source):
        return None
    segment = open_series(source, columns=columns, time=time, read=read, check_times=False)
    if row is not None and metadata and segment.names and set(segment.names) == set(metadata.columns or ()):
        return open_series(source, columns=metadata.columns, time=time, check_times=False)
    return segment


def plain_values(source: object, metadata: SeriesMetadata) -> Array | None:
    """A float, or a float array of the stream's shape, as (point, dimension). It needs no other check."""
    if isinstance(source, float) and metadata.dimensions == 1:
        return np.array([[source]])
    if type(source) is not np.ndarray or source.dtype != np.float64 or source.ndim != metadata.ndim:
        return None
    fits = len(source) and source.size == len(source) * metadata.dimensions
    return source.reshape(len(source), -1) if fits else None


def with_regular_times(segment: Series, start: int, first: Any, step: Any) -> Series:
    """`first` is the time of the stream's first point, and the segment begins at point `start`."""
    times = regular_times(first, step, start + segment.points)
    return replace(segment, time=Times(times.read(start, start + segment.points), times.zone))


def endless(beginning: Series) -> Series:
    """A series that begins like this one and goes on, for a join's arguments to be checked against."""
    values = np.broadcast_to(0.0, (ENDLESS, *beginning.array.shape[1:]))
    times = beginning.time and replace(beginning.time, array=_Continued(beginning.time.array))
    return Series(values, beginning.names, times)


def beginning_of(metadata: SeriesMetadata, arrays: Arrays, *, with_times: int) -> Series:
    """A stored series' shape and labels, with so many of its first times."""
    points = min(metadata.points, with_times)
    times = Times(arrays.read(["time"], 0, points)[0], metadata.time_zone) if metadata.time_dtype else None
    return Series(
        np.broadcast_to(0.0, (points, metadata.dimensions)[: metadata.ndim]), metadata.columns, times
    )


def read_inputs(segment: Series, metadata: SeriesMetadata, *, asked_for_times: bool) -> dict[str, Array]:
    """By the names of the stream's arrays. Times that came unasked are dropped if the stream has none."""
    if segment.dimensions != metadata.dimensions:
        names = f", the columns {list(metadata.columns)}" if metadata.columns else ""
        raise InputError(
            f"The stream has {metadata.dimensions:,} dimensions{names}, but the segment has shape "
            f"{segment.array.shape}, with time as axis 0."
        )
    if segment.names and metadata.columns and segment.names != metadata.columns:
        raise InputError(
            f"The stream has the columns {list(metadata.columns)}, but the segment has {list(segment.names)}."
        )
    inputs = {"series": segment.read(0, segment.points)}
    if metadata.time_dtype:
        inputs["time"] = _times(segment, metadata)
    elif asked_for_times:
        raise InputError("The stream began with no times, so a later segment cannot have any.")
    return inputs


def check_replay(given: Array, stored: Array, start: int, *, is_filled: bool) -> None:
    """Refuse points from `start` on that are not those which the stream already holds."""
    stored = stored.reshape(given.shape)
    may_differ = ~np.isfinite(given) if is_filled else np.isnan(given) & np.isnan(stored)
    differs = ((given != stored) & ~may_differ).any(axis=1)
    if differs.any():
        raise InputError(
            f"The stream already holds another value at point {start + int(differs.argmax()):,}, "
            "so this is not its series, or does not start where it says."
        )


@dataclass(frozen=True)
class _Continued:
    beginning: Any
    shape: tuple[int] = (ENDLESS,)

    @property
    def dtype(self) -> Any:
        return self.beginning.dtype

    def __getitem__(self, points: slice) -> Any:
        return self.beginning[slice(*points.indices(self.beginning.shape[0]))]


def _as_row(source: Any, metadata: SeriesMetadata | None) -> Any:
    """A table of one line, from a dict of scalars or a row of a data frame. None for anything else."""
    if is_a(source, "pandas", "Series"):
        labels, known = (
            [str(label) for label in source.index[: MAX_DIMENSIONS + 2]],
            metadata and metadata.columns,
        )
        is_named = source.index.inferred_type == "string"
        if metadata:
            is_row = set(known) <= set(labels) if known else 1 < metadata.dimensions == len(source)
        else:  # A column has a name that is text, and a row has its label.
            is_row = is_named and source.name is not None and not isinstance(source.name, str)
        if not is_row:
            return None
        import pandas as pd

        return pd.DataFrame([source.to_dict()], index=[source.name])
    if is_dict(source) and source and not any(np.ndim(cell) for cell in source.values()):
        import pandas as pd

        return pd.DataFrame([{name: np.nan if cell is None else cell for name, cell in source.items()}])
    return None


def _is_one_point(source: Any, metadata: SeriesMetadata | None) -> bool:
    if not metadata or metadata.dimensions == 1 or isinstance(source, str | os.PathLike | Series):
        return False
    if isinstance(source, list | tuple):
        return len(source) == metadata.dimensions and not any(isinstance(cell, Sized) for cell in source)
    # A pandas Series has labels, which could be columns in another order, or times.
    return isinstance(source, np.ndarray) and source.shape == (metadata.dimensions,)


def _times(segment: Series, metadata: SeriesMetadata) -> Array:
    if segment.time is None:
        raise InputError("The stream has times, so each segment needs them too; give them with time=.")
    times, kept = segment.time.read(0, segment.points), np.dtype(metadata.time_dtype)
    given = kind_of_times(times.dtype, segment.time.zone)
    wanted = kind_of_times(kept, metadata.time_zone)
    if given != wanted and not (wanted == "numbers" and given == "whole numbers"):
        raise InputError(f"The stream's times are {wanted}, but the segment's are {given}.")
    return times.astype(kept)
