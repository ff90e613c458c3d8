"""`dmp.suggest_window`: a first window to try."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from dmp.analysis.period import MIN_REPEATS, RINGING_PERIODS, SHORTEST, Sampled
from dmp.api.request import Column
from dmp.errors import DataWarning, InputError
from dmp.io import Length, check_read, open_series

# With no period, a window spans this many times the lag at which the series forgets its past.
MEMORIES = 4
# A short period that soon fades is that of a filter or a resonance, and not of the patterns.
LONGEST_RINGING = 24


def suggest_window(
    series: Any,
    *,
    columns: Column | Iterable[Column] | None = None,
    time: Any = None,
    read: Mapping[str, Any] | None = None,
    by: Column | None = None,
    gaps: Length = "ignore",
    fill: Length = 0,
    mask: Any = None,
) -> int:
    """The period of a series in points, or its first multiple of at least 8: a first window to try.

    It warns if no period stands out, and then gives a guess from how fast the series forgets its past.
    The arguments are those of `join`.
    """
    check_read(read, series)
    opened = open_series(
        series, columns=columns, time=time, read=read, by=by, gaps=gaps, fill=fill, mask=mask
    )
    if opened.points < MIN_REPEATS * SHORTEST:
        raise InputError(
            f"The series has {opened.points:,} points, and a suggestion needs {MIN_REPEATS * SHORTEST}."
        )
    sampled = Sampled(opened.read, opened.points, opened.dimensions)
    if (period := sampled.period()) and (period > LONGEST_RINGING or sampled.persists(period)):
        return period
    if period:
        problem = f"The series rings with a period of {period} points but does not repeat"
        warnings.warn(
            f"{problem}, so this window is a guess; dmp.scan tries several.", DataWarning, stacklevel=2
        )
        return max(min(RINGING_PERIODS * period, opened.points // MIN_REPEATS**2), period)
    if (memory := sampled.memory()) is None:
        raise InputError("The series is constant, a straight line or missing, so no window suits it.")
    problem = "No period stands out in the series, so this window is a guess; dmp.scan tries several."
    warnings.warn(problem, DataWarning, stacklevel=2)
    return max(min(MEMORIES * memory, opened.points // MIN_REPEATS**2), SHORTEST)
