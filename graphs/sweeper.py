"""What a killed client has put on the workers goes with it. Dask does that for tasks, but not for plugins."""

import asyncio
from contextlib import suppress

from distributed import Client, Scheduler, SchedulerPlugin


def owned_by(client: Client, name: str) -> str:
    """The name for a worker plugin that is not to outlive its client."""
    return f"{name}@{client.id}"


class Sweeper(SchedulerPlugin):
    name = "dmp-sweeper"
    idempotent = True

    def __init__(self) -> None:
        self._removals: set[asyncio.Task[None]] = set()  # The loop holds its tasks only weakly.

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        for name in scheduler.worker_plugins:
            if name.endswith(f"@{client}"):
                self._removals.add(removal := asyncio.create_task(_remove(scheduler, name)))
                removal.add_done_callback(self._removals.discard)


async def _remove(scheduler: Scheduler, name: str) -> None:
    with suppress(OSError, ValueError):  # A worker has died, or the client's own request came first.
        await scheduler.unregister_worker_plugin(None, name)
