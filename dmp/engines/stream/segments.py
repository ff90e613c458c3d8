"""A segment as the user gives it, checked against the stream that it is to join."""

import os
from collections.abc import Sized
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from dmp.errors import InputError
from dmp.io import Options, Series, Times, open_series
from dmp.io.times import regular_times
from dmp.model.layout import Array, Arrays, SeriesMetadata

# Points in a series that stands for a stream. No window is longer.
ENDLESS = 2**40


def open_segment(
    source: Any, metadata: SeriesMetadata | None, columns: Any, time: Any, read: Options
) -> Series | None:
    """None if it is empty. A number is one point, and so is one number for each of several dimensions."""
    if isinstance(source, Real) or getattr(source, "shape", None) == () or _is_one_point(source, metadata):
        source = np.ma.asarray(source)[None] if np.ma.is_masked(source) else np.asarray(source)[None]
        time = time if time is None or isinstance(time, tuple) or np.ndim(time) else [time]
    elif isinstance(source, Sized) and not isinstance(source, str) and not len(source):
        return None
    return open_series(source, columns=columns, time=time, read=read, check_times=False)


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


def check_replay(given: Array, stored: Array, start: int) -> None:
    """Refuse points from `start` on that are not those which the stream already holds."""
    stored = stored.reshape(given.shape)
    differs = ((given != stored) & ~(np.isnan(given) & np.isnan(stored))).any(axis=1)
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
    given = _kind_of_times(times.dtype, segment.time.zone)
    wanted = _kind_of_times(kept, metadata.time_zone)
    if given != wanted and not (wanted == "numbers" and given == "whole numbers"):
        raise InputError(f"The stream's times are {wanted}, but the segment's are {given}.")
    return times.astype(kept)


def _kind_of_times(dtype: np.dtype[Any], zone: str | None) -> str:
    return {"i": "whole numbers", "f": "numbers"}.get(dtype.kind, f"dates with {'a' if zone else 'no'} zone")
