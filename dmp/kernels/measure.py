"""From the partners that a kernel chose to a partial profile, with the true distance of every pair."""

from collections.abc import Sequence

import numpy as np

from dmp.kernels.distance import centre, normalized_distance, squared_difference, subspace_means
from dmp.kernels.jit import kernel
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Floats, Integers, Rules
from dmp.kernels.windows import Windows

# Distances held at once: few enough for the cache, enough to hide Python.
_BATCH = 2**18


class Ruler:
    """One block's windows, `margin` places in, with the centres of those that have been measured."""

    def __init__(self, dimensions: Sequence[Windows], margin: int) -> None:
        self.dimensions, self.margin = dimensions, margin
        self.centres = np.full((len(dimensions), len(dimensions[0].mean), 2), np.nan)

    def measure(self, other: "Ruler", partners: Integers, rules: Rules) -> Partial:
        """`partners` are windows of `other`, or -1, shaped (row, subspace size, neighbour)."""
        distance = np.full(partners.shape, np.inf)
        batch = max(_BATCH // (partners[0].size * len(self.dimensions)), 1)
        for top in range(0, len(partners), batch):
            chosen = partners[top : top + batch]
            rows, sizes, _ = found = np.nonzero(chosen >= 0)
            i, j, pair = rows + top, chosen[found], np.arange(len(rows))
            if len(self.dimensions) > 1:  # Many subspace sizes share a partner.
                _, first, pair = np.unique(i << 32 | j, return_index=True, return_inverse=True)
                i, j = i[first], j[first]
            by_dimension = self._by_dimension(other, i + self.margin, j + other.margin, rules)
            distance[top : top + batch][found] = subspace_means(by_dimension, rules)[pair, sizes]
        partial = Partial(distance, np.where(distance < np.inf, partners, -1))
        if rules.neighbors == 1:
            return partial
        order = np.lexsort((partial.neighbor, partial.distance))
        return Partial._make(np.take_along_axis(array, order, axis=-1) for array in partial)

    def _by_dimension(self, other: "Ruler", i: Integers, j: Integers, rules: Rules) -> Floats:
        distances = np.empty((len(self.dimensions), len(i)))
        for k, (a, b) in enumerate(zip(self.dimensions, other.dimensions, strict=True)):
            _measure(
                a, self.centres[k], i, b, other.centres[k], j, rules.window, rules.normalize, distances[k]
            )
        return distances.T


@kernel
def _measure(
    a: Windows, centres_a: Floats, rows: Integers, b: Windows, centres_b: Floats, columns: Integers,
    window: int, normalize: bool, distances: Floats,
) -> None:  # fmt: skip
    for pair in range(len(rows)):
        i, j = rows[pair], columns[pair]
        if a.missing[i] or b.missing[j]:
            distances[pair] = np.inf
        elif normalize:
            if np.isnan(centres_a[i, 1]):
                centres_a[i, 0], centres_a[i, 1] = centre(a.values, i, window)
            if np.isnan(centres_b[j, 1]):
                centres_b[j, 0], centres_b[j, 1] = centre(b.values, j, window)
            centre_a, centre_b = (centres_a[i, 0], centres_a[i, 1]), (centres_b[j, 0], centres_b[j, 1])
            distances[pair] = normalized_distance(a.values, i, centre_a, b.values, j, centre_b, window)
        else:
            distances[pair] = np.sqrt(squared_difference(a.values, i, b.values, j, window))
