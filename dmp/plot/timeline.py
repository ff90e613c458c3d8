"""Where a point lies along the horizontal axis: at its time, or else at its position."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dmp.io import in_zone
from dmp.kernels.rules import Floats, Integers
from dmp.model.layout import TIME_OF
from dmp.plot.subject import Subject

# Times may step back by this share of their span, as clocks do in autumn, and still make an axis.
DISORDER = 0.01


class Timeline:
    """Exact at the positions `at`, which ascend, and linear between them. Dates are in milliseconds."""

    def __init__(self, subject: Subject, name: str, at: Integers) -> None:
        self._at, self._x = at, at.astype(float)
        self.label, self.has_dates = "row", False
        metadata = subject.layout.metadata[name]
        if metadata.time_dtype is None:
            return
        times = _times(subject, name, at)
        x = _numbers(times)
        known = np.isfinite(x)
        rising = np.maximum.accumulate(x[known])
        if known.sum() > 1 and (rising - x[known]).max() < DISORDER * (rising[-1] - rising[0]):
            self._at, self._x = at[known], rising
            self.has_dates = isinstance(times, pd.DatetimeIndex)
            self.label = f"time ({metadata.time_zone})" if metadata.time_zone else "time"
            self.label = "seconds" if isinstance(times, pd.TimedeltaIndex) else self.label

    def x(self, at: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.asarray(at, float), self._at, self._x))

    def evenly(self, image: Floats, starts: Integers, stop: int, pool: np.ufunc, axis: int) -> Floats:
        """Redraw bins of rows, which begin at `starts`, as bins of equal width on this axis."""
        edges = self.x([*starts, stop])
        centres = np.linspace(edges[0], edges[-1], 2 * len(starts) + 1)[1::2]
        under = np.searchsorted(edges[:-1], centres, side="right") - 1
        under[0] = 0
        return np.asarray(pool.reduceat(image, under, axis=axis))


def when(subject: Subject, name: str, row: int) -> str:
    """A row in words, with its member and its time if it has them."""
    metadata, words = subject.layout.metadata[name], [f"row {row:,}"]
    if metadata.time_dtype:
        words.insert(0, str(_times(subject, name, np.array([row]))[0]))
    if metadata.members:
        words.insert(0, str(metadata.members.name_at(row)))
    return ", ".join(words)


def _times(subject: Subject, name: str, at: Integers) -> "pd.Index[Any]":
    """As the clocks of the series' zone showed them."""
    times = in_zone(subject.gather(TIME_OF[name], at), subject.layout.metadata[name].time_zone)
    return times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else times


def _numbers(times: "pd.Index[Any]") -> Floats:
    if isinstance(times, pd.DatetimeIndex):
        return np.asarray((times.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "ms"))
    return np.asarray(times.total_seconds() if isinstance(times, pd.TimedeltaIndex) else times, float)
