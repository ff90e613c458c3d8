"""The exact engine, as a job sees it. Trees and streams run their tiles here too."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol, Self

from dmp.engines.base import Engine
from dmp.engines.destinations.base import Destination, Record
from dmp.engines.devices import Devices
from dmp.engines.exact import groups
from dmp.engines.exact.ceilings import Ceilings, ceilings_of, suits_ceilings
from dmp.engines.exact.options import Exact
from dmp.engines.exact.sizes import fan_in, tiles_per_thread
from dmp.engines.exact.tile import join_tile
from dmp.graphs.executors import Executor
from dmp.graphs.shapes.waves import Sink, Waves
from dmp.model.join import Join
from dmp.model.layout import Arrays
from dmp.model.partials import Partials, merge_partials
from dmp.progress import Tracker


class ExactEngine(Engine):
    """Compares every pair of windows that no bound rules out."""

    name, options_type = "exact", Exact

    def __init__(self, options: Exact) -> None:
        self.precision, self.tile = options.precision, options.tile

    @classmethod
    def restore(cls, parameters: Mapping[str, Any], record: Record | None) -> Self:
        return cls(Exact(precision=parameters["precision"]))

    def run(self, destination: Destination, devices: Devices, tracker: Tracker) -> None:
        run_tiles(destination, devices, tracker)


class TileSink(Sink[Partials], Protocol):
    """As much of a `Destination` as tiles need."""

    @property
    def join(self) -> Join: ...

    def inputs_for_tasks(self, executor: Executor) -> Callable[[], Arrays]: ...


def run_tiles(destination: TileSink, devices: Devices, tracker: Tracker) -> None:
    """Those that are not committed."""
    join = destination.join
    tracker.start_tiles(join.tiling, lambda: destination.position, join.dimensions)
    if destination.position < join.tiling.count:
        executor = devices.executor
        inputs, ceilings = destination.inputs_for_tasks(executor), None
        # GPUs would be done with the join before CPUs were with its first pass.
        if suits_ceilings(join) and not any(each.has_gpu for each in executor.wait_for(devices.workers)):
            ceilings = executor.share(ceilings_of(join, inputs, executor)).get
        waves(join, inputs, devices, tracker.add, ceilings).run(destination)


def waves(
    join: Join,
    inputs: Callable[[], Arrays],
    devices: Devices,
    on_pairs: Callable[[int], None],
    ceilings: Callable[[], Ceilings] | None = None,
) -> Waves[Partials]:
    executor = devices.executor
    return Waves(
        executor,
        devices.workers,
        join.tiling,
        None if devices.gpus_only else partial(join_tile, join, inputs, ceilings=ceilings),
        partial(groups.join_group, executor.share(groups.Blocks(join, inputs, executor.token)).get),
        merge_partials,
        tiles_per_thread(join),
        groups.tiles_per_gpu(join),
        on_pairs,
        fan_in(join),
    )
