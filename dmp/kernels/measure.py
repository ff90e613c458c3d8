"""The last step of a tile: the true distances of the partners that a kernel chose, as a partial profile."""

from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.distance import Centre, centre, normalized_distance, squared_difference, subspace_means
from dmp.kernels.jit import kernel, with_methods
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Floats, Integers, Rules
from dmp.kernels.simd import at
from dmp.kernels.windows import MARGIN, Windows

# The most distances held at once.
_BATCH = 2**20


@with_methods
class Measurable(NamedTuple):
    """A block's windows, with a cache of the `centre` of each that has been measured.

    Unlike the moments in `windows`, a centre is rounded the same way wherever its window lies, so a
    window and its copy are at exactly 0.
    """

    windows: Windows
    centres: Floats

    @classmethod
    def of(cls, windows: Windows) -> Self:
        return cls(windows, np.full((windows.values.size, 2), np.nan))

    def centre_at(self, place: int, window: int) -> Centre:
        if np.isnan(self.centres[place, 1]):
            self.centres[place, 0], self.centres[place, 1] = centre(self.windows.values, place, window)
        return self.centres[place, 0], self.centres[place, 1]


def measure(
    own: Measurable, other: Measurable, partners: Integers, rules: Rules, only: Integers | None = None
) -> Partial:
    """The partial of the rows of `own`, or of those in `only`, with these windows of `other` or -1.

    `partners` is shaped (row, subspace size, neighbour).
    """
    distance, dimensions = np.full(partners.shape, np.inf), partners.shape[1]
    batch = max(_BATCH // (partners[0].size * dimensions), 1)
    for top in range(0, len(partners), batch):
        chosen = partners[top : top + batch]
        rows = np.arange(top, top + len(chosen)) if only is None else only[top : top + batch]
        if dimensions == 1:  # A partner of -1 lies in the margin, where windows are missing.
            i, into = rows.repeat(chosen.shape[2]), distance[top : top + batch].reshape(-1, 1)
            _measure(own, i, other, chosen.ravel(), rules.window, rules.normalize, into)
            continue
        found = chosen >= 0
        places, sizes, _ = np.nonzero(found)
        i, j = rows[places], chosen[found]
        # Many subspace sizes share a partner.
        _, first, pair = np.unique(i << 32 | j, return_index=True, return_inverse=True)
        by_dimension = np.empty((len(first), dimensions))
        _measure(own, i[first], other, j[first], rules.window, rules.normalize, by_dimension)
        distance[top : top + batch][found] = subspace_means(by_dimension, rules)[pair, sizes]
    partial = Partial(distance, np.where(distance < np.inf, partners, -1))
    if rules.neighbors > 1:
        # Keys have put nearly every list in order.
        mixed = ((distance[..., 1:] <= distance[..., :-1]) & (distance[..., 1:] < np.inf)).any(axis=-1)
        order = np.lexsort((partial.neighbor[mixed], distance[mixed]))
        for array in partial:
            array[mixed] = np.take_along_axis(array[mixed], order, axis=-1)
    return partial


@kernel
def _measure(
    own: Measurable,
    rows: Integers,
    other: Measurable,
    columns: Integers,
    window: int,
    normalize: bool,
    distances: Floats,
) -> None:
    a, b = own.windows.values, other.windows.values
    for k in range(len(a)):
        for pair in range(len(rows)):
            i, j = k * a.shape[1] + MARGIN + rows[pair], k * b.shape[1] + MARGIN + columns[pair]
            if at(own.windows.missing, i) or at(other.windows.missing, j):
                distances[pair, k] = np.inf
            elif normalize:
                centre_a, centre_b = own.centre_at(i, window), other.centre_at(j, window)
                distances[pair, k] = normalized_distance(a, i, centre_a, b, j, centre_b, window)
            else:
                distances[pair, k] = np.sqrt(squared_difference(a, i, b, j, window))
