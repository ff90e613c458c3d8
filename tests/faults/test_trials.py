"""A few runs of the fault benchmark, on real processes: each fault, and each kind of job."""

import numpy as np
import pytest

import dmp
from benchmarks.faults import jobs
from benchmarks.faults.rig import open_rig
from benchmarks.faults.trial import CUTS, Trial
from benchmarks.workloads import walk
from tests.deploy.support import require_network
from tests.oracle import Oracle

RUNS = [
    ("exact", "worker"),
    ("trees", "workers"),
    ("stream", "workers"),
    ("trees", "newcomers"),
    ("exact", "chunk"),
    ("stream", "disk"),
    ("trees", "client"),
    ("exact", "scheduler"),
    ("exact", "peer-link"),
    ("trees", "peer-link"),
    ("stream", "worker-link"),
    ("exact", "client-link"),
    ("trees", "worker-stall"),
    ("exact", "client-stall"),
    ("exact", "takeover"),
]


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with open_rig(tmp_path_factory.mktemp("rig")) as rig:
        yield rig


@pytest.mark.parametrize(("kind", "fault"), RUNS)
def test_a_job_survives_a_fault_in_its_midst(rig, kind, fault):
    if fault in CUTS:
        require_network()
    for seed in range(0, 10, 2):  # At even seeds, cuts and stalls last for good if they can.
        outcome = Trial(rig, kind, fault, seed).run()
        assert outcome.verdict == "right", f"{outcome}\n{rig.log_tail()}"
        if outcome.landed:
            return
    pytest.fail("Every job was over before its fault.")


def test_runs_are_judged_by_the_true_profile():
    job = jobs.Job(jobs.SHORT, dmp.Exact(tile=jobs.TILE))
    right = jobs.undisturbed(job.points, job.engine, None)
    Oracle(walk(job.points), jobs.WINDOW).check(*right, rows=range(0, len(right.distance), 500))
    assert job.flaw(right, None) is None
    distance = right.distance.copy()
    distance[7] = np.nextafter(distance[7], 0)
    assert job.flaw(right._replace(distance=distance), None) == "1 rows differ from the undisturbed job's"


@pytest.mark.parametrize("stored", [False, True])
def test_an_undisturbed_stream_with_a_history_is_judged_right(store, stored):
    job, store = jobs.Job(3000, dmp.Exact(tile=jobs.TILE), 1000, (1500, 3000)), store if stored else None
    assert job.flaw(job.run(store, None, lambda _: None), store) is None
