"""A window as the user gives it, turned into a count of points."""

from numbers import Integral

import numpy as np

from dmp.errors import InputError
from dmp.io.series import Series
from dmp.io.times import INSTANT, NANOSECONDS, STEP_SAMPLE, nanoseconds, spell_duration

MIN_WINDOW = 3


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
    step = _median_step(series)
    if length % step:
        raise InputError(
            f"A window of {spell_duration(length)} is not a whole number of the series' steps of "
            f"{spell_duration(step)}."
        )
    return length // step


def _median_step(series: Series) -> int:
    if series.time is None or series.time.dtype != INSTANT:
        raise InputError(
            "A window given as a duration needs times that are dates; name them with time=, "
            "or give a number of points."
        )
    steps = np.diff(series.time.read(0, STEP_SAMPLE))
    steps = np.sort(steps[~np.isnat(steps)].astype(np.int64))
    if not len(steps) or (median := int(steps[(len(steps) - 1) // 2])) <= 0:
        raise InputError("The series' times do not increase, so give the window as a number of points.")
    return median
