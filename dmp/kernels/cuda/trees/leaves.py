"""A subtree's leaves, in one launch of leaves.cu."""

from collections.abc import Sequence

import numpy as np

from dmp.kernels.cuda.backend import CudaStream
from dmp.kernels.cuda.context import GpuContext
from dmp.kernels.cuda.layout import struct, struct_type
from dmp.kernels.cuda.trees.memory import addresses, fetch, send, until_it_fits
from dmp.kernels.cuda.variant import source_of
from dmp.kernels.rules import Integers
from dmp.kernels.trees.leaves import Landmarks
from dmp.kernels.trees.proposals import Leaf
from dmp.kernels.trees.zone import Zone

# Small blocks spread one subtree over a whole GPU. Eight of them leave a thread 128 registers.
THREADS, RESIDENT_BLOCKS = 64, 8
# Features are filled up with zeros to a multiple of this, so that there are few builds.
WIDTH_STEP = 16

_LEAVES = struct_type(
    (np.uint64, "tasks features rows thresholds scores found"), (np.int64, "exclusion"), (np.int32, "count")
)


def source(width: int) -> str:
    macros = {"FEATURES": width, "THREADS": THREADS, "RESIDENT_BLOCKS": RESIDENT_BLOCKS}
    return source_of("trees/leaves.cu", macros)


def search_leaves(
    gpu: GpuContext, marks: Landmarks, leaves: Sequence[Leaf], zone: Zone, count: int
) -> Integers:
    """As `proposals.search_leaves`. Of two partners with one score, the earlier in its leaf comes first."""
    leaves = [leaf for leaf in leaves if all(map(len, leaf))]
    assert not len(zone.seams)
    candidates = np.full((len(marks.row), count), -1)

    def search(stream: CudaStream, halvings: int) -> None:
        size = max(len(leaves) >> halvings, 1)
        for first in range(0, len(leaves), size):
            queries, found = _launch(gpu, stream, marks, leaves[first : first + size], zone.reach, count)
            candidates[queries] = found

    until_it_fits(gpu, search, len(leaves), "one leaf of a tree")
    return candidates


def _launch(
    gpu: GpuContext, stream: CudaStream, marks: Landmarks, leaves: Sequence[Leaf], zone: int, count: int
) -> tuple[Integers, Integers]:
    """The queries, and their candidates. In a self-join they are the targets too."""
    queries, targets = zip(*leaves, strict=True)
    parts = queries + targets if zone < 0 else queries
    order, bounds = np.concatenate(parts), np.cumsum([0, *map(len, parts)])
    targets_at = bounds[-len(leaves) - 1 :]
    tasks = [
        (first, min(first + THREADS, bounds[n + 1]), targets_at[n], targets_at[n + 1])
        for n in range(len(leaves))
        for first in range(bounds[n], bounds[n + 1], THREADS)
    ]
    row, features, threshold = (array[order] for array in marks)
    features = np.pad(features, ((0, 0), (0, -features.shape[1] % WIDTH_STEP)))
    module, total = gpu.module(source(features.shape[1])), int(bounds[len(leaves)])
    inputs = {"tasks": np.array(tasks, np.int32), "features": features, "rows": row, "thresholds": threshold}
    buffers = {"scores": stream.allocate(4 * total * count), "found": stream.allocate(8 * total * count)}
    buffers |= {name: send(stream, array) for name, array in inputs.items()}
    argument = struct(_LEAVES, **addresses(buffers), exclusion=zone, count=count)
    stream.launch(module, "search_leaves", len(tasks), THREADS, argument)
    return order[:total], fetch(stream, buffers["found"], total * count, np.int64).reshape(total, count)
