"""What `device=` comes to, for one job on the workers that there are."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Literal, get_args

from dmp.arguments import one_of
from dmp.engines import gpus
from dmp.errors import ClusterError, InputError
from dmp.graphs.executors import Executor, Worker
from dmp.kernels import cuda
from dmp.kernels.rules import HALF_PRECISIONS
from dmp.model.join import Join

Device = Literal["auto", "cpu", "gpu"]

# Pairs times dimensions. A few cores finish less than this before CuPy is imported and has compiled.
WORTH_A_GPU = 2**37
# Time for a nanny to restart the last GPU worker.
PATIENCE_SECONDS = 30.0


def settled(device: Device, join: Join) -> Device:
    """The device, narrowed to those that can run the join. Raises if there is none."""
    one_of("device", device, get_args(Device))
    precision, tiling = join.rules.precision, join.tiling
    if precision in HALF_PRECISIONS:
        if device == "cpu":
            raise InputError(f"precision={precision!r} runs only on a GPU, so it cannot have device='cpu'.")
        device = "gpu"
    reason = cuda.refusal(join.rules, join.dimensions, min(tiling.side, max(tiling.rows, tiling.columns)))
    if reason and device == "gpu":
        raise InputError(f"A GPU cannot run this join: {reason}.")
    return "cpu" if reason else device


class Devices:
    """The workers of an executor that may run a join's kernels. It looks for GPUs when first asked."""

    def __init__(self, device: Device, join: Join, executor: Executor) -> None:
        self.executor, self._device = executor, settled(device, join)
        precision = join.rules.precision
        asked = f"precision={precision!r}" if precision in HALF_PRECISIONS else "device='gpu'"
        is_worth_it = join.tiling.pairs * join.dimensions >= WORTH_A_GPU
        self._probe = _Probe(f"{asked} needs a GPU" if self.gpus_only else None, is_worth_it)
        self._has_looked = self._device == "cpu"
        self._without_gpu_since: float | None = None

    @property
    def gpus_only(self) -> bool:
        return self._device == "gpu"

    def check(self) -> None:
        """Refuse a job that needs a GPU and has none. A cluster that has no workers yet may still get one."""
        if not self.workers() and self.executor.workers():
            raise ClusterError(
                f"{self._probe.need}, and no worker of the cluster has one; "
                "start GPU workers with dask-cuda, and wait until one has joined."
            )

    def workers(self) -> list[Worker]:
        """A batch system may take hours to fill an empty cluster, but one with only CPUs is soon given up."""
        everyone = self._everyone()
        workers = [worker for worker in everyone if worker.has_gpu or not self.gpus_only]
        if workers or not everyone:
            self._without_gpu_since = None
        elif self._without_gpu_since is None:
            self._without_gpu_since = monotonic()
        elif monotonic() - self._without_gpu_since > PATIENCE_SECONDS:
            raise ClusterError(f"{self._probe.need}, and the cluster has no GPU worker now.")
        return workers

    def gpu_of_task(self) -> Callable[[int], int | None]:
        self._everyone()
        return self.executor.gpu_of_task()

    def _everyone(self) -> list[Worker]:
        if not self._has_looked:
            self.executor.use_gpus(self._probe)
            self._has_looked = True
        return self.executor.workers()


@dataclass(frozen=True)
class _Probe:
    """Opens the GPUs of a process. `need` says why the job cannot do without, if it cannot."""

    need: str | None
    is_worth_it: bool

    def in_this_process(self) -> int:
        if not (self.need or self.is_worth_it):
            return 0
        count = max(cuda.device_count(), 1 if self.need else 0)
        if reason := gpus.why_no_gpu(count):
            if self.need:
                raise ClusterError(f"{self.need}, and this machine cannot use one: {reason}.")
            raise ClusterError(f"This machine's GPU cannot be used, so give device='cpu': {reason}.")
        return count

    def in_worker(self) -> int:
        if reason := gpus.why_no_gpu():
            raise ClusterError(f"cannot use its GPU: {reason}")
        return 0  # dask-cuda shows each worker every GPU, with its own first.
