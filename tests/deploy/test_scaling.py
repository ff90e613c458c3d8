"""The queue follows the work, on stand-ins for the batch systems. Their jobs never start."""

import pytest
from distributed import Client

import dmp
from dmp.progress.tracker import Effort
from tests.deploy.support import POOL
from tests.support import wait_until, walk


@pytest.mark.parametrize("kind", ["pbs", "lsf"])
def test_the_queue_follows_the_work_left(site, kind, logged, monkeypatch):
    queue = site(kind).jobs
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


def test_adapt_takes_its_bounds_as_dask_jobqueue_does(site):
    queue = site("slurm").jobs
    pool = {"cores": 4, "processes": 2, "memory": "2GB", "maximum_jobs": 6}
    with dmp.start_cluster({"slurm": pool}) as cluster:
        for bounds, jobs in [
            ({"minimum": 1}, 1),
            ({"minimum_jobs": 9, "maximum_jobs": 2}, 2),
            ({"minimum": 9, "maximum": 7}, 3),
            ({"minimum_cores": 13, "maximum": None}, 4),
            ({"minimum_jobs": 9, "maximum_memory": "11GB"}, 5),
        ]:
            cluster.adapt(**bounds)
            wait_until(lambda jobs=jobs: len(queue()) == jobs)
        with pytest.raises(dmp.InputError, match="less than one batch job"):
            cluster.adapt(maximum=1)
        with pytest.raises(dmp.InputError, match="not most"):
            cluster.adapt(most=1)


def test_each_pool_has_its_own_jobs_and_a_lost_one_is_replaced(site):
    queue = site("pbs").jobs
    pools = [POOL | {"queue": name, "n_workers": 2} for name in ("cpus", "gpus")]
    with dmp.start_cluster({"pbs": pools}) as cluster:
        (lost,) = [job for job in queue() if "-q gpus" in job.read_text()]
        lost.unlink()
        cluster.scale(jobs=3)
        wait_until(lambda: len(queue()) == 4)
        assert sum("-q gpus" in job.read_text() for job in queue()) == 1


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ("echo Unknown queue >&2; exit 1", "qsub refused the job: Unknown queue."),
        ("real; rm queue/*", "ended before any worker started"),
        ("echo Dry run only", "qsub gave no job's id: Dry run only."),
    ],
)
def test_a_job_fails_if_no_worker_can_ever_start(site, behaviour, message):
    site("pbs").make("submit", behaviour)
    with (
        dmp.start_cluster({"pbs": POOL}) as cluster,
        Client(cluster, set_as_default=False) as client,
        pytest.raises(dmp.ClusterError, match=message),
    ):
        dmp.join(walk(100), 8, client=client)


def test_a_cluster_that_is_refused_leaves_no_keys(site, tmp_path):
    site("pbs").make("submit", "echo No such account >&2; exit 1")
    with pytest.raises(dmp.ClusterError, match="No such account"):
        dmp.start_cluster(
            {"pbs": POOL | {"minimum_jobs": 1, "security": True, "shared_temp_directory": "keys"}}
        )
    assert not list((tmp_path / "keys").iterdir())


def test_the_guess_at_the_work_left_gives_way_to_the_measured_rate():
    effort = Effort(0.5, 10**12)
    assert effort.left(0.5, 1000) == 500
    assert effort.left(0.6, 9000) == pytest.approx(40_000, rel=0.1)
