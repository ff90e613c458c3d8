"""A store that has no work left is checked by the workers, once, and opens without them."""

import os
import shutil
from collections import Counter

import numpy as np
import pytest
from distributed import Client, LocalCluster

import dmp
from dmp.engines.destinations import staging
from dmp.store.local import LocalFolder
from tests.oracle import Oracle
from tests.support import contents, walk

SERIES, WINDOW, ENGINE = walk(600), 8, dmp.Exact(tile=40)


@pytest.fixture
def reads(monkeypatch):
    """How often this process reads each chunk of the profile."""
    counts, get = Counter(), LocalFolder._get

    def counted(folder, key):
        counts.update([key] if key.startswith(("distance/c/", "index/c/")) else [])
        return get(folder, key)

    monkeypatch.setattr(LocalFolder, "_get", counted)
    return counts


def assert_right(profile):
    Oracle(SERIES, WINDOW).check(profile.distance, profile.index)


@pytest.mark.parametrize("kind", ["join", "stream"])
def test_the_client_reads_only_what_workers_find_damaged(store, client, reads, kind):
    dmp.join(SERIES[: -1 if kind == "stream" else None], WINDOW, engine=ENGINE, store=store, history=30)
    if kind == "stream":
        with dmp.Stream(WINDOW, engine=ENGINE, store=store, history=30) as stream:
            stream.append(SERIES[-1])
    before = contents(store)
    reads.clear()
    dmp.resume(store, client=client)
    # Opening a stream reads the rows that can still change.
    recent = {"distance/c/14", "index/c/14"} if kind == "stream" else set()
    assert set(reads) == recent
    os.truncate(store / "index/c/6", 50)
    dmp.resume(store, client=client)
    assert set(reads) == recent | {"distance/c/6", "index/c/6"}
    assert {
        path: content for path, content in contents(store).items() if "index" in path.parts
    }.items() <= before.items()


def test_a_damaged_store_is_read_through_only_once(store, reads):
    dmp.join(SERIES, WINDOW, engine=ENGINE, store=store)
    os.truncate(store / "index/c/6", 50)
    reads.clear()
    profile = dmp.join(SERIES, WINDOW, engine=ENGINE, store=store)
    assert [count for key, count in reads.items() if not key.endswith("/6")] == [1] * 28
    assert_right(profile)


def test_a_complete_job_waits_for_no_worker(store, tmp_path, monkeypatch, reads):
    monkeypatch.setattr(staging, "CLIENT_BYTES", 0)
    np.save(path := tmp_path / "series.npy", SERIES)
    dmp.join(path, WINDOW, engine=ENGINE, store=store)
    (store / "index/zarr.json").unlink()
    reads.clear()
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        profile = dmp.submit(path, WINDOW, engine=ENGINE, store=store, client=client).result(60)
    assert len(reads) == 30
    assert (store / "index/zarr.json").exists()
    assert_right(profile)


@pytest.mark.parametrize("workers_see", ["nothing", "another job", "part of a copy"])
def test_the_client_checks_what_workers_cannot(store, tmp_path, client, monkeypatch, workers_see):
    """In this process alone, the store's path leads somewhere else."""
    mine = tmp_path / "mine.zarr"
    dmp.join(SERIES, WINDOW, engine=ENGINE, store=mine)
    if workers_see == "another job":
        dmp.join(walk(600, seed=1), WINDOW, engine=ENGINE, store=store)
    elif workers_see == "part of a copy":
        shutil.rmtree(shutil.copytree(mine, store) / "index")
    monkeypatch.setattr(LocalFolder, "_path", lambda folder, key: mine / key)
    before = contents(tmp_path)
    assert_right(dmp.resume(store, client=client))
    assert contents(tmp_path) == before
    os.truncate(mine / "index/c/6", 50)
    with pytest.raises(dmp.ClusterError, match="cannot see the store"):
        dmp.resume(store, client=client)
