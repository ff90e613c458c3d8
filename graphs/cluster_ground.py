"""A forest on a `distributed` cluster, where each group has workers of its own."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from .cluster import IN_TURN, ClusterRunner
from .forest import Round
from .runner import POLL_SECONDS

# How often a round looks whether its groups still have workers.
WATCH_SECONDS = 1.0


@dataclass(frozen=True)
class ClusterGround:
    """`eligible` names the workers that may take part, or is None for all.

    Dask repeats a lost worker's tasks within its group. It steals tasks that are bound loosely, so they are
    bound strictly, and a round that has lost a whole group, or an input, begins again.
    """

    runner: ClusterRunner
    eligible: Callable[[], list[str]] | None = None
    _attempts: Iterator[int] = field(default_factory=count)

    def workers(self) -> int:
        return len(self._names())

    def run(self, draw: Callable[[int], Round]) -> list[Any]:
        while True:
            self.runner.raise_if_stopped()
            if not (workers := self._names()):
                time.sleep(POLL_SECONDS)
                continue
            try:
                if (results := self._attempt(draw(next(self._attempts)), workers)) is not None:
                    return results
            except (CancelledError, OSError):
                if set(workers) <= set(self._names()):
                    raise

    def _attempt(self, drawn: Round, workers: Sequence[str]) -> list[Any] | None:
        runner, teams = self.runner, deal(workers, max(drawn.groups.values()) + 1)
        is_bound = len(teams) > 1 or self.eligible is not None
        bound = {key: teams[group] for key, group in drawn.groups.items()} if is_bound else None
        held = list(runner.call(runner.client.scatter, dict(drawn.inputs)).values()) if drawn.inputs else []
        try:
            futures = runner.submit(drawn.tasks, drawn.wanted, IN_TURN, bound)
            held += futures
            while not runner.wait(futures, WATCH_SECONDS):
                if is_bound and any(map(set(self._names()).isdisjoint, teams)):
                    return None
            return runner.gather(futures)
        finally:
            for future in held:
                future.release()

    def _names(self) -> list[str]:
        return sorted(self.eligible() if self.eligible else self.runner.call(self.runner.client.nthreads))


def deal(workers: Sequence[str], groups: int) -> list[list[str]]:
    """Neighbouring addresses, and so the workers of a node, stay together. Too few workers are shared."""
    bounds = [group * len(workers) // groups for group in range(groups + 1)]
    return [
        list(workers[bounds[group] : max(bounds[group + 1], bounds[group] + 1)]) for group in range(groups)
    ]
