"""dmp, through its public `join`: warmed up, timed and verified."""

from collections.abc import Callable
from typing import Any, NamedTuple

import dmp
from benchmarks import agreement
from benchmarks.peers import PeerRun
from benchmarks.timing import DMP_PATIENCE, best_time
from benchmarks.workloads import Workload


def submit(workload: Workload, **keywords: Any) -> dmp.Job:
    keywords |= workload.options
    return dmp.submit(workload.series, workload.window, against=workload.against, progress=False, **keywords)


def join(workload: Workload, **keywords: Any) -> dmp.Profile:
    return submit(workload, **keywords).result()


def join_fp32(workload: Workload) -> dmp.Profile:
    return join(workload, engine=dmp.Exact(precision="fp32"))


class Run(NamedTuple):
    workload: Workload
    seconds: float
    profile: dmp.Profile

    def verdict(self, peer: PeerRun) -> str:
        """Where the peer's conventions differ, dmp joins again under them."""
        same = peer.workload.options == self.workload.options
        profile = self.profile if same else join(peer.workload)
        return agreement.compare(peer.workload, profile, peer.name, peer.distance, peer.first_row)

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.workload.pairs / self.seconds / 1e9:.3g} Gpairs/s"


def run(workload: Workload, join: Callable[[Workload], dmp.Profile] = join, *, exact: bool = True) -> Run:
    join(workload.warm_up())
    seconds, profile = best_time(lambda: join(workload), DMP_PATIENCE)
    agreement.verify_sample(workload, profile, exact=exact)
    return Run(workload, seconds, profile)


def run_fp32(workload: Workload) -> Run:
    return run(workload, join_fp32, exact=False)
