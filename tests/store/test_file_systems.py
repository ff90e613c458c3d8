"""Stores on sites' file systems, each simulated by the refusals that set it apart."""

import errno
import os
import stat
import subprocess
from collections import Counter
from pathlib import Path
from threading import Lock

import fsspec
import pytest
from fsspec.registry import _registry

import dmp
from dmp.store import lease, local
from dmp.store.lease import Lease
from dmp.store.location import folder_at
from tests.oracle import Oracle
from tests.support import contents, walk

SERIES, WINDOW, ENGINE = walk(200), 8, dmp.Exact(tile=40)
ARRAYS = {"zarr.json", "series", "distance", "index"}


@pytest.fixture(autouse=True)
def _short_waves(monkeypatch):
    monkeypatch.setattr("dmp.engines.exact.engine.tiles_per_thread", lambda join: 2)


def assert_right(store, series, window=WINDOW):
    profile = dmp.open(store)
    Oracle(series, window).check(profile.distance, profile.index)


def live_a_whole_life(store, path):
    """Join, overwrite, repair and extend. `path` is where the store's files are."""
    dmp.join(walk(100, 2, seed=1), 9, store=store, engine=ENGINE, sides=True)
    dmp.join(SERIES[:150], WINDOW, store=store, engine=ENGINE, overwrite=True)
    assert {inside.name for inside in path.iterdir()} == ARRAYS
    os.truncate(path / "index/c/1", 9)
    dmp.resume(store)
    with dmp.Stream(WINDOW, store=store, engine=ENGINE) as stream:
        stream.append(SERIES[150:])
    assert_right(store, SERIES)
    assert dmp.open(store).to_xarray().series.to_numpy().tolist() == SERIES.tolist()


def error(number):
    return OSError(number, os.strerror(number))


@pytest.mark.parametrize("number", [errno.EINVAL, errno.ENOTSUP, errno.EIO])
def test_a_folder_that_has_no_fsync_is_no_fault_but_one_that_fails_is(store, monkeypatch, number):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise error(number)

    monkeypatch.setattr(os, "fsync", fsync)
    if number == errno.EIO:
        with pytest.raises(dmp.StoreError, match="input/output error"):
            dmp.join(SERIES, WINDOW, store=store)
    else:
        live_a_whole_life(store, store)


def watch_renames(monkeypatch, before):
    """`before` is called with the paths of each rename, and may raise."""
    for name in ("rename", "replace"):
        rename = getattr(os, name)
        monkeypatch.setattr(
            os, name, lambda *paths, rename=rename: before(*map(Path, paths)) or rename(*paths)
        )


def test_no_chunk_is_renamed_across_folders(store, monkeypatch):
    """Lustre can lock the whole file system for such a rename."""
    across = []
    watch_renames(
        monkeypatch, lambda *paths: (paths[0].parent != paths[1].parent and across.extend(paths)) or None
    )
    dmp.join(SERIES[:150], WINDOW, store=store, engine=ENGINE)
    with dmp.Stream(WINDOW, store=store, engine=ENGINE) as stream:
        for point in SERIES[150:190]:
            stream.append(point)
    moved = {path.relative_to(store).as_posix() for path in across if "writers" not in path.parts}
    assert moved == {"zarr.json", "dmp_work/zarr.json", "dmp_work/ledger", "dmp_work/chunks"}
    assert_right(store, SERIES[:190])


@pytest.mark.parametrize("ending", ["takeover", "leaving"])
@pytest.mark.parametrize("stalled_in", ["fsync", "replace"])
@pytest.mark.parametrize("key", ["index/c/0", "zarr.json"])
def test_a_write_that_stalls_at_any_step_cannot_land_late(store, monkeypatch, key, stalled_in, ending):
    stalled, step = Lease(folder_at(store)), getattr(os, stalled_in)
    stalled.folder.put(key, b"first")

    def stall(*arguments):
        monkeypatch.setattr(os, stalled_in, step)
        if ending == "leaving":  # As when a job is cancelled while its tasks run.
            stalled.folder.leave()
        monkeypatch.setattr(lease, "EXPIRY_SECONDS", -1)
        successor = Lease(folder_at(store))
        successor.folder.put(key, b"new")
        successor.release()
        step(*arguments)

    monkeypatch.setattr(os, stalled_in, stall)
    with pytest.raises(dmp.StoreError, match="taken over"):
        stalled.folder.put(key, b"late")
    stalled.release()
    assert {path: content for path, content in contents(store).items() if content} == {store / key: b"new"}


def test_a_draft_that_is_begun_only_after_a_takeover_cannot_land(store, monkeypatch):
    stalled, make_directory = Lease(folder_at(store)), local._make_directory

    def stall(path):
        monkeypatch.setattr(local, "_make_directory", make_directory)
        monkeypatch.setattr(lease, "EXPIRY_SECONDS", -1)
        Lease(folder_at(store)).release()
        make_directory(path)

    monkeypatch.setattr(local, "_make_directory", stall)
    with pytest.raises(dmp.StoreError, match="taken over"):
        stalled.folder.put("index/c/0", b"late")
    stalled.release()
    assert not any(contents(store).values())


def test_a_writer_that_was_replaced_discards_nothing(store, monkeypatch):
    stalled = Lease(folder_at(store))
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", -1)
    successor = Lease(folder_at(store))
    successor.folder.put("dmp_work/chunks/new", b"new")
    with pytest.raises(dmp.StoreError, match="taken over"):
        stalled.folder.discard(["dmp_work/chunks/new"])
    assert successor.folder.get("dmp_work/chunks/new") == b"new"
    stalled.release()
    successor.release()


@pytest.mark.parametrize("number", [errno.EACCES, errno.EBUSY])
def test_changes_outwait_readers_where_an_open_file_cannot_be_replaced(store, monkeypatch, number):
    """As on Windows and SMB. Here each file is in use for every other try."""
    tries, lock, unlink, read_bytes = Counter(), Lock(), Path.unlink, Path.read_bytes

    def in_use(*paths):
        with lock:
            tries[paths[0]] += 1
            if paths[0].is_relative_to(store) and tries[paths[0]] % 2:
                raise error(number)

    watch_renames(monkeypatch, in_use)
    monkeypatch.setattr(Path, "unlink", lambda path, **how: in_use(path) or unlink(path, **how))
    monkeypatch.setattr(Path, "read_bytes", lambda path: in_use(path) or read_bytes(path))
    live_a_whole_life(store, store)


def test_a_file_that_stays_open_stops_the_job_and_closing_it_lets_that_resume(store, monkeypatch):
    def in_use(_, target):
        if target == store / "index/c/2":
            raise error(errno.EACCES)

    with monkeypatch.context() as patch:
        patch.setattr(local, "CHANGE_SECONDS", 0.01)
        watch_renames(patch, in_use)
        with pytest.raises(dmp.StoreError, match="permission denied; if another program has"):
            dmp.join(SERIES, WINDOW, store=store, engine=ENGINE)
    assert not list(store.rglob(".*"))
    dmp.resume(store)
    assert_right(store, SERIES)


class Server(fsspec.AbstractFileSystem):
    """Real folders, which nothing makes unless it is asked to. A file can be seen half written."""

    protocol, root_marker = "server", "/"

    def ls(self, path, detail=True, **_):
        found = [self.info(inside) for inside in Path(path).iterdir()]
        return found if detail else [info["name"] for info in found]

    def info(self, path, **_):
        status = Path(path).stat()
        kind = "directory" if stat.S_ISDIR(status.st_mode) else "file"
        return {"name": str(path), "size": status.st_size, "type": kind}

    def makedirs(self, path, exist_ok=False):
        Path(path).mkdir(parents=True, exist_ok=exist_ok)

    def rmdir(self, path):
        Path(path).rmdir()

    def rm_file(self, path):
        Path(path).unlink()

    def _open(self, path, mode="rb", **_):
        return Path(path).open(mode)


class MovingServer(Server):
    def mv(self, source, target):
        Path(source).replace(target)


class SmbError(OSError):
    """Unlike OSError itself, it does not turn into FileNotFoundError and the like."""


class SmbServer(Server):
    def mv(self, source, target):
        if Path(target).exists():
            raise SmbError(errno.EEXIST, "File exists")
        Path(source).rename(target)

    def _open(self, path, mode="rb", **_):
        try:
            return super()._open(path, mode)
        except OSError as cause:
            raise SmbError(cause.errno, cause.strerror) from None


@pytest.mark.parametrize("server", [Server, MovingServer, SmbServer])
def test_a_server_with_real_folders_holds_stores_and_scans(tmp_path, monkeypatch, server):
    monkeypatch.setitem(_registry, "server", server)
    path = tmp_path / "new/run[1].zarr"
    live_a_whole_life(f"server://{path}", path)
    for windows in ([8, 9], [9]):
        dmp.scan(SERIES[:40], windows, store=f"server://{tmp_path}/scan", overwrite=True)
    assert {inside.name for inside in (tmp_path / "scan").iterdir()} == {"zarr.json", "9"}
    assert_right(tmp_path / "scan/9", SERIES[:40], 9)


def test_a_write_that_a_server_cuts_short_leaves_the_old_file(store, monkeypatch):
    def cut_short(self, path, content):
        Path(path).write_bytes(content[:1])
        raise error(errno.ECONNRESET)

    monkeypatch.setitem(_registry, "server", MovingServer)
    held = Lease(folder_at(f"server://{store}"))
    held.folder.put("zarr.json", b"old")
    monkeypatch.setattr(MovingServer, "pipe_file", cut_short)
    with pytest.raises(dmp.StoreError, match="connection reset"):
        held.folder.put("zarr.json", b"new")
    held.release()
    assert contents(store) == {store / "zarr.json": b"old"}


def test_a_store_is_known_as_its_jobs_input_under_another_name(store, tmp_path):
    """A second mount stands for a disk that ignores case, where no path resolves to the other either."""
    dmp.join(SERIES, WINDOW, store=store)
    (twin := tmp_path / "twin.zarr").mkdir()
    if subprocess.run(["sh", "-c", 'mount --bind "$0" "$1"', store, twin], capture_output=True).returncode:
        pytest.skip("mounting is not permitted")
    try:
        with pytest.raises(dmp.StoreError, match="reads its series from"):
            dmp.join(twin / "series", 9, store=store, overwrite=True)
    finally:
        subprocess.run(["umount", twin], check=True)
    assert_right(store, SERIES)
