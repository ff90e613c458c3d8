"""A subtree's leaves, in one launch of leaves.cu."""

from collections.abc import Sequence

import numpy as np

from dmp.kernels.cuda.backend import Stream
from dmp.kernels.cuda.card import Card
from dmp.kernels.cuda.layout import struct, struct_type
from dmp.kernels.cuda.trees.memory import addresses, fetch, send, until_it_fits
from dmp.kernels.cuda.variant import source_of
from dmp.kernels.rules import Integers
from dmp.kernels.trees.leaves import Points
from dmp.kernels.trees.proposals import Leaf

# Small blocks spread one subtree over a whole card. Eight of them leave a thread 128 registers.
THREADS, RESIDENT_BLOCKS = 64, 8
# Features are filled up with zeros to a multiple of this, so that there are few builds.
WIDTH_STEP = 16

_LEAVES = struct_type(
    (np.uint64, "shares features rows bars scores mates"), (np.int64, "exclusion"), (np.int32, "count")
)


def source(width: int) -> str:
    macros = {"FEATURES": width, "THREADS": THREADS, "RESIDENT_BLOCKS": RESIDENT_BLOCKS}
    return source_of("trees/leaves.cu", macros)


def mates_in(
    card: Card, points: Points, leaves: Sequence[Leaf], exclusion: int | None, count: int
) -> Integers:
    """As `proposals.mates_in`. Of two partners with one score, the earlier in its leaf comes first."""
    leaves = [leaf for leaf in leaves if all(map(len, leaf))]
    mates = np.full((len(points.row), count), -1)

    def search(stream: Stream, halvings: int) -> None:
        size = max(len(leaves) >> halvings, 1)
        for first in range(0, len(leaves), size):
            asking, found = _launch(card, stream, points, leaves[first : first + size], exclusion, count)
            mates[asking] = found

    until_it_fits(card, search, len(leaves), "one leaf of a tree")
    return mates


def _launch(
    card: Card, stream: Stream, points: Points, leaves: Sequence[Leaf], exclusion: int | None, count: int
) -> tuple[Integers, Integers]:
    """The points that ask, and their mates. In a self-join they are the points that answer, too."""
    asking, answering = zip(*leaves, strict=True)
    groups = asking + answering if exclusion is None else asking
    order, bounds = np.concatenate(groups), np.cumsum([0, *map(len, groups)])
    answers = bounds[-len(leaves) - 1 :]
    shares = [
        (first, min(first + THREADS, bounds[n + 1]), answers[n], answers[n + 1])
        for n in range(len(leaves))
        for first in range(bounds[n], bounds[n + 1], THREADS)
    ]
    row, features, bar = (array[order] for array in points)
    features = np.pad(features, ((0, 0), (0, -features.shape[1] % WIDTH_STEP)))
    module, asked = card.module(source(features.shape[1])), int(bounds[len(leaves)])
    inputs = {"shares": np.array(shares, np.int32), "features": features, "rows": row, "bars": bar}
    buffers = {"scores": stream.allocate(4 * asked * count), "mates": stream.allocate(8 * asked * count)}
    buffers |= {name: send(stream, array) for name, array in inputs.items()}
    zone = -1 if exclusion is None else exclusion
    argument = struct(_LEAVES, **addresses(buffers), exclusion=zone, count=count)
    stream.launch(module, "find_mates", len(shares), THREADS, argument)
    return order[:asked], fetch(stream, buffers["mates"], asked * count, np.int64).reshape(asked, count)
