"""Trees of tasks that merge partials. Every source, and every reduction's result, is partials by block."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from dask.task_spec import Task, TaskRef
from dask.typing import Key

from .runner import Runner

P = TypeVar("P")
R = TypeVar("R")

# The most results that one task takes in.
FAN_IN = 8


def reduce_tree(
    runner: Runner,
    merge: Callable[..., P],
    blocks: Sequence[int],
    label: int,
    keys: Sequence[Key],
    leave: int = FAN_IN,
) -> tuple[list[Task], list[Key]]:
    """Tasks that bring the partials of `blocks` down to `leave` results at most, and those results."""
    tasks, sources = [], deque(keys)
    while len(sources) > leave:
        key = runner.key("reduce-block", blocks[0], label, len(sources))
        taken = [sources.popleft() for _ in range(min(FAN_IN, len(sources)))]
        tasks.append(reduce_task(key, merge, blocks, taken))
        sources.append(key)
    return tasks, list(sources)


def reduce_task(key: Key, merge: Callable[..., P], blocks: Sequence[int], sources: Sequence[Key]) -> Task:
    return Task(key, _reduce_blocks, merge, tuple(blocks), *map(TaskRef, sources))


def merge_task(
    runner: Runner,
    merge: Callable[..., P],
    merger: Callable[[P], Any],
    block: int,
    label: int,
    sources: Sequence[Key],
) -> Task:
    key = runner.key("merge-block", block, label)
    return Task(key, _merge_block, merger, merge, block, *map(TaskRef, sources))


def _reduce_blocks(merge: Callable[..., P], blocks: Sequence[int], *sources: Mapping[int, P]) -> dict[int, P]:
    found = {block: [source[block] for source in sources if block in source] for block in blocks}
    return {block: merge(*partials) for block, partials in found.items() if partials}


def _merge_block(
    merger: Callable[[P], R], merge: Callable[..., P], block: int, *sources: Mapping[int, P]
) -> R:
    return merger(_reduce_blocks(merge, [block], *sources)[block])
