"""The driver of a tile of one dimension: it plans the walks, and chooses what screens them."""

import math
from typing import NamedTuple

import numpy as np

from dmp.kernels.cpu.metrics import Correlation, Difference, Metric
from dmp.kernels.cpu.overlaps import OverlapScreen
from dmp.kernels.cpu.screens import CorrelationScreen, DifferenceScreen
from dmp.kernels.cpu.shape import MAX_LANES, STRIPS, tallest_strip
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.cpu.sweep import STEP_CYCLES, RowStrips, Screen, WalkWorkspace, sweep
from dmp.kernels.region import Region, shuffled
from dmp.kernels.rules import Integers, Rules
from dmp.kernels.tolerances import FP32_STEP_ERROR, KEY_ERROR, STEP_ERROR
from dmp.kernels.windows import MARGIN, Windows


class _Limits(NamedTuple):
    """The least gain in a key that counts, the most error allowed in one, and a bound's slack in fp32."""

    tolerance: float
    max_error: float
    rounding: float


_LIMITS = {"fp64": _Limits(2e-11, KEY_ERROR, 1.01 * 2.0**-24), "fp32": _Limits(2e-6, 1e-7, FP32_STEP_ERROR)}

# A shorter window has too little in common with the next; a smaller tile would not repay the extra terms.
MIN_OVERLAP_WINDOW, MIN_OVERLAP_SIDE = 64, 8192
# Overlaps are tried once a sixteenth of the walks have filled the shortlists, and soon given up.
_WARM_UP, OVERLAP_BUDGET = 16, 1 / 8


def search(
    rows: Windows, columns: Windows, region: Region, rules: Rules, lists: tuple[Shortlists, Shortlists | None]
) -> None:
    """Offer every pair to the shortlists of the rows, and in a self-join to those of the columns."""
    tile = _TileSearch(rows, columns, region, rules, *lists)
    for top in shuffled(np.arange(0, region.rows, STRIPS * tile.height)):
        tile.run_strips(int(top))


class _TileSearch:
    """One tile's metric and shortlists, with the screens that it has needed so far."""

    def __init__(
        self,
        rows: Windows,
        columns: Windows,
        region: Region,
        rules: Rules,
        by_row: Shortlists,
        by_column: Shortlists | None,
    ) -> None:
        self.metric: Metric = (Correlation if rules.normalize else Difference).of(rows, columns, rules.window)
        self.region, self.limits = region, _LIMITS[rules.precision]
        self.height = _strip_height(region, rules.window)
        self.missing_rows = rows.missing[0, MARGIN:]
        self.columns_before = np.append(0, np.cumsum(~columns.missing[0, MARGIN:]))
        self.by_row, self.by_column = by_row, by_column
        self.screens: dict[str, tuple[Screen, WalkWorkspace] | None] = {}
        narrowest = min(region.rows, region.columns, region.diagonals)
        self.try_overlaps = rules.window >= MIN_OVERLAP_WINDOW and narrowest >= MIN_OVERLAP_SIDE

    def run_strips(self, top: int) -> None:
        """Use the quickest screen, for as long as it can tell these strips' pairs apart."""
        if self.missing_rows[top : top + STRIPS * self.height].all():
            return
        strips = RowStrips(self.region, top, self.height, self.limits.max_error)
        first = max(top + self.region.lowest, 1 - self.height)
        last = min(top + (STRIPS - 1) * self.height + self.region.highest, self.region.columns - 1)
        walks = shuffled(self._with_pairs(np.arange(first, last + 1, MAX_LANES), MAX_LANES))
        # Early walks meet empty shortlists, and waste more than later ones will.
        budget = STEP_CYCLES * (self.height + 1000) * (32 + len(walks) / 16)
        done = 0
        if self.try_overlaps:
            done += self._sweep("fp32", strips, walks[: len(walks) // _WARM_UP], budget)
            done += self._sweep("overlaps", strips, walks[done:], budget * OVERLAP_BUDGET)
        done += self._sweep("fp32", strips, walks[done:], budget)
        halves = np.concatenate([walks[done:], walks[done:] + MAX_LANES // 2])
        self._sweep("fp64", strips, self._with_pairs(halves, MAX_LANES // 2), math.inf)

    def _with_pairs(self, walks: Integers, lanes: int) -> Integers:
        """The walks, each named by its first column, that meet a column which is not missing."""
        start, stop = self.columns_before.take([walks, walks + self.height + lanes - 1], mode="clip")
        return walks.compress(stop > start)

    def _sweep(self, name: str, strips: RowStrips, walks: Integers, budget: float) -> int:
        if len(walks) and name not in self.screens:
            screen, window = self._screen(name), self.metric.window
            self.screens[name] = screen and (screen, WalkWorkspace.of(screen, self.height, window))
        if len(walks) and (ready := self.screens[name]):
            return sweep(self.metric, *ready, strips, walks, self.by_row, self.by_column, budget)
        return 0

    def _screen(self, name: str) -> Screen | None:
        metric, tolerance = self.metric, self.limits.tolerance
        dtype, rounding = (np.float64, STEP_ERROR) if name == "fp64" else (np.float32, self.limits.rounding)
        if isinstance(metric, Difference):
            return None if name == "overlaps" else DifferenceScreen.of(metric, dtype, rounding, tolerance)
        kind = OverlapScreen if name == "overlaps" else CorrelationScreen
        return kind.of(metric, dtype, rounding, tolerance)


def _strip_height(region: Region, window: int) -> int:
    """Short strips follow a slanted edge more closely."""
    height = tallest_strip(window)
    if region.diagonals < region.rows + region.columns - 1:
        height = min(height, max(math.isqrt(region.diagonals * window // 12), 128))
    count = -(-region.rows // (STRIPS * height))
    return -(-region.rows // (STRIPS * count))
