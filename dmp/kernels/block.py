"""A block of a series, as every kernel takes it: its points, and which of its windows are valid."""

from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.rules import Flags, Floats, Integers


class Block(NamedTuple):
    """Consecutive windows of a series, of which the first is row `start`.

    `values` is shaped (point, dimension), and `valid` (window, dimension). Kernels take a window as missing
    if it is not valid, whatever its points are. So an entry of `valid` may be cleared, but never set.
    In one dimension, `ceiling` is the distance that each row already has. A kernel may skip pairs no nearer.
    In a collection, `member` has the number of each window's member, which never falls.
    """

    start: int
    values: Floats
    valid: Flags
    ceiling: Floats | None = None
    member: Integers | None = None

    @classmethod
    def of(cls, start: int, values: Floats, window: int) -> Self:
        """A window is valid if all its points are finite."""
        return cls(start, values, _all_in_windows(np.isfinite(values), window))

    @property
    def rows(self) -> range:
        return range(self.start, self.start + len(self.valid))

    def part(self, rows: range) -> "Block":
        """Some of its windows, by their rows in the series."""
        first, stop = rows.start - self.start, rows.stop - self.start
        values = self.values[first : stop + len(self.values) - len(self.valid)]
        ceiling = None if self.ceiling is None else self.ceiling[first:stop]
        member = None if self.member is None else self.member[first:stop]
        return Block(rows.start, values, self.valid[first:stop], ceiling, member)

    def select(self, dimensions: list[int]) -> "Block":
        return Block(self.start, self.values[:, dimensions], self.valid[:, dimensions])

    def flat(self) -> Flags:
        """Which windows are valid and hold one value throughout."""
        steps = len(self.values) - len(self.valid)
        return self.valid & _all_in_windows(self.values[1:] == self.values[:-1], steps)


def _all_in_windows(flags: Flags, window: int) -> Flags:
    if np.count_nonzero(flags) == flags.size:
        return flags[window - 1 :]
    running = np.zeros((len(flags) + 1, flags.shape[1]), np.int64)
    np.cumsum(flags, axis=0, out=running[1:])
    whole: Flags = running[window:] - running[:-window] == window
    return whole
