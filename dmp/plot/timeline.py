"""Where a point lies along the horizontal axis: at its time, or else at its position."""

import copy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dmp.io import in_zone
from dmp.kernels.rules import Floats, Integers
from dmp.model.layout import TIME_OF
from dmp.plot.extremes import Trace
from dmp.plot.subject import Subject

# Times may step back by this share of their span, as clocks do in autumn, and still make an axis.
DISORDER = 0.01
# A line breaks where a step is this many usual ones too long. A clock's jitter and skips are less.
GAP_STEPS = 8


class Timeline:
    """Exact at the positions `at`, which ascend, and linear between them. Dates are in milliseconds.

    With no subject, or no times that make an axis, it is one of rows.
    """

    def __init__(self, subject: Subject | None = None, name: str = "series", at: ArrayLike = ()) -> None:
        self.label, self.has_dates, self._source = "row", False, (subject, name)
        if subject is None or (metadata := subject.layout.metadata[name]).time_dtype is None:
            return
        times = _times(subject, name, at := np.asarray(at, np.int64))
        x = _numbers(times)
        known = np.isfinite(x)
        rising = np.maximum.accumulate(x[known])
        if known.sum() > 1 and (rising - x[known]).max() < DISORDER * (rising[-1] - rising[0]):
            self._at, self._x = at[known], rising
            self.has_dates = isinstance(times, pd.DatetimeIndex)
            self.label = f"time ({metadata.time_zone})" if metadata.time_zone else "time"
            self.label = "seconds" if isinstance(times, pd.TimedeltaIndex) else self.label
            self._step = float(np.median(np.diff(rising) / np.diff(self._at)))

    def x(self, at: ArrayLike) -> Floats:
        at = np.asarray(at, float)
        return at if self.label == "row" else np.asarray(np.interp(at, self._at, self._x))

    def row(self, x: float) -> int:
        """The inverse of `x`."""
        return round(x if self.label == "row" else float(np.interp(x, self._x, self._at)))

    def refined(self, at: ArrayLike) -> "Timeline":
        """The same axis, exact at these positions too."""
        (subject, name), at = self._source, np.unique(np.asarray(at, np.int64))
        if self.label == "row" or subject is None or not len(at):
            return self
        x, finer = _numbers(_times(subject, name, at)), copy.copy(self)
        finer._at, x = Trace.through(Trace(at[np.isfinite(x)], x[np.isfinite(x)]), Trace(self._at, self._x))
        finer._x = np.maximum.accumulate(x)
        return finer

    def gaps(self, at: Integers) -> Integers:
        """The places in `at` that follow a gap in time."""
        if self.label == "row" or not self._step:
            return np.empty(0, np.int64)
        return 1 + np.flatnonzero(np.diff(self.x(at)) > (2 * np.diff(at) + GAP_STEPS) * self._step)

    def evenly(self, image: Floats, starts: Integers, stop: int, pool: np.ufunc, axis: int) -> Floats:
        """Redraw bins of rows, which begin at `starts`, as bins of equal width on this axis."""
        edges = self.x([*starts, stop])
        centres = np.linspace(edges[0], edges[-1], 2 * len(starts) + 1)[1::2]
        under = np.searchsorted(edges[:-1], centres, side="right") - 1
        under[0] = 0
        even = np.asarray(pool.reduceat(image, under, axis=axis))
        # A bin that ends at a gap would be smeared across it. Its last cell also pools the bins after it.
        is_inner = (np.diff(under, prepend=-1) == 0) & (np.diff(under, append=-1) == 0)
        for after in self.gaps(np.append(starts, stop)):
            ends = edges[after - 1] + 2 * (np.append(starts, stop)[after] - starts[after - 1]) * self._step
            is_blank = (under == after - 1) & (centres > ends) & is_inner
            even.swapaxes(0, axis)[is_blank] = np.nan
        return even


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
