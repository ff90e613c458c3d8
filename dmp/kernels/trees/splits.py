"""Randomized trees: each node splits its points, at a set share, across a direction in which they spread."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.features import LINE
from dmp.kernels.jit import kernel
from dmp.kernels.product import Floats32
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.simd import lanes, load, total

# Features come strongest first, and a node looks only at their first cache line.
SPLIT_FEATURES = LINE
# A direction is a random one, turned towards the widest of a few points by some power iterations.
_SAMPLE, _TURNS = 128, 2
# Duplicates are told apart by chance, at a share of their height that is nothing beside a real difference.
_JITTER = 1e-9


class SplitNode(NamedTuple):
    """A node at the top of a tree, over `leaves` subtrees. Landmarks at or above `height` go `right`."""

    direction: Floats
    height: float
    left: "SplitNode | None"
    right: "SplitNode | None"
    leaves: int

    @classmethod
    def grown(
        cls, sample: Floats32, members: Integers, leaves: int, random: np.random.Generator
    ) -> Self | None:
        if leaves == 1 or len(members) < 2:
            return None
        direction, height, left, right = _split(sample, members, leaves // 2 / leaves, random)
        below = (
            cls.grown(sample, left, leaves // 2, random),
            cls.grown(sample, right, -(-leaves // 2), random),
        )
        return cls(direction, height, *below, leaves)


def descend(top: SplitNode | None, points: Floats32, random: np.random.Generator) -> Integers:
    """The number of each point's subtree."""
    subtree = np.zeros(len(points), np.int64)
    pending = [(top, np.arange(len(points)))]
    while pending:
        node, members = pending.pop()
        if node and len(members):
            goes_right = _heights(points, members, node.direction, random) >= node.height
            subtree[members[goes_right]] += node.leaves // 2
            pending += [(node.left, members[~goes_right]), (node.right, members[goes_right])]
    return subtree


def leaves_of(points: Floats32, size: int, random: np.random.Generator) -> Iterator[Integers]:
    """Equal leaves of `size` points at most, each in a random order."""
    pending = [(np.arange(len(points)), -(-len(points) // size))]
    while pending:
        members, leaves = pending.pop()
        if leaves == 1:
            yield random.permutation(members)
        elif leaves:
            *_, left, right = _split(points, members, leaves // 2 / leaves, random)
            pending += [(left, leaves // 2), (right, leaves - leaves // 2)]


def _split(
    points: Floats32, members: Integers, share: float, random: np.random.Generator
) -> tuple[Floats, float, Integers, Integers]:
    sample = points[members[random.integers(0, len(members), _SAMPLE)], :SPLIT_FEATURES].astype(np.float64)
    sample -= sample.mean(axis=0)
    weights = random.normal(size=_SAMPLE)
    for _ in range(_TURNS + 1):
        direction = weights @ sample
        direction /= np.linalg.norm(direction) or 1
        weights = sample @ direction
    heights = _heights(points, members, direction, random)
    cut = max(int(share * len(members)), 1)
    height = float(np.partition(heights, cut)[cut])
    return direction, height, members.compress(heights < height), members.compress(heights >= height)


def _heights(points: Floats32, members: Integers, direction: Floats, random: np.random.Generator) -> Floats:
    heights = random.random(len(members)) * _JITTER
    _add_heights(points, members, direction.astype(np.float32), heights)
    return heights


@kernel
def _add_heights(points: Floats32, members: Integers, direction: Floats32, heights: Floats) -> None:
    along = load(direction, 0, lanes(SPLIT_FEATURES))
    for n in range(len(members)):
        height = total(load(points, members[n] * points.shape[1], along) * along)
        heights[n] = height + heights[n] * max(abs(height), 1.0)
