"""How fast a series' clock runs, told from times that jitter, are cut short, or have gaps."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# A gap is a step of more than this many usual ones, which lets months and jittery clocks pass.
GAP_STEPS = 1.5
# What dates are cut to when they are written, in nanoseconds: a second and its decimals.
_RESOLUTIONS = tuple(10**digits for digits in range(9, -1, -1))
_MINUTE = 60 * 10**9
# A pattern in the steps is believed once it has come so often, and holds for this share of its turns.
_MIN_TURNS, _STEADY = 8, 0.95
_NOT_A_TIME = np.iinfo(np.int64).min


class Pace(NamedTuple):
    """The steps between times, in nanoseconds or in the times' own numbers.

    `usual` is the median of those that go forwards, and `longest` the most that is no gap.
    `step` is one over the rate, or None unless most times increase.
    """

    usual: float = math.inf
    longest: float = math.inf
    step: float | None = None


def pace_of(times: NDArray[Any], seams: NDArray[np.int64] | None = None) -> Pace:
    """`seams` has the points that begin a member, and so follow no other."""
    known, ticks = known_ticks(times)
    steps = np.diff(ticks)
    if seams is not None:
        steps = steps[np.diff(np.searchsorted(seams, np.flatnonzero(known), side="right")) == 0]
    forward = steps[steps > 0]
    if not len(forward):
        return Pace()
    if (steps == forward[0]).all():  # A median is slow to find among equals.
        return Pace(forward[0].item(), GAP_STEPS * forward[0].item(), forward[0].item())
    usual = np.quantile(forward, 0.5, method="lower").item()
    is_dated = times.dtype.kind in "mM"
    resolution = next(unit for unit in _RESOLUTIONS if not (forward % unit).any()) if is_dated else 0
    if is_dated and usual in (resolution, _MINUTE):
        if step := _step_under_cut(steps, usual, 0):
            return Pace(usual, GAP_STEPS * usual, step)
        if usual == resolution and (step := _step_under_cut(steps, usual, 2 * usual)):
            return Pace(usual, 2 * usual, step)
    # Errors in the times cancel over a run of steps, so their mean is far better than their median.
    errors = abs(forward - usual)
    tolerance = min(max(resolution, 0.1 * usual, 5 * np.median(errors)), (GAP_STEPS - 1) * usual)
    step = forward[errors <= tolerance].mean().item()
    return Pace(usual, GAP_STEPS * max(usual, step), step if 2 * len(forward) > len(steps) else None)


def steps_between(times: NDArray[Any]) -> NDArray[np.float64]:
    """The step before each time. It is 0 for the first, and beside one that is missing."""
    known, steps = known_ticks(times)[0], np.zeros(len(times))
    ticks, at = (
        times.view(np.int64) if times.dtype.kind in "mM" else times,
        np.flatnonzero(known[1:] & known[:-1]),
    )
    steps[at + 1] = ticks[at + 1] - ticks[at]
    return steps


def steps_lacking(times: NDArray[Any], pace: Pace) -> NDArray[np.float64]:
    """How many points are lacking before each."""
    steps = steps_between(times)
    return np.where(steps > pace.longest, steps / pace.usual - 1, 0)


def known_ticks(times: NDArray[Any]) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    """Which of these times are not missing, and those as numbers."""
    is_dated = times.dtype.kind in "mM"
    ticks = times.view(np.int64) if is_dated else times
    known = ticks != _NOT_A_TIME if is_dated else np.isfinite(ticks)
    return known, ticks if known.all() else ticks[known]


def _step_under_cut(steps: NDArray[Any], unit: int, other: int) -> float | None:
    """The true step, if times that are cut to a `unit` go up by that or by `other`.

    800 Hz in milliseconds goes 1, 1, 1, 2. Unlike points lost or sent twice, the rarer step comes evenly.
    """
    steps = steps[(steps == unit) | (steps == other)]
    is_unit = steps == unit
    rarer = np.flatnonzero(is_unit if 2 * is_unit.sum() < len(steps) else ~is_unit)
    turns = np.diff(rarer)
    if len(turns) < _MIN_TURNS or np.mean(abs(turns - np.median(turns)) <= 1) < _STEADY:
        return None
    return float(steps[rarer[0] : rarer[-1]].mean())
