"""Batch jobs that never leave the queue, on stand-ins for the commands of PBS and LSF."""

import os

import pytest
from distributed import Client

import dmp
from dmp.cluster import fleet
from dmp.progress.tracker import Effort
from tests.support import wait_until, walk

SUBMIT = """[ -e refusal ] && cat refusal >&2 && exit 1
if [ $# = 0 ]; then cat; else cat "$1"; fi > queue/$$
[ -e fatal ] && rm queue/$$
echo "Job <$$> is submitted."
"""
CANCEL, LIST = 'cd queue && rm "$@"', "ls queue"
COMMANDS = {"qsub": SUBMIT, "bsub": SUBMIT, "qdel": CANCEL, "bkill": CANCEL, "qselect": LIST, "bjobs": LIST}
POOL = {"cores": 2, "memory": "4GB", "maximum_jobs": 5, "target_duration": "100ms"}
POOL["scheduler_options"] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """Gives the script files of the queued jobs. None may be left."""
    for name, text in COMMANDS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o700)
    (tmp_path / "queue").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(fleet, "PAUSE_SECONDS", (0, 0.1))
    yield lambda: sorted((tmp_path / "queue").iterdir())
    assert not list((tmp_path / "queue").iterdir())


@pytest.mark.parametrize("kind", ["pbs", "lsf"])
def test_the_queue_follows_the_work_left(queue, kind, logged, monkeypatch):
    monkeypatch.setattr("dmp.graphs.executors.cluster.QUIET_SECONDS", 0)
    with dmp.start_cluster({kind: POOL}) as cluster, Client(cluster, set_as_default=False) as client:
        small = dmp.submit(walk(100), 8, client=client)
        wait_until(lambda: queue() and "waiting for a worker" in logged())
        (first,) = queue()
        large = dmp.submit(walk(100_000), 8, client=client)
        wait_until(lambda: len(queue()) == 5)
        large.cancel()
        wait_until(lambda: queue() == [first])
        small.cancel()
        wait_until(lambda: not queue())


def test_each_pool_has_its_own_jobs_and_a_lost_one_is_replaced(queue):
    pools = [POOL | {"queue": name, "n_workers": 2} for name in ("cpus", "gpus")]
    with dmp.start_cluster({"pbs": pools}) as cluster:
        (lost,) = [job for job in queue() if "-q gpus" in job.read_text()]
        lost.unlink()
        cluster.scale(jobs=3)
        wait_until(lambda: len(queue()) == 4 and all(job.read_text() for job in queue()))
        assert sum("-q gpus" in job.read_text() for job in queue()) == 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [("refusal", "qsub refused the job: Unknown queue."), ("fatal", "ended before any worker started")],
)
def test_a_job_fails_if_no_worker_can_ever_start(queue, tmp_path, fault, message):
    (tmp_path / fault).write_text("Unknown queue\n")
    with (
        dmp.start_cluster({"pbs": POOL}) as cluster,
        Client(cluster, set_as_default=False) as client,
        pytest.raises(dmp.ClusterError, match=message),
    ):
        dmp.join(walk(100), 8, client=client)


def test_a_cluster_that_is_refused_leaves_no_keys(queue, tmp_path):
    (tmp_path / "refusal").write_text("No such account\n")
    with pytest.raises(dmp.ClusterError, match="No such account"):
        dmp.start_cluster(
            {"pbs": POOL | {"minimum_jobs": 1, "security": True, "shared_temp_directory": "keys"}}
        )
    assert not list((tmp_path / "keys").iterdir())


def test_the_guess_at_the_work_left_gives_way_to_the_measured_rate():
    effort = Effort(0.5, 10**12)
    assert effort.left(0.5, 1000) == 500
    assert effort.left(0.6, 9000) == pytest.approx(40_000, rel=0.1)
