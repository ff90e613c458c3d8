"""Gaps, duplicates and disorder in time. Nothing is mended, but the user is told."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmp.errors import DataWarning
from dmp.io.times import INSTANT, STEP_SAMPLE, Times, spell_duration

# A gap is a step of more than this many usual ones, which lets months and jittery clocks pass.
GAP_STEPS = 1.5
_BLOCK = 2**16
_NOT_A_TIME = np.iinfo(np.int64).min


@dataclass
class _Fault:
    """How many points have a fault, and the first of them."""

    count: int = 0
    first: int = 0

    def add(self, points: NDArray[np.intp]) -> None:
        if len(points) and not self.count:
            self.first = int(points[0])
        self.count += len(points)

    def __str__(self) -> str:
        return "once," if self.count == 1 else f"{self.count:,} times, first"


def warn_of_irregular_times(times: Times, subject: str) -> None:
    """One pass over the times of `subject`, with one warning for each kind of fault."""
    points = times.array.shape[0]
    steps = np.diff(_known(times, 0, STEP_SAMPLE)[1])
    rising = steps[steps > 0]
    usual = np.quantile(rising, 0.5, method="lower") if len(rising) else np.inf
    gaps, repeats, back = _Fault(), _Fault(), _Fault()
    missing, last = _Fault(), steps[:0]
    for start in range(0, points, _BLOCK):
        known, ticks = _known(times, start, start + _BLOCK)
        if len(ticks) < len(known):
            missing.add(start + np.flatnonzero(~known))
        steps = np.diff(ticks, prepend=last)
        last = ticks[-1:] if len(ticks) else last
        if (steps != usual).any():
            ends = start + np.flatnonzero(known)[len(ticks) - len(steps) :]
            gaps.add(ends[steps > GAP_STEPS * usual])
            repeats.add(ends[steps == 0])
            back.add(ends[steps < 0])
    step = spell_duration(int(usual)) if gaps.count and times.dtype == INSTANT else f"{usual:g}"
    for fault, problem, outcome in (
        (gaps, "leave a gap", f"windows run across it as if it were the usual step of {step}"),
        (repeats, "repeat", "every point is kept"),
        (back, "go backwards", "the points are not sorted"),
        (missing, "are missing", "every point is kept"),
    ):
        if fault.count:
            time = "" if fault is missing else f" ({_spell(times, fault.first)})"
            message = f"The times of {subject} {problem} {fault} at point {fault.first}{time}; {outcome}."
            warnings.warn(message, DataWarning, stacklevel=2)


def _known(times: Times, start: int, stop: int) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    """Which of these points have a time, and those times as numbers."""
    block = times.read(start, stop)
    ticks = block.view(np.int64) if times.dtype == INSTANT else block
    known = ticks != _NOT_A_TIME if times.dtype == INSTANT else np.isfinite(ticks)
    return known, ticks if known.all() else ticks[known]


def _spell(times: Times, point: int) -> str:
    time = times.read(point, point + 1)[0]
    if times.dtype != INSTANT:
        return str(time)
    import pandas as pd

    return str(pd.Timestamp(time, tz="UTC").tz_convert(times.zone))
