"""Pairs with a flat window, in one dimension. Their distances are known, so no walk visits them."""

import math

import numpy as np

from dmp.kernels.partial import Partial, merge
from dmp.kernels.region import Region
from dmp.kernels.rules import Flags, Floats, Rules
from dmp.kernels.windows import MARGIN, Windows


def with_flat_partners(
    partial: Partial, own: Windows, other: Windows, region: Region, rules: Rules
) -> Partial:
    """Merge in each row's first partners among those pairs."""
    if not (own.flat.any() or other.flat.any()):
        return partial
    (flat, varying), (other_flat, other_varying) = _kinds(own, region.rows), _kinds(other, region.columns)
    apart = math.sqrt(rules.window)
    to_flat, to_varying = np.select([flat, varying], [0.0, apart], np.inf), np.where(flat, apart, np.inf)
    return merge(
        partial,
        _first(other_flat, to_flat, region, rules.neighbors),
        _first(other_varying, to_varying, region, rules.neighbors),
    )


def _kinds(windows: Windows, count: int) -> tuple[Flags, Flags]:
    inside = np.s_[0, MARGIN : MARGIN + count]
    return windows.flat[inside], ~(windows.flat | windows.missing)[inside]


def _first(eligible: Flags, distance: Floats, region: Region, count: int) -> Partial:
    """For each row, the first eligible columns in its reach, all at that row's `distance`."""
    rows, distance = np.arange(region.rows)[:, None, None], distance[:, None, None]
    out_of_reach = region.rows + region.highest
    skipped = np.append(0, eligible.cumsum()).take(rows + region.lowest, mode="clip")
    chosen = np.append(np.flatnonzero(eligible), out_of_reach).take(skipped + np.arange(count), mode="clip")
    found = (chosen <= rows + region.highest) & (distance < np.inf)
    return Partial(np.where(found, distance, np.inf), np.where(found, chosen, -1))
