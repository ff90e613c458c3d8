"""The ways in which a channel is looked at: by level, by steps and by shape, each at several lengths."""

from typing import Literal, NamedTuple

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.rules import Floats, Rules

Kind = Literal["level", "change", "shape"]

# Longer stretches are averaged down to these windows, which keeps their joins short.
WINDOWS: dict[Kind, int] = {"level": 16, "change": 32, "shape": 32}
STRIDES = (1, 4, 16, 64, 256)
# What is usual needs so many spans of a view.
LEAST_SPANS = 12
# The fewest points that can say what is usual.
LEAST_POINTS = 4 * LEAST_SPANS
# Unless the user says otherwise, a gap may be this share of the shortest window, since clocks skip often.
GAP_SHARE = 0.25


class View(NamedTuple):
    """Windows of `window` values, each of which is the mean of `stride` points.

    "level" compares them in plain distance, and "change" their steps, which do not drift. "shape" compares
    them z-normalised, and so sees a quiet fault beside loud stretches.
    A window may span a `gap` of so many lacking points.
    """

    kind: Kind
    stride: int
    window: int
    gap: float

    @property
    def span(self) -> int:
        return self.stride * self.window

    @property
    def rules(self) -> Rules:
        return Rules(self.window, None, normalize=self.kind == "shape")

    def block(self, points: Floats, gaps: Floats) -> Block:
        """`gaps` has the steps that are lacking before each point."""
        whole = len(points) - len(points) % self.stride
        strides = points[:whole].reshape(-1, self.stride)
        is_known = np.isfinite(strides)
        counts = is_known.sum(axis=1)
        # From one of its own points, so that the mean of a constant is exact however many are known.
        origin = np.fmax.reduce(strides, axis=1)
        sums = (strides - origin[:, None]).sum(axis=1, where=is_known)
        means = origin + sums / np.where(2 * counts > self.stride, counts, np.nan)
        means[(gaps[:whole].reshape(-1, self.stride) > self.gap).any(axis=1)] = np.nan
        values = np.diff(means, prepend=np.nan) if self.kind == "change" else means
        if len(values) < self.window:
            return Block(0, values[:, None], np.empty((0, 1), bool))
        return Block.of(0, values[:, None], self.window)

    def trailing(self, by_row: Floats) -> Floats:
        """For each value, the mean of the known entries of the windows that cover it, once all have come."""
        known = np.isfinite(by_row)
        sums, counts = (
            np.convolve(each, np.ones(self.window)) for each in (np.where(known, by_row, 0), known)
        )
        means: Floats = sums / np.where(counts, counts, np.nan)
        return means

    def point_scores(self, by_row: Floats) -> Floats:
        """The `trailing` mean, lowered beside a gap or an end, where few windows make it noisy."""
        covered = np.convolve(np.isfinite(by_row), np.ones(self.window) / self.window)
        scores: Floats = self.trailing(by_row) * np.sqrt(covered)
        return scores


def views_for(points: int, window: int | None) -> list[View]:
    """All that so many usual points allow, shortest first, or else those of one `window`."""
    if window is not None:
        stride = max(window // WINDOWS["shape"], 1)
        return [View(kind, stride, window // stride, GAP_SHARE * window) for kind in WINDOWS]
    longest = points // LEAST_SPANS
    views = [
        View(kind, stride, min(window, longest // stride), GAP_SHARE * WINDOWS["level"])
        for stride in STRIDES
        for kind, window in WINDOWS.items()
    ]
    # A short series has room for only part of a second level, which is better than none.
    is_short = longest < 2 * WINDOWS["shape"]
    return [
        view
        for view in views
        if view.stride == 1
        or view.window == WINDOWS[view.kind]
        or (is_short and view.kind == "level" and view.window >= 8)
    ]
