"""A forest on this machine's threads, which all its groups share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dask.task_spec import DataNode, Task

from .forest import Round
from .threads import ThreadRunner


@dataclass(frozen=True)
class ThreadGround:
    runner: ThreadRunner

    def workers(self) -> int:
        return 1

    def run(self, draw: Callable[[int], Round]) -> list[Any]:
        drawn = draw(0)
        tasks = [Task(task.key, self._unless_cancelled, task.func, *task.args) for task in drawn.tasks]
        return self.runner.compute(
            [*(DataNode(*item) for item in drawn.inputs.items()), *tasks], drawn.wanted
        )

    def _unless_cancelled(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self.runner.raise_if_cancelled()
        return function(*arguments)
