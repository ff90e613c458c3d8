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

# Dask counts the deaths that a task causes, but each attempt at a round has new tasks.
MOST_ATTEMPTS = 10
NEWS_SECONDS = 2.0


class DeadlyRoundError(Exception):
    """Every attempt at a round lost a worker that it could not do without."""


class _GroupLostError(Exception):
    """No worker is left that may run some task."""


@dataclass(frozen=True)
class ClusterGround:
    """`eligible` names the workers that may take part, or is None for all.

    Dask puts a task where its inputs are, which gathers an exchange on a few workers. So every task is given
    a worker. With one group of all the workers that is a wish, and Dask moves the task if another is idle or
    this one is lost. Otherwise it is bound to this worker and one other, and a round that has lost both, or
    an input, begins again.
    """

    runner: ClusterRunner
    eligible: Callable[[], list[str]] | None = None
    _attempts: Iterator[int] = field(default_factory=count)

    def workers(self) -> int:
        return len(self._names())

    def run(self, draw: Callable[[int], Round]) -> list[Any]:
        for _ in range(MOST_ATTEMPTS):
            while not (workers := self._names()):
                self.runner.raise_if_stopped()
                time.sleep(POLL_SECONDS)
            try:
                return self._attempt(draw(next(self._attempts)), workers)
            except _GroupLostError:
                pass
            except (CancelledError, OSError, KeyError):  # Dask's errors for an input on a dead worker.
                if not self._loses_one_of(workers):
                    raise
        raise DeadlyRoundError

    def _attempt(self, drawn: Round, workers: Sequence[str]) -> list[Any]:
        runner, teams = self.runner, deal(workers, max(seat.group for seat in drawn.seats.values()) + 1)
        is_bound = len(teams) > 1 or self.eligible is not None
        threads = runner.call(runner.client.nthreads)
        rows = [[name for name in team for _ in range(threads.get(name, 1))] for team in teams]
        # The other is far along, and so on another node.
        shifts = (0, 0.5) if is_bound else (0,)
        chosen = {
            key: [rows[group][int((share + shift) % 1 * len(rows[group]))] for shift in shifts]
            for key, (group, share) in drawn.seats.items()
        }
        pairs = set(map(frozenset, chosen.values()))

        def watch() -> None:
            if is_bound and any(map(set(self._names()).isdisjoint, pairs)):
                raise _GroupLostError

        runner.raise_if_stopped()
        held = list(runner.call(runner.client.scatter, dict(drawn.inputs)).values()) if drawn.inputs else []
        try:
            futures = runner.submit(drawn.tasks, drawn.wanted, IN_TURN, chosen, loosely=not is_bound)
            held += futures
            return runner.gather(futures, watch)
        finally:
            for future in held:
                future.release()

    def _loses_one_of(self, workers: Sequence[str]) -> bool:
        """A message to a dead worker can fail before the scheduler has heard of the death."""
        deadline = time.monotonic() + NEWS_SECONDS
        while True:
            self.runner.raise_if_stopped()
            if not set(workers) <= set(self._names()):
                return True
            if time.monotonic() > deadline:
                return False
            time.sleep(POLL_SECONDS)

    def _names(self) -> list[str]:
        return sorted(self.eligible() if self.eligible else self.runner.call(self.runner.client.nthreads))


def deal(workers: Sequence[str], groups: int) -> list[list[str]]:
    """Neighbouring addresses, and so the workers of a node, stay together. Too few workers are shared."""
    bounds = [group * len(workers) // groups for group in range(groups + 1)]
    return [
        list(workers[bounds[group] : max(bounds[group + 1], bounds[group] + 1)]) for group in range(groups)
    ]
