import json
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Barrier
from types import SimpleNamespace

import pytest

import dmp
from dmp.store import lease
from dmp.store.lease import Holder, Lease
from dmp.store.location import folder_at
from dmp.store.names import lease_key
from tests.support import contents, wait_until, walk


@pytest.fixture(params=["path", "url"])
def folder(request, tmp_path):
    return folder_at(tmp_path / "store" if request.param == "path" else f"memory://{tmp_path}")


def writer_with(folder, host, pid, age):
    writer = folder.for_new_writer()
    writer.enter(json.dumps({"host": host, "pid": pid, "heartbeat": time.time() - age}).encode())
    return writer


@pytest.mark.parametrize(
    ("host", "age"),
    [(Holder.here().host, 0), (socket.gethostname(), 0), ("elsewhere", 50)],
    ids=["here", "first release", "elsewhere"],
)
def test_a_live_writer_is_not_disturbed(folder, host, age):
    rival = writer_with(folder, host, os.getpid(), age)
    with pytest.raises(
        dmp.StoreError, match=f"being written by process {os.getpid()} on {host.partition('#')[0]};"
    ):
        dmp.join(walk(50), 8, store=str(folder), overwrite=True)
    rival.put("still", b"mine")


@pytest.mark.parametrize("reaped", [True, False])
def test_a_dead_process_on_this_host_is_taken_over_at_once(folder, reaped):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        if reaped:
            process.wait()
        writer_with(folder, Holder.here().host, process.pid, 0)
        assert dmp.join(walk(50), 8, store=str(folder)).complete


def dead_pid():
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as process:
        return process.pid


@pytest.mark.skipif(sys.platform != "linux", reason="containers are Linux's")
def test_a_writer_in_another_container_of_the_same_name_is_not_judged_by_its_process_id(store):
    contained = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if not shutil.which("unshare") or subprocess.run([*contained, "true"], capture_output=True).returncode:
        pytest.skip("namespaces are not permitted")
    with dmp.Stream(8, store=store) as stream:
        script = "import dmp, sys; dmp.Stream(8, store=sys.argv[1])"
        rival = subprocess.run(
            [*contained, sys.executable, "-c", script, store], capture_output=True, text=True
        )
        assert f"being written by process {os.getpid()} on {socket.gethostname()};" in rival.stderr
        # The first release judges by process id any lease that has its host's bare name.
        (path,) = store.glob("dmp_work/writers/*/lease")
        assert json.loads(path.read_text())["host"] != socket.gethostname()
        assert stream.append(walk(20)).points == 20


@pytest.mark.skipif(sys.platform != "linux", reason="containers are Linux's")
@pytest.mark.parametrize("is_renewed", [False, True])
def test_a_lease_of_the_first_release_whose_process_is_not_seen_is_judged_by_its_next_heartbeat(
    folder, monkeypatch, is_renewed
):
    clock, pid = SimpleNamespace(now=time.time()), dead_pid()
    rival = writer_with(folder, socket.gethostname(), pid, 0)

    def sleep(seconds):
        clock.now += seconds
        if is_renewed and clock.now > Holder.read(folder, rival.writer).heartbeat + 10:
            rival.put(lease_key(rival.writer), Holder(socket.gethostname(), pid, clock.now).encode())

    clock.time, clock.monotonic, clock.sleep = (lambda: clock.now), (lambda: clock.now - 1), sleep
    monkeypatch.setattr(lease, "time", clock)
    with pytest.raises(dmp.StoreError, match="being written") if is_renewed else nullcontext():
        Lease(folder).release()
    assert rival.holds_lease() == is_renewed


def test_a_silent_writer_is_taken_over_and_can_change_nothing_after(folder):
    silent = writer_with(folder, "elsewhere", 1, 61)
    successor = Lease(folder)
    successor.folder.put("chunk", b"new")
    for late in (lambda: silent.put("chunk", b"old"), lambda: silent.delete("chunk")):
        with pytest.raises(dmp.StoreError, match="taken over"):
            late()
    silent.leave()
    assert (folder.get("chunk"), successor.folder.holds_lease()) == (b"new", True)
    successor.release()


def test_a_job_that_loses_its_lease_stops_and_leaves_the_new_job_alone(store, gate, monkeypatch):
    job = dmp.submit(walk(600), 8, store=store, engine=dmp.Exact(tile=40))
    wait_until(lambda: job.snapshot().index.max() >= 0)
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", -1)
    successor = Lease(folder_at(store))
    before = contents(store)
    gate.set()
    with pytest.raises(dmp.StoreError, match="taken over"):
        job.result()
    assert contents(store) == before
    successor.release()


def test_a_lease_that_could_not_be_deleted_holds_nobody_up(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *_, **__: None)  # As when a file in it is open, on Windows.
        Lease(folder_at(store)).release()
    assert list(store.rglob("lease"))
    Lease(folder_at(store)).release()
    assert not contents(store)


def test_the_heartbeat_renews_the_lease_until_it_is_released(folder, monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.01)
    held = Lease(folder)
    first = Holder.read(folder, held.folder.writer)
    wait_until(lambda: Holder.read(folder, held.folder.writer).heartbeat > first.heartbeat)
    held.release()
    assert folder.get(lease_key(held.folder.writer)) is None


def test_a_writer_that_is_evicted_as_it_enters_tries_again(store, monkeypatch):
    evicted = []

    def late_eviction(folder, look=lease._evict_dead_writers):
        if not evicted:
            evicted.append(folder.writer)
            folder.leave()
        return look(folder)

    monkeypatch.setattr(lease, "_evict_dead_writers", late_eviction)
    held = Lease(folder_at(store))
    assert held.folder.holds_lease()
    assert held.folder.writer not in evicted
    held.release()


def test_of_writers_that_race_no_two_win(store):
    start = Barrier(4)

    def race(_):
        start.wait()
        try:
            return Lease(folder_at(store))
        except dmp.StoreError:
            return None

    with ThreadPoolExecutor(4) as pool:
        for _ in range(5):
            winners = [held for held in pool.map(race, range(4)) if held]
            assert len(winners) <= 1
            for held in winners:
                held.folder.put("chunk", b"mine")
                held.release()
