"""`gaps`, `fill` and `mask`, as views of a series that work on any slice of it.

A masked point becomes NaN. A gap becomes a *break*: a flag on the point after it, which no window may span.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dmp.arguments import whole_number
from dmp.errors import InputError, warn_caller
from dmp.io.clock import Clock
from dmp.io.masks import Mask
from dmp.io.pace import steps_between
from dmp.io.series import Series
from dmp.io.times import Times, nanoseconds, spell_duration

Flags = NDArray[np.bool_]

# The share of the windows that gaps may take without a warning.
LARGE_SHARE = 0.2
_BLOCK = 2**18


@dataclass(frozen=True)
class Cleaning:
    """`gaps` is "ignore", "break", a count of points or a duration in its one spelling."""

    gaps: str | int = "ignore"
    fill: int = 0

    @classmethod
    def checked(cls, gaps: Any, fill: object, clock: Clock) -> Self:
        if (length := nanoseconds(gaps)) is not None:
            if length < 0 or (clock.times and not clock.times.has_unit):
                clock.points("gaps", gaps)  # It says why not.
            gaps = spell_duration(length)
        elif not isinstance(gaps, str):
            gaps = whole_number("gaps", gaps, 0)
        elif gaps not in ("ignore", "break"):
            raise InputError(f"gaps must be 'ignore', 'break' or a duration such as '1h', not {gaps!r}.")
        if gaps != "ignore" and not clock.times:
            raise InputError(
                "Gaps are found by a series' times, and this one has none; name them with time=."
            )
        return cls(gaps, clock.points("fill", fill) or 0)

    def longest_step(self, clock: Clock) -> float | None:
        """The longest that a window may span. None if it may span any."""
        if self.gaps == "ignore" or not clock.times:
            return None
        allowed = self.gaps * clock.pace.usual if isinstance(self.gaps, int) else nanoseconds(self.gaps)
        return max(clock.pace.longest, allowed or 0)

    def applied(self, series: Series, mask: Mask | None) -> Series:
        keywords = {"gaps": self.gaps, "fill": self.fill, "mask": mask is not None}
        series = replace(series, keywords=keywords)
        if series.time and (longest := self.longest_step(series.clock)) is not None:
            series = replace(series, breaks=_Breaks(series.time, longest))
        return replace(series, array=_Cleaned(series, self.fill, mask)) if self.fill or mask else series


def fill_runs(values: NDArray[np.float64], longest: int, breaks: Flags, bad: Flags) -> int:
    """Interpolate each short run of missing values in place, unless it touches a break or a `bad` point.

    Returns the first point of the earliest run that is still short at the end, or else the length.
    """
    points = first_open = len(values)
    barriers = np.append(0, np.cumsum(breaks | bad))
    for column in values.T:
        missing = ~np.isfinite(column)
        start, stop = np.flatnonzero(np.diff(missing, prepend=False, append=False)).reshape(-1, 2).T
        is_clear = barriers[np.minimum(stop + 1, points)] == barriers[start]
        is_short = (start > 0) & (stop - start <= longest) & is_clear
        if len(start) and is_short[-1] and stop[-1] == points:
            first_open, is_short[-1] = min(first_open, int(start[-1])), False
        lengths = stop - start
        at = np.flatnonzero(missing)[is_short.repeat(lengths)]
        before, after = (ends[is_short].repeat(lengths[is_short]) for ends in (start - 1, stop))
        column[at] = column[before] + (column[after] - column[before]) * ((at - before) / (after - before))
    return first_open


def warn_of_lost_windows(series: Series, window: int) -> None:
    if series.members and (short := [len(span) < window for span in series.members.spans]) and any(short):
        name = series.members.names[short.index(True)]
        others = f" and {sum(short) - 1:,} more have" if sum(short) > 1 else " has"
        warn_caller(
            f"The member {name!r}{others} fewer points than the window of {window:,}, and so no rows."
        )
    if series.breaks is None:
        return
    seams = series.members.bounds if series.members else np.array([0, series.points])
    gaps = (
        start + np.flatnonzero(series.breaks[start : start + _BLOCK])
        for start in range(0, series.points, _BLOCK)
    )
    ends = np.union1d(seams, np.concatenate(list(gaps)))
    rows, left = (int((np.diff(each) - window + 1).clip(0).sum()) for each in (seams, ends))
    if rows - left > LARGE_SHARE * rows:
        warn_caller(
            f"{rows - left:,} of the {rows:,} windows ({1 - left / rows:.0%}) span a gap in time, and are "
            "missing; to let short gaps pass, give a duration with gaps=."
        )


@dataclass(frozen=True, eq=False)
class _Breaks:
    times: Times
    longest: float
    dtype: np.dtype[Any] = np.dtype(bool)  # noqa: RUF009

    @property
    def shape(self) -> tuple[int, ...]:
        return self.times.array.shape

    def __getitem__(self, points: slice) -> Flags:
        wanted = range(self.shape[0])[points]
        breaks = steps_between(self.times.read(max(wanted.start - 1, 0), wanted.stop)) > self.longest
        return breaks[min(wanted.start, 1) :]


@dataclass(frozen=True, eq=False)
class _Cleaned:
    series: Series
    fill: int
    mask: Mask | None
    dtype: np.dtype[Any] = np.dtype(np.float64)  # noqa: RUF009

    @property
    def shape(self) -> tuple[int, ...]:
        return self.series.array.shape

    def __getitem__(self, points: slice) -> NDArray[np.float64]:
        series, wanted = self.series, range(self.shape[0])[points]
        start, stop = max(wanted.start - self.fill, 0), min(wanted.stop + self.fill, series.points)
        values = series.read(start, stop)
        bad = self.mask.covers(start, stop, series.time) if self.mask else np.zeros(len(values), bool)
        values[bad] = np.nan
        if self.fill:
            breaks = np.zeros(len(values), bool) if series.breaks is None else series.breaks[start:stop]
            if series.members:
                breaks |= series.members.begins(start, stop)
            fill_runs(values, self.fill, breaks, bad)
        return values[wanted.start - start : wanted.stop - start].reshape(-1, *self.shape[1:])
