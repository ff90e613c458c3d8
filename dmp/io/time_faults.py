"""Gaps, repeats and disorder in a series' times. Nothing is mended, but the user is told."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmp.errors import DataWarning
from dmp.io.clock import Clock
from dmp.io.labels import SEVERAL
from dmp.io.pace import Pace, known_ticks
from dmp.io.times import Times
from dmp.io.zones import in_zone
from dmp.model.members import Members

BLOCK = 2**16
GAP = "leave a gap"
_OUTCOMES = {
    GAP: 'windows run across it as if it were the usual step of {}, unless you pass gaps="break"',
    "repeat": "every point is kept",
    "go backwards": "the points are not sorted",
    "are missing": "every point is kept",
}


def warn_of_irregular_times(clock: Clock, subject: str, *, of_gaps: bool = True) -> None:
    """One pass over the times of `subject`, with one warning for each kind of fault."""
    times = clock.times
    assert times
    faults = TimeFaults(clock.pace, members=clock.members)
    for start in range(0, times.array.shape[0], BLOCK):
        faults.add(times.read(start, start + BLOCK), start)
    for kind, message in faults.messages(times, subject).items():
        may_be_stacked = kind in ("repeat", "go backwards") and not clock.members
        if of_gaps or kind != GAP:
            warnings.warn(f"{message} {SEVERAL}" if may_be_stacked else message, DataWarning, stacklevel=2)


class TimeFaults:
    """A tally of the faults of each kind in consecutive blocks of times, from point `since` on.

    `last` holds the last time that was not missing, as a number, if there has been one.
    The step from one of the `members` to the next is no fault.
    """

    def __init__(
        self, pace: Pace, last: NDArray[Any] | None = None, since: int = 0, members: Members | None = None
    ) -> None:
        self.pace, self.last, self._since, self._members = pace, last, since, members
        self._last_point = 0
        self._counts: dict[str, int] = {}
        self._firsts: dict[str, tuple[int, NDArray[Any]]] = {}

    def add(self, times: NDArray[Any], start: int) -> None:
        known, ticks = known_ticks(times)
        joined = ticks if self.last is None else np.concatenate([self.last, ticks])
        steps, self.last = joined[1:] - joined[:-1], joined[-1:]
        if len(ticks) == len(times) and (steps == self.pace.usual).all():
            self._last_point = start + len(times) - 1
            return
        ends = np.flatnonzero(known)[len(ticks) - len(steps) :]
        if self._members and len(ticks):
            points = np.concatenate([[self._last_point], start + np.flatnonzero(known)])[-len(joined) :]
            within = np.diff(np.searchsorted(self._members.bounds, points, side="right")) == 0
            ends, steps, self._last_point = ends[within], steps[within], int(points[-1])
        found = (
            ends[steps > self.pace.longest],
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
            shown = in_zone(time, times.zone) if times.has_unit else time
            place = f"point {point}" if kind == "are missing" else f"point {point} ({shown[0]})"
            if self._members:
                place += f", in the member {self._members.name_at(point)!r}"
            outcome = _OUTCOMES[kind].format(times.spell(self.pace.usual) if kind == GAP else "")
            messages[kind] = f"The times of {subject} {kind} {often} at {place}; {outcome}."
        return messages
