"""The functions that start, plan and open jobs. Zarr is imported only by those that get a store."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from dmp.api.job import Job
from dmp.api.plan import Plan, check_memory, plan_for, plan_of
from dmp.api.profile import Profile
from dmp.api.request import Request, Store, request
from dmp.cluster import executor_for
from dmp.engines.destinations.base import Destination
from dmp.engines.destinations.memory import InMemory
from dmp.engines.devices import Device
from dmp.engines.registry import stored_engine
from dmp.errors import StoreError
from dmp.model.join import Join

if TYPE_CHECKING:
    from distributed import Client

P = ParamSpec("P")
R = TypeVar("R")


def _with_arguments_of(parse: Callable[P, Request]) -> Callable[[Callable[[Request], R]], Callable[P, R]]:
    """Give a function of a `Request` the signature, and the documented arguments, of `parse`."""

    def decorate(action: Callable[[Request], R]) -> Callable[P, R]:
        signature = inspect.signature(parse).replace(return_annotation=action.__annotations__["return"])

        def public(*args: P.args, **kwargs: P.kwargs) -> R:
            signature.bind(*args, **kwargs)
            return action(parse(*args, **kwargs))

        public.__name__ = public.__qualname__ = action.__name__
        public.__doc__ = f"{inspect.getdoc(action)}\n\n{inspect.getdoc(parse)}"
        public.__signature__ = signature  # type: ignore[attr-defined]
        return public

    return decorate


@_with_arguments_of(request)
def join(asked: Request) -> Profile:
    """For each window of a series, find the nearest other window and its distance."""
    return _wait_for(_start(asked))


@_with_arguments_of(request)
def submit(asked: Request) -> Job:
    """Start a join, and return without waiting for it. A series in memory is copied first."""
    return _start(asked)


@_with_arguments_of(request)
def plan(asked: Request) -> Plan:
    """Say what a join would take, without computing or writing anything."""
    return plan_for(asked)


def resume(
    store: Store, *, device: Device = "auto", client: "Client | None" = None, progress: bool | None = None
) -> Profile:
    """Finish the job in a store, which is all that it needs."""
    from dmp.engines.destinations.store import InStore, stored_record
    from dmp.store.header import require_header
    from dmp.store.location import folder_at

    folder = folder_at(store)
    header = require_header(folder)
    join = Join.restore(header.parameters, header.layout)
    engine = stored_engine(header.parameters, stored_record(folder, header))
    executor = executor_for(client, plan_of(join, engine, stored=True).task_bytes)
    return _wait_for(
        Job(engine, InStore(join, engine, {}, folder, overwrite=False), executor, device, progress)
    )


def open(store: Store, *, partial: bool = False) -> Profile:
    """Open a stored profile. With `partial=True`, an unfinished job gives its best neighbours so far."""
    from dmp.engines.destinations.store import stored_record
    from dmp.store.header import require_header
    from dmp.store.location import folder_at
    from dmp.store.reader import StoredArrays

    folder = folder_at(store)
    header = require_header(folder)
    complete = header.state != "running"
    if not complete and not partial:
        raise StoreError(
            f"The job in {folder} is still running or was stopped; resume it, or open it with partial=True."
        )
    arrays = StoredArrays.open(folder, header)  # A stream may have grown meanwhile.
    header, record = arrays.header, stored_record(folder, arrays.header)
    return Profile(Join.restore(header.parameters, header.layout), arrays, complete, record)


def _start(asked: Request) -> Job:
    planned, inputs = plan_for(asked), asked.join.layout.inputs
    shared_bytes = 0 if asked.store else sum(inputs[name].nbytes for name in asked.inputs)
    executor = executor_for(asked.client, planned.task_bytes, shared_bytes)
    check_memory(planned, runs_tiles_here=executor.shares_memory)
    if planned.store_fault:
        raise StoreError(planned.store_fault)
    return Job(asked.engine, _destination(asked), executor, asked.device, asked.progress)


def _destination(asked: Request) -> Destination:
    if asked.store is None:
        return InMemory(asked.join, asked.engine, asked.inputs)
    from dmp.engines.destinations.growth import InGrownStore, may_have_grown
    from dmp.engines.destinations.store import InStore
    from dmp.store.header import read_header
    from dmp.store.location import folder_at

    folder = folder_at(asked.store)
    if not asked.overwrite and may_have_grown(read_header(folder), asked.join):
        return InGrownStore(asked.join, asked.engine, asked.inputs, folder)
    return InStore(asked.join, asked.engine, asked.inputs, folder, overwrite=asked.overwrite)


def _wait_for(job: Job) -> Profile:
    try:
        return job.result()
    finally:
        job.cancel()  # Nobody else can, after Ctrl-C.
