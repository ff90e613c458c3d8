"""Tasks over rectangles of the distance matrix, where a task that finds its own too large has it cut up."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import NamedTuple, TypeVar

from ..executors import Executor, Worker
from .waves import map_in_waves

R = TypeVar("R")

# The parts along each side of a rectangle that is cut.
PARTS = 4
# A wave's tasks for each thread. Its results are held, and its progress unknown, until it ends.
TASKS_PER_THREAD = 4


class Rectangle(NamedTuple):
    rows: range
    columns: range

    def pairs(self, exclusion: int | None) -> int:
        """In a self-join, those whose column is more than `exclusion` past their row."""
        if exclusion is None:
            return len(self.rows) * len(self.columns)

        def beyond(row: int, column: int) -> int:
            """Those from `row` on, and before `column`."""
            side = max(column - row - exclusion - 1, 0)
            return side * (side + 1) // 2

        (top, bottom), (left, right) = ((each.start, each.stop) for each in self)
        return beyond(top, right) - beyond(top, left) - beyond(bottom, right) + beyond(bottom, left)

    def parts(self) -> Iterator["Rectangle"]:
        side = -(-max(map(len, self)) // PARTS)
        cuts = ([each[start : start + side] for start in range(0, len(each), side)] for each in self)
        return map(Rectangle._make, product(*cuts))


def map_rectangles(
    executor: Executor,
    action: str,
    task: Callable[[Rectangle], R | None],
    rectangles: Iterable[Rectangle],
    exclusion: int | None,
    only: Callable[[], list[Worker]] | None = None,
) -> Iterator[tuple[Rectangle, R]]:
    """The result of each that has pairs. A task that returns None is run again on its rectangle's parts."""
    pending = list(rectangles)
    while current := [each for each in pending if each.pairs(exclusion)]:
        pending = []
        results = map_in_waves(executor, action, task, current, TASKS_PER_THREAD, only)
        for rectangle, result in zip(current, results, strict=True):
            if result is None:
                pending += rectangle.parts()
            else:
                yield rectangle, result
