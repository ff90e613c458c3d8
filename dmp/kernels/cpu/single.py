"""A tile of one dimension: plan its walks, and choose the float type that screens them."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from dmp.kernels.cpu.metrics import STEP_ERROR, Correlation, Difference, Metric
from dmp.kernels.cpu.region import Region
from dmp.kernels.cpu.shape import BANDS, MARGIN, REGISTERS
from dmp.kernels.cpu.shortlist import Shortlists
from dmp.kernels.cpu.sweep import FIELDS, STEP_CYCLES, Group, Screen, Settled, sweep
from dmp.kernels.rules import Integers, Rules
from dmp.kernels.simd import REGISTER_BYTES
from dmp.kernels.windows import Windows

# By precision: the least gain in a key that counts, the most error allowed in one, and the rounding
# that an fp32 bound allows for. Twice the error plus the gain is within the fp64 promise of 1e-9.
# "fp32" allows for typical rounding only, not the worst.
_LIMITS = {"fp64": (2e-11, 1e-10, 1.01 * 2.0**-24), "fp32": (2e-6, 1e-7, 2.0**-29)}


def nearest(rows: Windows, columns: Windows, region: Region, rules: Rules) -> tuple[Integers, Integers | None]:
    """For each row, and each column of a self-join, its nearest partners, counted from the tile's corner."""
    tile = _Tile(rows, columns, region, rules)
    for top in shuffled(np.arange(0, region.rows, BANDS * tile.height)):
        tile.run_group(int(top))
    inside = slice(MARGIN, -MARGIN)
    return tile.by_row.partners[inside], None if tile.by_column is None else tile.by_column.partners[inside]


def shuffled(items: Integers) -> Integers:
    """A fixed order that spreads early items evenly, so that good partners are found early."""
    return items[np.argsort(np.arange(len(items)) * ((math.sqrt(5) - 1) / 2) % 1)]


class _Tile:
    def __init__(self, rows: Windows, columns: Windows, region: Region, rules: Rules) -> None:
        kind = Correlation if rules.normalize else Difference
        self.metric: Metric = kind.of(rows, columns, rules.window)
        self.region, self.height = region, _band_height(region, rules.window)
        self.tolerance, self.trust, self.fp32_rounding = _LIMITS[rules.precision]
        self.live_rows = kind.takes_part(rows)[MARGIN:-MARGIN]
        self.live_columns_before = np.append(0, kind.takes_part(columns)[MARGIN:-MARGIN].cumsum())
        self.by_row = Shortlists.empty(len(rows.mean), rules.neighbors)
        self.by_column = Shortlists.empty(len(columns.mean), rules.neighbors) if rules.self_join else None
        self.settled = Settled(np.empty(BANDS * MARGIN, np.int64), *np.zeros((2, BANDS * MARGIN)))

    @cached_property
    def fp32(self) -> Screen | None:
        return self._screen(np.float32, self.fp32_rounding)

    @cached_property
    def fp64(self) -> Screen | None:
        return self._screen(np.float64, STEP_ERROR)

    def run_group(self, top: int) -> None:
        """Screen in fp32, at twice the speed, unless it cannot tell this group's pairs apart."""
        if not self.live_rows[top : top + BANDS * self.height].any():
            return
        group = Group(self.region, top, self.height, self.tolerance, self.trust)
        lanes = REGISTERS * REGISTER_BYTES // 4
        walks = self._walks(top, lanes)
        if len(walks) and self.fp32 is not None:
            # The first walks meet empty shortlists and waste more than the later ones will.
            patience = STEP_CYCLES * self.height * (64 + len(walks) / 16)
            walks = walks[self._sweep(self.fp32, group, walks, patience) :]
        halves = np.concatenate([walks, walks + lanes // 2])
        halves = halves[self._meet_live_columns(halves, lanes // 2)]
        if len(halves) and self.fp64 is not None:
            self._sweep(self.fp64, group, halves, math.inf)

    def _sweep(self, screen: Screen, group: Group, walks: Integers, patience: float) -> int:
        return sweep(self.metric, screen, self.settled, group, walks, self.by_row, self.by_column, patience)

    def _walks(self, top: int, lanes: int) -> Integers:
        """The column at which each walk's first lane meets the top of the bands."""
        first = max(top + self.region.lowest, 1 - self.height)
        last = min(top + (BANDS - 1) * self.height + self.region.highest, self.region.columns - 1)
        walks = np.arange(first, last + 1, lanes)
        return shuffled(walks[self._meet_live_columns(walks, lanes)])

    def _meet_live_columns(self, walks: Integers, lanes: int) -> Any:
        before = self.live_columns_before
        return before.take(walks + (self.height + lanes - 1), mode="clip") > before.take(walks, mode="clip")

    def _screen(self, dtype: type[np.floating[Any]], rounding: float) -> Screen | None:
        streams = self.metric.streams(dtype, rounding)
        if streams is None:
            return None
        rows, columns = streams
        return Screen(
            rows,
            columns,
            shrink=1 - 8 * rounding,
            table=np.empty(self.height * FIELDS, dtype),
            slack=np.empty(self.height * BANDS, dtype),
            row_points=np.empty(self.metric.window * BANDS, dtype),
            bounds=np.empty(BANDS * MARGIN, dtype),
            column_bars=np.full_like(columns.factor, np.inf),
        )


def _band_height(region: Region, window: int) -> int:
    """Tall bands spread the cost of the first dot product; short ones follow a slanted edge more closely."""
    height = min(max(4 * window, 1024), 8192)
    if region.diagonals < region.rows + region.columns - 1:
        height = min(height, max(math.isqrt(region.diagonals * window // 12), 128))
    groups = -(-region.rows // (BANDS * height))
    return -(-region.rows // (BANDS * groups))
