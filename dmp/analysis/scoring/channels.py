"""What is scored: each sensor by itself, and the difference between two that usually move together."""

from typing import NamedTuple

import numpy as np

from dmp.analysis.scoring.distances import PARTS
from dmp.kernels.rules import Floats

# Two sensors are related if they correlate so closely in most parts, as two that merely drift do not.
RELATED = 0.9
# A level drifts if it differs between parts so many times more than within one. A random walk has 2.6.
DRIFT = 1.2
# It also drifts if it moves so many times further in sixteen times as long. A random walk has 4.
WANDER = 2.5


class Channel(NamedTuple):
    """The first of some `sensors`, less `slope` times the second if there is one.

    `deviation` is its usual one. If it `drifts`, its level says nothing.
    """

    sensors: tuple[int, ...]
    slope: float
    deviation: float
    drifts: bool

    def points(self, values: Floats) -> Floats:
        first, *others = (values[:, at] for at in self.sensors)
        return first - self.slope * others[0] if others else first


def channels_of(usual: Floats) -> list[Channel]:
    """One for each sensor, in order, and then those of the relations. `usual` has no infinities."""
    sensors = [_channel(usual, (at,), 0.0) for at in range(usual.shape[1])]
    relations = (_channel(usual, pair, slope) for pair, slope in _related(usual).items())
    return sensors + [each for each in relations if each.deviation and not each.drifts]


def _channel(usual: Floats, sensors: tuple[int, ...], slope: float) -> Channel:
    points = Channel(sensors, slope, 0, False).points(usual)
    points = points[np.isfinite(points)]
    # What is left of two sensors that are copies is rounding.
    if len(points) < PARTS or np.ptp(points) <= 1e-12 * (len(sensors) - 1) * np.nanmax(
        abs(usual[:, sensors[0]])
    ):
        return Channel(sensors, slope, 0.0, False)
    parts = np.array_split(points, PARTS)
    between, within = np.std([np.median(part) for part in parts]), np.median([part.std() for part in parts])
    return Channel(sensors, slope, float(points.std()), bool(between > DRIFT * within) or _wanders(points))


def _wanders(points: Floats) -> bool:
    """A random walk may come back to where it has been, by chance, and yet have no level."""
    if (lag := len(points) // 256) < 2:
        return False
    near, far = (np.median(abs(points[each:] - points[:-each])) for each in (lag, 16 * lag))
    return bool(far > WANDER * near) and not _is_cyclic(points, 16 * lag)


def _is_cyclic(points: Floats, least_lag: int) -> bool:
    """Whether all its points come back after some one time, as those of a daily cycle do."""
    centred, count = points.clip(*np.quantile(points, [0.01, 0.99])) - points.mean(), len(points)
    lags, squares = np.arange(least_lag, count // 2), np.append(0, np.square(centred).cumsum())
    products = np.fft.irfft(abs(np.fft.rfft(centred, 2 * count)) ** 2)[lags]
    apart = (squares[count - lags] + squares[-1] - squares[lags] - 2 * products) / (count - lags)
    return bool(apart.min() < apart[0] / 4)


def _related(usual: Floats) -> dict[tuple[int, ...], float]:
    """Each sensor with the one that follows it best, and the slope between them."""
    if usual.shape[1] == 1:
        return {}
    covariances = []
    for part in np.array_split(usual, PARTS):
        known = np.isfinite(part)
        centred = np.where(known, part - part.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1), 0)
        covariances.append(centred.T @ centred)
    stacked = np.array(covariances)
    norms = np.sqrt(stacked.diagonal(axis1=1, axis2=2))
    norms = np.where(norms, norms, np.inf)
    slopes = stacked / norms[:, None, :]
    strengths = abs(np.median(slopes / norms[:, :, None], axis=0))
    np.fill_diagonal(strengths, 0)
    pairs = {(min(pair), max(pair)) for pair in enumerate(strengths.argmax(axis=1).tolist())}
    return {
        (a, b): float(np.median(slopes[:, a, b] / norms[:, b]))
        for a, b in sorted(pairs)
        if strengths[a, b] >= RELATED
    }
