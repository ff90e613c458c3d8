"""The executor that runs tasks on a `distributed` cluster.

It never waits for every worker, since any may be stalled by other people's tasks. It speaks only to its
plugin in the scheduler, which checks workers, keeps shared values and says which results are lost.
"""

import asyncio
import concurrent.futures
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Event, Lock, Thread
from time import monotonic
from typing import Any, Self, TypeVar, cast
from uuid import uuid4
from weakref import WeakValueDictionary

import cloudpickle  # type: ignore[import-untyped]
import distributed
from dask.base import annotate
from dask.task_spec import GraphNode, Task
from dask.tokenize import normalize_token
from dask.typing import Key
from distributed import Client, KilledWorker
from distributed.comm import CommClosedError
from distributed.protocol import to_serialize

from dmp.errors import ClusterError

from .. import internals
from ..plugins import fairness, jobs, shared
from ..plugins.job import News
from .base import (
    POLL_SECONDS,
    Check,
    Executor,
    Future,
    GpuProbe,
    Graph,
    LostError,
    Shared,
    Worker,
    deadly,
)

T = TypeVar("T")
logger = logging.getLogger("dmp")

# Dask's priorities. A task that leaves its thread at once goes even ahead of merges.
IN_TURN, URGENT, OUTSIDE_POOL = 0, 1, 2
# How often the scheduler is asked for news.
NEWS_SECONDS = 0.25
# Workers that are merely restarting are back within this time.
QUIET_SECONDS = 3
# Without news, a job would wait for ever for workers and for lost results.
MOST_FAILED_REQUESTS = 3


class ClusterExecutor(Executor):
    """Runs tasks through a client. The scheduler and every worker must pass `has_software`.

    Workers first get the `checks`, which must do without dmp: one may lack the memory even to import it.
    """

    shares_memory = False

    def __init__(self, client: Client, has_software: Check, checks: Sequence[Check]) -> None:
        super().__init__()
        self.client, self.owner, self._has_software = client, internals.connection_of(client), has_software
        self._checks = checks
        self._futures: WeakValueDictionary[Key, _ClusterFuture] = WeakValueDictionary()
        self._probe: GpuProbe | None = None
        self._news = News()
        self._needs_workers, self._has_closed, self._asking = False, Event(), Lock()

    def __enter__(self) -> Self:
        client = self.client
        if fault := self._request(lambda: client.run_on_scheduler(self._has_software, None, {})):
            raise ClusterError(f"The scheduler {fault}.")
        try:
            self._request(lambda: client.run_on_scheduler(jobs.open_job, self.token, client.id))
            self.require(*self._checks, self._has_software)
        except BaseException:
            self.close()
            raise
        Thread(target=self._follow_news, name="dmp-executor", daemon=True).start()
        return self

    def workers(self) -> list[Worker]:
        return self._news.workers

    @property
    def leaves_workers_out(self) -> bool:
        return self._news.leaves_workers_out

    def require(self, *checks: Check) -> None:
        self._admit(checks=[cloudpickle.dumps(check) for check in checks])

    def use_gpus(self, probe: GpuProbe) -> None:
        self._probe = probe
        self._admit(probe=cloudpickle.dumps(partial(_gpu_of, probe)))

    def gpu_of_task(self) -> Callable[[int], int | None]:
        return partial(_gpu_of_task, self._probe)

    def share(self, value: T, *, outlives_job: bool = False) -> Shared[T]:
        name = uuid4().hex
        self._send("share", name=name, value=to_serialize(value), token=self.token, keep=outlives_job)
        return Shared(
            partial(shared.fetch, name), partial(self._send_quietly, "release", name=name), self.owner
        )

    def submit(
        self, tasks: Sequence[Task], on_done: Callable[[], None], workers: Sequence[Worker] | None = None
    ) -> list[Future]:
        keys = [task.key for task in tasks]
        if workers is None:
            graph, priority = Graph([internals.as_queued_root(task) for task in tasks], keys), IN_TURN
        else:
            priority = IN_TURN
            if any(worker.has_gpu for worker in self.workers()):
                # GPUs would idle while merges waited for the threads that tiles have.
                tasks = [Task(task.key, _outside_pool, task.func, *task.args) for task in tasks]
                priority = OUTSIDE_POOL
            placement = {key: [worker] for key, worker in zip(keys, workers, strict=True)}
            graph = Graph(tasks, keys, placement=placement, strict=True)
        futures = self._submit(graph, priority)
        for future in futures:
            future.remote.add_done_callback(lambda _: on_done())
        return list(futures)

    def compute(self, graph: Graph) -> list[Any]:
        futures = self._submit(graph, URGENT if graph.urgent else IN_TURN)
        watched = [*futures, *cast(Sequence[_ClusterFuture], graph.inputs)]

        def watch() -> None:
            self.raise_if_stopped()
            for future in watched:
                future.raise_if_lost()

        try:
            return list(self.call(lambda: self.client.gather([each.remote for each in futures]), watch))
        except ClusterError:
            watch()  # Dask cancels a graph whose input has just been given up.
            raise
        except OSError as error:
            if any(future.remote.status == "error" for future in futures):  # A task raised it.
                raise
            raise ClusterError(News.GONE) from error
        finally:
            for future in futures:
                future.release()

    def wait_for(self, workers: Callable[[], list[Worker]]) -> list[Worker]:
        self._needs_workers = True
        return super().wait_for(workers)

    def raise_if_stopped(self) -> None:
        self.raise_if_cancelled()
        self._raise_if_gone()
        if self._news.fault:
            raise ClusterError(self._news.fault)

    def close(self) -> None:
        if not self._has_closed.is_set():
            self._has_closed.set()
            for future in list(self._futures.values()):
                future.release()
            with self._asking:
                self._send_quietly("close", token=self.token)

    def _submit(self, graph: Graph, priority: int) -> list["_ClusterFuture"]:
        self.raise_if_stopped()
        if not graph.tasks:
            return []
        self._needs_workers = True
        annotations: dict[str, Any] = {jobs.JOB: self.token, fairness.IN_TURN: priority == IN_TURN}
        if graph.placement:
            names = {key: [each.process for each in workers] for key, workers in graph.placement.items()}
            annotations |= {"workers": names.get, "allow_other_workers": not graph.strict}
        with annotate(**annotations):
            # With no FIFO timeout, each submission runs after the earlier ones of its priority.
            nodes = _Nodes({task.key: task for task in graph.tasks})
            try:
                remote = self.client.get(
                    nodes, list(graph.wanted), sync=False, priority=priority, fifo_timeout=0
                )
            finally:
                self._raise_if_gone()
        futures = [_ClusterFuture(self, each) for each in remote]
        self._futures.update({future.key: future for future in futures})
        return futures

    def _admit(self, **requirements: Any) -> None:
        self._send("require", self.raise_if_stopped, token=self.token, **requirements)
        self._ask_for_news()
        self.raise_if_stopped()

    def _follow_news(self) -> None:
        asked = staffed = monotonic()
        has_told, failures = False, 0
        while not self._has_closed.wait(NEWS_SECONDS):
            now = monotonic()
            work, asked = self.work_left(self.threads() * (now - asked)), now
            try:
                self._ask_for_news(work if self._needs_workers else None)
                failures = 0
            except Exception:
                if (failures := failures + 1) == MOST_FAILED_REQUESTS:
                    self._news = replace(self._news, fault=News.GONE)
                    return
            if self.workers() or not self._needs_workers:
                staffed, has_told = now, False
            elif not has_told and now - staffed > QUIET_SECONDS:
                logger.warning("The job is waiting for a worker to start.")
                has_told = True

    def _ask_for_news(self, work: float | None = None) -> None:
        with self._asking:
            if self._has_closed.is_set():
                return
            news = self._news = News.decode(self._send("news", token=self.token, work=work))
        for key, died in news.lost.items():
            if future := self._futures.get(key):
                future.died = died
        for warning in news.warnings:
            logger.warning(warning)

    def _send(self, request: str, watch: Callable[[], None] | None = None, **arguments: Any) -> Any:
        return self._request(
            lambda: internals.ask(self.client, jobs.HANDLER, request=request, **arguments), watch
        )

    def _send_quietly(self, request: str, **arguments: Any) -> None:
        with suppress(Exception):  # Whatever the client had there has gone with its connection.
            self._send(request, **arguments)

    def _request(self, start: Callable[[], Awaitable[T]], watch: Callable[[], None] | None = None) -> T:
        """A call that runs no task. A new connection for it may fail while the client's own survives."""
        try:
            return self.call(start, watch)
        except OSError as error:
            raise ClusterError(News.GONE) from error

    def call(self, start: Callable[[], Awaitable[T]], watch: Callable[[], None] | None = None) -> T:
        """Await a call of the client. On its own, that never returns if the client is closed meanwhile."""

        async def call() -> T:
            return await start()

        self._raise_if_gone()
        outcome = asyncio.run_coroutine_threadsafe(call(), internals.event_loop(self.client))
        try:
            while not concurrent.futures.wait([outcome], POLL_SECONDS).done and not outcome.cancelled():
                (watch or self._raise_if_gone)()
            return outcome.result()
        except KilledWorker as error:
            raise deadly(error.task) from error
        except (concurrent.futures.CancelledError, CommClosedError) as error:
            self.raise_if_cancelled()
            raise ClusterError(News.GONE) from error
        except Exception:
            self._raise_if_gone()
            raise
        finally:
            outcome.cancel()

    def _raise_if_gone(self) -> None:
        # A task that is submitted as the client closes stays pending for ever.
        # One that is "connecting" has lost its scheduler, and with it the job's tasks and shared values.
        if self.client.status != "running":
            raise ClusterError(News.GONE)


class _ClusterFuture:
    """`died` is None unless the scheduler has said that the result is lost."""

    def __init__(self, executor: ClusterExecutor, remote: "distributed.Future[Any]") -> None:
        self._executor, self.remote, self.key = executor, remote, remote.key
        self.died: bool | None = None

    def done(self) -> bool:
        self.raise_if_lost()
        status = self.remote.status
        if status in ("error", "cancelled"):
            self._executor.call(lambda: self.remote)
        return bool(status == "finished")

    def raise_if_lost(self) -> None:
        if self.died is not None:
            raise LostError(self.died)

    def release(self) -> None:
        self.remote.release()


class _Nodes(dict[Key, GraphNode]):
    """Dask names a plain graph by hashing its tasks, which takes longer than to schedule them."""


normalize_token.register(_Nodes, lambda _: uuid4().hex)


def _outside_pool(function: Callable[..., Any], *arguments: Any) -> Any:
    distributed.secede()
    return function(*arguments)


def _gpu_of_task(probe: GpuProbe | None, _task: int) -> int | None:
    return _gpu_of(probe, distributed.get_worker()) if probe else None


def _gpu_of(probe: GpuProbe, worker: distributed.Worker) -> int | None:
    return probe.in_worker() if internals.is_gpu_worker(worker) else None
