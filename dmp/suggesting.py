"""`dmp.suggest_window`: a first window to try."""

import warnings
from collections.abc import Iterable
from typing import Any

from dmp.analysis.period import MIN_REPEATS, Autocorrelation
from dmp.errors import DataWarning, InputError
from dmp.io import open_series
from dmp.request import Column

# Shorter windows, once z-normalised, match almost anything.
SHORTEST = 8
# With no period, a window spans this many times the lag at which the series forgets its past.
MEMORIES = 4


def suggest_window(series: Any, *, columns: Column | Iterable[Column] | None = None, time: Any = None) -> int:
    """The period of a series in points, or its first multiple of at least 8: a first window to try.

    It warns if no period stands out, and then gives a guess from how fast the series forgets its past.
    The arguments are those of `join`.
    """
    opened = open_series(series, columns=columns, time=time)
    if opened.points < MIN_REPEATS * SHORTEST:
        raise InputError(
            f"The series has {opened.points:,} points, and a suggestion needs {MIN_REPEATS * SHORTEST}."
        )
    shape = opened.read, opened.points, opened.dimensions
    values = Autocorrelation(*shape)
    if not len(values.by_lag):
        raise InputError("The series is constant, a straight line or missing, so no window suits it.")
    # A series that wanders far hides its period, but its steps do not wander.
    if period := values.period() or Autocorrelation(*shape, of_steps=True).period():
        return period * -(-SHORTEST // period)
    problem = "No period stands out in the series, so this window is a guess; dmp.scan tries several."
    warnings.warn(problem, DataWarning, stacklevel=2)
    return max(min(MEMORIES * values.memory(), len(values.by_lag) // MIN_REPEATS), SHORTEST)
