"""The settings of a tree search, which follow from a survey of the series' spectrum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dmp.kernels.features import Units, features, plain_features
from dmp.kernels.product import Floats32
from dmp.kernels.rules import Floats, Integers, Rules
from dmp.kernels.tolerances import FLAT_NORM
from dmp.kernels.trees import costs
from dmp.kernels.trees.span import Span
from dmp.kernels.trees.splits import SPLIT_FEATURES
from dmp.kernels.trees.zone import Zone

# With the residual's length they make whole cache lines. More cost more than they tell, on all series tried.
FEWEST_FEATURES = 31
_FEATURE_COUNTS = np.array([FEWEST_FEATURES, 47, 63])
# The share of the average window's energy that the features should hold.
_ENERGY = 0.96
_SURVEYED_POINTS = 2**18
# The strongest frequencies, among which iterations choose their features.
_CANDIDATES = 256
LEAST_LEAF = 2048
# The windows of a span by which the units of plain features are chosen.
_MEASURED = 64


class SpanSummary(NamedTuple):
    """A span's part of the survey: its summed power spectrum, and its first and last windows of each kind.

    `sizes` has the mean and the norm of a few windows.
    """

    power: Floats
    flat: Integers
    varying: Integers
    sizes: Floats

    @classmethod
    def of(cls, span: Span, rules: Rules) -> Self:
        from scipy.fft import dct

        varying = np.flatnonzero(span.varying)
        # Windows that overlap tell little more.
        some = varying[:: max(len(varying) * rules.window // _SURVEYED_POINTS, rules.window // 2)]
        some = some[span.norm[some] >= FLAT_NORM]
        few = some[:: len(some) // _MEASURED + 1] if len(some) else varying[:1]
        windows = sliding_window_view(span.values, rules.window)[some]
        units = (windows - span.mean[some, None] - span.residue[some, None]) / span.norm[some, None]
        power = (dct(units, norm="ortho") ** 2).sum(axis=0) * len(varying) / max(len(some), 1)
        return cls(power, *_fallbacks(span, rules), np.column_stack([span.mean[few], span.norm[few]]))


@dataclass(frozen=True)
class TreeSettings:
    """The `frequencies` of the features, the effort of an iteration, and partners of last resort.

    `spectrum` has the power at the frequencies that `varied` may choose. The `fallbacks` are the first and
    last k windows of each kind. A row that has k partners outside its exclusion zone has k among these.
    `bounds` are those of a collection's members.
    """

    rules: Rules
    frequencies: Integers
    flat_fallbacks: Integers
    varying_fallbacks: Integers
    spectrum: Mapping[int, float] = field(default_factory=dict)
    units: Units = field(default_factory=Units)
    bounds: Integers | None = None

    @classmethod
    def of(cls, summaries: Sequence[SpanSummary], rules: Rules, bounds: Integers | None = None) -> Self:
        """From the spans of the partner series, in order."""
        power = sum(summary.power for summary in summaries) + np.zeros(rules.window)
        strongest = 1 + np.argsort(-power[1:], kind="stable")
        needed = np.searchsorted(power[strongest].cumsum(), _ENERGY * power.sum()) + 1
        wanted = max(needed, rules.window // 16)
        count = _FEATURE_COUNTS.take(np.searchsorted(_FEATURE_COUNTS, wanted), mode="clip")
        if not rules.normalize:  # The level comes first, and the residual takes two places.
            strongest, count = np.append(0, strongest), count - 1
        _, flat, varying, sizes = (np.concatenate(part) for part in zip(*summaries, strict=True))
        fallbacks = _ends(flat, rules.neighbors), _ends(varying, rules.neighbors)
        spectrum = {int(each): float(power[each]) for each in strongest[SPLIT_FEATURES:_CANDIDATES]}
        return cls(rules, strongest[:count], *fallbacks, spectrum, _units(sizes), bounds)

    @classmethod
    def for_walks(cls, span: Span, rules: Rules, bounds: Integers | None) -> Self:
        """With no survey, and so no features."""
        return cls(rules, np.empty(0, np.int64), *_fallbacks(span, rules), bounds=bounds)

    def features(self, values: Floats, starts: Integers, count: int | None = None) -> Floats32:
        """Of the windows at `starts`, at the first `count` frequencies or at all."""
        if self.rules.normalize:
            return features(values, starts, self.rules.window, self.frequencies[:count])
        return plain_features(values, starts, self.rules.window, self.frequencies[:count], self.units)

    def varied(self, random: np.random.Generator) -> Self:
        """With the weaker features drawn anew, each in proportion to its power squared.

        A pair that is alike in what fixed features leave out would be passed over in every iteration.
        """
        power = np.array(list(self.spectrum.values()))
        order = np.argsort(-power / np.sqrt(random.exponential(size=len(power))), kind="stable")
        frequencies = np.append(self.frequencies[:SPLIT_FEATURES], np.array(list(self.spectrum), int)[order])
        return replace(self, frequencies=frequencies[: len(self.frequencies)])

    @property
    def zone(self) -> Zone:
        return Zone.of(self.rules, self.bounds)

    @property
    def spacing(self) -> int:
        return spacing_for(self.rules.window)

    @property
    def candidates(self) -> int:
        """The most seeds of one landmark."""
        return 6 + 2 * self.rules.neighbors

    def leaf(self, iteration: int) -> int:
        """A leaf costs a landmark about what its walks do. Rows that are left late need larger ones."""
        return LEAST_LEAF + 192 * min(iteration, 80)

    def seed_margin(self, iteration: int) -> float:
        """A pair is a seed if its key is estimated to be no more than this share worse than the row's."""
        return 0.1 + 0.04 * float(np.log2(max(iteration, 1)))


def spacing_for(window: int) -> int:
    """About the rows for which one diagonal stays the nearest."""
    return max(window // 16, 2)


def least_iteration_cost(window: int) -> float:
    """For each row of an easy series, with one walk for each landmark."""
    spacing = spacing_for(window)
    landmark = costs.LANDMARK + costs.products(LEAST_LEAF / 2, FEWEST_FEATURES)
    landmark += costs.features(2, window, FEWEST_FEATURES) + costs.walks(1, 3 * spacing, window)
    return costs.ROW + landmark / spacing


def _units(sizes: Floats) -> Units:
    """Those of the quiet windows, whose neighbours are nearest and so need the most digits."""
    mean, norm = sizes.T
    if not (moves := norm >= FLAT_NORM).any():
        return Units(0.0, float(abs(mean).max(initial=FLAT_NORM)))
    quiet = moves & (norm <= np.quantile(norm[moves], 0.25))
    return Units(float(np.median(mean[quiet])), float(np.median(norm[quiet])))


def _fallbacks(span: Span, rules: Rules) -> tuple[Integers, Integers]:
    flat, varying = (_ends(np.flatnonzero(kind), rules.neighbors) for kind in (span.flat, span.varying))
    return span.first + flat, span.first + varying


def _ends(rows: Integers, count: int) -> Integers:
    return np.union1d(rows[:count], rows[-count:])
