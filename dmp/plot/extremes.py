"""A long series cut down to the least and the greatest value of each bin, so that no spike is lost."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class Trace(NamedTuple):
    """Points of a series, in order. NaN is a gap."""

    at: Integers
    value: Floats

    @classmethod
    def through(cls, *traces: "Trace") -> "Trace":
        """One line through the points of them all."""
        at, first = np.unique(np.concatenate([trace.at for trace in traces]), return_index=True)
        return cls(at, np.concatenate([trace.value for trace in traces])[first])

    def within(self, span: range) -> "Trace":
        """With one more point on each side, so that the line runs to the edges."""
        first, stop = self.at.searchsorted([span.start, span.stop])
        kept = slice(max(first - 1, 0), stop + 1)
        return Trace(self.at[kept], self.value[kept])

    def thinned(self, bins: int) -> "Trace":
        kept, value = trace_of(self.value, 0, bins)
        return Trace(self.at[kept], value)


def trace_of(values: Floats, start: int, bins: int) -> Trace:
    """Of values that begin at point `start`. All are kept if they are no more than two to a bin."""
    if len(values) <= 2 * bins:
        return Trace(np.arange(start, start + len(values)), np.where(np.isfinite(values), values, np.nan))
    extremes = Extremes(range(start, start + len(values)), bins)
    extremes.add(start, values[:, None])
    return extremes.trace()


class Extremes:
    """Up to `bins` equal bins over a span, filled from chunks of any size. Only finite values count."""

    def __init__(self, span: range, bins: int, columns: int = 1) -> None:
        self.span, self.width = span, max(-(-len(span) // bins), 1)
        self.starts = np.arange(span.start, span.stop, self.width)
        shape = (2, len(self.starts), columns)
        # The greatest values are kept negated, which makes both halves a search for the least.
        self._least = np.full(shape, np.inf)
        self._at = np.broadcast_to(self.starts[:, None], shape).copy()

    def add(self, start: int, values: Floats) -> None:
        """Take in values shaped (point, column), leaving out any that lie outside the span."""
        first, stop = max(start, self.span.start), min(start + len(values), self.span.stop)
        while first < stop:
            # Whole bins go in at once, and a bin that the chunk cuts goes in alone.
            width = min(self.width - (first - self.span.start) % self.width, stop - first)
            count = (stop - first) // width if width == self.width else 1
            self._add_bins(first, values[first - start :][: count * width].reshape(count, width, -1))
            first += count * width

    @property
    def low(self) -> Floats:
        """Shaped (bin, column), and NaN where a bin has no finite value."""
        return np.where(np.isfinite(self._least[0]), self._least[0], np.nan)

    @property
    def high(self) -> Floats:
        return np.where(np.isfinite(self._least[1]), -self._least[1], np.nan)

    def trace(self, column: int = 0) -> Trace:
        low, high = self._at[..., column]
        return Trace.through(Trace(low, self.low[:, column]), Trace(high, self.high[:, column]))

    def _add_bins(self, start: int, bins: Floats) -> None:
        count, width, _ = bins.shape
        first = (start - self.span.start) // self.width
        starts = start + width * np.arange(count)[:, None]
        # NumPy's searches are vectorised only along a contiguous axis.
        lines = np.ascontiguousarray(bins.swapaxes(1, 2))
        for half, (search, sign) in enumerate([(np.argmin, 1), (np.argmax, -1)]):
            offsets = search(lines, axis=2)
            least = sign * np.take_along_axis(lines, offsets[..., None], axis=2)[..., 0]
            if (spoilt := ~np.isfinite(least)).any():
                values = np.where(np.isfinite(lines[spoilt]), sign * lines[spoilt], np.inf)
                offsets[spoilt], least[spoilt] = values.argmin(axis=1), values.min(axis=1)
            held, at = self._least[half, first : first + count], self._at[half, first : first + count]
            better = least < held
            held[better], at[better] = least[better], (starts + offsets)[better]
