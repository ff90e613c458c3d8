"""A stream's store: kills, readers, other programs, and joins before and after."""

import os
import shutil
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import dmp
from dmp.engines.stream import append, buffer
from dmp.model import layout
from dmp.store import lease, undo
from dmp.store.local import LocalFolder
from tests.hostile import hostile
from tests.store.test_faults import die_after
from tests.store.test_format import FIXTURES, JOBS, edit_header
from tests.stream.checks import assert_is_batch, assert_leads, same
from tests.support import contents, walk

SMALL = {"window": 8, "engine": dmp.Exact(tile=32)}


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def short_chunks(monkeypatch):
    monkeypatch.setattr(layout, "CHUNK_VALUES", 64)
    for module in (append, buffer):
        monkeypatch.setattr(module, "MIN_ROOM", 8)


def assert_zarr_agrees(store):
    group, profile = zarr.open_group(store, mode="r"), dmp.open(store)
    assert np.array_equal(group["distance"][:], profile.distance)
    assert np.array_equal(group["index"][:], profile.index)
    assert group["series"].shape[0] == group.attrs["dmp"]["series"]["points"]


def test_zarr_and_xarray_read_each_append_without_dmp(store):
    series = pd.Series(walk(150), pd.date_range("2024-01-01", periods=150, freq="h", unit="ns"))
    with dmp.Stream(**SMALL, store=store) as stream:
        assert dmp.open(store).distance.shape == (0,)
        for start, stop in ((0, 3), (3, 70), (70, 150)):
            stream.append(series[start:stop])
            dataset = xr.open_zarr(store, consolidated=False)
            assert np.array_equal(dataset.series, series[:stop])
            assert np.array_equal(dataset.time, series.index[:stop])
            assert np.array_equal(dataset.distance, stream.profile.distance)
            assert np.array_equal(dmp.open(store).to_xarray()["index"], stream.profile.index)
            assert dataset.attrs["dmp"]["state"] == "stream"


@pytest.mark.usefixtures("short_chunks")
@pytest.mark.parametrize("before", ["nothing", "stream", "join"])
def test_a_kill_between_any_two_writes_leaves_the_segment_in_or_out(tmp_path, monkeypatch, before):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", -1)
    series, first = walk(90), tmp_path / "first"
    known = {"nothing": 0, "stream": 60, "join": 30}[before]
    first.mkdir()
    if known:
        begin = dmp.join if before == "join" else lambda values, **job: dmp.Stream(**job).append(values)
        begin(series[:known], **SMALL, store=first)
    outcomes = set()
    for changes in count():
        store, failed = shutil.copytree(first, tmp_path / str(changes)), False
        with monkeypatch.context() as patch:
            die_after(patch, changes)
            try:
                with dmp.Stream(**SMALL, store=store) as stream:
                    stream.append(series[known:])
            except dmp.StoreError:
                failed = True
        seen = dmp.open(store) if (store / "zarr.json").exists() else None
        with dmp.Stream(**SMALL, store=store) as stream:
            outcomes.add((failed, points := stream.points))
            if points:
                assert_is_batch(seen, series[:points], 8)
                assert_zarr_agrees(store)
            # What follows need not be what was lost.
            whole = np.concatenate([series[:points], walk(20, seed=1)])
            stream.append(whole[points:])
        assert_is_batch(dmp.open(store), whole, 8)
        if not failed:
            break
    assert outcomes == {(True, known), (True, 90), (False, 90)}


def test_after_a_failed_write_the_stream_is_closed_and_can_be_opened_again(store, monkeypatch):
    stream = dmp.Stream(**SMALL, store=store)
    stream.append(walk(50))
    with monkeypatch.context() as patch:
        patch.setattr(LocalFolder, "_put", lambda *_: open("/", "w"))  # noqa: PTH123, SIM115
        with pytest.raises(dmp.StoreError, match="Cannot write"):
            stream.append(walk(50))
    with pytest.raises(dmp.StoreError, match="closed"):
        stream.append(1.0)
    assert dmp.Stream(**SMALL, store=store).points == 50


def test_a_second_writer_is_refused(store):
    with dmp.Stream(8, store=store) as stream:
        for _ in range(2):
            for rival in (dmp.Stream, lambda window, **job: dmp.join(walk(20), window, **job)):
                with pytest.raises(dmp.StoreError, match="being written"):
                    rival(8, store=store, overwrite=True)
            stream.append(walk(30))
    assert dmp.Stream(8, store=store).points == 60


def test_only_the_chunks_that_changed_are_written(store):
    series = walk(400)
    series[-8:] = series[100:108]
    with dmp.Stream(**SMALL, sides=True, store=store) as stream:
        stream.append(series[:-1])
        chunks = list(store.glob("*/c/*"))
        before = {path: (path.stat().st_ino, path.read_bytes()) for path in chunks}
        keep = [path.open("rb") for path in chunks]  # So that no number of a file is used again.
        stream.append(series[-1])
    written = {path for path in chunks if path.stat().st_ino != before[path][0]}
    for file in keep:
        file.close()
    assert written == {path for path in chunks if path.read_bytes() != before[path][1]}
    assert store / "distance/c/3" in written
    assert len(written) < len(chunks) / 3


@pytest.mark.parametrize("appends", [1, undo.KEPT + 2])
def test_a_reader_is_not_misled_by_appends_between_its_reads(store, monkeypatch, appends):
    series = np.concatenate([walk(200), walk(200)])
    stream, get, pending = dmp.Stream(**SMALL, store=store), LocalFolder._get, [appends]
    stream.append(series[:200])

    def get_amid_appends(folder, key):
        for _ in range(pending.pop() if key == "index/c/1" and pending else 0):
            stream.append(series[stream.points : stream.points + (100 if appends == 1 else 5)])
        return get(folder, key)

    monkeypatch.setattr(LocalFolder, "_get", get_amid_appends)
    profile = dmp.open(store)
    assert profile.rows == (193 if appends == 1 else stream.points - 7)
    for _ in range(undo.KEPT + 2):
        stream.append(0.5)
    assert_is_batch(profile, series[: profile.rows + 7], 8)
    assert len(list(store.glob("dmp_work/undo/*"))) <= undo.KEPT
    stream.close()


def test_a_join_that_was_opened_before_it_grew_is_read_as_it_was_or_not_at_all(store):
    early, late = dmp.join(walk(100), 8, store=store), dmp.open(store)
    with dmp.Stream(8, store=store) as stream:
        stream.append(walk(100))
        assert_is_batch(early, walk(100), 8)
        for point in walk(undo.KEPT):
            stream.append(point)
    with pytest.raises(dmp.StoreError, match="open it again"):
        late.distance  # noqa: B018


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.filterwarnings("ignore:The times of the stream go backwards")
def test_a_format_1_join_is_extended(name, store):
    job = dict(JOBS[name])
    series = job.pop("series")
    shutil.copytree(FIXTURES / name, store)
    with dmp.Stream(**job, store=store) as stream:
        assert stream.points == len(series)
        stream.append(series[:25] ** 2)
    del job["window"]
    job.pop("engine", None)
    assert_is_batch(dmp.open(store), pd.concat([series, series[:25] ** 2]), stream.profile.window, **job)
    assert_zarr_agrees(store)


def test_a_join_of_the_same_values_knows_the_store_and_another_does_not(store):
    """Past the end of a real chunk of the series."""
    series, job = walk(2**17 + 500), {"window": 8, "history": 20, "store": store}
    series[-3], series[-2] = -np.nan, -0.0
    dmp.join(series[:-600], **job)
    with dmp.Stream(**job) as stream:
        for part in np.split(series[-600:], [100, 150]):
            update = stream.append(part)
    before = contents(store)
    assert same(dmp.join(series + 0.0, **job), stream.profile)
    assert same(dmp.resume(store), stream.profile)
    assert_leads(update, stream.profile)
    with pytest.raises(dmp.StoreError, match="another series"):
        dmp.join(series[:-1], **job)
    assert contents(store) == before
    assert dmp.join(walk(50), 8, store=store, overwrite=True).rows == 43
    assert not (store / "dmp_work").exists()


def test_what_cannot_grow_is_refused_by_name_and_left_alone(tmp_path):
    def refused(store, cause, **keywords):
        before = contents(store)
        with pytest.raises(dmp.StoreError, match=cause):
            dmp.Stream(**{"window": 8} | keywords, store=store)
        assert contents(store) == before

    store = tmp_path / "join"
    parameters = dmp.join(walk(50), 8, store=store).parameters
    refused(store, "window=8 and not 9", window=9)
    refused(store, "sides=False and not True", sides=True)
    edit_header(store, state="running")
    refused(store, "resume it")
    edit_header(store, state="complete", parameters=parameters | {"engine": "trees"})
    refused(store, "engine 'trees'")
    dmp.join(walk(50), 8, against=walk(30), store=tmp_path / "ab")
    refused(tmp_path / "ab", "second series")
    refused(tmp_path, "not a dmp store", overwrite=True)


def test_an_overwrite_waits_for_good_points(store):
    dmp.Stream(8, store=store).append(walk(50))
    with dmp.Stream(9, store=store, overwrite=True) as stream:
        with pytest.raises(dmp.InputError):
            stream.append(["x"])
        assert (stream.points, dmp.open(store).rows) == (0, 43)
        stream.append(walk(30, 2))
    assert dmp.open(store).distance.shape == (22, 2)


def test_a_url_is_a_store_too(tmp_path):
    url = f"memory://{tmp_path.name}/stream"
    for part in np.split(walk(120), 3):
        dmp.Stream(**SMALL, store=url).append(part)
    assert_is_batch(dmp.open(url), walk(120), 8)


class Life(RuleBasedStateMachine):
    """Appends, replays, reopenings and kills, in any order."""

    stream = folder = None

    @initialize(
        seed=st.integers(0, 999),
        dimensions=st.sampled_from([None, 2]),
        joined=st.sampled_from([0, 20, 100]),
        keywords=st.fixed_dictionaries(
            {"history": st.sampled_from([None, 25]), "sides": st.booleans(), "neighbors": st.integers(1, 2)}
        ),
    )
    def begin(self, seed, dimensions, joined, keywords):
        self.folder, self.keywords = tempfile.TemporaryDirectory(), keywords
        self.store, self.points = Path(self.folder.name, "store"), joined
        self.series = hostile(np.random.default_rng(seed), 800, dimensions)
        if joined:
            dmp.join(self.series[:joined], **SMALL, **keywords, store=self.store)
        self.reopen()

    @rule(more=st.integers(0, 50), again=st.integers(0, 80))
    def append(self, more, again):
        start, self.points = max(self.points - again, 0), self.points + more
        update = self.stream.append(self.series[start : self.points], start=start)
        assert update.points == self.points
        if self.points >= 8:
            assert_is_batch(self.stream.profile, self.series[: self.points], 8, **self.keywords)
            assert same(dmp.open(self.store), self.stream.profile)
            assert_leads(update, self.stream.profile)

    @rule()
    def reopen(self):
        if self.stream:
            self.stream.close()
        self.stream = dmp.Stream(**SMALL, **self.keywords, store=self.store)
        assert self.stream.points == self.points

    @rule(more=st.integers(1, 50), changes=st.integers(0, 12))
    def kill(self, more, changes):
        with pytest.MonkeyPatch.context() as patch:
            die_after(patch, changes)
            try:
                self.stream.append(self.series[self.points : self.points + more])
                outcomes = [self.points + more]
            except dmp.StoreError:
                outcomes = [self.points, self.points + more]
        self.points = zarr.open_group(self.store, mode="r").attrs["dmp"]["series"]["points"]
        assert self.points in outcomes
        self.reopen()

    def teardown(self):
        if self.stream:
            if self.points >= 8:
                self.append(0, 0)
                assert dmp.join(
                    self.series[: self.points], **SMALL, **self.keywords, store=self.store
                ).complete
            self.stream.close()
        if self.folder:
            self.folder.cleanup()


@pytest.mark.filterwarnings("ignore::dmp.DataWarning")
@pytest.mark.usefixtures("short_chunks")
def test_any_life_of_appends_and_reopenings_ends_in_the_batch_profile(monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", -1)
    chosen = settings(max_examples=20, stateful_step_count=10, deadline=None, derandomize=True, database=None)
    run_state_machine_as_test(Life, settings=chosen)


def test_a_record_that_is_half_written_stops_no_reader_or_writer(store):
    series = walk(100)
    with dmp.Stream(8, store=store) as stream:
        stream.append(series[:50])
        stream.append(series[50:80])
        (store / "dmp_work/undo/.3203113c058244e5.dmp-draft").write_bytes(b"half")
        np.testing.assert_array_equal(dmp.open(store).index, stream.profile.index)
        stream.append(series[80:])
    np.testing.assert_array_equal(dmp.open(store).index, dmp.join(series, 8).index)
