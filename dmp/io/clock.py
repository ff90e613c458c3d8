"""Durations as counts of points, and dates as rows, by the times of one series."""

import datetime
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

import numpy as np

from dmp.arguments import MAX_COUNT, row_range, whole_number
from dmp.errors import InputError
from dmp.io.labels import SEVERAL
from dmp.io.pace import Pace, pace_of
from dmp.io.times import ELAPSED, INSTANT, STEP_SAMPLE, Times, nanoseconds, timestamp
from dmp.io.zones import in_zone
from dmp.model.members import Members

# A count of points, or a duration.
Length = int | np.integer[Any] | str | datetime.timedelta | np.timedelta64
# The number of a row, or its time.
Place = Length | datetime.date | np.datetime64
Span = slice | tuple[Place, Place]


@dataclass(frozen=True, eq=False)
class Clock:
    """The `times` of a series, if it has any, as a scale for arguments. `name` is always the argument's."""

    times: Times | None = None
    members: Members | None = None

    @cached_property
    def pace(self) -> Pace:
        if self.times is None:
            return Pace()
        return pace_of(self.times.read(0, STEP_SAMPLE), self.members.bounds if self.members else None)

    @property
    def step(self) -> float | None:
        """One over the rate, in nanoseconds or in the times' own numbers."""
        return self.pace.step

    @overload
    def points(self, name: str, length: None, least: int = 0) -> None: ...
    @overload
    def points(self, name: str, length: object, least: int = 0) -> int: ...
    def points(self, name: str, length: object, least: int = 0) -> int | None:
        """Check a count of points, or round a duration to the nearest. None stays None."""
        if length is None:
            return None
        if (duration := nanoseconds(length)) is None:
            if isinstance(length, str):
                raise InputError(
                    f"{name} must be a whole number of points or a duration such as '2h', not {length!r}."
                )
            return whole_number(name, length, least)
        if duration < 0:
            raise InputError(f"{name} cannot be negative, as {length!r} is.")
        if not self.times or not self.times.has_unit:
            raise InputError(
                f"{name} is a duration, which needs times that are dates or durations; name them with time=, "
                "or give a number of points."
            )
        if not self.step:
            raise InputError(
                f"{name} must be a number of points, since the series' times do not increase. {SEVERAL}"
            )
        points = min(math.floor(duration / self.step + 0.5), MAX_COUNT)
        if points < least:
            raise InputError(
                f"{name} must span at least {least} point{'s' * (least > 1)}, not {points}, "
                f"at the series' step of {self.times.spell(self.step)}."
            )
        return points

    def instant(self, name: str, when: object) -> Any:
        """A time as `times.read` gives them. A date with no zone is in that of the series."""
        if not self.times or not self.times.has_unit:
            raise InputError(
                f"{name} must be given in whole numbers, not as {when!r}, since the series has no dates."
            )
        if self.times.dtype == ELAPSED:
            if (elapsed := nanoseconds(when)) is None:
                raise InputError(f"The series' times are durations such as '90s', but {name} has {when!r}.")
            return np.timedelta64(elapsed, "ns")
        stamp = timestamp(when, f"In {name},")
        if stamp.tz and not self.times.zone:
            raise InputError(f"In {name}, {when!r} has a time zone, but the series' dates have none.")
        if self.times.zone and not stamp.tz:
            zone = in_zone(np.empty(0, INSTANT), self.times.zone).tz  # type: ignore[attr-defined]
            # An hour that comes twice means its first coming.
            stamp = stamp.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
        return stamp.to_datetime64().astype(INSTANT)

    def row(self, name: str, place: Any) -> Any:
        """A time gives the first point at or after it, or else the end. Anything else is left as it is."""
        if not is_time(place):
            return place
        instant = self.instant(name, place)
        assert self.times
        if self.members and len(self.members.names) > 1:
            raise InputError(
                f"A time may have a row in each member of a collection, so give {name} in numbers."
            )
        points = self.times.array.shape[0]
        for start in range(0, points, STEP_SAMPLE):
            if (reached := self.times.read(start, start + STEP_SAMPLE) >= instant).any():
                return start + int(reached.argmax())
        return points

    def rows(self, rows: object, total: int) -> range:
        """Consecutive rows of `total`, from a slice or a pair (start, stop) of numbers or times."""
        ends = (rows.start, rows.stop) if isinstance(rows, slice) else rows
        if not (isinstance(ends, tuple | list) and len(ends) == 2 and any(map(is_time, ends))):
            return row_range(rows, total)
        start, stop = (self.row("rows", end) for end in ends)
        if not (found := row_range(slice(start, stop, getattr(rows, "step", None)), total)):
            raise InputError(f"No row lies from {ends[0]} up to {ends[1]}.")
        return found


def is_time(place: object) -> bool:
    """Whether it is meant as a time, and not as the number of a row."""
    return isinstance(place, str | datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64)
