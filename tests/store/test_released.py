"""The stores that dmp 0.1.0 wrote open, resume and extend."""

import json
import tarfile

import numpy as np
import pytest
import xarray as xr

import dmp
from dmp.kernels import cpu
from tests.fixtures.make_released import ARCHIVE, EXACT, POINTS, SCAN, STREAMS, TREES, WALK, trees
from tests.oracle import Oracle
from tests.support import contents


@pytest.fixture
def stores(tmp_path, caplog):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    yield tmp_path
    # A store that had been misread, and so been taken for damaged, would come out right too.
    assert not caplog.get_records("call")


def check(profile, series, window, *, sides=False, exact=True, rows=None, **keywords):
    oracle = Oracle(series, window, **keywords)
    oracle.check(profile.distance, profile.index, exact=exact, rows=rows)
    for side in ("left", "right") if sides else ():
        oracle.check(getattr(profile, f"{side}_distance"), getattr(profile, f"{side}_index"), side=side)


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("by_name", [True, False])
def test_a_killed_join_opens_and_goes_on_from_its_last_wave(stores, monkeypatch, name, by_name):
    store, job = stores / name, EXACT[name]
    so_far = dmp.open(store, partial=True)
    assert not so_far.complete
    check(so_far, **job | {"sides": False}, rows=range(16))
    run, join_tile = [], cpu.join_tile
    monkeypatch.setattr(cpu, "join_tile", lambda *blocks: run.append(1) or join_tile(*blocks))
    check(dmp.resume(store) if by_name else dmp.join(**job, store=store), **job)
    assert len(run) == dmp.plan(**job, engine=dmp.Exact(tile=16)).tiles - 32
    assert not (store / "dmp_work").exists()


def test_a_killed_join_can_then_become_a_stream(stores):
    dmp.resume(store := stores / "exact-killed")
    with dmp.Stream(12, sides=True, store=store) as stream:
        stream.append(WALK[300:350])
    check(dmp.open(store), WALK[:350], 12, sides=True)


def iterations_in(store):
    return json.loads((store / "zarr.json").read_bytes())["attributes"]["dmp"]["recall"]["iterations"]


@pytest.mark.parametrize(("name", "limit"), [("trees", 1), ("trees-killed", 6)])
def test_a_search_opens_resumes_and_is_taken_further(stores, name, limit):
    store, rows = stores / name, range(0, 2873, 23)
    found = dmp.open(store, partial=True)
    assert found.complete == (name == "trees")
    assert 0 < found.recall <= 1
    check(found, **TREES, exact=False, rows=rows)
    before = found.distance.copy()
    resumed = dmp.resume(store)
    assert iterations_in(store) == limit
    assert (resumed.distance <= before).all()
    check(resumed, **TREES, exact=False, rows=rows)
    check(dmp.join(**TREES, engine=trees(8), store=store), **TREES, exact=False, rows=rows)
    assert iterations_in(store) == 8
    assert (dmp.open(store).distance < before).any()


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_opens_as_it_was_committed_and_grows(stores, name):
    store, job = stores / name, dict(STREAMS[name])
    series, before = job.pop("series"), contents(stores)
    earlier = dmp.open(store)
    check(earlier, series[:POINTS], **job)
    check(dmp.resume(store), series[:POINTS], **job)
    assert contents(stores) == before
    with dmp.Stream(**job, store=store) as stream:
        assert stream.points == POINTS
        stream.append(series[POINTS - 20 : POINTS + 1], start=POINTS - 20)
        stream.append(series[POINTS + 1 :])
    check(profile := dmp.open(store), series, **job)
    dataset = xr.open_zarr(store, consolidated=False)
    assert np.array_equal(dataset["index"], profile.index)
    assert np.array_equal(dataset.series, series)
    if name == "stream-times":
        assert profile.to_pandas().index.equals(series.index[: profile.rows])
        assert np.array_equal(dataset.coords["time"], series.index.tz_convert(None))


def test_only_its_undo_record_gives_the_killed_stream_as_it_was_committed(stores):
    store = stores / "stream-killed"
    assert (xr.open_zarr(store, consolidated=False)["index"] >= POINTS).any()
    assert dmp.open(store).index.max() < POINTS


@pytest.mark.parametrize(("name", "done"), [("scan", [8, 12, 16]), ("scan-killed", [8])])
def test_a_scan_opens_resumes_and_takes_more_windows(stores, name, done):
    store, series = stores / name, SCAN["series"]
    opened, kept = dmp.Scan.open(store, partial=True), contents(store / "8")
    assert list(opened) == done
    dmp.scan(**SCAN, store=store)
    dmp.scan(series, [20], store=store)
    whole = dmp.Scan.open(store)
    assert list(whole) == [8, 12, 16, 20]
    for window, profile in (*opened.items(), *whole.items()):
        check(profile, series, window)
    assert contents(store / "8") == kept
