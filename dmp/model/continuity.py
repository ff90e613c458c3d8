"""Where a series does not run on: at the gaps in its times, and from one member to the next."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.rules import Flags, Integers, Rules
from dmp.model.members import Members

# Takes `(start, stop)`, and flags each point that follows a gap.
Breaks = Callable[[int, int], Flags]


@dataclass(frozen=True)
class Continuity:
    """It is false for a series that has neither."""

    breaks: Breaks | None = None
    members: Members | None = None

    def __bool__(self) -> bool:
        return self.breaks is not None or self.members is not None

    def unbroken(self, rows: range, window: int) -> Flags:
        """Which windows span no gap and no two members."""
        start, stop = rows.start + 1, rows.stop + window - 1
        breaks = self.members.begins(start, stop) if self.members else np.zeros(stop - start, bool)
        if self.breaks:
            breaks |= self.breaks(start, stop)
        passed = np.append(0, breaks.cumsum())
        return np.asarray(passed[window - 1 :] == passed[: len(rows)])

    def applied(self, block: Block, window: int) -> Block:
        """With the broken windows missing, and the member of each."""
        if not self or not (rows := block.rows):
            return block
        member = self.members.of(np.arange(rows.start, rows.stop)) if self.members else None
        return block._replace(valid=block.valid & self.unbroken(rows, window)[:, None], member=member)

    def pairs_count(self, rows: Integers | int, partners: Integers, rules: Rules) -> Flags:
        """Whether the rules of a self-join let each of these rows have that partner."""
        assert rules.exclusion is not None
        is_own = self.members.of(rows) == self.members.of(partners) if self.members else np.True_
        lags = abs(partners - rows)
        if rules.history is not None:
            return is_own & (lags > rules.exclusion) & (lags <= rules.history)
        return ~is_own | ((lags > rules.exclusion) & (not rules.across))
