"""The other libraries, warmed up and ready to be timed. Only the cases that run them import them."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.workloads import Workload
from dmp.kernels.rules import Floats

# Pairs times dimensions in the stretch of rows that stands for a whole `mstump`: a few seconds' work.
STRETCH_WORK = 2 * 10**8


class Peer(NamedTuple):
    """Another library's join. `workload` is the join that its conventions amount to.

    `join` gives distances: those of all rows, or only of `stretch`, whose time is then scaled up.
    """

    name: str
    workload: Workload
    join: Callable[[], Floats]
    stretch: range | None = None


def _warmed_up(name: str, join: Callable[[Workload], Floats], workload: Workload) -> Peer:
    join(workload.warm_up())
    return Peer(name, workload, partial(join, workload))


def pyscamp(workload: Workload) -> Peer:
    import pyscamp

    def join(work: Workload) -> Any:
        if work.against is None:
            return pyscamp.selfjoin(work.series, work.window, threads=1, precision="double")[0]
        return pyscamp.abjoin(work.series, work.against, work.window, threads=1, precision="double")[0]

    # SCAMP leaves flat windows out, and its exclusion zone is one narrower.
    zone = {"exclusion": workload.exclusion - 1} if workload.against is None else {}
    return _warmed_up("pyscamp", join, workload.with_options(flat="missing", **zone))


def quickmp(workload: Workload) -> Peer:
    import quickmp

    def join(work: Workload) -> Any:
        if work.against is None:
            return quickmp.selfjoin(work.series, work.window)
        return quickmp.abjoin(work.series, work.against, work.window)

    quickmp.initialize()
    # It has no rule for flat windows and gives them NaN, which is nearest to leaving them out.
    return _warmed_up("quickmp", join, workload.with_options(flat="missing"))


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


def stump(workload: Workload) -> Peer:
    """A self-join. It finds the left and right neighbours whether or not they are wanted."""
    stumpy = _stumpy()
    k, normalize = workload.options.get("neighbors", 1), workload.options.get("normalize", True)
    return _warmed_up(
        "STUMPY", lambda w: stumpy.stump(w.series, w.window, k=k, normalize=normalize).P_, workload
    )


def stumped(workload: Workload, client: Any) -> Peer:
    import stumpy

    return _warmed_up("`stumped`", lambda w: stumpy.stumped(client, w.series, w.window).P_, workload)


def mstump(workload: Workload) -> Peer:
    stumpy = _stumpy()
    return _warmed_up(
        "`mstump`", lambda w: stumpy.mstump(np.array(w.series.T, order="C"), w.window).P_.T, workload
    )


def mstump_stretch(workload: Workload) -> Peer:
    """`mstump`'s own loop over some rows in the middle, scaled up: all rows cost it the same."""
    count = min(max(1, STRETCH_WORK // (workload.rows * workload.dimensions)), workload.rows // 4)
    first = (workload.rows - count) // 2
    _mstump_rows(workload.warm_up(), range(1, 3))()
    stretch = range(first, first + count)
    return Peer("`mstump`", workload, _mstump_rows(workload, stretch), stretch)


def _mstump_rows(workload: Workload, rows: range) -> Callable[[], Floats]:
    from stumpy.mstump import _get_multi_QT, _mstump

    window = workload.window
    series, mean, deviation, flat = _stumpy().core.preprocess(np.array(workload.series.T, order="C"), window)
    products = _get_multi_QT(rows.start - 1, series, window)
    terms = (mean, deviation, *products, mean, deviation, flat, flat)
    return lambda: (
        _mstump(series, window, rows.stop, workload.exclusion, *terms, workload.rows, rows.start)[0].T
    )
