"""The best pairs found so far within a tile, before their true distances are known."""

from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.jit import with_methods
from dmp.kernels.rules import Floats, Integers


@with_methods
class Shortlists(NamedTuple):
    """For each entry, the k lowest keys offered and whose they are. A key is anything that grows with distance."""

    keys: Floats
    partners: Integers

    @classmethod
    def empty(cls, entries: int, length: int) -> Self:
        return cls(np.full((entries, length), np.inf), np.full((entries, length), -1, np.int64))

    def worst(self, entry: int) -> float:
        return float(self.keys[entry, self.keys.shape[1] - 1])

    def insert(self, entry: int, key: float, partner: int) -> None:
        """Drop the worst for a key that beats it. A tile offers each pair once."""
        place = self.keys.shape[1] - 1
        while place > 0 and self.keys[entry, place - 1] > key:
            self.keys[entry, place] = self.keys[entry, place - 1]
            self.partners[entry, place] = self.partners[entry, place - 1]
            place -= 1
        self.keys[entry, place], self.partners[entry, place] = key, partner
