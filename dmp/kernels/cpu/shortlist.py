"""The best pairs found so far within a tile, before their true distances are known."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dmp.kernels.jit import with_methods
from dmp.kernels.rules import Flags, Floats, FloatType, Integers, Reals, Rules
from dmp.kernels.simd import (
    any_below,
    at,
    first_lane,
    full,
    lane_count,
    lanes_below,
    least,
    load,
    store,
    where_below,
)
from dmp.kernels.vectors import Vector
from dmp.kernels.windows import MARGIN


@with_methods
class Shortlists(NamedTuple):
    """A list for each entry: the lowest keys offered so far, ascending, and their partners.

    A key is anything that grows with distance; inf never enters. A tile offers each pair once.
    """

    keys: Reals
    partners: NDArray[np.signedinteger[Any]]
    worst: Reals
    offered: Reals

    @classmethod
    def of(cls, is_open: Flags, length: int, dtype: FloatType = np.float64) -> Self:
        """Empty lists. An entry that is not open takes nothing."""
        keys = np.where(is_open, dtype(np.inf), dtype(-np.inf)).reshape(-1, 1).repeat(length, axis=1)
        worst = keys.reshape(-1) if length == 1 else keys[:, -1].copy()
        return cls(keys, np.full(keys.shape, -1, f"i{keys.itemsize}"), worst, np.empty(MARGIN, dtype))

    def under(self, entries: Integers | slice, ceiling: Floats, rules: Rules) -> Self:
        """In place, so that these entries take only what is nearer than a distance each."""
        keys = ceiling**2 / (2 * rules.window if rules.normalize else 1)
        self.keys[entries] = np.minimum(self.keys[entries], keys[:, None])
        self.worst[entries] = self.keys[entries, -1]
        return self

    def offer_to_one(self, entry: int, keys: Vector, first_partner: int) -> bool:
        """Offer one entry a run of partners. Returns whether it took any."""
        if not any_below(keys, at(self.worst, entry)):
            return False
        if self.keys.shape[1] == 1:
            key = least(keys)
            self.keys[entry, 0] = key
            self.partners[entry, 0] = first_partner + first_lane(~lanes_below(key, keys))
            return True
        store(self.offered, 0, keys)
        lanes = lanes_below(keys, at(self.worst, entry))
        while lanes:
            lane = first_lane(lanes)
            self.insert(entry, at(self.offered, lane), first_partner + lane)
            lanes &= lanes - 1
        return True

    def offer_to_each(self, first_entry: int, keys: Vector, partner: int) -> bool:
        """Offer a run of entries one partner. Returns whether any took it."""
        worst = load(self.worst, first_entry, keys)
        if not any_below(keys, worst):
            return False
        if self.keys.shape[1] == 1:
            new, old = full(self.partners, partner, keys), load(self.partners, first_entry, keys)
            store(self.partners, first_entry, where_below(keys, worst, new, old))
            store(self.keys, first_entry, where_below(keys, worst, keys, worst))
            return True
        store(self.offered, 0, keys)
        lanes = lanes_below(keys, worst)
        while lanes:
            lane = first_lane(lanes)
            self.insert(first_entry + lane, at(self.offered, lane), partner)
            lanes &= lanes - 1
        return True

    def insert(self, entry: int, key: float, partner: int) -> None:
        if key < at(self.worst, entry):
            keys, partners = self.keys[entry], self.partners[entry]
            place, lanes = len(keys) - 1, lane_count(keys, 1)
            while place >= lanes and at(keys, place - lanes) > key:
                place -= lanes
                store(keys, place + 1, load(keys, place, 1))
                store(partners, place + 1, load(partners, place, 1))
            while place > 0 and keys[place - 1] > key:
                keys[place], partners[place] = keys[place - 1], partners[place - 1]
                place -= 1
            keys[place], partners[place] = key, partner
            self.worst[entry] = keys[-1]
