"""Several series laid end to end as one: the files of a recording, or the members of a dict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dmp.errors import InputError, warn_caller
from dmp.io.arrays import ColumnView
from dmp.io.series import Series
from dmp.io.spool import Spool
from dmp.io.times import Times, kind_of_times

_COPIED_VALUES = 2**18


class Readable(Protocol):
    """A `Series` or `Times`."""

    def read(self, start: int, stop: int) -> NDArray[Any]: ...


class Concatenated:
    """Stretches of series or of times as one array, read only where it is sliced."""

    def __init__(self, stretches: Sequence[tuple[Readable, range]], dtype: Any, width: tuple[int, ...] = ()):
        self._stretches: list[tuple[Readable, range]] = []
        for source, points in stretches:
            before = self._stretches[-1] if self._stretches else None
            if before and before[0] is source and before[1].stop == points.start:
                self._stretches[-1] = source, range(before[1].start, points.stop)
            else:
                self._stretches.append((source, points))
        self._bounds = np.cumsum([0, *(len(points) for _, points in self._stretches)])
        self.shape, self.dtype = (int(self._bounds[-1]), *width), np.dtype(dtype)

    def __getitem__(self, points: slice) -> NDArray[Any]:
        wanted = range(self.shape[0])[points]
        block = np.empty((len(wanted), *self.shape[1:]), self.dtype)
        at, done = int(np.searchsorted(self._bounds, wanted.start, side="right")) - 1, 0
        while done < len(wanted):
            source, stretch = self._stretches[at]
            part = stretch[wanted.start + done - self._bounds[at] :][: len(wanted) - done]
            block[done : done + len(part)] = source.read(part.start, part.stop).reshape(-1, *self.shape[1:])
            at, done = at + 1, done + len(part)
        return block


class Part(NamedTuple):
    """Some `points` of a series, which messages call `label`."""

    label: str
    series: Series
    points: range


@dataclass(frozen=True, eq=False)
class _Spooled:
    """Points from `first` on in a spool that several series share."""

    spool: Spool
    first: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, points: slice) -> NDArray[Any]:
        wanted = range(self.first, self.first + self.shape[0])[points]
        return self.spool[wanted.start : wanted.stop]


class SharedSpools:
    """One home for the points of many parsed files, each of which would hold memory or a temporary file."""

    def __init__(self) -> None:
        self._spools: dict[object, Spool] = {}

    def keep(self, series: Series) -> Series:
        if series.portable:
            return series
        values = self._copy(series, series.array.shape, np.dtype(np.float64))
        times = series.time
        times = times and Times(self._copy(times, (series.points,), times.dtype), times.zone)
        return replace(series, array=values, time=times)

    def _copy(self, source: Readable, shape: tuple[int, ...], dtype: np.dtype[Any]) -> _Spooled:
        spool = self._spools.setdefault((shape[1:], dtype), Spool())
        first, size = spool.shape[0], _COPIED_VALUES // shape[-1] + 1 if shape[1:] else _COPIED_VALUES
        for start in range(0, shape[0], size):
            spool.append(source.read(start, start + size).reshape(-1, *shape[1:]))
        return _Spooled(spool, first, shape, dtype)


def end_to_end(parts: Sequence[Part], *, are_members: bool) -> Series:
    """Parts have the same columns. Members need not share the name of a lone one."""
    first = parts[0]
    matched = {id(part.series): part for part in reversed(parts)}
    series = {key: _with_columns_of(first, part, are_members) for key, part in reversed(matched.items())}
    stretches = [(series[id(part.series)], part.points) for part in parts]
    values = Concatenated(stretches, np.float64, first.series.array.shape[1:])
    is_named = all(_folded(each) == _folded(first.series) for each in series.values())
    files = tuple(path for each in series.values() for path in each.paths)
    return Series(values, first.series.names if is_named else None, _times(parts), files=files)


def _with_columns_of(first: Part, part: Part, are_members: bool) -> Series:
    series, ours, theirs = part.series, _folded(first.series), _folded(part.series)
    if series.dimensions == first.series.dimensions:
        if ours == theirs or (are_members and (series.dimensions == 1 or not ours or not theirs)):
            return series
        if sorted(ours) == sorted(theirs) and len(set(ours)) == len(ours):
            moved = ColumnView(series.array, [theirs.index(name) for name in ours])
            return replace(series, array=moved, names=first.series.names)
    raise InputError(
        f"The columns change: {first.label} has {_columns(first.series)}, but {part.label} has "
        f"{_columns(series)}; choose those that all have with columns=."
    )


def _folded(series: Series) -> list[str]:
    return [name.casefold() for name in series.names or ()]


def _columns(series: Series) -> str:
    return str(list(series.names)) if series.names else f"{series.dimensions} with no name"


def with_like_times(parts: list[Part], *, are_members: bool) -> list[Part]:
    """Parts whose times are all of one kind. Members whose times differ do without."""
    kinds: dict[str, Part] = {}
    for part in parts:
        times = part.series.time
        kind = kind_of_times(times.dtype, times.zone).removeprefix("whole ") if times else "missing"
        kinds.setdefault(kind, part)
    if len(kinds) == 1:
        return parts
    (kind, part), (other_kind, other) = list(kinds.items())[:2]
    problem = f"The times of {part.label} are {kind}, but those of {other.label} are {other_kind}"
    if not are_members:
        raise InputError(f"{problem}.")
    warn_caller(f"{problem}, so the results have no times.")
    return [part._replace(series=replace(part.series, time=None)) for part in parts]


def _times(parts: Sequence[Part]) -> Times | None:
    if not (stretches := [(part.series.time, part.points) for part in parts if part.series.time]):
        return None
    zones = {times.zone for times, _ in stretches}
    dtype = np.result_type(*{times.dtype for times, _ in stretches})
    return Times(Concatenated(stretches, dtype), zones.pop() if len(zones) == 1 else "UTC")
