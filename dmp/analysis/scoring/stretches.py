"""From the scores of every channel and view to one curve, and from that to stretches with their culprits."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from dmp.analysis.scoring.channels import Channel
from dmp.analysis.scoring.model import Scored
from dmp.analysis.scoring.views import View
from dmp.kernels.rules import Flags, Floats

# A stretch that is no anomaly reaches as far as the curve stays above this share of its peak.
SHOULDER = 0.7


class Stretch(NamedTuple):
    """The points from `start` up to `stop`, with their highest score. `sensors` are to blame, worst first."""

    start: int
    stop: int
    score: float
    kind: str
    sensors: tuple[int, ...]


class Curves:
    """Each channel's highest score at each point, and the view that gave it."""

    def __init__(
        self, points: int, channels: Sequence[Channel], views: Sequence[View], scored: Iterable[Scored]
    ) -> None:
        """A channel's views come shortest first."""
        self._channels, self._views = channels, views
        self._scores = np.zeros((len(channels), points), np.float32)
        self._view = np.zeros(self._scores.shape, np.int8)
        self.is_scored = np.zeros(len(channels), bool)
        for channel, view, by_value in scored:
            known, scores = self._scores[channel], np.zeros(points, np.float32)
            scores[: len(by_value) * view.stride] = np.nan_to_num(by_value).repeat(view.stride)
            if view.stride > views[0].stride:
                # Every long window that holds a short fault is odd, whatever its other points are.
                explained = maximum_filter1d(known, 2 * view.span)
                scores /= np.where(explained >= np.maximum(scores, 1), explained, 1)
            self._view[channel, scores > known] = views.index(view)
            np.maximum(known, scores, out=known)
            self.is_scored[channel] |= np.isfinite(by_value).any()
        self.curve: Floats = self._scores.max(axis=0).astype(np.float64)

    def stretches(self, threshold: float, count: int | None) -> list[Stretch]:
        """Around the peaks that are above a threshold, highest first. Those within a span are one."""
        curve, found = self.curve, list[Stretch]()
        sides = np.pad(curve, 1)
        peaks = np.flatnonzero((curve > threshold) & (curve > sides[:-2]) & (curve >= sides[2:]))
        is_free = np.ones(len(curve), bool)
        for peak in peaks[np.argsort(-curve[peaks], kind="stable")].tolist():
            if len(found) == count:
                break
            if is_free[peak]:
                span = self._views[self._view[self._scores[:, peak].argmax(), peak]].span
                level = max(threshold, 1) if curve[peak] > 1 else SHOULDER * curve[peak]
                after = _reach(curve[peak:], is_free[peak:], level, span)
                start = peak - _reach(curve[peak::-1], is_free[peak::-1], level, span)
                is_free[max(start - span, 0) : peak + after + span + 1] = False
                # The windows that hold a fault reach up to a span beyond it, where their mean is lower.
                strong = np.flatnonzero(curve[start : peak + after + 1] > curve[peak] / 2) + start
                ends = min(strong[0], start + span), max(strong[-1], peak + after - span) + 1
                found.append(self._stretch(int(ends[0]), int(ends[1]), level))
        return found

    def _stretch(self, start: int, stop: int, level: float) -> Stretch:
        at = start + self._scores[:, start:stop].argmax(axis=1)
        every = np.arange(len(at))
        kinds = [self._views[view].kind for view in self._view[every, at]]
        return blamed(start, stop, self._scores[every, at].astype(np.float64), kinds, self._channels, level)


def blamed(
    start: int, stop: int, scores: Floats, kinds: Sequence[str], channels: Sequence[Channel], level: float
) -> Stretch:
    """From each channel's score. A sensor's own fault breaks its relations too, so those come second."""
    odd = [at for at in np.argsort(-scores, kind="stable").tolist() if scores[at] > level]
    own = [at for at in odd if len(channels[at].sensors) == 1]
    sensors = tuple(dict.fromkeys(sensor for at in own or odd for sensor in channels[at].sensors))
    return Stretch(start, stop, float(scores.max()), kinds[own[0]] if own else "relation", sensors)


def _reach(curve: Floats, is_free: Flags, level: float, span: int) -> int:
    """How far points above a level follow the first, each within a span of the last."""
    last = 0
    while len(
        above := np.flatnonzero(
            (curve[last + 1 :][:span] > level) & np.logical_and.accumulate(is_free[last + 1 :][:span])
        )
    ):
        last += int(above[-1]) + 1
    return last
