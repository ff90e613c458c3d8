"""A window as the user gives it, turned into a count of points."""

import math
import warnings
from numbers import Integral
from typing import Any

import numpy as np

from dmp.errors import DataWarning, InputError
from dmp.io.series import Series
from dmp.io.times import INSTANT, NANOSECONDS, STEP_SAMPLE, Times, nanoseconds, spell_duration

MIN_WINDOW = 3
# Steps count as the same within these shares: clocks jitter, and months have 28 to 31 days.
_JITTER, _MONTHS = 0.01, 0.1


def window_points(window: object, series: Series) -> int:
    """Check a count of points, or convert a duration."""
    if (length := nanoseconds(window)) is not None:
        points = _whole_steps(length, series)
    elif isinstance(window, Integral) and not isinstance(window, bool | np.timedelta64):
        points = int(window)
    else:
        raise InputError(
            "The window must be a whole number of points or a duration such as '2h' "
            f"(in {', '.join(NANOSECONDS)}), not {window!r}."
        )
    if points < MIN_WINDOW:
        raise InputError(f"The window must span at least {MIN_WINDOW} points, not {points}.")
    if points > series.points:
        problem = f"The window of {points:,} points is longer than the series, which has {series.points:,}"
        if series.dimensions > series.points:
            problem += f"; time is axis 0, so transpose this array of shape {series.array.shape}"
        raise InputError(f"{problem}.")
    return points


def _whole_steps(length: int, series: Series) -> int:
    if series.time is None or series.time.dtype != INSTANT:
        raise InputError(
            "A window given as a duration needs times that are dates; name them with time=, "
            "or give a number of points."
        )
    step: int = _median_step(series.time)
    if not step:
        raise InputError("The series' times do not increase, so give the window as a number of points.")
    if length % step:
        raise InputError(
            f"A window of {spell_duration(length)} is not a whole number of the series' steps of "
            f"{spell_duration(step)}."
        )
    return length // step


def check_same_step(series: Series, other: Series, other_name: str, window: object = None) -> None:
    """Windows have the same count of points in both, so with other steps they span other times."""
    if not series.time or not other.time or (series.time.dtype == INSTANT) != (other.time.dtype == INSTANT):
        return
    ours, theirs = _median_step(series.time), _median_step(other.time)
    is_monthly = series.time.dtype == INSTANT and min(ours, theirs) >= 28 * NANOSECONDS["d"]
    if not ours or not theirs or math.isclose(ours, theirs, rel_tol=_MONTHS if is_monthly else _JITTER):
        return
    steps = (
        f"The series has steps of {series.time.spell(ours)} and {other_name} of {other.time.spell(theirs)}"
    )
    if length := nanoseconds(window):
        raise InputError(
            f"{steps}, so a window of {spell_duration(length)} is not the same count of points in both; "
            "resample one of them."
        )
    warnings.warn(f"{steps}, so the windows that are compared span different times.", DataWarning, 2)


def _median_step(times: Times) -> Any:
    """0 if the times do not increase."""
    steps = np.diff(times.read(0, STEP_SAMPLE))
    steps = np.sort(steps[~np.isnan(steps)])
    return max(steps[(len(steps) - 1) // 2].item(), 0) if len(steps) else 0
