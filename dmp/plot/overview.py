"""Any stretch of a long profile, at once: from bins that are made in one pass, or from its points."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from dmp.plot.extremes import Extremes, Floats, Trace
from dmp.plot.lines import BINS
from dmp.plot.subject import Subject
from dmp.plot.timeline import Timeline

# The bins of one line, and of all. Each takes 32 bytes.
MAX_BINS, MAX_BINS_IN_ALL = 2**17, 2**21
# A view of fewer bins than this, about one to a pixel, is read from the arrays.
LEAST_BINS = 2**10
MAX_GAP_POINTS = 2**18


class Stretch(NamedTuple):
    """The `lanes` of some columns and the `profile` of one size, on a `timeline` that is exact for them."""

    lanes: list[Trace]
    profile: Trace
    timeline: Timeline


class Overview:
    """`on_rows` is told of the rows read. The series' bins may be those of an overview of the `same`."""

    def __init__(
        self, subject: Subject, on_rows: Callable[[int], None], same: "Overview | None" = None
    ) -> None:
        self.subject, self.span, rows = (
            subject,
            range(subject.layout.series.points),
            subject.rows_of("series"),
        )
        dimensions = subject.dimensions
        bins = min(
            MAX_BINS, max(MAX_BINS_IN_ALL // (2 * dimensions), 2 * LEAST_BINS), max(len(self.span) // 16, 1)
        )
        self._series: Extremes = same._series if same else Extremes(self.span, bins, dimensions)
        self._profile = Extremes(rows, bins, dimensions)
        for chunk in subject.chunks(self.span, dimensions * subject.rules.neighbors):
            if not same:
                self._series.add(chunk.start, subject.points("series", chunk))
            if own := range(chunk.start, min(chunk.stop, rows.stop)):
                self._profile.add(own.start, subject.distances(own))
            on_rows(len(chunk))
        self.timeline: Timeline = same.timeline if same else _timeline(subject, self._series)
        self._lane, self._distances = (lru_cache(8)(each.trace) for each in (self._series, self._profile))

    def stretch(self, rows: range, columns: Sequence[int], size: int) -> Stretch:
        width = self._series.width
        if len(rows) >= LEAST_BINS * width:
            *lanes, profile = (
                trace.within(rows).thinned(BINS)
                for trace in (*map(self._lane, columns), self._distances(size - 1))
            )
            return Stretch(lanes, profile, self.timeline)
        # A time is placed only to within a bin.
        margin = 1 if self.timeline.label == "row" else width + 1
        span = range(max(rows.start - margin, 0), min(rows.stop + margin, self.span.stop))
        subject = self.subject
        own = range(min(span.start, subject.layout.rows - 1), min(span.stop, subject.layout.rows))
        lanes = self._traces(partial(subject.points, "series"), span, columns)
        (profile,) = self._traces(subject.distances, own, [size - 1])
        at = np.concatenate([trace.at for trace in (*lanes, profile)])
        return Stretch(lanes, profile, self.timeline.refined(at))

    def _traces(self, read: Callable[[range], Floats], span: range, columns: Sequence[int]) -> list[Trace]:
        found = Extremes(span, len(span) if len(span) <= 2 * BINS else BINS, len(columns))
        for chunk in self.subject.chunks(span, self.subject.dimensions * self.subject.rules.neighbors):
            found.add(chunk.start, read(chunk)[:, list(columns)])
        return [found.trace(at) for at in range(len(columns))]


def _timeline(subject: Subject, bins: Extremes) -> Timeline:
    """Exact where each bin begins, and throughout the bins that hold the longest gaps."""
    knots = np.union1d(bins.starts, [bins.span[-1]])
    coarse = Timeline(subject, "series", knots)
    after = coarse.gaps(knots)
    longest = after[np.argsort(coarse.x(knots[after - 1]) - coarse.x(knots[after]))]
    starts = knots[longest[: MAX_GAP_POINTS // bins.width] - 1]
    return coarse.refined(np.minimum(starts[:, None] + np.arange(bins.width), bins.span[-1]))
