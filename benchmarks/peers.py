"""The other libraries, each warmed up and then timed. They are imported only by the cases that run them."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from benchmarks.timing import PEER_PATIENCE, best_time, timed
from benchmarks.workloads import Workload
from dmp.kernels.rules import Floats

# Pairs times dimensions in the stretch of rows that stands for a whole `mstump`: a few seconds' work.
STRETCH_WORK = 2 * 10**8


class PeerRun(NamedTuple):
    """`workload` is the join that the peer's conventions amount to. `distance` starts at `first_row`."""

    name: str
    seconds: float
    workload: Workload
    distance: Floats
    first_row: int = 0

    @property
    def extrapolated(self) -> bool:
        return len(self.distance) < self.workload.rows


class CannotRunError(Exception):
    """A peer lacks what the workload needs."""


def _run(name: str, join: Callable[[Workload], Floats], workload: Workload) -> PeerRun:
    join(workload.warm_up())
    seconds, distance = best_time(lambda: join(workload), PEER_PATIENCE)
    return PeerRun(name, seconds, workload, distance)


def pyscamp(workload: Workload) -> PeerRun:
    import pyscamp

    def join(work: Workload) -> Any:
        if work.against is None:
            return pyscamp.selfjoin(work.series, work.window, threads=1, precision="double")[0]
        return pyscamp.abjoin(work.series, work.against, work.window, threads=1, precision="double")[0]

    # SCAMP leaves flat windows out, and its exclusion zone is one narrower.
    zone = {"exclusion": workload.exclusion - 1} if workload.against is None else {}
    return _run("pyscamp", join, workload.with_options(flat="missing", **zone))


def quickmp(workload: Workload) -> PeerRun:
    import quickmp

    def join(work: Workload) -> Any:
        if work.against is None:
            return quickmp.selfjoin(work.series, work.window)
        return quickmp.abjoin(work.series, work.against, work.window)

    if np.isnan(workload.series).any():
        raise CannotRunError("quickmp cannot run with NaN")
    quickmp.initialize()
    try:
        # It has no rule for flat windows and gives them NaN, which is nearest to leaving them out.
        return _run("quickmp", join, workload.with_options(flat="missing"))
    finally:
        quickmp.finalize()


@cache
def _stumpy() -> Any:
    """STUMPY is slow to compile, so its kernels are kept on disk between cases."""
    import stumpy
    from stumpy.aamp import _aamp
    from stumpy.mstump import _compute_multi_D
    from stumpy.stump import _stump

    for kernel in (_aamp, _compute_multi_D, stumpy.core._compute_multi_PI, _stump):
        kernel.enable_caching()
    return stumpy


def stump(workload: Workload) -> PeerRun:
    """A self-join. It finds the left and right neighbours whether or not they are wanted."""
    stumpy = _stumpy()
    k, normalize = workload.options.get("neighbors", 1), workload.options.get("normalize", True)
    return _run("STUMPY", lambda w: stumpy.stump(w.series, w.window, k=k, normalize=normalize).P_, workload)


def stumped(workload: Workload, client: Any) -> PeerRun:
    import stumpy

    return _run("`stumped`", lambda w: stumpy.stumped(client, w.series, w.window).P_, workload)


def mstump(workload: Workload) -> PeerRun:
    stumpy = _stumpy()
    return _run("`mstump`", lambda w: stumpy.mstump(np.array(w.series.T, order="C"), w.window).P_.T, workload)


def mstump_stretch(workload: Workload) -> PeerRun:
    """`mstump`'s own loop over some rows in the middle, scaled up: all rows cost it the same."""
    count = min(max(1, STRETCH_WORK // (workload.rows * workload.dimensions)), workload.rows // 4)
    first = (workload.rows - count) // 2
    _mstump_rows(workload.warm_up(), 1, 2)
    seconds, distance = _mstump_rows(workload, first, count)
    return PeerRun("`mstump`", seconds * workload.rows / count, workload, distance, first)


def _mstump_rows(workload: Workload, first: int, count: int) -> tuple[float, Floats]:
    from stumpy.mstump import _get_multi_QT, _mstump

    window, stop = workload.window, first + count
    series, mean, deviation, flat = _stumpy().core.preprocess(np.array(workload.series.T, order="C"), window)
    products = _get_multi_QT(first - 1, series, window)
    terms = (mean, deviation, *products, mean, deviation, flat, flat)
    seconds, (distance, _) = timed(
        lambda: _mstump(series, window, stop, workload.exclusion, *terms, workload.rows, first)
    )
    return seconds, distance.T
