"""Large values that tasks share. The scheduler keeps each, and a worker fetches it when a task first asks.

Unlike scattered data, such a value reaches workers that start later and outlives those that die.
Unlike a worker plugin, it is never broadcast, so it waits for no worker and burdens none that has no task.
"""

import asyncio
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

from distributed import get_worker

from .. import internals

HANDLER, DROP = "dmp_fetch", "dmp-drop"
RETRY_SECONDS = 1.0

_fetched: dict[str, Future[Any]] = {}
_fetching = Lock()


@dataclass
class _Entry:
    value: Any
    owner: str
    holders: set[str] = field(default_factory=set)


class SharedValues:
    """The scheduler's side. Values stay serialised here. An owner is a job's token, or a client's id."""

    def __init__(self, state: internals.SchedulerState) -> None:
        self._state = state
        self._entries: dict[str, _Entry] = {}

    def __bool__(self) -> bool:
        return bool(self._entries)

    def add(self, name: str, value: Any, owner: str) -> None:
        self._entries[name] = _Entry(value, owner)

    def send(self, name: str, worker: str) -> dict[str, Any]:
        if name not in self._entries:  # The task has outlived its job.
            return {}
        self._entries[name].holders.add(worker)
        return {"value": self._entries[name].value}

    def release(self, name: str) -> None:
        for worker in self._entries.pop(name).holders if name in self._entries else ():
            self._state.tell(worker, DROP, name=name)

    def release_all(self, owner: str) -> None:
        for name in [name for name, entry in self._entries.items() if entry.owner == owner]:
            self.release(name)


def fetch(name: str) -> Any:
    """The worker's side, called by a task."""
    with _fetching:
        if (value := _fetched.get(name)) is None:
            worker = get_worker()
            internals.listen(worker, DROP, _drop)
            value = asyncio.run_coroutine_threadsafe(_ask(worker, name), internals.event_loop(worker))
            _fetched[name] = value
    try:
        return value.result()
    except BaseException:
        _drop(name)
        raise


async def _ask(worker: Any, name: str) -> Any:
    """A cut link is no fault of the task. If it lasts, the worker closes, which ends this loop."""
    while True:
        with suppress(OSError):
            return (await internals.ask(worker, HANDLER, name=name, worker=worker.address))["value"]
        await asyncio.sleep(RETRY_SECONDS)


def _drop(name: str) -> None:
    _fetched.pop(name, None)
