"""Many files, parsed by the workers of a cluster."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from dmp.cluster import executor_for
from dmp.graphs.executors import Executor
from dmp.graphs.shapes.waves import map_in_waves
from dmp.io.batches import FileMap


def workers_of(client: object) -> FileMap:
    return partial(_on_workers, client)


def _on_workers(
    client: object, function: Callable[[Any], Any], batches: Iterable[Any]
) -> Iterator[Any] | None:
    executor = executor_for(client)
    return None if executor.shares_memory else _results(executor, function, batches)


def _results(executor: Executor, function: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
    with executor:
        if executor.threads():
            yield from map_in_waves(executor, "read-files", function, batches)
        else:  # A cluster that has yet to grow is not worth the wait.
            yield from map(function, batches)
