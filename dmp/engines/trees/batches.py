"""What the tasks of an iteration send one another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dmp.kernels.rules import Integers
from dmp.model.layout import Array


class Batch(NamedTuple):
    """Arrays whose entries each have an address, in ascending order. The `cost` of making it goes to 0."""

    address: Integers
    items: tuple[Array, ...]
    cost: float

    @staticmethod
    def to(address: Integers, items: Sequence[Array], cost: float = 0.0) -> "Batch":
        if (address[1:] >= address[:-1]).all():
            return Batch(address, tuple(items), cost)
        order = np.argsort(address.astype(np.min_scalar_type(address.max())), kind="stable")
        return Batch(address[order], tuple(array.take(order, axis=0) for array in items), cost)

    def cut(self, addresses: range) -> "Batch":
        part = slice(*np.searchsorted(self.address, [addresses.start, addresses.stop]))
        cost = self.cost if 0 in addresses else 0.0
        return Batch(self.address[part], tuple(array[part] for array in self.items), cost)

    def join(*batch: "Batch") -> "Batch":
        addresses, items, costs = zip(*batch, strict=True)
        arrays = [np.concatenate(parts) for parts in zip(*items, strict=True)]
        return Batch.to(np.concatenate(addresses), arrays, sum(costs))
