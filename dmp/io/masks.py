"""`mask=`: the points of a series that are known to be bad."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dmp.arguments import MAX_COUNT, whole_number
from dmp.errors import InputError
from dmp.io.clock import Clock, is_time
from dmp.io.objects import as_column
from dmp.io.series import Series
from dmp.io.times import Times

_FORMS = "True or False for each point, or a list of ranges (start, stop)"


@dataclass(frozen=True, eq=False)
class Mask:
    """Half-open ranges of `points`, and of `times` in nanoseconds. Each is shaped (range, 2)."""

    points: NDArray[np.int64]
    times: NDArray[np.int64]

    @classmethod
    def of(cls, given: Any, series: Series, name: str = "mask") -> Self:
        if (ranges := listed_ranges(given)) is not None:
            return cls._of_ranges(ranges, series, name)
        flags = np.asarray(as_column(given).array[:]) if hasattr(given, "__len__") else np.empty(())
        if flags.ndim != 1 or flags.dtype.kind not in "biuf" or not np.isin(flags, (0, 1)).all():
            raise InputError(f"{name} must be {_FORMS}, not {given!r:.60}.")
        if len(flags) != series.points:
            raise InputError(
                f"{name} has {len(flags):,} values, but the series has {series.points:,} points."
            )
        edges = np.flatnonzero(np.diff(series.arranged(flags != 0), prepend=False, append=False))
        return cls(edges.reshape(-1, 2), _sorted([]))

    @classmethod
    def _of_ranges(cls, ranges: list[tuple[Any, Any]], series: Series, name: str) -> Self:
        points, times = [], []
        for ends in ranges:
            if is_dated := any(map(is_time, ends)):
                times.append(found := _instants(ends, series.clock, name))
            else:
                start, stop = (MAX_COUNT * at if end is None else end for at, end in enumerate(ends))
                points.append(found := [whole_number(f"A point of {name}", end, 0) for end in (start, stop)])
            if found[0] >= found[1]:
                raise InputError(f"In {name}, the range {ends!r} is empty: it must stop after it starts.")
            if not is_dated and found[0] >= series.points:
                raise InputError(f"In {name}, {ends!r} starts after the series' {series.points:,} points.")
        return cls(_sorted(points), _sorted(times))

    def covers(self, start: int, stop: int, times: Times | None, first: int = 0) -> NDArray[np.bool_]:
        """Which of these points are bad. The ranges give point 0 the number `first`."""
        bad = _within(self.points, np.arange(first + start, first + stop))
        if len(self.times) and times:
            bad |= _within(self.times, times.read(start, stop).view(np.int64))
        return bad


def listed_ranges(given: Any) -> list[tuple[Any, Any]] | None:
    """None unless it is a range or a list of them."""
    if isinstance(given, np.ndarray) and given.shape[1:] == (2,) and given.dtype.kind != "b":
        given = list(given)
    if isinstance(given, slice | range) or (isinstance(given, tuple) and _is_range(given)):
        given = [given]
    if not isinstance(given, list | tuple) or not all(map(_is_range, given)):
        return None
    return [(each.start, each.stop) if isinstance(each, slice | range) else tuple(each) for each in given]


def _is_range(given: object) -> bool:
    if isinstance(given, slice | range):
        return given.step in (None, 1)
    is_pair = isinstance(given, tuple | list | np.ndarray) and len(given) == 2
    return is_pair and not any(np.ndim(end) or isinstance(end, bool | slice | range) for end in given)  # type: ignore[attr-defined]


def _instants(ends: tuple[Any, Any], clock: Clock, name: str) -> list[int]:
    widest = np.iinfo(np.int64).min + 1, np.iinfo(np.int64).max  # The least of all stands for no time.
    return [
        limit if end is None else int(clock.instant(name, end).astype(np.int64))
        for end, limit in zip(ends, widest, strict=True)
    ]


def _sorted(ranges: list[list[int]]) -> NDArray[np.int64]:
    """Starts and stops are sorted apart. Each place stays in as many ranges, even if some overlap."""
    return np.sort(np.array(ranges, np.int64).reshape(-1, 2), axis=0)


def _within(ranges: NDArray[np.int64], places: NDArray[Any]) -> NDArray[np.bool_]:
    begun, ended = (ends.searchsorted(places, "right") for ends in ranges.T)
    inside: NDArray[np.bool_] = begun > ended
    return inside
