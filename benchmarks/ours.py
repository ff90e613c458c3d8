"""dmp, through its public `join`: warmed up, timed by turns with its peers, and verified."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import dmp
from benchmarks import agreement
from benchmarks.peers import Peer
from benchmarks.timing import PATIENCE, Timing, alternately
from benchmarks.workloads import Workload
from dmp.kernels.rules import Floats


def submit(workload: Workload, **keywords: Any) -> dmp.Job:
    keywords |= workload.options
    return dmp.submit(workload.series, workload.window, against=workload.against, progress=False, **keywords)


def join(workload: Workload, **keywords: Any) -> dmp.Profile:
    return submit(workload, **keywords).result()


def join_fp32(workload: Workload) -> dmp.Profile:
    return join(workload, engine=dmp.Exact(precision="fp32"))


def warm_up(workload: Workload, join: Callable[[Workload], dmp.Profile] = join) -> None:
    """On an eighth of the series, since some kernels compile only when the data calls for them."""
    join(workload.head(max(len(workload.series) // 8, len(workload.warm_up().series))))


class Run(NamedTuple):
    workload: Workload
    seconds: float
    profile: dmp.Profile

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.workload.pairs / self.seconds / 1e9:.3g} Gpairs/s"


class PeerRun(NamedTuple):
    peer: Peer
    timing: Timing[Floats]

    @property
    def seconds(self) -> float:
        rows = self.peer.workload.rows
        return self.timing.seconds * rows / len(self.peer.stretch or range(rows))

    def verdict(self, ours: Run) -> str:
        """Where the peer's conventions differ, dmp joins again under them."""
        name, workload, _, stretch = self.peer
        profile = ours.profile if workload.options == ours.workload.options else join(workload)
        return agreement.compare(workload, profile, name, self.timing.result, stretch.start if stretch else 0)

    def __str__(self) -> str:
        return f"{self.peer.name} {self.seconds:.3g} s" + (", extrapolated" if self.peer.stretch else "")


def race(
    workload: Workload,
    peers: Sequence[Peer] = (),
    joins: Sequence[Callable[[Workload], dmp.Profile]] = (join,),
    patience: float = PATIENCE,
) -> tuple[list[Run], list[PeerRun]]:
    """Time each of dmp's joins and each peer equally often, and verify dmp's answers."""
    for each in joins:
        warm_up(workload, each)
    calls = [*(partial(each, workload) for each in joins), *(peer.join for peer in peers)]
    timings = alternately(*calls, patience=patience)
    runs = [Run(workload, timing.seconds, timing.result) for timing in timings[: len(joins)]]
    for each, run in zip(joins, runs, strict=True):
        agreement.verify_sample(workload, run.profile, exact=each is not join_fp32)
    return runs, [PeerRun(*pair) for pair in zip(peers, timings[len(joins) :], strict=True)]


def run(workload: Workload) -> Run:
    return race(workload)[0][0]
