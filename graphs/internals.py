"""Every use that dmp makes of the private names of Dask and dask-jobqueue, and of a scheduler's state.

Dask may change any of these in any release. tests/graphs/test_internals.py tries each.
"""

import asyncio
import pickle
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from time import time
from typing import Any, NamedTuple
from uuid import uuid4
from weakref import WeakKeyDictionary

from dask.task_spec import Task
from dask.typing import Key
from distributed import Client, Scheduler, SpecCluster, Status, Worker
from distributed.deploy.utils import nprocesses_nthreads
from distributed.protocol.serialize import Serialize, Serialized, deserialize
from distributed.scheduler import heartbeat_interval
from distributed.utils import format_dashboard_link

Undo = Callable[[], object]

# To Dask, an empty set of workers means any.
_NOBODY = {"tcp://nobody.invalid:1"}
_connections: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def as_queued_root(task: Task) -> Task:
    """Unless so marked, the tasks of a short job bypass the scheduler's queue, and so their turn."""
    return Task(task.key, task.func, *task.args, _data_producer=True)


def event_loop(node: Client | Worker) -> asyncio.AbstractEventLoop:
    loop: asyncio.AbstractEventLoop = node.loop.asyncio_loop  # type: ignore[union-attr]
    return loop


def connection_of(client: Client) -> str:
    """A name that changes when a client reconnects. Its id does not, though the scheduler had dropped it."""
    return _connections.setdefault(client.scheduler_comm or client, uuid4().hex)


def ask(node: Client | Worker, handler: str, **arguments: Any) -> Awaitable[Any]:
    """Call what `SchedulerState.serve` has added. Unlike `run_on_scheduler`, this logs nothing."""
    reply: Awaitable[Any] = getattr(node.scheduler, handler)(**arguments)
    return reply


def listen(worker: Worker, handler: str, function: Callable[..., object]) -> None:
    """Let a worker take what `SchedulerState.tell` sends."""
    worker.stream_handlers[handler] = function


def is_gpu_worker(worker: Worker) -> bool:
    """dask-cuda declares no resource, but always has this preload.

    CUDA_VISIBLE_DEVICES proves nothing, since a batch job sets it for its CPU workers too.
    """
    preloads = {preload.name for preload in worker.preloads}
    return "dask_cuda.initialize" in preloads or worker.state.total_resources.get("GPU", 0) > 0


def default_processes(cores: int) -> int:
    """How many workers dask-jobqueue starts in a batch job, unless it is told."""
    return int(nprocesses_nthreads(cores)[0])


def wrap_worker_class(cluster: SpecCluster, wrap: Callable[[Any], Any]) -> None:
    """Change what makes the workers that a cluster adds from now on."""
    cluster.new_spec["cls"] = wrap(cluster.new_spec["cls"])


class ClosingCluster(SpecCluster):
    """A `SpecCluster` that awaits `before_closing`, whether it is closed by a call, a block or an exit."""

    async def before_closing(self) -> None:
        raise NotImplementedError

    async def _close(self) -> None:
        await self.before_closing()
        await super()._close()


class WorkerState(NamedTuple):
    """A worker as the scheduler sees it. It `is_new` until it first takes tasks. `silence` is in seconds."""

    name: str
    threads: int
    memory_limit: int
    is_new: bool
    is_running: bool
    is_idle: bool
    silence: float


class SchedulerState:
    """A scheduler's workers, tasks and handlers, for code that runs in its event loop."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def workers(self) -> dict[str, WorkerState]:
        return {address: self.worker(address) for address in self._scheduler.workers}

    def worker(self, address: str) -> WorkerState:
        worker = self._scheduler.workers[address]
        return WorkerState(
            str(worker.name),
            worker.nthreads,
            worker.memory_limit,
            worker.status == Status.init,
            worker.status == Status.running,
            not worker.processing,
            time() - worker.last_seen,
        )

    @property
    def heartbeat_seconds(self) -> float:
        return heartbeat_interval(len(self._scheduler.workers))

    @property
    def contact_address(self) -> str:
        return str(self._scheduler.contact_address or self._scheduler.address)

    @property
    def bound_dashboard_link(self) -> str | None:
        """With the host that the dashboard listens on. None if that is all of them."""
        server: Any = self._scheduler.http_server
        if server.address in ("0.0.0.0", "::", ""):
            return None
        return str(format_dashboard_link(server.address, server.port))

    @property
    def extensions(self) -> dict[str, Any]:
        """Objects that stay with the scheduler, by name. Unlike plugins, they are told of nothing."""
        return self._scheduler.extensions

    def plugin(self, name: str) -> object | None:
        return self._scheduler.plugins.get(name)

    @property
    def has_tasks(self) -> bool:
        return bool(self._scheduler.tasks)

    def has_client(self, client: str) -> bool:
        return client in self._scheduler.clients

    def assigned_to(self, address: str) -> dict[Key, float]:
        """A worker's unfinished tasks, with the seconds that each had run for at the last heartbeat."""
        worker = self._scheduler.workers[address]
        return {task.key: worker.executing.get(task, 0.0) for task in worker.processing}

    def held_by(self, address: str) -> list[Key]:
        return [task.key for task in self._scheduler.workers[address].has_what]

    def holders_of_inputs(self, address: str, keys: Iterable[Key]) -> Iterator[str]:
        """The workers that have what these tasks need, and their own worker still lacks."""
        worker = self._scheduler.workers[address]
        for key in keys:
            for needed in self._scheduler.tasks[key].dependencies:
                if needed.who_has and worker not in needed.who_has:
                    yield from (holder.address for holder in needed.who_has)

    def without_worker(self) -> list[Key]:
        return [task.key for task in self._scheduler.unrunnable]

    def with_dependents(self, keys: Iterable[Key]) -> set[Key]:
        """These tasks, and all that still wait for one of them, however indirectly."""
        found, stack = set(), [self._scheduler.tasks[key] for key in keys]
        while stack:
            if (task := stack.pop()).key not in found:
                found.add(task.key)
                stack += task.waiters or ()
        return found

    def arguments(self, key: Key) -> tuple[Any, ...]:
        return tuple(getattr(self._scheduler.tasks[key].run_spec, "args", ()))

    def priority(self, key: Key) -> tuple[float, ...]:
        return self._scheduler.tasks[key].priority or ()

    def set_priority(self, key: Key, priority: tuple[float, ...]) -> None:
        """Only for a task that is not yet queued."""
        self._scheduler.tasks[key].priority = priority

    def placement(self, key: Key) -> tuple[set[str], bool]:
        """The workers that a task was submitted for, and whether it may run on no other."""
        annotations = self._scheduler.tasks[key].annotations or {}
        named = set(annotations.get("workers") or ())
        return named, bool(named) and not annotations.get("allow_other_workers")

    def restrict(self, key: Key, workers: set[str] | None, *, strict: bool) -> None:
        task = self._scheduler.tasks[key]
        task.worker_restrictions = None if workers is None else workers or _NOBODY
        task.loose_restrictions = workers is not None and not strict

    def place_again(self, keys: Iterable[Key]) -> None:
        """Have the scheduler choose a worker anew for those of these tasks that are ready and have none."""
        tasks = self._scheduler.tasks
        ready = [key for key in keys if tasks[key].state in ("queued", "no-worker")]
        # It takes the last first.
        ready.sort(key=self.priority, reverse=True)
        self._scheduler.transitions(dict.fromkeys(ready, "released"), f"dmp-{uuid4().hex}")

    async def run_on(self, address: str, function: bytes, *arguments: Any) -> Any:
        """Like `Client.run` of a pickled function on one worker. Raises `OSError` if that is out of reach."""
        call = {"function": function, "args": pickle.dumps(arguments)}
        result = (await self._scheduler.rpc(address).run(**call))["result"]
        if isinstance(result, Serialized):
            return deserialize(result.header, result.frames)
        return result.data if isinstance(result, Serialize) else result

    async def reaches(self, address: str, peer: str) -> bool:
        """Whether one worker gets an answer from another. Raises `OSError` if it is out of reach itself."""
        return bool(await self.run_on(address, pickle.dumps(_is_answered), peer))

    def tell(self, address: str, handler: str, **arguments: Any) -> None:
        """Send a message that a worker will read in order with its tasks, however long it stalls."""
        if address in self._scheduler.workers:
            self._scheduler.worker_send(address, {"op": handler, **arguments})

    def serve(self, handler: str, function: Callable[..., Any]) -> Undo:
        self._scheduler.handlers[handler] = function
        return lambda: self._scheduler.handlers.pop(handler)

    def intercept_status(self, intercept: Callable[[str, Callable[[], None]], None]) -> Undo:
        """`intercept` gets each worker's change of status, as its address and a call that makes it."""
        handlers, name = self._scheduler.stream_handlers, "worker-status-change"
        change = handlers[name]
        handlers[name] = lambda worker, **rest: intercept(worker, lambda: change(worker=worker, **rest))
        return lambda: handlers.update({name: change})

    def intercept_target(self, adjust: Callable[[int, float | str | None], int]) -> Undo:
        """`adjust` gets the number of workers that Dask would ask for, and the `target_duration`."""
        scheduler, name = self._scheduler, "adaptive_target"
        target, handler = scheduler.adaptive_target, scheduler.handlers[name]

        def adjusted(target_duration: Any = None) -> int:
            return adjust(target(target_duration), target_duration)

        def undo() -> None:
            scheduler.handlers[name] = handler
            del vars(scheduler)[name]

        # Clusters call the handler, and Dask Gateway and the HTTP API the method.
        scheduler.handlers[name] = vars(scheduler)[name] = adjusted
        return undo

    def adaptive_cluster(self) -> "AdaptiveCluster | None":
        """The cluster of this scheduler, if it is in the same process, as dask-jobqueue's are."""
        for cluster in list(SpecCluster._instances):
            if getattr(cluster, "scheduler", None) is self._scheduler and cluster._adaptive:
                return AdaptiveCluster(cluster)
        return None

    def add_page(self, page: str, fill: Callable[[Any], None]) -> Callable[[], bool] | None:
        """Add a page to the dashboard, if there is one. The result says whether a browser has it open."""
        scheduler = self._scheduler
        # Dask has none when it was started without one, or found no Bokeh.
        dashboard = next(_bokeh_applications(scheduler.http_application.applications), None)
        if dashboard is None:
            return None
        from distributed.dashboard.components.scheduler import env
        from distributed.dashboard.core import BokehApplication
        from distributed.dashboard.scheduler import template_variables
        from tornado.ioloop import IOLoop

        def open_page(_: Scheduler, variables: Mapping[str, Any], document: Any) -> None:
            document.template = env.get_template("simple.html")
            document.template_variables.update(variables)
            fill(document)

        # Dask's pages share these variables, so this puts a link in the menu of each.
        variables = template_variables(scheduler)
        variables["pages"].append(page)
        application = BokehApplication({f"/{page}": open_page}, scheduler, dashboard.prefix, variables)
        scheduler.http_application.add_application(application)
        application.initialize(IOLoop.current())
        application.start()
        return lambda: any(session.connection_count for session in application.get_sessions(f"/{page}"))


class AdaptiveCluster:
    """A `SpecCluster` that adapts. It starts and stops workers in `groups`: those of one batch job."""

    def __init__(self, cluster: Any) -> None:
        self._cluster = cluster
        self.most_workers: float = cluster._adaptive.maximum
        self.groups: list[Any] = list(cluster.worker_spec)
        # dask-jobqueue tells Dask of its groups only if `processes` was given.
        job, spec = getattr(cluster, "_dummy_job", None), cluster.new_spec or {}
        self.group_size: int = job.worker_processes if job else len(spec.get("group") or [None])
        threads = job.worker_process_threads if job else spec.get("options", {}).get("nthreads")
        self.threads_per_worker: int = threads or 1

    async def remove(self, groups: Collection[Any]) -> None:
        await self._cluster.scale_down(groups)


async def _is_answered(peer: str, dask_worker: Worker) -> bool:
    try:
        # Larger than any packet, since hosts that disagree on that size still exchange small ones.
        await dask_worker.rpc(peer).echo(data=bytes(2**15))
    except OSError:
        return False
    return True


def _bokeh_applications(applications: Iterable[Any]) -> Iterator[Any]:
    """Without importing Bokeh, which a scheduler may lack."""
    return (
        each for each in applications if any(kind.__name__ == "BokehTornado" for kind in type(each).__mro__)
    )
