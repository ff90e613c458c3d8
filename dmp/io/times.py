"""The times of a series' points, and durations."""

import datetime
import re
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmp.errors import InputError
from dmp.io.arrays import Sliceable, is_a
from dmp.io.zones import zone_name

INSTANT = np.dtype("datetime64[ns]")
NANOSECONDS = {"ms": 10**6, "s": 10**9, "min": 60 * 10**9, "h": 3600 * 10**9, "d": 86400 * 10**9}
_DURATION = re.compile(rf"\s*(\d+(?:\.\d+)?)\s*({'|'.join(NANOSECONDS)})\s*")
# The median step is that of this many first points.
STEP_SAMPLE = 2**20


class AmbiguousDates(InputError):
    """The error for dates that can all be read with the day first and with the month first."""


@dataclass(frozen=True, eq=False)
class Times:
    """A time for each point: instants or plain numbers. Instants that have a `zone` are held in UTC."""

    array: Sliceable
    zone: str | None = None

    def __post_init__(self) -> None:
        if self.array.dtype.kind not in "Miuf":
            raise InputError(f"Times must be dates or real numbers, not {self.array.dtype}.")

    @property
    def dtype(self) -> np.dtype[Any]:
        return {"M": INSTANT, "f": np.dtype(np.float64)}.get(self.array.dtype.kind, np.dtype(np.int64))

    @property
    def is_regular(self) -> bool:
        """Whether they are known to be evenly spaced, without reading them."""
        return isinstance(self.array, _Regular)

    def spell(self, step: float) -> str:
        """A step between these times, which for dates is in nanoseconds."""
        return spell_duration(int(step)) if self.dtype == INSTANT else f"{step:g}"

    def read(self, start: int, stop: int) -> NDArray[Any]:
        block = np.asarray(self.array[start:stop])
        if block.dtype.kind == "u" and block.max(initial=0) >= 2**63:
            raise InputError(f"The time {block.max()} is too large for 64-bit times.")
        return _in_nanoseconds(block) if self.dtype == INSTANT else block.astype(self.dtype)


@dataclass(frozen=True)
class _Regular:
    """The array start + step * point, worked out only where it is read."""

    start: Any
    step: Any
    shape: tuple[int]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.asarray(self.start + self.step).dtype

    def __getitem__(self, points: slice) -> Any:
        return self.start + self.step * np.arange(*points.indices(self.shape[0]))


def regular_times(start: Any, step: Any, points: int) -> Times:
    """Times from two numbers, or from a date and a duration."""
    if _is_number(start) and _is_number(step) and step > 0:
        if isinstance(start + step, Integral) and int(start) + int(step) * (points - 1) >= 2**63:
            raise InputError(f"{points:,} steps of {step} from {start} are too large for 64-bit times.")
        return Times(_Regular(start, step, (points,)))
    length = nanoseconds(step)
    if _is_number(start) or length is None or length <= 0:
        raise InputError(
            "time=(start, step) takes a number and a positive number, or a date and a positive duration "
            f"such as '5min', not ({start!r}, {step!r})."
        )
    first, zone = _instant(start)
    if int(first.astype(np.int64)) + length * (points - 1) > np.iinfo(np.int64).max:
        raise InputError(f"{points:,} steps of {step} run past 2262, the last year that times can hold.")
    return Times(_Regular(first, np.timedelta64(length, "ns"), (points,)), zone)


def nanoseconds(duration: object) -> int | None:
    """The length of a timedelta or of text such as '1.5h'; None for anything else."""
    if is_a(duration, "pandas", "Timedelta"):
        duration = duration.to_timedelta64()  # type: ignore[attr-defined]
    elif isinstance(duration, datetime.timedelta):
        duration = np.timedelta64(duration)
    if isinstance(duration, np.timedelta64) and np.datetime_data(duration.dtype)[0] not in ("Y", "M"):
        return int(duration.astype("timedelta64[ns]").astype(np.int64))
    if isinstance(duration, str) and (match := _DURATION.fullmatch(duration)):
        return round(Fraction(match[1]) * NANOSECONDS[match[2]])
    return None


def spell_duration(length: int) -> str:
    unit = next((unit for unit, size in reversed(NANOSECONDS.items()) if length % size == 0), "ms")
    return f"{length / NANOSECONDS[unit]:.12g}{unit}"


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, np.timedelta64) and np.isfinite(float(value))


def _instant(date: Any) -> tuple[np.datetime64, str | None]:
    import pandas as pd

    try:
        stamp = pd.to_datetime(date, format="ISO8601").as_unit("ns")
    except (TypeError, ValueError, AttributeError):
        stamp = pd.NaT
    if pd.isna(stamp):
        raise InputError(f"The start {date!r} is not a date such as '2024-03-31 09:00'.")
    return stamp.to_datetime64(), zone_name(stamp.tz)


def _in_nanoseconds(instants: NDArray[Any]) -> NDArray[Any]:
    if instants.dtype == INSTANT or not instants.size:
        return instants.astype(INSTANT, copy=not instants.flags.owndata)
    # NumPy wraps round silently when a cast overflows. Integers are far quicker, and NaT is the least.
    instants = instants.astype(instants.dtype.newbyteorder("="), copy=False)
    ticks = instants.view(np.int64)
    ends = np.array([ticks.min(), ticks.max()]).view(instants.dtype)
    if has_gaps := np.isnat(ends[0]):
        ends[0] = np.fmin.reduce(instants)
    first, last = ends.astype("datetime64[Y]")
    if first < np.datetime64("1678") or last > np.datetime64("2261"):
        raise InputError("Times must lie between the years 1678 and 2261; give others as numbers.")
    if instants.dtype == "datetime64[us]" and not has_gaps:  # What pandas and Parquet give.
        return (ticks * 1000).view(INSTANT)
    return instants.astype(INSTANT)
