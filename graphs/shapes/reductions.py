"""The graph that reduces a wave's partials by block, and merges each block into the profile.

    group ─┬─▶ reduce(bundle, GPU) ─┬─▶ reduce(bundle) ─┬─▶ merge(block 0)
    group ─┘                        │                   └─▶ merge(block 1)
    tile ───────────────────────────┘

Every source, and every reduction's result, is partials by block. A bundle is one block, or with GPUs several,
since they return more partials than a scheduler could take tasks. A GPU's partials are reduced where they
lie, so that only one bundle's share crosses the network.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, cycle, groupby
from typing import Any, TypeVar

from dask.task_spec import Task, TaskRef
from dask.typing import Key

from ..executors import Graph, Worker
from .assignments import Assignment

P = TypeVar("P")
R = TypeVar("R")

# The most results that one task takes in, unless they are known to be small.
FAN_IN = 8


def merge_graph(
    key: Callable[..., Key],
    merge: Callable[..., P],
    mergers: Mapping[int, Callable[[P], Any]],
    sources: Mapping[int, set[Assignment]],
    bundle: int,
    hosts: Sequence[Worker],
    fan_in: int,
) -> Graph:
    """It wants one result for each of `mergers`, in their order. `key` names a task by action and numbers.

    `hosts` take turns at the tasks that no GPU has, or Dask would leave them all to a GPU's one thread.
    With none, the scheduler places every task.
    """
    tasks: list[Task] = []
    placement: dict[Key, Sequence[Worker]] = {}
    numbers, turns = count(), cycle(hosts)

    def reduce(blocks: tuple[int, ...], keys: Sequence[Key], host: Worker | None) -> Key:
        name = key("reduce-block", blocks[0], next(numbers))
        return add(Task(name, _reduce_blocks, merge, blocks, *map(TaskRef, keys)), host)

    def add(task: Task, host: Worker | None) -> Key:
        tasks.append(task)
        placement.update({task.key: [host]} if host else {})
        return task.key

    for blocks in _bundles(sorted(sources), bundle):
        by_gpu, tiles = _by_gpu(dict.fromkeys(each for block in blocks for each in sources[block]))
        keys, host = deque([*tiles, *(reduce(blocks, groups, gpu) for gpu, groups in by_gpu.items())]), None
        # The merges of a bundle of several share one source, and its worker.
        while len(keys) > (1 if hosts else fan_in):
            host = next(turns, None)
            keys.append(reduce(blocks, [keys.popleft() for _ in range(min(fan_in, len(keys)))], host))
        host = host or next(turns, None)
        for block in blocks:
            arguments = mergers[block], merge, block, *map(TaskRef, keys)
            add(Task(key("merge-block", block), _merge_block, *arguments), host)
    inputs = list({each.future for assignments in sources.values() for each in assignments})
    return Graph(tasks, [key("merge-block", block) for block in mergers], inputs, placement, urgent=True)


def _bundles(blocks: Sequence[int], size: int) -> Iterator[tuple[int, ...]]:
    return (tuple(bundle) for _, bundle in groupby(blocks, key=lambda block: block // size))


def _by_gpu(assignments: Mapping[Assignment, None]) -> tuple[dict[Worker, list[Key]], list[Key]]:
    """The keys of each GPU's groups, and those of the CPUs' tiles, which are small enough to move."""
    by_gpu: dict[Worker, list[Key]] = defaultdict(list)
    tiles: list[Key] = []
    for each in assignments:
        (by_gpu[each.worker] if each.worker and each.worker.has_gpu else tiles).append(each.future.key)
    return by_gpu, tiles


def _reduce_blocks(merge: Callable[..., P], blocks: Sequence[int], *sources: Mapping[int, P]) -> dict[int, P]:
    found = {block: [source[block] for source in sources if block in source] for block in blocks}
    return {block: merge(*partials) for block, partials in found.items() if partials}


def _merge_block(
    merger: Callable[[P], R], merge: Callable[..., P], block: int, *sources: Mapping[int, P]
) -> R:
    return merger(_reduce_blocks(merge, [block], *sources)[block])
