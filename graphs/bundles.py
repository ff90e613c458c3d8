"""The merges of a dealt wave.

    group ─┬─▶ reduce(bundle, worker) ─┬─▶ reduce(bundle) ─┬─▶ merge(block 0)
    group ─┘                           │                   └─▶ merge(block 1)
    tile ──────────────────────────────┘

A group's partials are reduced where they lie, so that only one bundle's share crosses the network.
Workers take turns at the rest, or Dask would leave every merge to a GPU worker's one thread.
A bundle is several blocks, since GPUs return more partials than a scheduler could take tasks.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import count, groupby
from typing import Any, TypeVar

from dask.task_spec import Task
from dask.typing import Key

from .crew import Tree, Worker
from .dealer import Hand
from .reductions import merge_task, reduce_task, reduce_tree
from .runner import Runner

P = TypeVar("P")

# A merge that is run again is a new task. `Waves` labels its trees by position, which is never negative.
_labels = count(-1, -1)


def bundled_trees(
    runner: Runner,
    merge: Callable[..., P],
    mergers: Mapping[int, Callable[[P], Any]],
    sources: Mapping[int, set[Hand]],
    size: int,
    hosts: Iterator[Worker],
) -> dict[int, Tree]:
    """A tree for each block of `sources`. Those of `size` adjacent blocks share all but their last task."""
    trees = {}
    for _, bundle in groupby(sorted(sources), key=lambda block: block // size):
        blocks, label = list(bundle), next(_labels)
        hands = list(dict.fromkeys(hand for block in blocks for hand in sources[block]))
        local, keys = _reduce_in_place(runner, merge, blocks, hands)
        across, root = reduce_tree(runner, merge, blocks, label, keys, leave=1)
        placed = [*local, *((next(hosts), task) for task in across)]
        host = placed[-1][0] if across else next(hosts)
        tickets = [hand.ticket for hand in hands]
        for block in blocks:
            last = merge_task(runner, merge, mergers[block], block, label, root)
            trees[block] = Tree([*placed, (host, last)], tickets)
    return trees


def _reduce_in_place(
    runner: Runner, merge: Callable[..., P], blocks: list[int], hands: list[Hand]
) -> tuple[list[tuple[Worker, Task]], list[Key]]:
    """A task for each GPU, and the keys of these and of the CPUs' tiles, which are small enough to move."""
    by_gpu: dict[Worker, list[Key]] = defaultdict(list)
    tiles: list[Key] = []
    for hand in hands:
        (by_gpu[hand.worker] if hand.worker.has_gpu else tiles).append(hand.key)
    tasks = [
        (gpu, reduce_task(runner.key("reduce-block", blocks[0], next(_labels)), merge, blocks, keys))
        for gpu, keys in by_gpu.items()
    ]
    return tasks, [*tiles, *(task.key for _, task in tasks)]
