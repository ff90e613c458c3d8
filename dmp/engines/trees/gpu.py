"""What `device=` comes to for trees: the workers that take part, and the kernels that each task uses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import monotonic
from uuid import uuid4

from dmp.cluster.gpus import own_card
from dmp.engines import devices, gpu
from dmp.engines.join import Join
from dmp.errors import ClusterError
from dmp.graphs import groups
from dmp.graphs.crew import Worker
from dmp.graphs.forest import Ground
from dmp.graphs.runner import Runner
from dmp.graphs.thread_ground import ThreadGround
from dmp.graphs.threads import ThreadRunner
from dmp.kernels.cuda import trees as on_card
from dmp.kernels.trees import proposals, walks
from dmp.kernels.trees.extension import Walk

# An assumption, not a measurement: in the exact join a card is worth so many threads. Trees get no such
# credit, since marking, splitting and measuring stay on the host; to make up for that, the figure is low.
THREADS_PER_CARD = 100


@dataclass(frozen=True)
class Kernels:
    """`card` gives the card that a task is to use, by the task's number. `job` names the series to it."""

    card: Callable[[int], int | None]
    job: str

    def mates_in(self, task: int) -> proposals.LeafMates:
        card = self.card(task)
        return proposals.mates_in if card is None else partial(on_card.mates_in, gpu.device_of(card))

    def walk(self, task: int) -> Walk:
        card = self.card(task)
        return walks.walk if card is None else partial(on_card.walk, gpu.device_of(card), self.job)


def _in_turn(cards: int, task: int) -> int | None:
    return task % cards if cards else None


ON_CPU = Kernels(partial(_in_turn, 0), "")


class Hardware:
    """The workers of one run. Only the job's thread uses it."""

    def __init__(self, device: devices.Device, join: Join, runner: Runner) -> None:
        self._device, self._pairs, self._runner = devices.settled(device, join), join.tiling.pairs, runner
        self._crew = devices.crew_for(self._device, join, runner)
        self._without_gpu_since: float | None = None

    def kernels(self) -> Kernels:
        if self._crew and not isinstance(self._runner, ThreadRunner):
            return Kernels(_of_worker, uuid4().hex)
        return Kernels(partial(_in_turn, sum(worker.has_gpu for worker in self._workers())), uuid4().hex)

    def ground(self) -> Ground:
        if isinstance(self._runner, ThreadRunner):
            return ThreadGround(self._runner)
        from dmp.graphs.cluster import ClusterRunner
        from dmp.graphs.cluster_ground import ClusterGround

        assert isinstance(self._runner, ClusterRunner)
        return ClusterGround(self._runner, self._gpu_workers if self._device == "gpu" else None)

    def threads(self) -> int:
        """That can run the tasks of an iteration."""
        if self._device == "gpu" and not isinstance(self._runner, ThreadRunner):
            return max(sum(worker.threads for worker in self._workers()), 1)
        return max(self._runner.threads(), 1)

    def exact_cost(self) -> float:
        """The pairs that `threads` would do in the time of the exact join."""
        worth = sum(THREADS_PER_CARD if worker.has_gpu else worker.threads for worker in self._workers())
        if self._device == "gpu":  # The cluster may still be empty.
            worth = max(worth, THREADS_PER_CARD)
        return self._pairs * self.threads() / worth if worth else self._pairs

    def _workers(self) -> list[Worker]:
        """Those that take part, or none if no GPU ever will."""
        everyone = self._crew.workers() if self._crew else []
        return [worker for worker in everyone if worker.has_gpu or self._device != "gpu"]

    def _gpu_workers(self) -> list[str]:
        """As in the exact join, an empty cluster is waited for, and one without a GPU only for a while."""
        names = [worker.name for worker in self._workers()]
        if names or not self._runner.threads():
            self._without_gpu_since = None
        elif self._without_gpu_since is None:
            self._without_gpu_since = monotonic()
        elif monotonic() - self._without_gpu_since > groups.PATIENCE_SECONDS:
            raise ClusterError("device='gpu' needs a GPU, and the cluster has no GPU worker now.")
        return names


def _of_worker(_task: int) -> int | None:
    return own_card(gpu.why_no_gpu)
