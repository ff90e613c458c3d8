"""Clocks and processes."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")

TURNS, CLOSE_TURNS = 3, 5
# No turn begins once a comparison has taken this many seconds.
PATIENCE = 40.0


class Timing(NamedTuple, Generic[T]):
    """The best time of a call over so many runs, and what the last run returned."""

    seconds: float
    result: T
    runs: int

    @property
    def how_often(self) -> str:
        return "one run each" if self.runs == 1 else f"best of {self.runs} each"


def timed(call: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def alternately(*calls: Callable[[], Any], patience: float = PATIENCE) -> list[Timing[Any]]:
    """Each turn runs every call once, so that all run equally often and a machine's drift favours none."""
    times: list[tuple[float, ...]] = []
    while len(times) < TURNS and sum(map(sum, times)) < patience:
        turn, results = zip(*map(timed, calls), strict=True)
        times.append(turn)
    return [Timing(min(turn[at] for turn in times), result, len(times)) for at, result in enumerate(results)]


def in_turn(first: Callable[[], float], second: Callable[[], float]) -> tuple[float, float]:
    """The same for two times that are close, and so need more turns. Each call reads its own clock."""
    turns = [(first(), second()) for _ in range(CLOSE_TURNS)]
    return min(seconds for seconds, _ in turns), min(seconds for _, seconds in turns)


def fresh_processes(count: int) -> ProcessPoolExecutor:
    """New interpreters, which inherit this one's environment and cores and nothing else."""
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


def in_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    with fresh_processes(1) as process:
        return process.submit(function, *arguments).result()
