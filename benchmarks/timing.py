"""Clocks and processes."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

# A call is repeated until it has used this many seconds. dmp compiles some kernels only when the data calls
# for them, which a warm-up can miss, so its patience has to outlast a compilation.
DMP_PATIENCE = 20.0
PEER_PATIENCE = 5.0
REPEATS = 3
TURNS = 5


def timed(call: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def best_time(call: Callable[[], T], patience: float) -> tuple[float, T]:
    times: list[float] = []
    while len(times) < REPEATS and sum(times) < patience:
        seconds, result = timed(call)
        times.append(seconds)
    return min(times), result


def in_turn(first: Callable[[], float], second: Callable[[], float]) -> tuple[float, float]:
    """The best of two timings that are close. They alternate, so that a machine's drift favours neither."""
    turns = [(first(), second()) for _ in range(TURNS)]
    return min(seconds for seconds, _ in turns), min(seconds for _, seconds in turns)


def fresh_processes(count: int) -> ProcessPoolExecutor:
    """New interpreters, which inherit this one's environment and cores and nothing else."""
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


def in_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    with fresh_processes(1) as process:
        return process.submit(function, *arguments).result()
