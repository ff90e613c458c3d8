"""Running the tiles of a join that are left, on CPUs and GPUs."""

from collections.abc import Callable
from functools import partial

from dmp.engines import exact, gpu
from dmp.engines.destination import Destination
from dmp.engines.devices import Devices
from dmp.engines.join import Join
from dmp.engines.partials import Partials, merge_partials
from dmp.graphs.shapes.waves import Waves
from dmp.progress import Tracker
from dmp.store.layout import Arrays


def run_tiles(destination: Destination, devices: Devices, tracker: Tracker) -> None:
    join = destination.join
    tracker.start_tiles(join.tiling, lambda: destination.position, join.dimensions)
    if destination.position < join.tiling.count:
        waves(join, destination.inputs_for_tasks(devices.executor), devices, tracker.add).run(destination)


def waves(
    join: Join, inputs: Callable[[], Arrays], devices: Devices, on_pairs: Callable[[int], None]
) -> Waves[Partials]:
    executor = devices.executor
    return Waves(
        executor,
        devices.workers,
        join.tiling,
        None if devices.gpus_only else partial(exact.join_tile, join, inputs),
        partial(gpu.join_group, executor.share(gpu.Blocks(join, inputs, executor.token)).get),
        merge_partials,
        exact.tiles_per_thread(join),
        gpu.tiles_per_gpu(join),
        on_pairs,
    )
