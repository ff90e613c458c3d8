"""Landmarks: the windows that enter a tree.

Windows that are picked by chance seldom include both of a matching pair. So they are picked by their shape,
as minimizers are in genomics: where a filter's response peaks. Two stretches that match peak at matching
places, so one window in `spacing` is enough to meet the diagonal that joins them.
"""

from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.jit import kernel
from dmp.kernels.rules import Flags, Floats, Integers

_BATCH_POINTS = 2**20


class LandmarkFilter(NamedTuple):
    """A filter: the first or second difference of sums of `width` points, `offset` into the window."""

    spacing: int
    width: int
    order: int
    sign: int
    offset: int

    @classmethod
    def drawn(cls, random: np.random.Generator, window: int, spacing: int) -> Self:
        width = 1 << max(spacing.bit_length() - int(random.integers(3, 6)), 0)
        order = int(random.integers(1, 3))
        # A peak is judged among its neighbours, and all that they see should be part of the match.
        room = max(window - (order + 1) * width, 0)
        margin = min(spacing // 2, room // 2)
        offset = int(random.integers(margin, room - margin + 1))
        return cls(spacing, width, order, int(random.choice([-1, 1])), offset)

    def landmarks(self, values: Floats, usable: Flags) -> Integers:
        """Among the `usable` windows of `values`."""
        with np.errstate(invalid="ignore"):  # Infinities are missing points.
            response = self._response(values[self.offset :][: len(usable) + self._reach])
        chosen = np.zeros(len(usable), np.bool_)
        _peaks(np.where(usable, response, -np.inf), self.spacing, chosen)
        return np.flatnonzero(chosen)

    def highest(self, values: Floats, starts: Integers) -> Integers:
        """Of the `spacing` windows from each of `starts`, the one that is most like a landmark."""
        places = self.offset + np.arange(self.spacing + self._reach)[:, None]
        batches = np.array_split(starts, len(starts) * len(places) // _BATCH_POINTS + 1)
        with np.errstate(invalid="ignore"):
            peaks = [self._response(values[batch + places]).argmax(axis=0) for batch in batches]
        rows: Integers = starts + np.concatenate(peaks)
        return rows

    @property
    def _reach(self) -> int:
        return (self.order + 1) * self.width - 1

    def _response(self, points: Floats) -> Floats:
        for _ in range(self.order):
            points = points[self.width :] - points[: -self.width]
        # Sums by doubling, unlike running ones, round the same way wherever a stretch lies.
        for shift in 1 << np.arange(self.width.bit_length() - 1):
            points = points[shift:] + points[:-shift]
        return self.sign * points


@kernel
def _peaks(response: Floats, spacing: int, chosen: Flags) -> None:
    """The highest within half the spacing on each side, and enough others to leave no long gap."""
    reach, count = spacing // 2, len(response)
    row = last = 0
    while row < count:
        height, ahead = response[row], row + 1
        while ahead < min(row + reach + 1, count) and response[ahead] <= height:
            ahead += 1
        if height > -np.inf:
            behind = row - 1
            if ahead == min(row + reach + 1, count):
                while behind >= max(row - reach, 0) and response[behind] < height:
                    behind -= 1
                chosen[row] = behind < max(row - reach, 0)
            if chosen[row] or row - last >= 2 * spacing:
                chosen[row], last = True, row
        row = ahead
