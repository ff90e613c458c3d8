"""The period of a series, from its autocorrelation."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from dmp.analysis.joined import Reader
from dmp.kernels.rules import Floats

# Shorter windows, once z-normalised, match almost anything.
SHORTEST = 8
# A period must fit this many times into a sample.
MIN_REPEATS = 4
# A series is judged by this many samples, evenly spread, each of at most this many points and values.
SAMPLES, SAMPLE_POINTS, SAMPLE_VALUES = 16, 2**18, 2**21
# A pace that varies, as a heart's does, shows only in samples this short.
SHORT_SAMPLE_POINTS = 2**12
# Every multiple of a period is a peak too, so the first that has this share of the best strength is taken.
FIRST_PEAK_SHARE = 0.6
# No peak under the first strength counts, and any over the second does, however few the periods.
_FAINT, _SURE = 0.1, 0.6
# Ringing has died away after so many periods.
RINGING_PERIODS = 10
# This share of the values at each end may be spikes, which are clipped so that they do not drown the rest.
_CLIP = 0.002


@dataclass(frozen=True)
class Sampled:
    """A series, of which only samples are read."""

    series: Reader
    points: int
    dimensions: int

    def period(self) -> int | None:
        """That of the values, or else of short stretches, or else of the steps, which do not wander."""
        return (
            self._steady_period(of_steps=False)
            or self._varying_period()
            or self._steady_period(of_steps=True)
        )

    def persists(self, period: int) -> bool:
        """Whether the series still repeats many periods on, as the ringing of filtered noise does not."""
        by_lag = _autocorrelation(self._samples(SAMPLE_POINTS), of_steps=False)
        later = by_lag[RINGING_PERIODS * period : (RINGING_PERIODS + 2) * period]
        return len(later) < period or bool(np.ptp(later) > 2 * _FAINT)

    def memory(self) -> int | None:
        """The lag at which the autocorrelation first falls under 1/e. None if nothing varies."""
        by_lag = _autocorrelation(self._samples(SAMPLE_POINTS), of_steps=False)
        return int(np.append(by_lag < 1 / math.e, True).argmax()) if len(by_lag) else None

    def _steady_period(self, *, of_steps: bool) -> int | None:
        by_lag = _autocorrelation(self._samples(SAMPLE_POINTS), of_steps=of_steps)
        return _first_peak(by_lag, self._length(SAMPLE_POINTS))

    def _varying_period(self) -> int | None:
        periods = [
            _first_peak(_autocorrelation([sample], of_steps=False), len(sample))
            for sample in self._samples(SHORT_SAMPLE_POINTS)
        ]
        found = [period for period in periods if period]
        return median_low(found) if 2 * len(found) > len(periods) else None

    def _length(self, most: int) -> int:
        return min(self.points, most, SAMPLE_VALUES // self.dimensions)

    def _samples(self, most: int) -> Iterator[Floats]:
        length = self._length(most)
        starts = np.linspace(0, self.points - length, min(SAMPLES, -(-self.points // length))).astype(int)
        return (self.series(start, start + length) for start in starts.tolist())


def _autocorrelation(samples: Iterable[Floats], *, of_steps: bool) -> Floats:
    """By lag, the mean over the samples and dimensions that vary. Empty if none does."""
    total = np.empty(0)
    for sample in samples:
        lags = len(sample) // MIN_REPEATS + 2
        for values in _standardized(sample, of_steps):
            power = abs(np.fft.rfft(values, 1 << (len(sample) + lags).bit_length())) ** 2
            total = np.fft.irfft(power)[:lags] + (total if len(total) else 0)
    return total / total[:1]


def _first_peak(by_lag: Floats, points: int) -> int | None:
    peaks = 1 + np.flatnonzero((by_lag[1:-1] > by_lag[:-2]) & (by_lag[1:-1] >= by_lag[2:]))
    strengths, lag = {}, SHORTEST
    # Noise makes small peaks on the flank of a large one, so only the highest of those near by counts.
    while len(later := peaks[peaks >= lag]):
        lag = math.ceil(1.25 * later[0])
        near = later[later < lag]
        peak = int(near[by_lag[near].argmax()])
        if by_lag[peak] >= by_lag[peak : math.ceil(1.25 * peak)].max():
            strengths[peak] = _strength(by_lag, peak, points)
    least = max(FIRST_PEAK_SHARE * max(strengths.values(), default=0), _FAINT)
    return next((peak for peak, strength in strengths.items() if strength >= least), None)


def _strength(by_lag: Floats, peak: int, points: int) -> float:
    """The peak's height without the slow drift that lifts the trough before it too. 0 if it is chance."""
    drift = max(by_lag[peak // 2 : peak].min(), 0)
    without = (by_lag[: peak + 1] - drift) / (1 - drift)
    # Three of Bartlett's standard errors, and the range that thousands of lags of noise would span.
    chance = (3 * math.sqrt(2 * (without[: peak // 2] ** 2).sum() - 1) + 6) / math.sqrt(points)
    return float(without[peak]) if without[peak] > min(chance, _SURE) else 0.0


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
