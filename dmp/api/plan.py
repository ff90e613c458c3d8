"""What a job will take, worked out from its shape alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dmp.api.request import Request, Store
from dmp.engines.base import Engine
from dmp.engines.exact.groups import host_bytes
from dmp.engines.exact.sizes import task_bytes, waiting_bytes
from dmp.errors import InputError, StoreError
from dmp.limits import free_memory
from dmp.model.join import Join
from dmp.model.layout import CHUNK_VALUES, Layout

# Reading, hashing and writing one chunk of a series makes about eight copies of it.
STAGING_BYTES = 8 * 8 * CHUNK_VALUES


@dataclass(frozen=True)
class Plan:
    """The size of a job. Memory is what the job adds to an idle process.

    `thread_bytes` is the peak for each thread that runs tasks: a task, and partials that await their merges.
    `gpu_host_bytes` is the most that each GPU adds to the process that drives it, if the job uses one.
    `tasks` is about right, since how many merges there are depends on the number of workers.
    `store_bytes` is the most that the store takes while the job runs, and 0 if there is none.
    `store_fault` says why the store's disk cannot take that, and is None if it can.
    For trees, the pairs, tiles and tasks are those of the exact join that they may give way to, and
    `search_bytes` is about what they spread over all the workers. It is 0 for the exact engine.
    """

    rows: int
    dimensions: int
    window: int
    pairs: int
    tile: int
    tiles: int
    tasks: int
    task_bytes: int
    thread_bytes: int
    gpu_host_bytes: int
    client_bytes: int
    store_bytes: int
    search_bytes: int
    store_fault: str | None = None

    @property
    def fits(self) -> bool:
        """Whether the client has the memory, and the store's disk the room. If not, the job is refused."""
        return self.client_bytes <= free_memory() and not self.store_fault

    def __str__(self) -> str:
        lines = {
            "rows": f"{self.rows:,}",
            "dimensions": f"{self.dimensions:,}",
            "window": f"{self.window:,}",
            "pairs": f"{self.pairs:.3g}",
            "tiles": f"{self.tiles:,} of side {self.tile:,}",
            "tasks": f"about {self.tasks:,}",
            "task memory": _size(self.task_bytes),
            "thread memory": _size(self.thread_bytes),
            "host, per GPU": f"up to {_size(self.gpu_host_bytes)}",
            "client memory": _size(self.client_bytes)
            + ("" if self.client_bytes <= free_memory() else ": too much, so it needs a store"),
            "store": f"up to {_size(self.store_bytes)}" if self.store_bytes else "none",
        }
        if self.store_fault:
            lines["refused"] = self.store_fault
        if self.search_bytes:
            lines["tree memory"] = f"about {_size(self.search_bytes)}, over all workers"
        return "\n".join(f"{name:<15}{value}" for name, value in lines.items())


def plan_for(asked: Request) -> Plan:
    """The plan of a join, with a look at the disk of its store."""
    plan = plan_of(asked.join, asked.engine, stored=asked.store is not None)
    if asked.store is None:
        return plan
    return replace(plan, store_fault=store_fault(asked.store, {asked.store: asked.join.layout}))


def plan_of(join: Join, engine: Engine, *, stored: bool) -> Plan:
    layout, tiling = join.layout, join.tiling
    rows, columns = len(tiling.rows_of(0)), len(tiling.columns_of(0))
    # A self-join tile brings about one merge, for its columns. The tiles of an AB-join share theirs.
    merges = tiling.count if join.rules.self_join else tiling.blocks
    task = task_bytes(rows + layout.window, columns + layout.window, join.dimensions, layout.neighbors)
    other_task, spread = engine.memory(join)
    task = max(task, other_task)
    return Plan(
        rows=layout.rows,
        dimensions=join.dimensions,
        window=layout.window,
        pairs=tiling.pairs,
        tile=tiling.side,
        tiles=tiling.count,
        tasks=tiling.count + merges,
        task_bytes=task,
        thread_bytes=task + waiting_bytes(join),
        gpu_host_bytes=host_bytes(join),
        client_bytes=STAGING_BYTES + (0 if stored else sum(spec.nbytes for spec in layout.specs.values())),
        store_bytes=layout.stored_bytes if stored else 0,
        search_bytes=spread,
    )


def check_memory(plan: Plan, *, runs_tiles_here: bool) -> None:
    free = free_memory()
    if plan.client_bytes > free:
        raise InputError(
            f"The series and its profile need {_size(plan.client_bytes)} of memory, and this process has "
            f"{_size(free)} free; keep them on disk with store=."
        )
    if runs_tiles_here and plan.search_bytes and plan.search_bytes + plan.client_bytes > free:
        raise InputError(
            f"Trees need about {_size(plan.search_bytes + plan.client_bytes)} of memory, and this process "
            f"has {_size(free)} free; use a cluster, or a smaller pipeline or forest."
        )
    if runs_tiles_here and plan.task_bytes > free:
        raise InputError(
            f"One tile needs {_size(plan.task_bytes)} of memory, and this process has {_size(free)} free; "
            "use a smaller tile or window, or fewer dimensions or neighbours."
        )


def store_fault(store: Store, jobs: Mapping[Store, Layout]) -> str | None:
    """Why the disk cannot take these jobs, which run in turn, each in a store at or under `store`."""
    from dmp.store.location import folder_at

    kept = [sum(spec.stored_bytes for spec in layout.specs.values()) for layout in jobs.values()]
    working = max(layout.stored_bytes - size for layout, size in zip(jobs.values(), kept, strict=True))
    try:
        folder_at(store).check_room(sum(kept) + working)
    except StoreError as error:
        if not all(_may_be_complete(*job) for job in jobs.items()):
            return str(error)
    return None


def _may_be_complete(store: Store, layout: Layout) -> bool:
    """A complete job needs no room. Whether it is this very job is known only once the series is read."""
    from dmp.store.header import read_header
    from dmp.store.location import folder_at

    try:
        stored = read_header(folder_at(store))
    except StoreError:
        return False
    return stored is not None and stored.state != "running" and stored.layout.rows == layout.rows


def _size(count: float) -> str:
    for unit in ("kB", "MB", "GB", "TB"):
        count /= 1000
        if count < 1000:
            return f"{count:.1f} {unit}"
    return f"{count / 1000:,.1f} PB"
