"""Inputs and stores on a real S3 server."""

import json
import time
from contextlib import closing

import numpy as np
import pytest
import xarray as xr
import zarr
from distributed import Client, LocalCluster, get_task_stream

import dmp
from dmp.engines.destinations import staging
from dmp.store.lease import Lease
from dmp.store.location import folder_at
from dmp.store.names import CHUNKS, lease_key
from dmp.store.remote import RemoteFolder, S3Folder
from dmp.store.work import Ledger
from dmp.store.writer import Writer
from tests.oracle import Oracle
from tests.support import assert_same_bits, wait_until, walk

SERIES = walk(200)
# Zarr makes an S3 client for each store, and never closes it.
pytestmark = pytest.mark.filterwarnings("ignore:Unclosed (client session|connector):ResourceWarning")


def test_workers_read_the_input_from_s3_and_write_the_store_there(s3, monkeypatch):
    zarr.create_array("s3://data/series.zarr", data=SERIES, chunks=(64,))
    monkeypatch.setattr(staging, "CLIENT_BYTES", 0)
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
        get_task_stream(client) as stream,
    ):
        dmp.join(
            "s3://data/series.zarr", 8, store="s3://data/out.zarr", client=client, engine=dmp.Exact(tile=64)
        )
    assert any(task["key"][0].startswith("stage-series") for task in stream.data)
    stored = xr.open_zarr("s3://data/out.zarr", consolidated=False)
    Oracle(SERIES, 8).check(stored["distance"].to_numpy(), stored["index"].to_numpy())
    assert not s3.find("data/out.zarr/dmp_work")


@pytest.mark.parametrize(("name", "save"), [("series.npy", np.save), ("series.csv", np.savetxt)])
def test_a_file_on_s3_is_an_input(s3, name, save):
    with s3.open(f"data/{name}", "wb") as file:
        save(file, SERIES)
    profile = dmp.join(f"s3://data/{name}", 8)
    Oracle(SERIES, 8).check(profile.distance, profile.index)


def test_a_job_on_s3_resumes_and_is_overwritten_and_its_name_is_no_pattern(s3, gate):
    url, job = "s3://data/run[1].zarr", {"series": walk(320), "window": 8, "engine": dmp.Exact(tile=40)}
    s3.pipe_file("data/run1.zarr/index/c/0", b"another's")
    stopped = dmp.submit(**job, store=url)
    wait_until(lambda: stopped.progress.done)
    stopped._executor.cancel()
    gate.set()
    stopped.cancel()
    assert not dmp.open(url, partial=True).complete
    assert_same_bits(dmp.resume(url), dmp.join(**job))
    assert dmp.join(walk(50), 9, store=url, overwrite=True).rows == 42
    assert len(s3.find("data/run[1].zarr/index/c")) == 1
    assert s3.cat_file("data/run1.zarr/index/c/0") == b"another's"


def stalled_writer(url):
    writer = folder_at(url).for_new_writer()
    writer.enter(json.dumps({"host": "elsewhere", "pid": 1, "heartbeat": time.time() - 100}).encode())
    return writer


def before_next_put(monkeypatch, interruption):
    """Hold up one put after it has passed every check of its own, as a slow network would."""
    request = S3Folder._request

    def delayed(self, method, *arguments, **keywords):
        if method == "put_object":
            monkeypatch.setattr(S3Folder, "_request", request)
            interruption()
        return request(self, method, *arguments, **keywords)

    monkeypatch.setattr(S3Folder, "_request", delayed)


@pytest.mark.parametrize("existed", [False, True])
def test_a_put_that_is_in_flight_during_a_takeover_is_refused(s3, monkeypatch, existed):
    stalled = stalled_writer(f"s3://data/late-{existed}")
    if existed:
        stalled.put("chunk", b"first")

    def take_over():
        successor = Lease(folder_at(str(stalled)))
        successor.folder.put("chunk", b"new")
        successor.release()

    before_next_put(monkeypatch, take_over)
    with pytest.raises(dmp.StoreError, match="taken over"):
        stalled.put("chunk", b"late")
    assert stalled.get("chunk") == b"new"


def test_a_late_heartbeat_does_not_bring_back_the_right_to_write(s3):
    stalled = stalled_writer("s3://data/heartbeat")
    beat = stalled.get(lease_key(stalled.writer))
    Lease(folder_at(str(stalled))).release()
    s3.pipe_file(f"data/heartbeat/{lease_key(stalled.writer)}", beat)
    with pytest.raises(dmp.StoreError, match="taken over"):
        stalled.put("chunk", b"late")


def test_the_rightful_writer_outlasts_a_put_that_got_in_first(s3, monkeypatch):
    writer = stalled_writer("s3://data/rightful")
    before_next_put(monkeypatch, lambda: s3.pipe_file("data/rightful/chunk", b"late"))
    writer.put("chunk", b"mine")
    assert writer.get("chunk") == b"mine"


def test_a_commit_takes_no_more_requests_for_many_chunks_than_for_one(s3, gateway, monkeypatch):
    monkeypatch.setattr("dmp.store.lease.HEARTBEAT_SECONDS", 3600)  # Or one could be counted.
    monkeypatch.setattr("dmp.store.lease.EXPIRY_SECONDS", -1)

    def requests_of_commit(writer, blocks, tiles):
        names = [f"{block}-{tiles}-{writer.folder.writer}" for block in range(blocks)]
        s3.pipe({f"data/commit/{CHUNKS}/{name}": b"chunk" for name in [*names, "notes.txt"]})
        gateway.requests.clear()
        writer.commit(Ledger(tiles, 0, dict(enumerate(names))))
        count = len(gateway.requests)
        assert set(writer.folder.names(CHUNKS)) == {*names, "notes.txt"}
        return count

    with closing(Writer(folder_at("s3://data/commit"))) as writer:
        _, of_one, of_many = (requests_of_commit(writer, blocks, at) for at, blocks in enumerate((1, 50, 50)))
        successor = Writer(folder_at("s3://data/commit"))
    with closing(successor):
        of_a_predecessors = requests_of_commit(successor, 50, 3)
    assert of_one == of_many < of_a_predecessors <= 10


def test_more_chunks_than_one_request_takes_all_go(s3, monkeypatch):
    monkeypatch.setattr("dmp.store.remote.DELETE_BATCH", 3)
    writer, keys = stalled_writer("s3://data/batches"), [f"{CHUNKS}/{block}" for block in range(7)]
    s3.pipe({f"data/batches/{key}": b"chunk" for key in keys})
    writer.discard(keys)
    assert not s3.find(f"data/batches/{CHUNKS}")


@pytest.mark.parametrize("quoted", [True, False])
def test_a_server_that_takes_only_one_spelling_of_an_etag_still_fences(s3, gateway, monkeypatch, quoted):
    """Ceph's takes none that is quoted."""
    url, refused = f"s3://data/etag-{quoted}.zarr", []

    def refuses(headers):
        refused.append("If-Match" in headers and headers["If-Match"].startswith('"') != quoted)
        return refused[-1]

    monkeypatch.setattr(gateway, "refuses", refuses)
    monkeypatch.setattr("dmp.store.lease.HEARTBEAT_SECONDS", 3600)
    with dmp.Stream(8, store=url, engine=dmp.Exact(tile=256)) as stream:
        stream.append(SERIES[:100])
        stream.append(SERIES[100:])
    Oracle(SERIES, 8).check(dmp.open(url).distance, dmp.open(url).index)
    assert sum(refused) == (not quoted)

    stalled = stalled_writer(url)
    before_next_put(monkeypatch, lambda: dmp.join(SERIES[:50], 9, store=url, overwrite=True))
    with pytest.raises(dmp.StoreError, match="taken over"):
        stalled.put("zarr.json", b"late")
    assert dmp.open(url).rows == 42


def test_a_folder_made_in_a_console_is_empty_and_an_overwrite_spares_users_files(s3):
    s3.call_s3("put_object", Bucket="data", Key="made.zarr/")
    s3.pipe_file("data/made.zarr/.DS_Store", b"clutter")
    dmp.join(SERIES, 8, sides=True, store="s3://data/made.zarr")
    s3.pipe_file("data/made.zarr/left_index/notes.txt", b"mine")
    assert dmp.join(SERIES, 9, store="s3://data/made.zarr", overwrite=True).rows == 192
    assert s3.find("data/made.zarr/left_index") == ["data/made.zarr/left_index/notes.txt"]


def test_other_object_stores_delete_together_too_and_take_no_name_for_a_pattern(s3, gateway):
    s3.pipe({f"data/{name}/index/c/{at}": b"chunk" for name in ("other[1]", "other1") for at in range(3)})
    RemoteFolder("s3://data/other[1]").for_new_writer().enter(b"lease").delete("index")
    assert (len(s3.find("data/other[1]/index")), len(s3.find("data/other1/index"))) == (0, 3)
    gateway.requests.clear()
    RemoteFolder("s3://data/other1").for_new_writer().enter(b"lease").delete("index")
    assert [method for method, _ in gateway.requests if method in ("POST", "DELETE")] == ["POST"]
    assert not s3.find("data/other1/index")


def test_a_missing_bucket_and_a_wrong_key_are_named(s3, monkeypatch):
    with pytest.raises(dmp.StoreError, match="bucket does not exist"):
        dmp.join(SERIES, 8, store="s3://absent/out.zarr")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    type(s3).clear_instance_cache()
    try:
        with pytest.raises(dmp.StoreError, match=r"(?i)signature"):
            dmp.join(SERIES, 8, store="s3://data/refused.zarr")
    finally:
        type(s3).clear_instance_cache()
