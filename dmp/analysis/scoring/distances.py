"""How far each window is from the parts of what is usual.

A window's nearest neighbour may be the same fault on another day, or the next hour of this one. So the usual
series is cut into `PARTS`, and a window has a distance to each. Those of a long series are first taken to a
sample, which bounds them at a cost that is linear. Only windows that then seem odd are joined with the whole.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.cpu import join_tile
from dmp.kernels.rules import Flags, Floats, Rules

PARTS = 8
# A part's sample: so many stretches, of so many rows.
STRETCHES, STRETCH_ROWS = 12, 256
TASK_ROWS = 2**15


class Compute(Protocol):
    """Where the work is done."""

    def map(self, function: Callable[[Any], Floats], tasks: Sequence[Any]) -> Iterable[Floats]: ...

    def nearest(self, rows: Block, partners: Block, rules: Rules) -> Floats:
        """For blocks of any length. A distance may be a little too great."""


class Task(NamedTuple):
    """Some rows, and the samples that each has a distance to."""

    rows: Block
    samples: Sequence[Block]
    rules: Rules


def parts_of(block: Block) -> list[range]:
    """They have equal shares of the valid rows."""
    valid = np.flatnonzero(block.valid)
    inner = [int(share[0]) for share in np.array_split(valid, PARTS)[1:] if len(share)]
    return [range(*ends) for ends in pairwise([0, *inner, len(block.valid)])]


def sample_of(block: Block, parts: Sequence[range]) -> Block:
    chosen = np.zeros(len(block.valid), bool)
    for part in parts:
        for stretch in np.array_split(
            part.start + np.flatnonzero(block.valid[part.start : part.stop]), STRETCHES
        ):
            chosen[stretch[:STRETCH_ROWS]] = True
    return packed(block, chosen)


def is_sampled(block: Block) -> bool:
    return bool(block.valid.sum() > PARTS * STRETCHES * STRETCH_ROWS)


def packed(block: Block, chosen: Flags) -> Block:
    """A shorter block whose valid rows are the chosen ones, in order. There must be one."""
    window = len(block.values) - len(block.valid) + 1
    needed = np.convolve(chosen, np.ones(window, bool))
    rows = np.append(chosen, np.zeros(window - 1, bool))[needed]
    return Block(0, block.values[needed], rows[: len(rows) - window + 1, None])


def tasks_of(block: Block, samples: Sequence[Block], rules: Rules) -> list[Task]:
    return [
        Task(block.part(block.rows[start:][:TASK_ROWS]), samples, rules)
        for start in range(0, len(block.valid), TASK_ROWS)
    ]


def to_samples(task: Task) -> Floats:
    """The task. Shaped (row, sample)."""
    return np.column_stack([nearest(task.rows, sample, task.rules) for sample in task.samples])


def nearest(rows: Block, partners: Block, rules: Rules) -> Floats:
    return join_tile(rows, partners, rules)[0].distance[:, 0, 0]


def ranked(by_part: Floats) -> Floats:
    """Each row's distance to its second nearest part, and to its median one, of those that are finite.

    The second finds a fault that comes twice, and a subtle one in a mode that the machine is seldom in.
    The median finds one that comes a few times.
    """
    in_order, known = np.sort(by_part, axis=1), np.isfinite(by_part).sum(axis=1)
    middle = (known // 2).clip(max=by_part.shape[1] - 1)
    return np.take_along_axis(in_order, np.column_stack([np.minimum(middle, 1), middle]), axis=1)
