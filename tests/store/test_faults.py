"""Whatever happens to the disk, a job ends in the undisturbed result or in a clear error."""

import errno
import os
import shutil
from itertools import count
from pathlib import Path
from threading import Lock

import dask
import numpy as np
import pytest

import dmp
from dmp.store import lease
from dmp.store.local import LocalFolder
from tests.support import assert_same_bits, contents, wait_until, walk

JOB = {"series": walk(139), "window": 12, "engine": dmp.Exact(tile=32)}
LONG_JOB = {"series": walk(600), "window": 8, "engine": dmp.Exact(tile=40)}


@pytest.fixture
def quick(monkeypatch):
    """Waves of four tiles, and no waiting for the disk."""
    monkeypatch.setattr("dmp.engines.exact.engine.tiles_per_thread", lambda join: 2)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    with dask.config.set(num_workers=2):
        yield


def die_after(patch, changes):
    """As after a kill, nothing more reaches the store once it has had so many changes: not even cleaning."""
    seen, lock = count(), Lock()

    def mortal(change):
        def call(*args):
            with lock:
                if next(seen) >= changes:
                    raise OSError(errno.EIO, "killed")
                change(*args)

        return call

    patch.setattr(LocalFolder, "_put", mortal(LocalFolder._put))
    patch.setattr(LocalFolder, "_delete", mortal(LocalFolder._delete))
    patch.setattr(LocalFolder, "_discard", mortal(LocalFolder._discard))
    patch.setattr(LocalFolder, "leave", lambda folder: None)
    return seen


@pytest.mark.usefixtures("quick")
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_kill_between_any_two_writes_is_survived(tmp_path, monkeypatch, overwrite):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", -1)
    expected = dmp.join(**JOB)
    old = dmp.join(walk(139, seed=1), 12, sides=True, store=tmp_path / "old", engine=JOB["engine"])
    for changes in count():
        store = tmp_path / str(changes)
        if overwrite:
            shutil.copytree(tmp_path / "old", store)
        with monkeypatch.context() as patch:
            seen = die_after(patch, changes)
            job = None
            try:
                job = dmp.join(**JOB, store=store, overwrite=overwrite)
            except dmp.StoreError as error:
                assert "killed" in str(error)  # noqa: PT017
        if overwrite and dmp.open(store, partial=True).parameters["sides"]:
            assert_same_bits(dmp.open(store), old)
            continue
        if (store / "zarr.json").exists():
            assert (dmp.open(store, partial=True).distance >= expected.distance).all()
        finished = dmp.join(**JOB, store=store)
        assert finished.distance.tobytes() == expected.distance.tobytes()
        assert finished.index.tobytes() == expected.index.tobytes()
        assert {path.name for path in store.iterdir()} == {"zarr.json", "series", "distance", "index"}
        if job and next(seen) <= changes:
            break
    assert changes > 30


@pytest.mark.usefixtures("quick")
def test_resume_says_so_if_the_series_was_never_stored(store, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", -1)
    with monkeypatch.context() as patch:
        die_after(patch, 5)
        with pytest.raises(dmp.StoreError, match="killed"):
            dmp.join(**JOB, store=store)
    with pytest.raises(dmp.StoreError, match="start the join again"):
        dmp.resume(store)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


DAMAGE = [
    flip_a_bit,
    Path.unlink,
    lambda path: os.truncate(path, 50),
    lambda path: path.write_bytes(bytes(4)),
]


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["distance", "index", "series"])
def test_a_damaged_chunk_is_never_read_as_data(store, name, damage):
    dmp.join(**JOB, store=store)
    damage(store / name / "c/0")
    for read in (lambda profile: profile.subspace(0, 0), lambda profile: profile.to_xarray().load()):
        with pytest.raises(dmp.StoreError, match=f"{name}/c/0 .* is (damaged|missing)"):
            read(dmp.open(store))


@pytest.mark.parametrize(
    ("pattern", "damage", "cure"),
    [
        ("dmp_work/ledger", flip_a_bit, "start the join again"),
        ("series/c/0", flip_a_bit, "restore its series"),
        *(("dmp_work/chunks/9-*", how, None) for how in DAMAGE),
    ],
)
def test_a_resume_mends_damaged_working_state_or_says_what_will(store, gate, pattern, damage, cure):
    job = dmp.submit(**LONG_JOB, store=store)
    wait_until(lambda: job.snapshot().index.max() >= 0)
    job.cancel()
    gate.set()
    damage(*store.glob(pattern))
    if cure:
        with pytest.raises(dmp.StoreError, match=f"is damaged; {cure}"):
            dmp.resume(store)
    assert_same_bits(dmp.join(**LONG_JOB, store=store) if cure else dmp.resume(store), dmp.join(**LONG_JOB))


def refuse(number):
    def call(*args, **kwargs):
        raise OSError(number, os.strerror(number))

    return call


def test_a_disk_without_room_is_refused_before_any_write(store, monkeypatch):
    dmp.join(**JOB, store=store)
    before, usage = contents(store), shutil.disk_usage(store)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=1000))
    with pytest.raises(dmp.StoreError, match=r"needs .* MB more"):
        dmp.join(walk(10_000), 12, store=store, overwrite=True)
    assert contents(store) == before


def test_a_disk_that_fills_stops_the_job_and_room_lets_it_resume(store, gate, monkeypatch):
    job = dmp.submit(**LONG_JOB, store=store)
    wait_until(lambda: job.snapshot().index.max() >= 0)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", refuse(errno.ENOSPC))
        gate.set()
        with pytest.raises(dmp.StoreError, match="no space left"):
            job.result()
    assert_same_bits(dmp.resume(store), dmp.join(**LONG_JOB))


def test_a_read_only_disk_is_named_and_can_still_be_read(store, monkeypatch):
    expected = dmp.join(**JOB, store=store).distance
    before = contents(store)
    # Permissions would not stop root.
    monkeypatch.setattr(os, "mkdir", refuse(errno.EROFS))
    assert np.array_equal(dmp.join(**JOB, store=store).distance, expected)
    with pytest.raises(dmp.StoreError, match=r"Cannot write to the store .*: read-only file system"):
        dmp.join(walk(50), 8, store=store, overwrite=True)
    assert contents(store) == before


def test_a_series_that_changes_while_it_is_staged_is_refused(store):
    import dask.array

    noise = dask.array.zeros(100).map_blocks(lambda block: np.random.default_rng().random(len(block)))
    with pytest.raises(dmp.InputError, match="changed while"):
        dmp.join(noise, 8, store=store)


@pytest.mark.parametrize("method", ["ls", "pipe_file"])
def test_a_remote_file_systems_own_error_is_a_store_error(tmp_path, monkeypatch, method):
    def refuse(*args, **kwargs):
        raise RuntimeError("Unable to locate credentials")

    monkeypatch.setattr(f"fsspec.implementations.memory.MemoryFileSystem.{method}", refuse)
    with pytest.raises(dmp.StoreError, match=r"the store memory://.*: Unable to locate credentials\.$"):
        dmp.join(**JOB, store=f"memory://{tmp_path.name}")
