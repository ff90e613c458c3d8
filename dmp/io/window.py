"""A window as the user gives it, turned into a count of points."""

import math
import warnings
from numbers import Integral

import numpy as np

from dmp.errors import DataWarning, InputError
from dmp.io.pace import pace_of
from dmp.io.series import Series
from dmp.io.times import NANOSECONDS, is_duration, nanoseconds, spell_duration

MIN_WINDOW = 3
# Steps count as the same within these shares: clocks jitter, and months have 28 to 31 days.
_JITTER, _MONTHS = 0.01, 0.1
# A member's rate is judged from its first points, and so only roughly.
_LEAST_POINTS, _OTHER_RATE = 16, 1.2


def window_points(window: object, series: Series) -> int:
    """Check a count of points, or convert a duration."""
    if is_duration(window):
        points = series.clock.points("The window", window, MIN_WINDOW)
        _check_members_steps(series)
    elif isinstance(window, Integral) and not isinstance(window, bool | np.timedelta64):
        points = int(window)
    else:
        raise InputError(
            f"The window must be a whole number of points or a duration such as '2h', not {window!r}."
        )
    if points < MIN_WINDOW:
        raise InputError(f"The window must span at least {MIN_WINDOW} points, not {points}.")
    if points > series.points:
        problem = f"The window of {points:,} points is longer than the series, which has {series.points:,}"
        if series.dimensions > series.points:
            problem += f"; time is axis 0, so transpose this array of shape {series.array.shape}"
        raise InputError(f"{problem}.")
    if series.members and points > (longest := series.members.longest):
        raise InputError(
            f"The window of {points:,} points is longer than every member; the longest has {longest:,}."
        )
    return points


def _check_members_steps(series: Series) -> None:
    """A duration is one count of points, which must suit every member."""
    if not series.members or not (times := series.time):
        return
    steps = {
        name: step
        for name, span in zip(series.members.names, series.members.spans, strict=True)
        if len(span) >= _LEAST_POINTS and (step := pace_of(times.read(span.start, span[:256].stop)).step)
    }
    if steps and max(steps.values()) > _OTHER_RATE * min(steps.values()):
        fast, slow = (choose(steps, key=steps.__getitem__) for choose in (min, max))
        raise InputError(
            f"The member {fast!r} has steps of {times.spell(steps[fast])} and {slow!r} of "
            f"{times.spell(steps[slow])}, so a duration is not one count of points; resample them."
        )


def check_same_step(series: Series, other: Series, other_name: str, window: object = None) -> None:
    """Windows have the same count of points in both, so with other steps they span other times."""
    if not series.time or not other.time or series.time.has_unit != other.time.has_unit:
        return
    ours, theirs = series.clock.step, other.clock.step
    if not ours or not theirs:
        return
    is_monthly = series.time.has_unit and min(ours, theirs) >= 28 * NANOSECONDS["d"]
    # A short series whose times are cut or jitter cannot tell its rate as closely as that.
    errors = sum(
        abs(each.clock.pace.usual - step) > 0 and step / each.points
        for each, step in ((series, ours), (other, theirs))
    )
    if math.isclose(ours, theirs, rel_tol=_MONTHS if is_monthly else _JITTER, abs_tol=errors):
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
