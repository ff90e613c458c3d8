"""What `device=` comes to for trees: the workers that take part, and the kernels that each task uses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from dmp.engines import gpus
from dmp.engines.devices import Devices
from dmp.kernels.cuda import trees as on_gpu
from dmp.kernels.trees import plain_walks, proposals, walks
from dmp.kernels.trees.extension import Walk
from dmp.kernels.trees.settings import TreeSettings
from dmp.model.join import Join

# An assumption, not a measurement: in the exact join a GPU is worth so many threads. Trees get no such
# credit, since marking, splitting and measuring stay on the host; to make up for that, the figure is low.
THREADS_PER_GPU = 100


@dataclass(frozen=True)
class Kernels:
    """`gpu` gives the GPU that a task is to use, by the task's number. `job` names the series to it."""

    gpu: Callable[[int], int | None]
    job: str

    def search_leaves(self, task: int, settings: TreeSettings) -> proposals.LeafSearch:
        if not suits_gpus(settings) or (gpu := self.gpu(task)) is None:
            return partial(proposals.search_leaves, normalize=settings.rules.normalize)
        return partial(on_gpu.search_leaves, gpus.device_of(gpu))

    def walk(self, task: int, settings: TreeSettings) -> Walk:
        if not suits_gpus(settings) or (gpu := self.gpu(task)) is None:
            return walks.walk if settings.rules.normalize else plain_walks.walk
        return partial(on_gpu.walk, gpus.device_of(gpu), self.job)


def suits_gpus(settings: TreeSettings) -> bool:
    """Their kernels know neither plain distance nor a zone that ends with a member."""
    return settings.rules.normalize and not len(settings.zone.seams)


def _no_gpu(_task: int) -> None:
    return None


ON_CPU = Kernels(_no_gpu, "")


def threads_for_trees(devices: Devices) -> int:
    """Those that can run the tasks of an iteration: all the threads of a process that takes part."""
    processes = {worker.process for worker in devices.workers()}
    return max(sum(worker.threads for worker in devices.executor.workers() if worker.process in processes), 1)


def exact_cost(join: Join, devices: Devices) -> float:
    """The pairs that those threads would do in the time of the exact join."""
    worth = sum(THREADS_PER_GPU if worker.has_gpu else worker.threads for worker in devices.workers())
    if devices.gpus_only:  # The cluster may still be empty.
        worth = max(worth, THREADS_PER_GPU)
    return join.tiling.pairs * threads_for_trees(devices) / worth if worth else join.tiling.pairs
