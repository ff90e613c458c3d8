"""Gaps, repeats and disorder in a series' times. Nothing is mended, but the user is told."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmp.errors import DataWarning
from dmp.io.times import INSTANT, STEP_SAMPLE, Times
from dmp.io.zones import in_zone

# A gap is a step of more than this many usual ones, which lets months and jittery clocks pass.
GAP_STEPS = 1.5
BLOCK = 2**16
_NOT_A_TIME = np.iinfo(np.int64).min
_OUTCOMES = {
    "leave a gap": "windows run across it as if it were the usual step of {}",
    "repeat": "every point is kept",
    "go backwards": "the points are not sorted",
    "are missing": "every point is kept",
}


def warn_of_irregular_times(times: Times, subject: str) -> None:
    """One pass over the times of `subject`, with one warning for each kind of fault."""
    faults = TimeFaults(usual_step(times.read(0, STEP_SAMPLE)))
    for start in range(0, times.array.shape[0], BLOCK):
        faults.add(times.read(start, start + BLOCK), start)
    for message in faults.messages(times, subject).values():
        warnings.warn(message, DataWarning, stacklevel=2)


def usual_step(times: NDArray[Any]) -> float:
    """The median of the steps that go forwards."""
    steps = np.diff(_known(times)[1])
    steps = steps[:1] if (steps == steps[:1]).all() else steps  # A median is slow to find among equals.
    return np.quantile(steps[steps > 0], 0.5, method="lower").item() if (steps > 0).any() else math.inf


class TimeFaults:
    """A tally of the faults of each kind in consecutive blocks of times, from point `since` on.

    `last` holds the last time that was not missing, as a number, if there has been one.
    """

    def __init__(self, usual: float, last: NDArray[Any] | None = None, since: int = 0) -> None:
        self.usual, self.last, self._since = usual, last, since
        self._counts: dict[str, int] = {}
        self._firsts: dict[str, tuple[int, NDArray[Any]]] = {}

    def add(self, times: NDArray[Any], start: int) -> None:
        known, ticks = _known(times)
        joined = ticks if self.last is None else np.concatenate([self.last, ticks])
        steps, self.last = joined[1:] - joined[:-1], joined[-1:]
        if len(ticks) == len(times) and (steps == self.usual).all():
            return
        ends = np.flatnonzero(known)[len(ticks) - len(steps) :]
        found = (
            ends[steps > GAP_STEPS * self.usual],
            ends[steps == 0],
            ends[steps < 0],
            np.flatnonzero(~known),
        )
        for kind, places in zip(_OUTCOMES, found, strict=True):
            if len(places := places[places >= self._since - start]):
                self._counts[kind] = self._counts.get(kind, 0) + len(places)
                self._firsts.setdefault(kind, (start + int(places[0]), times[places[:1]]))

    def messages(self, times: Times, subject: str) -> dict[str, str]:
        """By kind of fault. `times` says how to spell them."""
        messages = {}
        for kind in filter(self._counts.get, _OUTCOMES):
            count, (point, time) = self._counts[kind], self._firsts[kind]
            often = "once," if count == 1 else f"{count:,} times, first"
            shown = in_zone(time, times.zone) if times.dtype == INSTANT else time
            place = f"point {point}" if kind == "are missing" else f"point {point} ({shown[0]})"
            outcome = _OUTCOMES[kind].format(times.spell(self.usual) if self.usual < math.inf else "")
            messages[kind] = f"The times of {subject} {kind} {often} at {place}; {outcome}."
        return messages


def _known(times: NDArray[Any]) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    """Which of these times are not missing, and those as numbers."""
    ticks = times.view(np.int64) if times.dtype == INSTANT else times
    known = ticks != _NOT_A_TIME if times.dtype == INSTANT else np.isfinite(ticks)
    return known, ticks if known.all() else ticks[known]
