"""Starting, watching, stopping and resuming jobs on this machine's threads."""

import inspect
import json
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import CancelledError
from importlib.metadata import version

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr

import dmp
from dmp.engines.destinations import staging
from dmp.kernels import cpu
from dmp.store import reader
from dmp.store.location import folder_at
from dmp.store.work import read_ledger
from tests.oracle import Oracle
from tests.support import assert_same_bits, wait_until, walk

# 120 tiles, in waves of 32 on two threads.
JOB = {"series": walk(600), "window": 8, "engine": dmp.Exact(tile=40)}


@pytest.fixture(params=["memory", "store"])
def anywhere(request, store):
    return store if request.param == "store" else None


def test_the_public_functions_share_one_signature():
    parameters = [inspect.signature(function).parameters for function in (dmp.join, dmp.submit, dmp.plan)]
    assert parameters[0] == parameters[1] == parameters[2]
    assert parameters[0]["neighbors"].kind is inspect.Parameter.KEYWORD_ONLY
    with pytest.raises(TypeError, match="neighbours"):
        dmp.join(walk(50), 8, neighbours=2)


def test_the_version_is_the_distributions():
    assert dmp.__version__ == version("dask-matrix-profile")


def test_a_small_join_imports_no_heavy_library():
    script = "import sys, dmp; dmp.join([x * x % 17 for x in range(99)], 8).motifs(1); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"zarr", "xarray", "pandas", "distributed"} & set(loaded.split())


@pytest.mark.parametrize("threads", [1, 5])
def test_threads_do_not_change_the_bits(anywhere, threads):
    job = JOB | {"series": np.round(JOB["series"] * 2), "window": 16}
    with dask.config.set(num_workers=threads):
        profile = dmp.join(**job, store=anywhere)
    assert_same_bits(profile, dmp.join(**job))


def test_a_job_can_be_watched_while_it_runs(anywhere, gate):
    series = JOB["series"].copy()
    job = dmp.submit(**JOB | {"series": series}, sides=True, store=anywhere)
    series[:] = 0
    wait_until(lambda: job.snapshot().index.max() >= 0)
    snapshot, progress, oracle = job.snapshot(), job.progress, Oracle(JOB["series"], 8)
    reached = np.flatnonzero(snapshot.index >= 0)
    assert (job.done(), snapshot.complete) == (False, False)
    assert 0 < progress.done < progress.total == dmp.plan(**JOB).pairs
    assert progress.seconds_left == pytest.approx((progress.total - progress.done) / progress.rate)
    oracle.check(snapshot.distance, snapshot.index, rows=reached, exact=False)
    with pytest.raises(TimeoutError):
        job.result(timeout=0)
    gate.set()
    profile = job.result()
    oracle.check(profile.distance, profile.index)
    oracle.check(snapshot.distance, snapshot.index, rows=reached, exact=False)
    assert (snapshot.distance > profile.distance).any()
    assert (job.progress.fraction, job.progress.seconds_left, job.snapshot().complete) == (1, 0, True)


def test_a_running_store_opens_only_as_partial_and_has_one_writer(store, gate):
    job = dmp.submit(**JOB, store=store)
    with pytest.raises(dmp.StoreError, match="partial=True"):
        dmp.open(store)
    with pytest.raises(dmp.StoreError, match="being written"):
        dmp.resume(store)
    early = dmp.open(store, partial=True)
    assert xr.open_zarr(store, consolidated=False).distance.shape == (593,)
    gate.set()
    assert_same_bits(job.result(), early)


def test_a_partial_read_follows_the_writer_when_its_chunks_are_replaced(store, gate, monkeypatch):
    job, read_chunk = dmp.submit(**JOB, store=store), reader.read_chunk
    wait_until(lambda: job.snapshot().index.max() >= 0)

    def overtaken(*args):
        gate.set()
        job.result()
        return read_chunk(*args)

    monkeypatch.setattr(reader, "read_chunk", overtaken)
    assert np.array_equal(dmp.open(store, partial=True).index, job.result(timeout=0).index)


def test_a_cancelled_job_resumes_with_the_recorded_tiles_and_skips_what_is_done(
    store, gate, capsys, monkeypatch
):
    job = dmp.submit(**JOB, store=store)
    wait_until(lambda: job.snapshot().index.max() >= 0)
    job.cancel()
    with pytest.raises(CancelledError):
        job.result()
    gate.set()
    expected, tiles, join_tile = dmp.join(**JOB), [], cpu.join_tile
    monkeypatch.setattr(cpu, "join_tile", lambda *args: tiles.append(args) or join_tile(*args))
    assert_same_bits(dmp.join(JOB["series"], 8, store=store, progress=True), expected)
    assert len(tiles) == 120 - 32
    shown = capsys.readouterr()
    assert (shown.out, "Skipping" in shown.err, "pairs/s" in shown.err) == ("", True, True)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_process_leaves_a_store_that_resumes_to_the_same_bits(store, how):
    script = f"""
        import signal, time, dask, dmp, numpy as np
        from dmp.kernels import cpu

        signal.signal(signal.SIGINT, signal.default_int_handler)
        join_tile = cpu.join_tile
        cpu.join_tile = lambda *args: time.sleep(0.05) or join_tile(*args)
        dask.config.set(num_workers=2)
        series = np.random.default_rng(0).normal(size=600).cumsum()
        dmp.join(series, 8, engine=dmp.Exact(tile=40), store={str(store)!r})
    """
    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(script)], stderr=subprocess.PIPE) as process:
        wait_until(lambda: getattr(read_ledger(folder_at(store)), "tiles", 0) or process.poll() is not None)
        process.send_signal(how)
        process.communicate()
    assert process.returncode == -how
    assert json.loads((store / "zarr.json").read_text())["attributes"]["dmp"]["state"] == "running"
    assert (store / "dmp_work/writers").exists() == (how == signal.SIGKILL)
    assert_same_bits(dmp.resume(store), dmp.join(**JOB))


def test_a_large_file_is_staged_in_tasks_after_submit_returns(store, tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "CLIENT_BYTES", 0)
    np.save(tmp_path / "series.npy", JOB["series"])
    assert_same_bits(dmp.join(**JOB | {"series": tmp_path / "series.npy"}, store=store), dmp.join(**JOB))
    job = dmp.submit(tmp_path / "series.npy", 9, store=store)
    for outcome in (job.result, job.snapshot):
        with pytest.raises(dmp.StoreError, match="another job"):
            outcome()


def test_a_plan_for_a_billion_points_is_quick_and_touches_nothing(store):
    series = da.zeros(10**9, chunks=10**8).map_blocks(lambda block: 1 / 0, meta=np.empty(0))
    started = time.process_time()
    plan = dmp.plan(series, 256, store=store)
    assert time.process_time() - started < 1
    assert (plan.rows, plan.tile, plan.tiles) == (10**9 - 255, 2**17, 7630 * 7631 // 2)
    assert plan.pairs == (plan.rows - 64) * (plan.rows - 65) // 2
    assert max(plan.client_bytes, plan.task_bytes) < 2**28 < 24e9 < plan.store_bytes
    assert "29,112,265" in str(plan)
    assert not store.exists()
    assert dmp.plan(series, 256, history=1000).tiles == 2 * 7630 - 1


def test_a_job_too_large_for_memory_needs_a_store():
    series = np.broadcast_to(0.0, 10**13)
    assert "needs a store" in str(dmp.plan(series, 256))
    with pytest.raises(dmp.InputError, match=r"240\.0 TB of memory.*store"):
        dmp.join(series, 256)


def test_a_tile_too_large_for_this_machine_is_refused(store):
    with pytest.raises(dmp.InputError, match=r"One tile needs .* TB"):
        dmp.join(np.broadcast_to(0.0, 10**11), 256, engine=dmp.Exact(tile=10**11), store=store)
    assert not store.exists()


@pytest.mark.parametrize(("dimensions", "neighbors"), [(1, 128), (16, 1), (256, 1), (64, 16)])
def test_tiles_shrink_to_keep_a_task_small(dimensions, neighbors):
    plan = dmp.plan(np.broadcast_to(0.0, (10**7, dimensions)), 32, neighbors=neighbors)
    assert 2**26 < plan.task_bytes < plan.thread_bytes < 2**30
    assert 2**30 < plan.gpu_host_bytes < 10 * 2**30  # Three waves of 2 to 3 GiB, and blocks.


def test_a_store_stays_within_its_plan(store, gate):
    job = dmp.submit(**JOB, store=store)
    wait_until(lambda: job.snapshot().index.max() >= 0)
    job.cancel()
    size = sum(path.stat().st_size for path in store.rglob("*") if path.is_file())
    assert size <= dmp.plan(**JOB, store=store).store_bytes < 3 * size
