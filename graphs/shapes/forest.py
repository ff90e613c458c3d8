"""A round of a forest: teams of workers iterate apart, each on its own copy of the state, and then merge.

    load(span) ─┬─▶ team 0: iterations first, first + teams, ...      ─┬─▶ save(span)
                └─▶ team 1: iterations first + 1, first + 1 + teams   ─┘

Iterations belong to teams, and workers are put in teams anew for each round. So workers may come and go,
and the result is the same. No task depends on another round.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from dask.task_spec import Task, TaskRef
from dask.typing import Key

from ..executors import Executor, Graph, Worker
from .pipeline import Phases, Pipeline


@dataclass(frozen=True)
class Forest:
    """Runs rounds of tree iterations. `workers` gives those that take part, and `strict` bars all others.

    Dask puts a task where its inputs are, which gathers a shuffle on a few workers. So every task is given
    a worker. With one team that is a wish, and Dask moves the task if another worker is idle or this one is
    lost. Otherwise the task is bound to this worker and one other, and a round that loses both begins again.
    """

    executor: Executor
    workers: Callable[[], list[Worker]]
    phases: Phases
    teams: int
    depth: int
    strict: bool = False

    def run(
        self, iterations: range, loads: Sequence[Callable[[], Any]], saves: Sequence[Callable[..., Any]]
    ) -> list[Any]:
        """For each span, its load returns its state, and may hold it. Its save takes that from each team."""
        with ExitStack() as releases:
            shared = []
            for load in loads:
                shared.append(self.executor.share(load))
                releases.callback(shared[-1].release)
            draw = partial(self._draw, iterations, [each.get for each in shared], saves)
            return self.executor.compute_again_if_lost("a round of trees", draw)

    def _draw(
        self,
        iterations: range,
        loads: Sequence[Callable[[], Callable[[], Any]]],
        saves: Sequence[Callable[..., Any]],
        label: int,
    ) -> Graph:
        def key(action: str, *numbers: int) -> Key:
            return self.executor.key(action, *numbers, label)

        teams = in_teams(self.executor.wait_for(self.workers), max(min(self.teams, len(iterations)), 1))
        strict = self.strict or len(teams) > 1
        placement: dict[Key, Sequence[Worker]] = {}
        tasks, ends = [], []
        for number, team in enumerate(teams):
            name = partial(key, "load-span", iterations.start + number)
            pipeline = Pipeline(key, self.phases, self.depth)
            first = [Task(name(span), _load, load) for span, load in enumerate(loads)]
            ends.append(pipeline.chain(iterations[number :: self.teams], first))
            tasks += pipeline.tasks
            threads = [worker for worker in team for _ in range(worker.threads)]
            # The other is far along, and so on another node.
            shifts = (0, 0.5) if strict else (0,)
            for task, place in pipeline.places.items():
                placement[task] = [threads[int((place + shift) % 1 * len(threads))] for shift in shifts]
        wanted = [key("save-span", iterations.stop, span) for span in range(len(saves))]
        for span, save in enumerate(saves):
            tasks.append(Task(wanted[span], save, *(TaskRef(end[span]) for end in ends)))
            placement[wanted[span]] = placement[ends[span % len(teams)][span]]
        return Graph(tasks, wanted, placement=placement, strict=strict)


def in_teams(workers: Sequence[Worker], teams: int) -> list[Sequence[Worker]]:
    """Neighbouring addresses, and so the workers of a node, stay together. Too few workers are shared."""
    bounds = [team * len(workers) // teams for team in range(teams + 1)]
    return [workers[bounds[team] : max(bounds[team + 1], bounds[team] + 1)] for team in range(teams)]


def _load(shared: Callable[[], Callable[[], Any]]) -> Any:
    return shared()()
