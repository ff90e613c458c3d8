"""GPU workers in processes of their own, beside a CPU worker."""

import os
import signal
from collections import Counter
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial

import pytest
from dask.utils import key_split
from distributed import Client, Nanny, Worker, get_task_stream

import dmp
from dmp.api import question
from dmp.cli import main
from dmp.engines.exact import groups
from tests.gpu_workers.support import GPU, JOB, SERIES, TILES, check, cluster_of, needs_shim, spec
from tests.oracle import Oracle
from tests.shim_card import Spy
from tests.support import assert_same_bits, wait_until, walk

pytestmark = needs_shim


def names(client):
    return {
        address: worker["name"] for address, worker in client.scheduler_info(n_workers=-1)["workers"].items()
    }


@contextmanager
def tasks_of(client):
    """Gives the names of the workers that ran each kind of task."""
    ran = {}
    with get_task_stream(client) as stream:
        yield ran
    known = names(client)
    for task in stream.data:
        ran.setdefault(key_split(task["key"]), []).append(known.get(task["worker"]))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A worker as dask-cuda makes one, one with a resource, and a CPU worker that can see the same card."""
    folder = tmp_path_factory.mktemp("modules")
    (folder / "dask_cuda").mkdir()
    (folder / "dask_cuda/__init__.py").touch()
    (folder / "dask_cuda/initialize.py").touch()
    workers = {
        "dask-cuda": spec(Nanny, preload=["tests.shim_card", "dask_cuda.initialize"]),
        "resource": spec(Nanny, preload=["tests.shim_card"], **GPU),
        "cpu": spec(Worker),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("CUDA_VISIBLE_DEVICES", "0")
        with cluster_of(workers) as client:
            yield client


@pytest.fixture
def processes(cluster):
    """The cluster, once a worker that an earlier test killed is back."""
    cluster.wait_for_workers(3, timeout=60)
    return cluster


@pytest.fixture
def mixed(processes):
    """The processes, each with a fresh spy."""

    def spy_on(dask_worker):
        dask_worker.patch = pytest.MonkeyPatch()
        dask_worker.spy = Spy().install(dask_worker.patch.setattr)

    def leave(dask_worker):
        if hasattr(dask_worker, "spy"):
            dask_worker.spy.held.clear()
            dask_worker.patch.undo()

    processes.run(spy_on)
    yield processes
    processes.run(leave)


def ask(client, question, *who):
    """Put a question to the spies of the named workers, or of all."""
    known = {address: name for address, name in names(client).items() if name in who or not who}
    answers = client.run(lambda dask_worker: question(dask_worker.spy), workers=list(known))
    return {known[address]: answer for address, answer in answers.items()}


def tiles_run(client):
    return sum(ask(client, lambda spy: spy.counts).values(), Counter())


@pytest.mark.parametrize(
    ("stored", "options"), [(True, {"neighbors": 2}), (False, {"against": walk(170, seed=1)})]
)
def test_gpu_runs_groups_on_gpu_workers_alone(mixed, store, stored, options):
    with tasks_of(mixed) as ran:
        profile = dmp.join(**JOB, **options, device="gpu", client=mixed, store=store if stored else None)
    check(profile, **options)
    assert set(ran["join-group"]) == {"dask-cuda", "resource"}
    assert "join-tile" not in ran
    assert tiles_run(mixed) == {"gpu": dmp.plan(**JOB, **options).tiles}
    assert len(ran["join-group"]) < dmp.plan(**JOB, **options).tiles
    for reads in ask(mixed, lambda spy: spy.reads, "dask-cuda", "resource").values():
        assert set(reads.values()) == {1}


def test_cpu_runs_a_task_a_tile_and_no_card(mixed):
    with tasks_of(mixed) as ran:
        profile = dmp.join(**JOB, device="cpu", client=mixed)
    assert len(ran["join-tile"]) == TILES
    assert tiles_run(mixed) == {"cpu": TILES}
    assert_same_bits(profile, dmp.join(**JOB))


def test_auto_uses_what_each_worker_has(mixed, store):
    ask(mixed, lambda spy: spy.held.add("gpu"))  # Or they may be done while the CPU still compiles.
    with tasks_of(mixed) as ran:
        job = dmp.submit(**JOB, sides=True, client=mixed, store=store)
        wait_until(lambda: job.progress.done)
        ask(mixed, lambda spy: spy.held.clear())
        profile = job.result()
    check(profile)
    Oracle(SERIES, 8).check(profile.left_distance, profile.left_index, side="left")
    assert set(ran["join-group"]) == {"dask-cuda", "resource"}
    assert set(ran["join-tile"]) == {"cpu"}
    assert ask(mixed, lambda spy: set(spy.counts)) == {
        "dask-cuda": {"gpu"},
        "resource": {"gpu"},
        "cpu": {"cpu"},
    }


def test_a_cpu_that_never_finishes_its_tile_is_not_waited_for(mixed, store):
    ask(mixed, lambda spy: spy.held.add("cpu"))
    check(dmp.submit(**JOB, client=mixed, store=store).result(timeout=60))
    assert tiles_run(mixed) == {"gpu": TILES, "cpu": 1}


def test_a_half_mode_keeps_to_gpu_workers(mixed):
    profile = dmp.join(SERIES, 8, engine=dmp.Exact(precision="mixed", tile=100), client=mixed)
    Oracle(SERIES, 8).check(profile.distance, profile.index, exact=False)
    assert set(tiles_run(mixed)) == {"gpu"}


def test_cancelling_leaves_nothing_on_the_scheduler(mixed):
    ask(mixed, lambda spy: spy.held.update({"cpu", "gpu"}))
    job = dmp.submit(**JOB, client=mixed)
    wait_until(lambda: set(tiles_run(mixed)) == {"gpu", "cpu"})
    job.cancel()
    with pytest.raises(CancelledError):
        job.result()
    wait_until(lambda: not mixed.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))


def test_jobs_share_the_cards_and_one_is_cancelled_alone(mixed):
    ask(mixed, lambda spy: spy.held.add("gpu"))
    cancelled, kept = (dmp.submit(**JOB, device="gpu", client=mixed) for _ in range(2))
    executing = partial(mixed.run, lambda dask_worker: len(dask_worker.state.long_running))
    wait_until(lambda: sorted(executing().values()) == [0, 4, 4])
    cancelled.cancel()
    ask(mixed, lambda spy: spy.held.clear())
    check(kept.result(timeout=60))


def test_a_closed_client_is_a_cluster_error(mixed):
    ask(mixed, lambda spy: spy.held.add("gpu"))
    with Client(mixed.scheduler.address, set_as_default=False) as second:
        job = dmp.submit(**JOB, device="gpu", client=second)
        wait_until(lambda: tiles_run(mixed))
    with pytest.raises(dmp.ClusterError, match="before the job finished"):
        job.result(timeout=60)


def test_a_killed_gpu_worker_costs_its_results_and_no_bit(mixed, store, monkeypatch):
    monkeypatch.setattr(groups, "MAX_TILES_PER_GPU", 16)  # The first groups are then small.
    expected = dmp.join(**JOB, device="gpu", client=mixed)
    # One worker holds up the wave, while the other piles up results and then dies with them.
    ask(mixed, lambda spy: spy.held.add("gpu"), "dask-cuda")
    job = dmp.submit(**JOB, device="gpu", client=mixed, store=store)
    wait_until(lambda: job.progress.fraction > 0.5)
    os.kill(ask(mixed, lambda spy: os.getpid(), "resource")["resource"], signal.SIGKILL)
    wait_until(lambda: job.progress.fraction < 0.5)
    ask(mixed, lambda spy: spy.held.clear(), "dask-cuda")
    assert_same_bits(job.result(timeout=60), expected)


def test_a_search_for_motifs_keeps_its_tiles_on_the_gpu_workers(processes, monkeypatch):
    monkeypatch.setattr(question, "LEAST_ITERATIONS_SAVED", 0)
    series = walk(1500)
    series[1200:1300] = series[100:200]
    with tasks_of(processes) as ran:
        (found,) = dmp.motifs(series, 100, 1, device="gpu", client=processes)
    assert (found.row, found.neighbor, found.distance) == (100, 1200, 0)
    assert set(ran["prune-tile"]) <= {"dask-cuda", "resource"}


def test_the_doctor_reports_each_gpu_worker(processes, capsys):
    with pytest.raises(SystemExit) as ended:
        main(["doctor", "--scheduler", processes.scheduler.address])
    report = capsys.readouterr().out
    assert ended.value.code == 0, report
    assert "Workers: 3, with 3 threads" in report
    assert report.count("GPU 0, fp64, screened in fp32: right") == 2
