"""Inputs and stores on a real S3 server."""

import json
import time

import numpy as np
import pytest
import xarray as xr
import zarr
from distributed import Client, LocalCluster, get_task_stream

import dmp
from dmp.engines import staging
from dmp.store.folder import lease_key
from dmp.store.lease import Lease
from dmp.store.location import folder_at
from dmp.store.remote import S3Folder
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
