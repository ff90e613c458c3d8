"""The period of a series, from its autocorrelation."""

import math
from collections.abc import Iterator

import numpy as np

from dmp.analysis.joined import Reader
from dmp.kernels.rules import Floats

# A long series is judged by this many samples, evenly spread, each of at most this many points and values.
SAMPLES, SAMPLE_POINTS, SAMPLE_VALUES = 8, 2**18, 2**21
# A period must fit this many times into a sample.
MIN_REPEATS = 4
# Every multiple of a period is a peak too, so the first that rises this share of the most is taken.
FIRST_PEAK_SHARE = 0.7
# Bartlett's error is too cautious for a few clean periods, and chance hardly ever gives a rise like this.
_SURE_RISE = 1.1
# This share of the values at each end may be spikes, which are clipped so that they do not drown the rest.
_CLIP = 0.002


class Autocorrelation:
    """The mean autocorrelation, by lag, of the samples and dimensions that vary. Empty if none does."""

    def __init__(self, series: Reader, points: int, dimensions: int, *, of_steps: bool = False) -> None:
        length = min(points, SAMPLE_POINTS, SAMPLE_VALUES // dimensions)
        starts = np.linspace(0, points - length, min(SAMPLES, -(-points // length))).astype(int).tolist()
        total, count = np.zeros(length // MIN_REPEATS + 2), 0
        for start in starts:
            for values in _standardized(series(start, start + length), of_steps):
                power = abs(np.fft.rfft(values, 1 << (length + len(total)).bit_length())) ** 2
                total, count = total + np.fft.irfft(power)[: len(total)], count + 1
        self.by_lag: Floats = total / total[0] if count else np.empty(0)
        self._points = min(points, length * len(starts))

    def period(self) -> int | None:
        """The first peak that rises well above the trough before it, and by more than chance would."""
        by_lag = self.by_lag
        rise = by_lag - np.minimum.accumulate(by_lag)
        # Bartlett's standard error of each lag, and the range that thousands of lags of noise would span.
        noise = 6 / math.sqrt(self._points)
        chance = np.minimum(3 * np.sqrt((2 * np.cumsum(by_lag**2) - 1) / self._points) + noise, _SURE_RISE)
        peaks = 1 + np.flatnonzero((by_lag[1:-1] > by_lag[:-2]) & (by_lag[1:-1] >= by_lag[2:]))
        peaks = peaks[(rise[peaks] > chance[peaks]) & (by_lag[peaks] > noise)]
        if not len(peaks):
            return None
        first = peaks[rise[peaks] >= FIRST_PEAK_SHARE * rise[peaks].max()][0]
        # Noise makes small peaks on the flank of a large one.
        near = peaks[(peaks >= first) & (peaks < 1.4 * first)]
        return int(near[by_lag[near].argmax()])

    def memory(self) -> int:
        """The lag at which the correlation first falls under 1/e."""
        return int(np.append(self.by_lag < 1 / math.e, True).argmax())


def _standardized(points: Floats, of_steps: bool) -> Iterator[Floats]:
    """Each dimension that varies about its trend, with a mean of 0 in its gaps and a norm of 1."""
    for column in points.T:
        values = np.where(np.isfinite(column), column, np.nan)
        values = np.diff(values) if of_steps else values
        at = np.flatnonzero(~np.isnan(values))
        if len(at) < 2:
            continue
        low, high = np.quantile(values[at], [_CLIP, 1 - _CLIP])
        known = np.clip(values[at], 2 * low - high, 2 * high - low) if low < high else values[at]
        if not (extent := np.ptp(known)):
            continue
        known, time = (known - known[0]) / extent, at - at.mean()
        known -= known.mean() + time * (time @ known) / (time @ time)
        # What is left of a straight line, or of its steps, is rounding.
        if (norm := np.linalg.norm(known)) * extent > 1e-15 * abs(column[at]).max() * math.sqrt(len(at)):
            filled = np.zeros(len(values))
            filled[at] = known / norm
            yield filled
