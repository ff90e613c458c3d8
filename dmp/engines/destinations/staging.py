"""Copying the inputs into a store. They are surveyed first, so that bad input harms nothing."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from functools import partial
from typing import TypeVar

from dmp.engines.destinations.survey import Save, Survey, survey
from dmp.errors import InputError, StoreError
from dmp.graphs.executors import Executor
from dmp.graphs.shapes.waves import map_in_waves
from dmp.io import Series
from dmp.model.layout import Layout
from dmp.store.folder import Folder
from dmp.store.location import contains

T = TypeVar("T")

# The client stages this much in about the time that it takes to ask workers.
CLIENT_BYTES = 2**26


class Staging:
    """Tasks read a large series if they can. The client reads any other."""

    def __init__(self, inputs: Mapping[str, Series], layout: Layout) -> None:
        self.inputs, self._layout = inputs, layout
        self._for_tasks = {
            name
            for name, series in inputs.items()
            if layout.inputs[name].nbytes > CLIENT_BYTES and series.portable
        }

    @property
    def in_tasks(self) -> bool:
        """Whether all of the inputs can be left unread for a while: the caller may change those in memory."""
        return bool(self._for_tasks) and all(series.portable for series in self.inputs.values())

    def check_outside(self, folder: Folder) -> None:
        if any(contains(folder, path) for series in self.inputs.values() for path in series.paths):
            raise StoreError(f"The job reads its series from {folder}, so it cannot overwrite that store.")

    def survey(self, executor: Executor, *, in_client: bool) -> Survey:
        """`in_client` spares a job that may need no worker the wait for one."""
        if in_client:
            return survey(self.inputs, self._layout, None, partial(_map_here, executor))
        try:
            return self._read(executor, "survey", None)
        except CancelledError:
            raise
        except Exception:
            # Workers may lack the file or the library to read it. If the fault is the series', it will recur.
            if not self._for_tasks:
                raise
        self._for_tasks = set()
        return self._read(executor, "survey", None)

    def copy(self, executor: Executor, save: Save, fingerprints: Mapping[str, str]) -> None:
        if self._read(executor, "stage", save).fingerprints != fingerprints:
            raise InputError("The series changed while it was being read.")

    def _read(self, executor: Executor, action: str, save: Save | None) -> Survey:
        def apply(name: str, function: Callable[[int], T], starts: range) -> Iterator[T]:
            if name in self._for_tasks:
                return map_in_waves(executor, f"{action}-{name}", function, starts)
            return _map_here(executor, name, function, starts)

        return survey(self.inputs, self._layout, save, apply)


def _map_here(executor: Executor, name: str, function: Callable[[int], T], starts: range) -> Iterator[T]:
    for start in starts:
        executor.raise_if_cancelled()
        yield function(start)
