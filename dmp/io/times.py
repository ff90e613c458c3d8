"""The times of a series' points, and durations."""

import datetime
import re
import warnings
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dmp.errors import InputError
from dmp.io.arrays import Sliceable, is_a
from dmp.io.zones import zone_name

if TYPE_CHECKING:
    import pandas as pd

INSTANT, ELAPSED = np.dtype("datetime64[ns]"), np.dtype("timedelta64[ns]")
NANOSECONDS = {"ms": 10**6, "s": 10**9, "min": 60 * 10**9, "h": 3600 * 10**9, "d": 86400 * 10**9}
_DURATION = re.compile(rf"\s*(\d+(?:\.\d+)?)\s*({'|'.join(NANOSECONDS)})\s*")
# Units that pandas has taken, and no longer does or soon will not.
_OLD_UNITS = {"H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns", "d": "D", "w": "W"}
_RATE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(k?)Hz\s*", re.IGNORECASE)
# A series' rate is that of this many first points.
STEP_SAMPLE = 2**20


class AmbiguousDates(InputError):
    """The error for dates that can all be read with the day first and with the month first."""


@dataclass(frozen=True, eq=False)
class Times:
    """A time for each point: instants, time elapsed or plain numbers. With a `zone` they are in UTC."""

    array: Sliceable
    zone: str | None = None

    def __post_init__(self) -> None:
        if self.array.dtype.kind not in "Mmiuf":
            raise InputError(f"Times must be dates, durations or real numbers, not {self.array.dtype}.")

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype({"M": "M8[ns]", "m": "m8[ns]", "f": "f8"}.get(self.array.dtype.kind, "i8"))

    @property
    def has_unit(self) -> bool:
        """Whether they count nanoseconds, as plain numbers do not."""
        return self.array.dtype.kind in "mM"

    @property
    def is_regular(self) -> bool:
        """Whether they are known to be evenly spaced, without reading them."""
        return isinstance(self.array, _Regular | _Sampled)

    def spell(self, step: float) -> str:
        """A step between these times, which for dates is in nanoseconds."""
        return spell_duration(round(float(f"{step:.6g}"))) if self.has_unit else f"{step:g}"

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


@dataclass(frozen=True)
class _Sampled:
    """Times from `start` on, each to the nearest nanosecond, at a `step` that is no whole number of them."""

    start: Any
    step: Fraction
    shape: tuple[int]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.asarray(self.start).dtype

    def __getitem__(self, points: slice) -> Any:
        counts, (whole, rest) = np.arange(*points.indices(self.shape[0])), divmod(self.step, 1)
        return self.start + (counts * whole + np.rint(counts * float(rest)).astype(np.int64)).view(ELAPSED)


def rate_times(rate: float | Fraction, points: int, start: Any = None) -> Times:
    """Times at a `rate` in Hz: dates from a `start`, or else the time elapsed."""
    if not (_is_number(rate) and 0 < rate <= 10**9):
        raise InputError(f"A sampling rate must be above 0 and at most 1 GHz, not {rate!r}.")
    return _from_start(start, 10**9 / Fraction(rate if isinstance(rate, Fraction) else str(rate)), points)


def regular_times(start: Any, step: Any, points: int) -> Times:
    """Times from two numbers, or from a date and a duration or rate. With no start, they begin at zero."""
    if isinstance(step, str) and (rate := _RATE.fullmatch(step)) and not _is_number(start):
        return rate_times(Fraction(rate[1]) * (1000 if rate[2] else 1), points, start)
    start = 0 if start is None and _is_number(step) else start
    if _is_number(start) and _is_number(step) and step > 0:
        if isinstance(start + step, Integral) and int(start) + int(step) * (points - 1) >= 2**63:
            raise InputError(f"{points:,} steps of {step} from {start} are too large for 64-bit times.")
        return Times(_Regular(start, step, (points,)))
    length = nanoseconds(step)
    if _is_number(start) or length is None or length <= 0:
        raise InputError(
            "time=(start, step) takes a number and a positive number, or a date and a positive duration "
            f"or rate such as '5min' or '360Hz', not ({start!r}, {step!r})."
        )
    return _from_start(start, Fraction(length), points)


def _from_start(start: Any, step: Fraction, points: int) -> Times:
    first: Any
    if (elapsed := 0 if start is None else nanoseconds(start)) is not None:
        first, zone = np.timedelta64(elapsed, "ns"), None
    else:
        stamp = timestamp(start, "The start")
        first, zone = stamp.to_datetime64(), zone_name(stamp.tz)
    if int(first.astype(np.int64)) + step * (points - 1) > np.iinfo(np.int64).max:
        raise InputError(
            f"{points:,} steps of {spell_duration(round(step))} run past 2262, the last year of times."
        )
    if step.denominator > 1:
        return Times(_Sampled(first, step, (points,)), zone)
    return Times(_Regular(first, np.timedelta64(int(step), "ns"), (points,)), zone)


def kind_of_times(dtype: np.dtype[Any], zone: str | None) -> str:
    """For messages. Times of one kind can be compared."""
    kinds = {"i": "whole numbers", "f": "numbers", "m": "durations"}
    return kinds.get(dtype.kind, f"dates with {'a' if zone else 'no'} zone")


def is_duration(value: object) -> bool:
    return nanoseconds(value) is not None


def nanoseconds(duration: object) -> int | None:
    """The length of a timedelta, or of text such as '1.5h' in pandas' spelling; None for anything else."""
    if isinstance(duration, str):
        if match := _DURATION.fullmatch(duration):  # These need no pandas, which is slow to import.
            return round(Fraction(match[1]) * NANOSECONDS[match[2]])
        duration = _timedelta(duration)
    elif is_a(duration, "pandas.tseries.offsets", "Tick") or is_a(duration, "pandas.tseries.offsets", "Day"):
        return int(duration.nanos)  # type: ignore[attr-defined]
    if is_a(duration, "pandas", "Timedelta"):
        duration = duration.to_timedelta64()  # type: ignore[attr-defined]
    elif isinstance(duration, datetime.timedelta):
        duration = np.timedelta64(duration)
    if isinstance(duration, np.timedelta64) and np.datetime_data(duration.dtype)[0] not in ("Y", "M"):
        # In Python's integers, since NumPy wraps round beyond 292 years.
        unit, count = np.datetime_data(duration.dtype)
        if unit != "generic" and not np.isnat(duration):
            return int(duration.astype(np.int64)) * int(
                np.array(count, f"m8[{unit}]").astype(ELAPSED).view(np.int64)
            )
    return None


def _timedelta(text: str) -> object:
    # pandas takes a bare number for nanoseconds, 1,5h for 15 hours, and MS, its months, for milliseconds.
    if not re.search(r"\d.*[A-Za-zµ]|\d:\d\d:\d", text) or re.search(r"\d,\d|MS|\dM$", text):
        return None
    import pandas as pd

    if not text.startswith("P"):  # ISO 8601 has letters of its own.
        text = re.sub("[A-Za-z]+", lambda unit: _OLD_UNITS.get(unit[0], unit[0]), text)
    try:
        with warnings.catch_warnings(action="ignore"):
            return pd.Timedelta(text)
    except (ValueError, OverflowError):
        return None


def spell_duration(length: int) -> str:
    unit = next((unit for unit, size in reversed(NANOSECONDS.items()) if length % size == 0), "ms")
    return f"{length / NANOSECONDS[unit]:.12g}{unit}"


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, np.timedelta64) and np.isfinite(float(value))


def timestamp(date: Any, label: str) -> "pd.Timestamp":
    import pandas as pd

    try:
        stamp: pd.Timestamp = pd.to_datetime(date, format="ISO8601").as_unit("ns")
        if not pd.isna(stamp) and not isinstance(date, Real):
            return stamp
    except (TypeError, ValueError, AttributeError):
        pass
    raise InputError(f"{label} {date!r} is not a date such as '2024-03-31 09:00'.")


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
