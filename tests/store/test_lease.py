import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

import dmp
from dmp.store import lease
from dmp.store.folder import lease_key
from dmp.store.lease import Holder, Lease
from dmp.store.location import folder_at
from tests.support import contents, wait_until, walk


@pytest.fixture(params=["path", "url"])
def folder(request, tmp_path):
    return folder_at(tmp_path / "store" if request.param == "path" else f"memory://{tmp_path}")


def writer_with(folder, host, pid, age):
    writer = folder.for_new_writer()
    writer.enter(json.dumps({"host": host, "pid": pid, "heartbeat": time.time() - age}).encode())
    return writer


@pytest.mark.parametrize(("host", "age"), [(socket.gethostname(), 0), ("elsewhere", 50)])
def test_a_live_writer_is_not_disturbed(folder, host, age):
    rival = writer_with(folder, host, os.getpid(), age)
    with pytest.raises(dmp.StoreError, match=f"being written by process {os.getpid()} on {host}"):
        dmp.join(walk(50), 8, store=str(folder), overwrite=True)
    rival.put("still", b"mine")


@pytest.mark.parametrize("reaped", [True, False])
def test_a_dead_process_on_this_host_is_taken_over_at_once(folder, reaped):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        if reaped:
            process.wait()
        writer_with(folder, socket.gethostname(), process.pid, 0)
        assert dmp.join(walk(50), 8, store=str(folder)).complete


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


def test_the_heartbeat_renews_the_lease_until_it_is_released(folder, monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.01)
    held = Lease(folder)
    first = Holder.read(folder, held.folder.writer)
    wait_until(lambda: Holder.read(folder, held.folder.writer).heartbeat > first.heartbeat)
    held.release()
    assert folder.get(lease_key(held.folder.writer)) is None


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
