"""The exclusion zone of a tree search, which in a collection holds only within a member."""

from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.jit import inlined
from dmp.kernels.rules import Integers, Rules


class Zone(NamedTuple):
    """Pairs up to `reach` apart are excluded, unless one of the `seams` parts them. An AB-join has -1."""

    reach: int
    seams: Integers

    @classmethod
    def of(cls, rules: Rules, bounds: Integers | None = None) -> Self:
        """`bounds` has the first point of each member, and then the length."""
        reach = -1 if rules.exclusion is None else rules.exclusion
        if bounds is None or (reach < rules.window and not rules.across):
            return cls(reach, np.empty(0, np.int64))
        return cls(int(bounds[-1]) if rules.across else reach, bounds[1:].copy())

    def around(self, rows: Integers) -> Integers:
        """The start and stop of the columns that each row may not have, shaped (row, 2)."""
        edges = np.concatenate([[0], self.seams, [np.iinfo(np.int64).max]])
        member = edges.searchsorted(rows, "right") - 1
        start = np.maximum(rows - self.reach, edges[member])
        return np.column_stack([start, np.minimum(rows + self.reach + 1, edges[member + 1])])


@inlined
def admits(zone: Zone, row: int, column: int) -> bool:
    if abs(row - column) > zone.reach:
        return True
    low, high = 0, len(zone.seams)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if zone.seams[middle] <= min(row, column) else (low, middle)
    return bool(low < len(zone.seams) and zone.seams[low] <= max(row, column))
