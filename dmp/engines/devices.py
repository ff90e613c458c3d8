"""What `device=` comes to, for one job on the workers that there are."""

import time
from collections.abc import Callable
from typing import Literal, get_args

from dmp.arguments import one_of
from dmp.cluster.gpus import cluster_crew
from dmp.engines import exact, gpu
from dmp.engines.destination import Destination
from dmp.engines.join import Join
from dmp.engines.partials import Partials
from dmp.errors import ClusterError, InputError
from dmp.graphs.crew import Crew
from dmp.graphs.dealer import DeadlyTileError
from dmp.graphs.groups import Groups, NoGpuError
from dmp.graphs.runner import POLL_SECONDS, Runner
from dmp.graphs.thread_crew import ThreadCrew
from dmp.graphs.threads import ThreadRunner
from dmp.kernels import cuda
from dmp.kernels.rules import HALF_PRECISIONS

Device = Literal["auto", "cpu", "gpu"]

# Pairs times dimensions. A few cores finish less than this before CuPy is imported and has compiled.
WORTH_A_GPU = 2**37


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


def check(device: Device, destination: Destination, runner: Runner) -> None:
    """Refuse a job that needs a GPU and has none. A cluster that has no workers yet may still get one."""
    join = destination.join
    if settled(device, join) != "gpu" or not destination.needs_workers:
        return
    if isinstance(runner, ThreadRunner):
        if reason := gpu.why_no_gpu(max(cuda.device_count(), 1)):
            raise ClusterError(f"{_needs_gpu(join)}, and this machine cannot use one: {reason}.")
        return
    workers = cluster_crew(runner, gpu.why_no_gpu).workers()
    if workers and not any(worker.has_gpu for worker in workers):
        raise ClusterError(
            f"{_needs_gpu(join)}, and no worker of the cluster has one; "
            "start GPU workers with dask-cuda, and wait until one has joined."
        )


def run(device: Device, destination: Destination, runner: Runner, on_pairs: Callable[[int], None]) -> None:
    """Run the tiles that are left: in groups while there are GPUs, and otherwise each in a task."""
    join = destination.join
    if destination.position == join.tiling.count:
        return
    device, inputs = settled(device, join), destination.inputs_for_tasks(runner)
    waves, crew = exact.waves(join, inputs, runner, on_pairs), crew_for(device, join, runner)
    if crew is None:
        return waves.run(destination)
    while not crew.workers():
        runner.raise_if_stopped()
        time.sleep(POLL_SECONDS)
    while destination.position < join.tiling.count:
        if device == "auto":
            waves.run(destination, until=lambda: any(worker.has_gpu for worker in crew.workers()))
        if destination.position < join.tiling.count:
            groups = gpu.groups(join, inputs, runner, crew, on_pairs, with_cpus=device == "auto")
            _run_groups(groups, destination)


def _run_groups(groups: Groups[Partials], destination: Destination) -> None:
    try:
        groups.run(destination)
    except DeadlyTileError as error:
        raise ClusterError(
            f"Workers kept dying while they had tile {error}; their logs may show a lack of memory."
        ) from error
    except NoGpuError as error:
        if not groups.with_cpus:
            raise ClusterError(
                f"{_needs_gpu(destination.join)}, and the cluster has no GPU worker now."
            ) from error


def crew_for(device: Device, join: Join, runner: Runner) -> Crew | None:
    """None where no GPU will ever take part."""
    if device == "cpu":
        return None
    if not isinstance(runner, ThreadRunner):
        return cluster_crew(runner, gpu.why_no_gpu)
    if device == "auto" and join.tiling.pairs * join.dimensions < WORTH_A_GPU:
        return None
    cards = cuda.device_count()
    if reason := gpu.why_no_gpu(cards):
        raise ClusterError(f"This machine's GPU cannot be used, so give device='cpu': {reason}.")
    return ThreadCrew(runner, cards) if cards or device == "gpu" else None


def _needs_gpu(join: Join) -> str:
    precision = join.rules.precision
    return (
        f"precision={precision!r} needs a GPU" if precision in HALF_PRECISIONS else "device='gpu' needs a GPU"
    )
