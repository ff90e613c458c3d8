"""A tile of one dimension: plan its walks, and choose what screens them."""

import math
from typing import NamedTuple

import numpy as np

from dmp.kernels.cpu.cores import CoreScreen
from dmp.kernels.cpu.metrics import Correlation, Difference, Metric
from dmp.kernels.cpu.screens import CorrelationScreen, DifferenceScreen
from dmp.kernels.cpu.shape import BANDS, MAX_LANES
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.cpu.sweep import STEP_CYCLES, sweep
from dmp.kernels.cpu.workspace import Group, Screen, Workspace
from dmp.kernels.region import Region, for_both, shuffled
from dmp.kernels.rules import STEP_ERROR, Floats, Integers, Rules
from dmp.kernels.windows import MARGIN, Windows


class _Limits(NamedTuple):
    """The least gain in a key worth a look, the most error allowed in one, and a bound's slack in fp32."""

    tolerance: float
    trust: float
    rounding: float


# Twice the error plus the tolerance is well inside the fp64 promise of 1e-9.
# "fp32" allows for typical rounding, and not for the worst.
_LIMITS = {"fp64": _Limits(2e-11, 2e-10, 1.01 * 2.0**-24), "fp32": _Limits(2e-6, 1e-7, 2.0**-29)}

# A shorter window has too little in common with the next; a smaller tile would not repay the extra terms.
MIN_CORE_WINDOW, MIN_CORE_SIDE = 64, 8192
# Cores are tried once a sixteenth of a group's walks have filled the shortlists, and soon given up.
_WARM_UP, CORE_PATIENCE = 16, 1 / 8


def nearest(
    rows: Windows, columns: Windows, region: Region, rules: Rules, ceiling: Floats | None = None
) -> tuple[Shortlists, Shortlists | None]:
    """The shortlists of the rows, and in a self-join of the columns."""
    tile = _Tile(rows, columns, region, rules)
    if ceiling is not None:
        inside = slice(MARGIN, MARGIN + region.rows)
        keys = tile.by_row.keys[inside]
        np.minimum(keys, ceiling[:, None] ** 2 / (2 * rules.window if rules.normalize else 1), out=keys)
        tile.by_row.worst[inside] = keys[:, -1]
    for top in shuffled(np.arange(0, region.rows, BANDS * tile.height)):
        tile.run_group(int(top))
    return tile.by_row, tile.by_column


class _Tile:
    def __init__(self, rows: Windows, columns: Windows, region: Region, rules: Rules) -> None:
        if rules.normalize:  # Flat windows are paired elsewhere.
            rows, columns = for_both(lambda w: w._replace(missing=w.missing | w.flat), rows, columns)
        self.metric: Metric = (Correlation if rules.normalize else Difference).of(rows, columns, rules.window)
        self.region, self.limits = region, _LIMITS[rules.precision]
        self.height = _band_height(region, rules.window)
        self.missing_rows = rows.missing[0, MARGIN:]
        self.columns_before = np.append(0, np.cumsum(~columns.missing[0, MARGIN:]))
        self.by_row = Shortlists.of(~rows.missing, rules.neighbors)
        self.by_column = Shortlists.of(~columns.missing, rules.neighbors) if rules.self_join else None
        self.screens: dict[str, tuple[Screen, Workspace] | None] = {}
        narrowest = min(region.rows, region.columns, region.diagonals)
        self.try_cores = rules.window >= MIN_CORE_WINDOW and narrowest >= MIN_CORE_SIDE

    def run_group(self, top: int) -> None:
        """Use the quickest screen, for as long as it can tell this group's pairs apart."""
        if self.missing_rows[top : top + BANDS * self.height].all():
            return
        group = Group(self.region, top, self.height, self.limits.trust)
        first = max(top + self.region.lowest, 1 - self.height)
        last = min(top + (BANDS - 1) * self.height + self.region.highest, self.region.columns - 1)
        walks = shuffled(self._with_pairs(np.arange(first, last + 1, MAX_LANES), MAX_LANES))
        # Early walks meet empty shortlists, and waste more than later ones will.
        patience = STEP_CYCLES * (self.height + 1000) * (32 + len(walks) / 16)
        done = 0
        if self.try_cores:
            done += self._sweep("fp32", group, walks[: len(walks) // _WARM_UP], patience)
            done += self._sweep("cores", group, walks[done:], patience * CORE_PATIENCE)
        done += self._sweep("fp32", group, walks[done:], patience)
        halves = np.concatenate([walks[done:], walks[done:] + MAX_LANES // 2])
        self._sweep("fp64", group, self._with_pairs(halves, MAX_LANES // 2), math.inf)

    def _with_pairs(self, walks: Integers, lanes: int) -> Integers:
        """The walks, each named by its first column, that meet a column which is not missing."""
        start, stop = self.columns_before.take([walks, walks + self.height + lanes - 1], mode="clip")
        return walks.compress(stop > start)

    def _sweep(self, name: str, group: Group, walks: Integers, patience: float) -> int:
        if len(walks) and name not in self.screens:
            screen = self._screen(name)
            self.screens[name] = screen and (screen, Workspace.of(screen, self.height, self.metric.window))
        if len(walks) and (ready := self.screens[name]):
            return sweep(self.metric, *ready, group, walks, self.by_row, self.by_column, patience)
        return 0

    def _screen(self, name: str) -> Screen | None:
        metric, tolerance = self.metric, self.limits.tolerance
        dtype, rounding = (np.float64, STEP_ERROR) if name == "fp64" else (np.float32, self.limits.rounding)
        if isinstance(metric, Difference):
            return None if name == "cores" else DifferenceScreen.of(metric, dtype, rounding, tolerance)
        return (CoreScreen if name == "cores" else CorrelationScreen).of(metric, dtype, rounding, tolerance)


def _band_height(region: Region, window: int) -> int:
    """Tall bands spread the cost of the first dot product; short ones follow a slanted edge more closely."""
    height = min(max(4 * window, 1024), max(window, 8192))
    if region.diagonals < region.rows + region.columns - 1:
        height = min(height, max(math.isqrt(region.diagonals * window // 12), 128))
    groups = -(-region.rows // (BANDS * height))
    return -(-region.rows // (BANDS * groups))
