"""Which workers have a GPU."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from dmp.errors import ClusterError
from dmp.graphs.crew import Crew
from dmp.graphs.runner import Runner

if TYPE_CHECKING:
    from distributed import Worker


def cluster_crew(runner: Runner, why_no_gpu: Callable[[], str | None]) -> Crew:
    """The workers of a runner's cluster. Each GPU worker is asked `why_no_gpu` before it gets any work."""
    from dmp.graphs.cluster import ClusterRunner
    from dmp.graphs.cluster_crew import ClusterCrew

    assert isinstance(runner, ClusterRunner)
    return ClusterCrew(runner, partial(_card_of, why_no_gpu))


def own_card(why_no_gpu: Callable[[], str | None]) -> int | None:
    """That of the worker that runs this task, or None if it is a CPU worker."""
    from distributed import get_worker

    return _card_of(why_no_gpu, get_worker())


def _card_of(why_no_gpu: Callable[[], str | None], dask_worker: "Worker") -> int | None:
    if not _is_gpu_worker(dask_worker):
        return None
    if reason := why_no_gpu():
        raise ClusterError(f"The GPU worker {dask_worker.address} cannot use its card: {reason}.")
    return 0  # dask-cuda shows each worker every card, with its own first.


def _is_gpu_worker(worker: "Worker") -> bool:
    """dask-cuda declares no resource, but always has this preload.

    CUDA_VISIBLE_DEVICES proves nothing, since a batch job sets it for its CPU workers too.
    """
    preloads = {preload.name for preload in worker.preloads}
    return "dask_cuda.initialize" in preloads or worker.state.total_resources.get("GPU", 0) > 0
