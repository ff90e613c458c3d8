"""What desktops, file servers and people leave in a store's folders."""

import shutil

import fsspec
import pytest

import dmp
from tests.oracle import Oracle
from tests.support import contents, wait_until, walk

SERIES, WINDOW, ENGINE = walk(320), 8, dmp.Exact(tile=40)
CLUTTER = [
    ".DS_Store",
    "._zarr.json",
    "Thumbs.db",
    "Desktop.ini",
    ".nfs00000000075b2c1e00000a3f",
    ".fuse_hidden0000001400000001",
    ".ipynb_checkpoints/look-checkpoint.ipynb",
    "lost+found/#1234",
]


def strew(store, names):
    """Put the files in each of the store's folders, and return their paths."""
    folders = [store, *(path for path in store.rglob("*") if path.is_dir())]
    paths = [folder / name for folder in folders for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"not dmp's")
    return paths


def stop_part_way(store, gate):
    job = dmp.submit(SERIES, WINDOW, store=store, engine=ENGINE)
    wait_until(lambda: job.snapshot().index.max() >= 0)
    job.cancel()
    gate.set()


def assert_right(profile, series=SERIES, window=WINDOW):
    Oracle(series, window).check(profile.distance, profile.index)


@pytest.fixture(autouse=True)
def _short_waves(monkeypatch):
    monkeypatch.setattr("dmp.engines.exact.engine.tiles_per_thread", lambda join: 2)


@pytest.mark.parametrize("kind", ["join", "stream", "scan"])
def test_a_folder_with_nothing_but_clutter_is_empty(store, kind):
    strewn = strew(store, CLUTTER)
    with pytest.raises(dmp.StoreError, match="There is no"):
        (dmp.Scan.open if kind == "scan" else dmp.open)(store)
    if kind == "stream":
        with dmp.Stream(WINDOW, store=store, engine=ENGINE) as stream:
            stream.append(SERIES)
    elif kind == "scan":
        dmp.scan(SERIES, [WINDOW], store=store)
    else:
        dmp.join(SERIES, WINDOW, store=store)
    assert_right(dmp.Scan.open(store)[WINDOW] if kind == "scan" else dmp.open(store))
    assert all(path.exists() for path in strewn)


@pytest.mark.parametrize("name", ["notes.txt", ".env", ".git/HEAD", "DS_Store"])
def test_a_real_file_among_clutter_is_still_refused(store, name):
    strew(store, [*CLUTTER, name])
    before = contents(store)
    with pytest.raises(dmp.StoreError, match="not a dmp store"):
        dmp.join(SERIES, WINDOW, store=store, overwrite=True)
    assert contents(store) == before


def test_a_stopped_job_resumes_through_clutter_and_clears_its_working_state(store, gate):
    stop_part_way(store, gate)
    (store / "dmp_work/writers").mkdir(exist_ok=True)
    strew(store, CLUTTER[:6])
    assert_right(dmp.resume(store))
    assert not (store / "dmp_work").exists()


def test_clutter_does_not_break_a_live_streams_lease(store):
    with dmp.Stream(WINDOW, store=store, engine=ENGINE) as stream:
        for start in (0, 100):
            stream.append(SERIES[start : start + 100])
        strew(store, CLUTTER)
        with pytest.raises(dmp.StoreError, match="being written"):
            dmp.Stream(WINDOW, store=store, engine=ENGINE)
        stream.append(SERIES[200:300])
    with dmp.Stream(WINDOW, store=store, engine=ENGINE) as stream:
        stream.append(SERIES[300:])
    assert_right(dmp.open(store))


def test_users_files_outlive_a_resume_an_extension_and_an_overwrite(store, gate):
    stop_part_way(store, gate)
    (store / "dmp_work/writers").mkdir(exist_ok=True)
    (store / "dmp_work/undo").mkdir()
    strewn = strew(store, ["notes.txt", "0-notes.txt", CLUTTER[6]])
    assert_right(dmp.resume(store))
    with dmp.Stream(WINDOW, store=store, engine=ENGINE) as stream:
        stream.append(SERIES[:3])
    assert_right(dmp.join(SERIES[:30], 9, store=store, overwrite=True), SERIES[:30], 9)
    assert [path for path in strewn if not path.exists()] == []
    assert not (store / "index/c/1").exists()


@pytest.mark.parametrize("is_url", [False, True])
def test_a_window_that_a_scan_drops_leaves_only_what_users_put_in_it(store, is_url):
    files, name = fsspec.url_to_fs(location := f"memory://{store}" if is_url else str(store))
    dmp.scan(SERIES[:50], [8, 9], store=location)
    files.makedirs(f"{name}/9/labels/c", exist_ok=True)
    mine = [f"{name}/9/{key}" for key in ("index/notes.txt", "labels/c/0", "labels/zarr.json")]
    files.pipe(dict.fromkeys([*mine, f"{name}/9/.DS_Store"], b"not dmp's"))
    assert list(dmp.scan(SERIES[:50], [8], store=location, overwrite=True)) == [8]
    assert files.find(f"{name}/9") == mine


def test_a_copy_with_a_resource_fork_beside_every_file_is_the_same_store(store, tmp_path):
    with dmp.Stream(WINDOW, store=store, engine=ENGINE) as stream:
        for start in (0, 150):
            stream.append(SERIES[start : start + 150])
    copy = shutil.copytree(store, tmp_path / "copy.zarr")
    for path in list(copy.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
    with dmp.Stream(WINDOW, store=copy, engine=ENGINE) as stream:
        stream.append(SERIES[300:])
    assert_right(dmp.resume(copy))
