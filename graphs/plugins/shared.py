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
from weakref import WeakKeyDictionary

from distributed import Worker, get_worker

from .. import internals

RETRY_SECONDS = 0.5
HANDLER, DROP = "dmp_fetch", "dmp-drop"
RETRY_SECONDS = 1.0

_fetched: WeakKeyDictionary[Worker, dict[str, Future[Any]]] = WeakKeyDictionary()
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
    worker = get_worker()
    with _fetching:
        values = _fetched.setdefault(worker, {})
        if (value := values.get(name)) is None:
            internals.listen(worker, DROP, lambda name: values.pop(name, None))
            asking = _ask(worker, name)
            value = values[name] = asyncio.run_coroutine_threadsafe(asking, internals.event_loop(worker))
    try:
        return value.result()
    except BaseException:
        values.pop(name, None)
        raise


async def _ask(worker: Worker, name: str) -> Any:
    """A cut link is no fault of the task. If it lasts, the worker closes, which ends this loop."""
    while True:
        with suppress(OSError):
            return (await internals.ask(worker, HANDLER, name=name, worker=worker.address))["value"]
        await asyncio.sleep(RETRY_SECONDS)
