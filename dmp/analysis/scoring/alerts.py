"""Alerts from points as they arrive. They depend on the points alone, and not on how those are batched."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dmp.analysis.scoring.channels import Channel
from dmp.analysis.scoring.distances import Compute
from dmp.analysis.scoring.model import Recorded, Usual, to_reference
from dmp.analysis.scoring.stretches import Stretch, blamed
from dmp.kernels.rules import Floats

# An alert waits so many points after the score passes the threshold, to see which sensors follow.
DELAY = 8
# An anomaly is over when the views of its length have been calm for so many of their spans.
CALM_SPANS = 4


@dataclass(frozen=True)
class AlertState:
    """What is kept of the first `points`. `last_odd` is the last over the threshold, by stride."""

    points: int = 0
    last_odd: tuple[int | None, ...] = ()
    last_alert: int | None = None


class Alerter:
    """Scores each point by the windows that have ended at it. A view is silent until it has a whole one."""

    def __init__(
        self, channels: Sequence[Channel], learnt: Sequence[Usual], threshold: float, compute: Compute
    ) -> None:
        self._channels, self._learnt, self._threshold, self._compute = channels, learnt, threshold, compute
        self._spans = {
            view.stride: view.span
            for view in sorted((usual.view for usual in learnt), key=lambda view: (view.stride, view.span))
        }
        self._strides = list(self._spans)

    @property
    def reach(self) -> int:
        """How many earlier points a score depends on."""
        return 2 * (max(self._spans.values()) + self._strides[-1]) + DELAY

    def advance(
        self, state: AlertState, stop: int, read: Callable[[int, int], Recorded]
    ) -> tuple[list[Stretch], Floats, AlertState]:
        """The alerts that are due once there are `stop` points, and the scores of the new points."""
        start = max(state.points - DELAY, 0)
        scores = self._scores(start, stop, read)
        by_stride = np.array(
            [
                scores[[usual.view.stride == stride for usual in self._learnt]].max(axis=0)
                for stride in self._strides
            ]
        )
        last_odd, last_alert = list(state.last_odd or [None] * len(self._strides)), state.last_alert
        alerts = []
        for at, number in np.argwhere(
            self._threshold < by_stride[:, : max(stop - DELAY - start, 0)].T
        ).tolist():
            point, calm = start + at, CALM_SPANS * self._spans[self._strides[number]]
            # A long view is late to see what a short one has, and slow to forget it.
            is_new = all(last is None or point - last > calm for last in last_odd[: number + 1])
            if is_new and (last_alert is None or point - last_alert > calm):
                alerts.append(
                    self._alert(point, scores[:, at : at + DELAY + 1].max(axis=1), scores[:, at].argmax())
                )
                last_alert = point
            last_odd[number] = point
        return (
            alerts,
            by_stride[:, state.points - start :].max(axis=0),
            AlertState(stop, tuple(last_odd), last_alert),
        )

    def _scores(self, start: int, stop: int, read: Callable[[int, int], Recorded]) -> Floats:
        """Shaped (usual, point)."""
        first = max(start - self.reach + DELAY, 0) // self._strides[-1] * self._strides[-1]
        values, gaps = read(first, stop)
        blocks, starts = [], []
        for usual in self._learnt:
            view = usual.view
            starts.append(max(start // view.stride - 2 * view.window - 1, first // view.stride))
            skipped = starts[-1] * view.stride - first
            blocks.append(view.block(self._channels[usual.channel].points(values[skipped:]), gaps[skipped:]))
        scores = np.zeros((len(blocks), stop - start))
        for at, by_row in enumerate(to_reference(blocks, self._learnt, self._compute)):
            view = self._learnt[at].view
            # Windows that are missing or yet to come count as usual, so that one alone raises no alarm.
            means = np.convolve(np.append(np.nan_to_num(by_row), 0), np.ones(view.window) / view.window)
            rows = np.arange(start + 1, stop + 1) // view.stride - view.window - starts[at]
            scores[at, rows >= 0] = means[rows[rows >= 0]]
        return scores

    def _alert(self, point: int, scores: Floats, trigger: np.intp) -> Stretch:
        worst = {self._learnt[at].channel: at for at in np.argsort(scores).tolist()}
        kinds = [self._learnt[at].view.kind for at in worst.values()]
        start = max(point + 1 - self._learnt[int(trigger)].view.span // 2, 0)
        channels = [self._channels[number] for number in worst]
        return blamed(
            start, point + DELAY + 1, scores[list(worst.values())], kinds, channels, self._threshold
        )
