"""What `device=` comes to for trees: the workers that take part, and the kernels that each task uses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from dmp.engines import gpus
from dmp.engines.devices import Devices
from dmp.kernels.cuda import trees as on_gpu
from dmp.kernels.trees import proposals, walks
from dmp.kernels.trees.extension import Walk
from dmp.model.join import Join

# An assumption, not a measurement: in the exact join a GPU is worth so many threads. Trees get no such
# credit, since marking, splitting and measuring stay on the host; to make up for that, the figure is low.
THREADS_PER_GPU = 100


@dataclass(frozen=True)
class Kernels:
    """`gpu` gives the GPU that a task is to use, by the task's number. `job` names the series to it."""

    gpu: Callable[[int], int | None]
    job: str

    def search_leaves(self, task: int) -> proposals.LeafSearch:
        gpu = self.gpu(task)
        return proposals.search_leaves if gpu is None else partial(on_gpu.search_leaves, gpus.device_of(gpu))

    def walk(self, task: int) -> Walk:
        gpu = self.gpu(task)
        return walks.walk if gpu is None else partial(on_gpu.walk, gpus.device_of(gpu), self.job)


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
