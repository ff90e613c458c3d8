"""A scheduler in one process and hundreds of workers in another, all on the loopback interface."""

import asyncio
import gc
import logging
import multiprocessing
import operator
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.queues import SimpleQueue
from typing import Any, ClassVar, NamedTuple

import dask
from dask.typing import Key
from distributed import Client, Scheduler, SchedulerPlugin, Worker
from distributed.worker_state_machine import GatherDepSuccessEvent

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
# Bytes a second from one worker to another: 10 Gbit/s.
NETWORK_RATE = 1.25e9
# Each worker would watch its process as if it had it to itself. The scheduler keeps Dask's defaults.
UNWATCHED = {
    "distributed.admin.tick.interval": "1h",
    "distributed.admin.tick.cycle": "1h",
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.profile.enabled": False,
    "distributed.worker.http.routes": [],
}


class Kind(NamedTuple):
    """Some workers that are alike. `rate` is the pairs a second of each thread, or of the GPU."""

    count: int
    rate: float
    threads: int = 1
    gpu: bool = False

    @property
    def summed_rate(self) -> float:
        return self.count * self.rate * (1 if self.gpu else self.threads)


class Counters(NamedTuple):
    scheduler_seconds: float
    tasks_run: int
    most_tasks_held: int
    bytes_moved: int


class Used(NamedTuple):
    seconds: float
    client_seconds: float
    cluster: Counters


@contextmanager
def counted_cluster(
    kinds: Sequence[Kind], import_modules: Callable[[], None]
) -> Iterator[tuple[Client, Callable[[], Used]]]:
    """A client, and what has been used since it was handed over. Importing is no part of a job."""
    with _cluster_of(kinds) as client:
        for run_there in (client.run, client.run_on_scheduler):
            run_there(import_modules)
        before, started, spent = _counters(client), time.perf_counter(), time.process_time()

        def used() -> Used:
            seconds = time.perf_counter() - started, time.process_time() - spent
            return Used(*seconds, Counters._make(map(operator.sub, _counters(client), before)))

        yield client, used


@contextmanager
def _cluster_of(kinds: Sequence[Kind]) -> Iterator[Client]:
    spawn = multiprocessing.get_context("spawn")
    addresses, workers = spawn.SimpleQueue(), [kind for kind in kinds for _ in range(kind.count)]
    processes = [spawn.Process(target=_serve, args=(_scheduler, addresses), daemon=True)]
    try:
        processes[0].start()
        address = addresses.get()
        processes.append(spawn.Process(target=_serve, args=(_workers, address, workers), daemon=True))
        processes[1].start()
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=240)
            yield client
    finally:
        for process in reversed(processes):
            process.kill()
            process.join()


def _counters(client: Client) -> Counters:
    """Since the cluster started."""
    (moved,) = client.run(_bytes_moved, workers=list(client.nthreads())[:1]).values()
    return Counters(*client.run_on_scheduler(_scheduler_counters), moved)


class StandIn(Worker):
    """Dask's worker, but for the link to its peers.

    The sockets between hundreds of workers would take more CPU than one machine has, and carry no real bytes.
    So it takes a result from its peer's memory, after the time that a network would need.
    """

    peers: ClassVar[dict[str, "StandIn"]] = {}
    bytes_moved = 0

    def __init__(self, scheduler: str, kind: Kind) -> None:
        resources = {"GPU": 1} if kind.gpu else {}
        super().__init__(scheduler, nthreads=kind.threads, memory_limit=0, resources=resources, **LOOPBACK)
        self.kind, self.card_free_at, self._link_free_at = kind, 0.0, 0.0

    async def gather_dep(
        self, worker: str, to_gather: Collection[Key], total_nbytes: int, *, stimulus_id: str
    ) -> GatherDepSuccessEvent:
        StandIn.bytes_moved += total_nbytes
        self._link_free_at = max(self._link_free_at, time.monotonic()) + total_nbytes / NETWORK_RATE
        await asyncio.sleep(self._link_free_at - time.monotonic())
        held = self.peers[worker].data
        data = {key: held[key] for key in to_gather if key in held}
        return GatherDepSuccessEvent(
            worker=worker, total_nbytes=total_nbytes, data=data, stimulus_id=stimulus_id
        )


def _bytes_moved() -> int:
    return StandIn.bytes_moved


class _Census(SchedulerPlugin):
    name, most = "census", 0

    def update_graph(self, scheduler: Scheduler, **_: Any) -> None:
        self.most = max(self.most, len(scheduler.tasks))


def _scheduler_counters(dask_scheduler: Scheduler) -> tuple[float, int, int]:
    return time.process_time(), dask_scheduler.n_tasks, dask_scheduler.plugins["census"].most


def _serve(server: Any, *arguments: Any) -> None:
    logging.disable(logging.WARNING)
    asyncio.run(server(*arguments))


async def _scheduler(addresses: SimpleQueue) -> None:
    async with Scheduler(**LOOPBACK, dashboard=False, plugins=[_Census()]) as scheduler:
        addresses.put(scheduler.address)
        await scheduler.finished()


async def _workers(address: str, kinds: Sequence[Kind]) -> None:
    dask.config.set(UNWATCHED)
    for kind in kinds:
        worker = await StandIn(address, kind)
        StandIn.peers[worker.address] = worker
    gc.disable()  # A real worker's collector would not have the other workers to look through.
    await worker.finished()
