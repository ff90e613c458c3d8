"""`Profile.save` writes the store that the job would have made."""

import json

import numpy as np
import pandas as pd
import pytest

import dmp
from dmp.kernels import cpu
from dmp.store import lease
from tests.oracle import Oracle
from tests.store.test_faults import die_after
from tests.support import assert_same_bits, contents, wait_until, walk

SERIES = walk(300)
FRAME = pd.DataFrame(
    {"a": SERIES, "b": walk(300, seed=1), "dead": 1.0},
    pd.date_range("2025", periods=300, freq="min", tz="Europe/Berlin"),
)


def files(store):
    found = {path.relative_to(store).as_posix(): content for path, content in contents(store).items()}
    return found | {"zarr.json": json.loads(found["zarr.json"])["attributes"]["dmp"] | {"id": None}}


@pytest.mark.filterwarnings("ignore::dmp.DataWarning")
@pytest.mark.parametrize(
    "job",
    [
        {"series": np.where(np.arange(300) // 30 == 4, 0, SERIES), "sides": True, "neighbors": 2},
        {"series": FRAME, "engine": dmp.Exact(tile=64)},
        {"series": FRAME.a, "against": FRAME.b[:100]},
        {"series": walk(2**17 + 20), "history": 20},
    ],
)
def test_the_store_is_that_of_the_join_file_for_file(tmp_path, job):
    dmp.join(**job, window=12).save(tmp_path / "saved")
    dmp.join(**job, window=12, store=tmp_path / "joined").save(tmp_path / "copied")
    assert files(tmp_path / "saved") == files(tmp_path / "joined") == files(tmp_path / "copied")


def test_a_saved_search_keeps_its_recall_and_is_taken_further(store):
    series = walk(3000)
    found = dmp.join(series, 32, engine=dmp.Trees(iterations=1))
    found.save(store)
    assert dmp.open(store).recall == found.recall
    assert_same_bits(dmp.open(store), found)
    assert (
        dmp.join(series, 32, engine=dmp.Trees(iterations=3), store=store).distance <= found.distance
    ).all()


def test_a_saved_stream_is_a_join_that_grows(store):
    with dmp.Stream(12) as stream:
        stream.append(SERIES[:200])
        stream.profile.save(store)
    grown = dmp.join(SERIES, 12, store=store)
    Oracle(SERIES, 12).check(grown.distance, grown.index)


def test_a_stream_that_lacks_its_rows_is_refused(store):
    with dmp.Stream(12, history=30) as stream:
        with pytest.raises(dmp.InputError, match="no window"):
            stream.profile.save(store)
        stream.append(SERIES)
        with pytest.raises(dmp.InputError, match="dropped"):
            stream.profile.save(store)
    assert not store.exists()


def test_a_snapshot_is_saved_as_a_job_that_resumes(store, gate):
    job = dmp.submit(SERIES, 12, engine=dmp.Exact(tile=20))
    wait_until(lambda: np.isfinite(job.snapshot().distance).any())
    (so_far := job.snapshot()).save(store)
    gate.set()
    assert_same_bits(dmp.open(store, partial=True), so_far)
    assert_same_bits(dmp.resume(store), job.result())


def test_a_store_is_replaced_only_on_request_and_never_by_itself(store):
    held, other = dmp.join(SERIES, 12, store=store), dmp.join(SERIES, 20)
    before = contents(store)
    with pytest.raises(dmp.StoreError, match="overwrite=True"):
        other.save(store)
    with pytest.raises(dmp.StoreError, match="is read from"):
        held.save(store, overwrite=True)
    with pytest.raises(dmp.StoreError, match="not a dmp store"):
        other.save(store.parent, overwrite=True)
    assert contents(store) == before
    other.save(store, overwrite=True)
    assert_same_bits(dmp.open(store), other)


def test_a_killed_save_is_not_complete_and_can_be_repeated(store, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", -1)
    profile = dmp.join(SERIES, 12, engine=dmp.Exact(tile=32))
    with monkeypatch.context() as patch:
        die_after(patch, 25)
        with pytest.raises(dmp.StoreError, match="killed"):
            profile.save(store)
    with pytest.raises(dmp.StoreError, match="was stopped"):
        dmp.open(store)
    profile.save(store)
    monkeypatch.delattr(cpu, "join_tile")
    assert_same_bits(dmp.join(SERIES, 12, store=store), profile)
