"""Pairs with a flat window, in one dimension. Their distances are known, so no sweep visits them."""

import math

import numpy as np

from dmp.kernels.cpu.region import Region
from dmp.kernels.partial import Partial, merge
from dmp.kernels.rules import Flags, Rules


def flat_partners(flat: Flags, varying: Flags, partner_flat: Flags, partner_varying: Flags, region: Region, rules: Rules) -> Partial:
    """Each row's first partners among those pairs, counted from the tile's corner."""
    apart = math.sqrt(rules.window)
    return merge(
        _first(np.where(flat, 0.0, np.where(varying, apart, np.inf)), partner_flat, region, rules.neighbors),
        _first(np.where(flat, apart, np.inf), partner_varying, region, rules.neighbors),
    )


def _first(distance: np.ndarray, eligible: Flags, region: Region, count: int) -> Partial:
    rows = np.arange(region.rows)[:, None, None]
    beyond = region.rows + region.highest
    partners = np.append(np.flatnonzero(eligible), beyond)
    before = np.append(0, eligible.cumsum()).take(rows + region.lowest, mode="clip")
    chosen = partners.take(before + np.arange(count), mode="clip")
    found = (chosen <= rows + region.highest) & np.isfinite(distance)[:, None, None]
    return Partial(np.where(found, distance[:, None, None], np.inf), np.where(found, chosen, -1))
