"""A tile of one dimension: plan its walks, and choose the float type that screens them."""

import math
from typing import NamedTuple

import numpy as np

from dmp.kernels.cpu.metrics import STEP_ERROR, Correlation, Difference, Metric
from dmp.kernels.cpu.region import Region, shuffled
from dmp.kernels.cpu.screens import CorrelationScreen, DifferenceScreen, Screen
from dmp.kernels.cpu.shape import BANDS, MAX_LANES
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.cpu.sweep import STEP_CYCLES, Group, Workspace, sweep
from dmp.kernels.rules import FloatType, Integers, Rules
from dmp.kernels.windows import MARGIN, Windows


class _Limits(NamedTuple):
    """The least gain in a key worth a look, the most error allowed in one, and a bound's slack in fp32."""

    tolerance: float
    trust: float
    rounding: float


# Twice the error plus the tolerance is well inside the fp64 promise of 1e-9.
# "fp32" allows for typical rounding, and not for the worst.
_LIMITS = {"fp64": _Limits(2e-11, 2e-10, 1.01 * 2.0**-24), "fp32": _Limits(2e-6, 1e-7, 2.0**-29)}


def nearest(
    rows: Windows, columns: Windows, region: Region, rules: Rules
) -> tuple[Shortlists, Shortlists | None]:
    """The shortlists of the rows, and in a self-join of the columns."""
    tile = _Tile(rows, columns, region, rules)
    for top in shuffled(np.arange(0, region.rows, BANDS * tile.height)):
        tile.run_group(int(top))
    return tile.by_row, tile.by_column


class _Tile:
    def __init__(self, rows: Windows, columns: Windows, region: Region, rules: Rules) -> None:
        if rules.normalize:  # Flat windows are paired elsewhere.
            rows, columns = (w._replace(missing=w.missing | w.flat) for w in (rows, columns))
        self.metric: Metric = (Correlation if rules.normalize else Difference).of(rows, columns, rules.window)
        self.region, self.height, self.limits = (
            region,
            _band_height(region, rules.window),
            _LIMITS[rules.precision],
        )
        self.missing_rows = rows.missing[0, MARGIN:]
        self.columns_before = np.append(0, np.cumsum(~columns.missing[0, MARGIN:]))
        self.by_row = Shortlists.of(~rows.missing, rules.neighbors)
        self.by_column = Shortlists.of(~columns.missing, rules.neighbors) if rules.self_join else None
        self.screens: dict[FloatType, tuple[Screen, Workspace] | None] = {}

    def run_group(self, top: int) -> None:
        """Screen in fp32, at twice the speed, for as long as it can tell this group's pairs apart."""
        if self.missing_rows[top : top + BANDS * self.height].all():
            return
        group = Group(self.region, top, self.height, self.limits.trust)
        first = max(top + self.region.lowest, 1 - self.height)
        last = min(top + (BANDS - 1) * self.height + self.region.highest, self.region.columns - 1)
        walks = shuffled(self._with_pairs(np.arange(first, last + 1, MAX_LANES), MAX_LANES))
        # Early walks meet empty shortlists, and waste more than later ones will.
        patience = STEP_CYCLES * (self.height + 1000) * (32 + len(walks) / 16)
        left = walks[self._sweep(np.float32, group, walks, patience) :]
        halves = self._with_pairs(np.concatenate([left, left + MAX_LANES // 2]), MAX_LANES // 2)
        self._sweep(np.float64, group, halves, math.inf)

    def _with_pairs(self, walks: Integers, lanes: int) -> Integers:
        """Those that meet a column which is not missing. A walk is named by the first column of its first step."""
        before = self.columns_before
        return walks[
            before.take(walks + (self.height + lanes - 1), mode="clip") > before.take(walks, mode="clip")
        ]

    def _sweep(self, dtype: FloatType, group: Group, walks: Integers, patience: float) -> int:
        if len(walks) and dtype not in self.screens:
            self.screens[dtype] = self._screen(dtype)
        if len(walks) and (screen := self.screens[dtype]):
            return sweep(self.metric, *screen, group, walks, self.by_row, self.by_column, patience)
        return 0

    def _screen(self, dtype: FloatType) -> tuple[Screen, Workspace] | None:
        metric, tolerance = self.metric, self.limits.tolerance
        rounding = self.limits.rounding if dtype is np.float32 else STEP_ERROR
        screen = (
            CorrelationScreen.of(metric, dtype, rounding, tolerance)
            if isinstance(metric, Correlation)
            else DifferenceScreen.of(metric, dtype, rounding, tolerance)
        )
        return screen and (screen, Workspace.of(screen, self.height, metric.window))


def _band_height(region: Region, window: int) -> int:
    """Tall bands spread the cost of the first dot product; short ones follow a slanted edge more closely."""
    height = min(max(4 * window, 1024), 8192)
    if region.diagonals < region.rows + region.columns - 1:
        height = min(height, max(math.isqrt(region.diagonals * window // 12), 128))
    groups = -(-region.rows // (BANDS * height))
    return -(-region.rows // (BANDS * groups))
