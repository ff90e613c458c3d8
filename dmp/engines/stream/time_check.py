"""The warnings that a join gives of its series' times, for a stream, whose times come in segments."""

import warnings

import numpy as np

from dmp.errors import DataWarning
from dmp.io import Times
from dmp.io.pace import Pace, pace_of
from dmp.io.time_faults import GAP, TimeFaults
from dmp.model.layout import Array, Arrays, Layout

# The usual step is judged by this many first times, which are kept for that.
SAMPLE = 2**16


class TimeCheck:
    """A check of a stream's times, which warns of each kind of fault once, and not of those `stored`.

    A few points say little of the usual step. So that is first judged when they fill a window, and
    again whenever they have doubled, and the times so far are then looked through anew.
    """

    def __init__(self, layout: Layout, stored: Arrays | None) -> None:
        self._zone, self._points = layout.series.time_zone, layout.series.points
        self._since, self._next_review = self._points, min(layout.window, SAMPLE)
        self._sample = np.empty(SAMPLE, layout.series.time_dtype)
        self._faults = self._pending = TimeFaults(Pace())
        self._told = {GAP} if layout.series.has_breaks else set()
        if stored and self._points:
            (first,) = stored.read(["time"], 0, min(self._points, SAMPLE))
            self._sample[: len(first)] = first
            self._faults.pace = pace_of(first) if len(first) >= self._next_review else Pace()
            start = max(self._points - SAMPLE, 0)
            self._faults.add(stored.read(["time"], start, self._points)[0], start)

    def check(self, times: Array, *, of_gaps: bool) -> None:
        """Warn of the times of a segment, which count as part of the stream only after `accept`."""
        points = self._points
        if points < SAMPLE and points + len(times) >= self._next_review:
            times, points = np.concatenate([self._sample[:points], times]), 0
            self._pending = TimeFaults(pace_of(times[:SAMPLE]), since=self._since)
        else:
            self._pending = TimeFaults(self._faults.pace, self._faults.last)
        self._pending.add(times, points)
        for kind, message in self._pending.messages(Times(times, self._zone), "the stream").items():
            if kind not in self._told and (of_gaps or kind != GAP):
                warnings.warn(message, DataWarning, stacklevel=6)
                self._told.add(kind)

    def accept(self, times: Array) -> None:
        room = self._sample[self._points : self._points + len(times)]
        room[:] = times[: len(room)]
        self._faults, self._points = self._pending, self._points + len(times)
        if self._points >= self._next_review:
            self._next_review = min(2 * self._points, SAMPLE)
