"""Where the many short joins of a finding run, and the few long ones."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dmp.analysis.scoring.distances import nearest
from dmp.api.join import join
from dmp.api.watching import watch_step
from dmp.cluster import executor_for
from dmp.engines.trees.options import Trees
from dmp.errors import DataWarning
from dmp.graphs.shapes.waves import map_in_waves
from dmp.kernels.block import Block
from dmp.kernels.rules import Floats, Rules
from dmp.progress import Tracker

# Fewer pairs than the first are over before a task could be sent. For more than the second, trees are sooner.
MIN_TASK_PAIRS, MIN_TREE_PAIRS = 2**26, 2**34
TREES = Trees(iterations=4)


@dataclass(frozen=True)
class OnClient:
    """A `Compute` on a cluster or on threads. If it `is_exact`, no row's distance depends on other rows."""

    client: Any
    is_exact: bool = False

    def map(self, function: Callable[[Any], Floats], tasks: Sequence[Any]) -> Iterable[Floats]:
        pairs = sum(len(task.rows.valid) * len(sample.valid) for task in tasks for sample in task.samples)
        if pairs < MIN_TASK_PAIRS:
            return map(function, tasks)
        tracker, found = Tracker("Scores", "", len(tasks)), []
        tracker.start(0, pairs)
        with executor_for(self.client) as executor:
            executor.work_left = tracker.work_left
            watch_step(tracker, executor)
            for result in map_in_waves(executor, "score-windows", function, tasks):
                tracker.add(1)
                found.append(result)
        return found

    def nearest(self, rows: Block, partners: Block, rules: Rules) -> Floats:
        if (pairs := len(rows.valid) * len(partners.valid)) < MIN_TASK_PAIRS:
            return nearest(rows, partners, rules)
        engine = TREES if pairs > MIN_TREE_PAIRS and not self.is_exact else None
        how: dict[str, Any] = {
            "normalize": rules.normalize,
            "engine": engine,
            "client": self.client,
            "progress": False,
        }
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return np.array(
                join(rows.values[:, 0], rules.window, against=partners.values[:, 0], **how).distance
            )
