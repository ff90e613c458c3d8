"""A sorting network across dimensions: every lane holds another pair, and sorts by min and max alone.

Batcher's odd-even mergesort is used twice. Eight *wires*, one to a dimension, are sorted, or two eights
merged, in registers. The same network, with such merges as its comparators, then sorts any number of eights.
So the code stays small, and is compiled once for every count of dimensions.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numba import types

from dmp.kernels.jit import inlined
from dmp.kernels.rules import FloatType, Integers, Reals, Rules
from dmp.kernels.simd import lane_count
from dmp.kernels.vectors import Emitter, VectorType, aligned_zeros, emits, operation
from dmp.kernels.windows import cache_friendly

WIRES = 8
# Registers of each wire that are sorted side by side: enough to overlap, few enough for the first cache.
_RUN = 4


def _merging(first: int, size: int, gap: int = 1) -> Iterator[tuple[int, int]]:
    """Comparators that merge the two sorted halves of `size` wires, `gap` apart."""
    if size == 2:
        yield first, first + gap
        return
    yield from _merging(first, size // 2, 2 * gap)
    yield from _merging(first + gap, size // 2, 2 * gap)
    yield from ((first + n * gap, first + (n + 1) * gap) for n in range(1, size - 1, 2))


def _sorting(first: int, size: int) -> Iterator[tuple[int, int]]:
    if size > 1:
        yield from _sorting(first, size // 2)
        yield from _sorting(first + size // 2, size // 2)
        yield from _merging(first, size)


class SortingNetwork(NamedTuple):
    """Room to rank the distances of some pairs: `wires` has a row of them for each of `dimensions`.

    The first `fixed` are left unsorted. `merges` lists the eights to merge, and `ranks` orders the sum.
    """

    wires: Reals
    dimensions: Integers
    fixed: int
    merges: Integers
    ranks: Integers

    @classmethod
    def of(cls, dimensions: int, rules: Rules, pairs: int, dtype: FloatType) -> Self:
        fixed, stride = len(rules.include), cache_friendly(pairs)
        blocks = -(-(dimensions - fixed) // WIRES)
        wires = aligned_zeros((fixed + blocks * WIRES) * stride, dtype).reshape(-1, stride)
        wires[:] = np.inf
        # Eights past the last would hold only inf, and are left out.
        merges = [pair for pair in _sorting(0, 1 << max(blocks - 1, 0).bit_length()) if pair[1] < blocks]
        ranks = np.array([*range(fixed), *range(fixed, dimensions)[:: -1 if rules.worst_first else 1]])
        order = np.array(rules.included_first(range(dimensions)))
        return cls(wires, order, fixed, np.array(merges, np.int64).reshape(-1, 2), ranks)


@inlined
def sort_wires(network: SortingNetwork, used: int) -> None:
    """Sort the first `used` pairs' distances, none of which is negative or NaN."""
    wires, first, merges = network.wires, network.fixed, network.merges
    stride, lanes = wires.shape[1], lane_count(wires, 1)
    end = first * stride + used
    for run in range(first * stride, end, _RUN * lanes):
        places = range(run, min(run + _RUN * lanes, end), lanes)
        for block in range(0, (len(wires) - first) * stride, WIRES * stride):
            for place in places:
                _sort_block(wires, stride, block + place)
        for n in range(len(merges)):
            low, high = merges[n, 0] * WIRES * stride, merges[n, 1] * WIRES * stride
            for place in places:
                _merge_blocks(wires, stride, low + place, high + place)


@operation
def _sort_block(_: Any, wires: Any, stride: Any, block: Any) -> Any:
    return emits(types.void(wires, *[types.intp] * 2), lambda e: _emit(e, _sorting(0, WIRES)))


@operation
def _merge_blocks(_: Any, wires: Any, stride: Any, low: Any, high: Any) -> Any:
    return emits(types.void(wires, *[types.intp] * 3), lambda e: _emit(e, _merging(0, 2 * WIRES)))


def _emit(e: Emitter, comparators: Iterator[tuple[int, int]]) -> None:
    builder, kind = e.builder, VectorType(e.kinds[0].dtype.bitwidth, 1)
    stride, *blocks = e.values[1:]
    places = [
        builder.add(block, builder.mul(stride, stride.type(n))) for block in blocks for n in range(WIRES)
    ]
    wires = [e.load(kind, place)[0] for place in places]
    for low, high in comparators:
        a, b = wires[low], wires[high]
        if kind.bits == 32:
            # Such floats order as their bits do, and more of the CPU's ports compare integers.
            a, b = e.as_integers(a), e.as_integers(b)
            less, more = builder.icmp_signed("<", a, b), builder.icmp_signed(">", a, b)
        else:
            less, more = e.below(a, b), e.below(b, a)
        wires[low], wires[high] = (
            builder.bitcast(builder.select(c, a, b), kind.register) for c in (less, more)
        )
    for place, wire in zip(places, wires, strict=True):
        e.store(kind, place, [wire])
