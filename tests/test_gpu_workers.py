"""Placement. The "GPUs" here are the shim, which runs the CUDA source on the host."""

import os
import signal
import sys
from collections import Counter
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import dask
import pytest
from dask.utils import key_split
from distributed import Client, Nanny, Scheduler, SpecCluster, Worker, get_task_stream

import dmp
from dmp.cli import main
from dmp.engines import devices, gpu
from dmp.graphs import groups
from dmp.graphs.cluster_crew import ClusterCrew
from dmp.kernels import cuda
from dmp.store.writer import Writer
from tests.cuda import shim
from tests.oracle import Oracle
from tests.shim_card import Spy
from tests.support import assert_same_bits, contents, wait_until, walk

needs_shim = pytest.mark.skipif(not shim.AVAILABLE, reason="the shim needs g++ on x86-64 Linux")

SERIES = walk(600)
JOB = {"series": SERIES, "window": 8, "engine": dmp.Exact(tile=40)}
TILES = 120
GPU = {"resources": {"GPU": 1}}


def check(profile, **options):
    Oracle(SERIES, 8, **options).check(profile.distance, profile.index)


def spec(cls, **options):
    return {
        "cls": cls,
        "options": {"nthreads": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", **options},
    }


@contextmanager
def cluster_of(workers):
    scheduler = {"cls": Scheduler, "options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}}
    with (
        SpecCluster(workers, scheduler, silence_logs=60) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def rescale(client, **workers):
    """Add workers to a cluster, or with None remove them."""
    cluster = client.cluster
    cluster.worker_spec = {name: spec for name, spec in (cluster.worker_spec | workers).items() if spec}
    cluster.scale(len(cluster.worker_spec))
    cluster.sync(cluster._correct_state)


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
def processes(tmp_path_factory):
    """A worker as dask-cuda makes one, one with a resource, and a CPU worker that can see the same card."""
    folder = tmp_path_factory.mktemp("modules")
    (folder / "dask_cuda").mkdir()
    (folder / "dask_cuda/__init__.py").touch()
    (folder / "dask_cuda/initialize.py").touch()
    card = {"env": {"CUDA_VISIBLE_DEVICES": "0"}, "preload": ["tests.shim_card"]}
    workers = {
        "dask-cuda": spec(Nanny, **card | {"preload": ["tests.shim_card", "dask_cuda.initialize"]}),
        "resource": spec(Nanny, **card, **GPU),
        "cpu": spec(Nanny, **card),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        with cluster_of(workers) as client:
            yield client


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

    processes.wait_for_workers(3)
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


@pytest.fixture
def no_card(monkeypatch):
    """This process has no CuPy, whatever the machine has."""
    monkeypatch.setitem(sys.modules, "cupy", None)
    gpu._open.cache_clear()
    yield
    gpu._open.cache_clear()


@pytest.fixture
def local(no_card, monkeypatch):
    """This process has two cards, and a spy."""
    spy = Spy().install(monkeypatch.setattr)
    spy.cards = {}
    monkeypatch.setattr(cuda, "device_count", lambda: 2)
    monkeypatch.setattr(cuda.backend, "CupyBackend", lambda card: spy.cards.setdefault(card, shim.Shim()))
    with dask.config.set(num_workers=3):
        yield spy
    spy.held.clear()


@needs_shim
class TestMixedCluster:
    @pytest.mark.parametrize("stored", [False, True])
    @pytest.mark.parametrize("options", [{"neighbors": 2}, {"against": walk(330, seed=1)}])
    def test_gpu_runs_groups_on_gpu_workers_alone(self, mixed, store, stored, options):
        with tasks_of(mixed) as ran:
            profile = dmp.join(**JOB, **options, device="gpu", client=mixed, store=store if stored else None)
        check(profile, **options)
        assert set(ran["join-group"]) == {"dask-cuda", "resource"}
        assert "join-tile" not in ran
        assert tiles_run(mixed) == {"gpu": dmp.plan(**JOB, **options).tiles}
        assert len(ran["join-group"]) < dmp.plan(**JOB, **options).tiles
        for reads in ask(mixed, lambda spy: spy.reads, "dask-cuda", "resource").values():
            assert set(reads.values()) == {1}

    def test_cpu_runs_a_task_a_tile_and_no_card(self, mixed):
        expected = dmp.join(**JOB)  # First, so that the workers find the kernel compiled.
        with tasks_of(mixed) as ran:
            assert_same_bits(dmp.join(**JOB, device="cpu", client=mixed), expected)
        assert len(ran["join-tile"]) == TILES
        assert tiles_run(mixed) == {"cpu": TILES}

    def test_auto_uses_what_each_worker_has(self, mixed, store):
        with tasks_of(mixed) as ran:
            job = dmp.submit(**JOB, sides=True, client=mixed, store=store)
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

    def test_a_cpu_that_never_finishes_its_tile_is_not_waited_for(self, mixed, store):
        ask(mixed, lambda spy: spy.held.add("cpu"))
        check(dmp.submit(**JOB, client=mixed, store=store).result(timeout=60))
        assert tiles_run(mixed) == {"gpu": TILES, "cpu": 1}

    def test_a_half_mode_keeps_to_gpu_workers(self, mixed):
        profile = dmp.join(SERIES, 8, engine=dmp.Exact(precision="mixed", tile=100), client=mixed)
        Oracle(SERIES, 8).check(profile.distance, profile.index, exact=False)
        assert set(tiles_run(mixed)) == {"gpu"}

    def test_cancelling_leaves_nothing_on_the_scheduler(self, mixed):
        ask(mixed, lambda spy: spy.held.update({"cpu", "gpu"}))
        job = dmp.submit(**JOB, client=mixed)
        wait_until(lambda: tiles_run(mixed) == {"gpu": 4, "cpu": 1})
        job.cancel()
        with pytest.raises(CancelledError):
            job.result()
        wait_until(lambda: not mixed.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))

    def test_a_closed_client_is_a_cluster_error(self, mixed):
        ask(mixed, lambda spy: spy.held.add("gpu"))
        with Client(mixed.scheduler.address, set_as_default=False) as second:
            job = dmp.submit(**JOB, device="gpu", client=second)
            wait_until(lambda: tiles_run(mixed))
        with pytest.raises(dmp.ClusterError, match="before the job finished"):
            job.result(timeout=60)

    def test_a_killed_gpu_worker_costs_its_results_and_no_bit(self, mixed, store):
        expected = dmp.join(**JOB, device="gpu", client=mixed)
        # One worker holds up the wave, while the other piles up results and then dies with them.
        ask(mixed, lambda spy: spy.held.add("gpu"), "dask-cuda")
        job = dmp.submit(**JOB, device="gpu", client=mixed, store=store)
        wait_until(lambda: job.progress.fraction > 0.5)
        os.kill(ask(mixed, lambda spy: os.getpid(), "resource")["resource"], signal.SIGKILL)
        wait_until(lambda: job.progress.fraction < 0.5)
        ask(mixed, lambda spy: spy.held.clear(), "dask-cuda")
        assert_same_bits(job.result(timeout=60), expected)

    def test_merges_that_lose_their_sources_are_made_anew(self, mixed, store, monkeypatch):
        expected = dmp.join(**JOB, device="gpu", client=mixed)
        doomed, counts = list(ask(mixed, lambda spy: os.getpid(), "resource").values()), []

        def kill_and_compute(crew, trees, compute=ClusterCrew.compute):
            if doomed:
                os.kill(doomed.pop(), signal.SIGKILL)
            counts.append(len(trees))
            return compute(crew, trees)

        monkeypatch.setattr(ClusterCrew, "compute", kill_and_compute)
        assert_same_bits(dmp.submit(**JOB, device="gpu", client=mixed, store=store).result(60), expected)
        assert len(counts) > 1


@needs_shim
class TestNoCluster:
    def test_gpu_uses_every_card_and_the_bits_do_not_depend_on_how_many(self, local, monkeypatch, store):
        profile = dmp.join(**JOB, device="gpu")
        check(profile)
        assert local.counts == {"gpu": TILES}
        assert [bool(card.launches) for card in local.cards.values()] == [True, True]
        monkeypatch.setattr(cuda, "device_count", lambda: 1)
        assert_same_bits(dmp.join(**JOB, device="gpu", store=store), profile)

    def test_several_dimensions(self, local):
        series = walk(150, 3)
        profile = dmp.join(series, 8, engine=dmp.Exact(tile=40), device="gpu")
        Oracle(series, 8).check(profile.distance, profile.index)

    def test_auto_opens_cards_only_for_a_long_job(self, local, monkeypatch):
        dmp.join(**JOB)
        assert not local.cards
        monkeypatch.setattr(devices, "WORTH_A_GPU", 10**5)
        local.counts.clear()
        local.held.add("cpu")
        check(dmp.join(**JOB))
        assert local.counts == {"gpu": TILES, "cpu": 1}

    def test_auto_leaves_to_the_cpu_what_a_gpu_refuses(self, local, monkeypatch):
        monkeypatch.setattr(devices, "WORTH_A_GPU", 0)
        monkeypatch.setattr(cuda, "refusal", lambda *_: "no room")
        dmp.join(**JOB)
        assert local.counts == {"cpu": TILES}

    @pytest.mark.parametrize(("first", "second"), [("cpu", "gpu"), ("gpu", "cpu")])
    def test_a_store_resumes_on_another_device(self, local, store, monkeypatch, first, second):
        def commit_and_stop(writer, ledger, commit=Writer.commit):
            commit(writer, ledger)
            if ledger.tiles:
                raise InterruptedError(ledger.tiles)

        with monkeypatch.context() as patch:
            patch.setattr(gpu, "MAX_TILES_PER_GPU", 8)
            patch.setattr(Writer, "commit", commit_and_stop)
            with pytest.raises(InterruptedError) as stopped:
                dmp.join(**JOB, device=first, store=store)
        check(dmp.resume(store, device=second))
        assert 0 < local.counts[second] == TILES - stopped.value.args[0]

    def test_the_command_line_resumes_with_a_device(self, local, store, capsys):
        local.held.add("cpu")
        dmp.submit(**JOB, device="cpu", store=store).cancel()
        with pytest.raises(SystemExit, match="0"):
            main(["resume", str(store), "--device", "gpu"])
        assert local.counts["gpu"] == TILES

    def test_a_complete_job_needs_no_gpu(self, local, store, monkeypatch):
        job = JOB | {"engine": dmp.Exact(precision="mixed"), "store": store}
        profile = dmp.join(**job)
        monkeypatch.setattr(gpu, "why_no_gpu", lambda cards: "it was taken out")
        assert_same_bits(dmp.join(**job), profile)
        assert_same_bits(dmp.resume(store), profile)


@needs_shim
class TestWorkersComeAndGo:
    """These workers are in this process, so they share its spy."""

    @pytest.fixture(autouse=True)
    def _impatient(self, monkeypatch):
        monkeypatch.setattr(groups, "PATIENCE_SECONDS", 1.0)

    def test_a_cluster_with_no_workers_is_waited_for(self, local):
        with cluster_of({}) as client:
            job = dmp.submit(**JOB, device="gpu", client=client)
            with pytest.raises(TimeoutError):
                job.result(timeout=1.5)
            rescale(client, gpu=spec(Worker, **GPU))
            check(job.result(timeout=60))
        assert local.counts == {"gpu": TILES}

    def test_auto_takes_in_a_gpu_that_comes_late(self, local):
        local.held.add("cpu")
        with cluster_of({"cpu": spec(Worker)}) as client:
            job = dmp.submit(**JOB, client=client)
            wait_until(lambda: local.counts)
            rescale(client, gpu=spec(Worker, **GPU))
            local.held.clear()
            check(job.result(timeout=60))
        assert local.counts["gpu"]

    @pytest.mark.parametrize("device", ["gpu", "auto"])
    def test_the_last_gpu_leaves(self, local, store, device):
        local.held.update({"gpu", "cpu"})
        with cluster_of({"cpu": spec(Worker), "gpu": spec(Worker, **GPU)}) as client:
            job = dmp.submit(**JOB, device=device, client=client, store=store)
            wait_until(lambda: local.counts["gpu"])
            client.retire_workers(names=["gpu"])
            local.held.discard("cpu")
            if device == "gpu":
                with pytest.raises(dmp.ClusterError, match="no GPU worker now"):
                    job.result(timeout=60)
                assert not local.counts["cpu"]
            else:
                check(job.result(timeout=60))
            local.held.clear()


@pytest.mark.usefixtures("no_card")
class TestRefusals:
    @pytest.mark.parametrize("precision", ["fp16", "mixed", "fp16c"])
    def test_a_half_mode_is_refused_by_name(self, client, store, precision):
        job = JOB | {"engine": dmp.Exact(precision=precision), "store": store}
        with pytest.raises(dmp.InputError, match=f"'{precision}' runs only on a GPU"):
            dmp.plan(**job, device="cpu")
        with pytest.raises(dmp.InputError, match=f"'{precision}' cannot hold raw distances"):
            dmp.join(**job, normalize=False)
        with pytest.raises(dmp.ClusterError, match=f"'{precision}' needs a GPU, and this machine"):
            dmp.join(**job)
        with pytest.raises(dmp.ClusterError, match=f"'{precision}' needs a GPU, and no worker"):
            dmp.join(**job, client=client)
        assert not store.exists()

    def test_no_cupy_is_named_before_a_store_is_overwritten(self, store):
        dmp.join(**JOB, store=store)
        before = contents(store)
        with pytest.raises(dmp.ClusterError, match=r"device='gpu' needs a GPU.*CuPy.*pip install"):
            dmp.join(**JOB, device="gpu", store=store, overwrite=True)
        assert contents(store) == before

    def test_no_driver_is_named(self, monkeypatch):
        def count():
            raise RuntimeError("cudaErrorInsufficientDriver")

        runtime = SimpleNamespace(getDeviceCount=count)
        monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(runtime=runtime)))
        with pytest.raises(dmp.ClusterError, match="no NVIDIA driver"):
            dmp.join(**JOB, device="gpu")

    @pytest.mark.parametrize(("device", "advice"), [("gpu", "needs a GPU"), ("auto", "give device='cpu'")])
    def test_a_card_that_cannot_load_a_kernel_is_named(self, monkeypatch, device, advice):
        selected = []

        def select(number):
            selected.append(number)
            return nullcontext()

        def build():
            if selected[-1] == 1:
                raise Exception("invalid value for --gpu-architecture\nand the rest of the log")

        runtime = SimpleNamespace(getDeviceCount=lambda: 2, memGetInfo=lambda: (2**30, 2**30))
        cupy = SimpleNamespace(
            cuda=SimpleNamespace(runtime=runtime, Device=select, MemoryPool=dict, Stream=dict),
            RawModule=lambda code, options: SimpleNamespace(compile=build),
        )
        monkeypatch.setitem(sys.modules, "cupy", cupy)
        monkeypatch.setattr(devices, "WORTH_A_GPU", 0)
        with pytest.raises(dmp.ClusterError, match=rf"{advice}.* GPU 1 \(invalid value for \S+\); .*7\.5"):
            dmp.join(**JOB, device=device)

    @pytest.mark.parametrize("device", ["gpu", "auto"])
    def test_a_gpu_worker_that_cannot_use_its_card_is_named(self, device):
        with (
            cluster_of({"gpu": spec(Worker, **GPU)}) as client,
            pytest.raises(
                dmp.ClusterError, match=r"GPU worker tcp://127.0.0.1:\d+ cannot use its card.*CuPy"
            ),
        ):
            dmp.join(**JOB, device=device, client=client)

    def test_the_command_line_says_it_in_one_line(self, tmp_path, capsys):
        (tmp_path / "series.txt").write_text("\n".join(map(str, SERIES)))
        with pytest.raises(SystemExit, match="1"):
            main(["join", str(tmp_path / "series.txt"), "-w", "8", "--device", "gpu"])
        assert capsys.readouterr().err.startswith("Error: --device gpu needs a GPU")
