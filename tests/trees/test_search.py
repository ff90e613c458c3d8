"""When a search stops, what it records, and how it goes on."""

import json
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import count
from threading import Event

import dask
import numpy as np
import pytest
from scipy.stats import binom

import dmp
from dmp.cli import main
from dmp.engines.trees import phases, recall
from dmp.store import lease
from tests.oracle import Oracle
from tests.store.test_faults import die_after
from tests.support import assert_same_bits, contents, wait_until, walk

pytestmark = pytest.mark.usefixtures("small")

SERIES, WINDOW = walk(5000), 64


def join(store=None, series=SERIES, **options):
    return dmp.join(series, WINDOW, engine=dmp.Trees(**options), store=store)


def record(store):
    return json.loads((store / "zarr.json").read_text(), parse_constant=pytest.fail)["attributes"]["dmp"][
        "recall"
    ]


@pytest.mark.parametrize("target", [0.5, 0.9, 0.99, 0.999])
def test_a_profile_under_the_target_passes_one_time_in_twenty_at_most(target):
    size = recall.sample_size(target)
    most = max(missed for missed in range(size // 2) if recall.lower_bound(missed, size) >= target)
    assert binom.cdf(most, size, 1 - target) <= 0.05 < binom.cdf(most + 1, size, 1 - target)


@pytest.mark.usefixtures("persistent")
def test_it_stops_at_the_first_look_whose_bound_reaches_the_target(store):
    profile = join(store)
    *earlier, last = record(store)["history"]
    assert earlier
    assert all(look["bound"] < 0.99 for look in earlier)
    assert 0.99 <= last["bound"] < last["estimate"] == profile.recall == dmp.open(store).recall
    assert sorted(path.name for path in store.iterdir()) == ["distance", "index", "series", "zarr.json"]


def test_the_sampled_rows_are_no_better_than_the_others():
    profile, exact = join(iterations=1), dmp.join(SERIES, WINDOW)
    right = profile.distance <= exact.distance + 1e-9
    assert right[recall.sample_rows(profile.rows, recall.sample_size(None), 0)].mean() == profile.recall
    assert profile.recall == pytest.approx(right.mean(), abs=0.05)
    assert right.mean() < 0.95
    assert exact.recall is None


@pytest.mark.parametrize(
    ("limits", "iterations"), [({"iterations": 5, "forest": 2}, 5), ({"seconds": 1e-6}, 1)]
)
def test_other_limits_stop_it(store, limits, iterations):
    join(store, **limits)
    assert (record(store)["iterations"], record(store)["exact"]) == (iterations, None)


def test_a_fixed_run_repeats_on_any_threads_and_a_seed_changes_it(store):
    shape = {"iterations": 5, "pipeline": 2, "forest": 2}
    with dask.config.set(num_workers=1):
        expected = join(**shape)
    with dask.config.set(num_workers=3):
        assert_same_bits(join(store, **shape), expected)
    assert not np.array_equal(join(**shape, seed=1).index, expected.index)
    with pytest.raises(dmp.StoreError, match="seed=0 and not 1"):
        join(store, **shape, seed=1)


@pytest.mark.usefixtures("persistent")
def test_further_limits_go_on_in_the_same_store(store):
    first = join(store, iterations=2, pipeline=1).distance
    before = contents(store)
    join(store, iterations=1)
    dmp.resume(store)
    assert contents(store) == before
    assert_same_bits(join(store, iterations=4, pipeline=1), join(iterations=4, pipeline=1))
    last = join(store, recall=0.995)
    assert record(store)["bound"] >= 0.995
    assert record(store)["history"][0]["iterations"] == 1
    assert (last.distance <= first).all()


@pytest.mark.usefixtures("persistent")
def test_a_search_that_goes_on_has_the_looks_and_costs_of_one_never_stopped(tmp_path):
    """They decide when it gives way to the exact join."""
    for name, limits in {"whole": [4], "resumed": [1, 2, 4]}.items():
        for iterations in limits:
            join(tmp_path / name, iterations=iterations, pipeline=1)
    whole, resumed = (record(tmp_path / name)["history"] for name in ("whole", "resumed"))
    for fact in ("iterations", "estimate", "cost"):
        assert [look[fact] for look in resumed] == pytest.approx([look[fact] for look in whole])


@pytest.mark.usefixtures("persistent")
def test_a_larger_sample_is_not_counted_as_the_cost_of_a_round(store):
    def first_costs():
        return [look["cost"] for look in record(store)["history"][:2]]

    join(store, iterations=2, pipeline=1)
    before = first_costs()
    join(store, recall=0.995)
    assert first_costs()[0] > before[0]
    assert np.diff(first_costs()) == pytest.approx(np.diff(before))


@pytest.mark.parametrize("target", [0.99, 1])
def test_the_exact_join_runs_when_it_is_sooner_and_says_so(store, caplog, target):
    profile = join(store, recall=target)
    assert "Running the exact join in place of trees" in caplog.text
    assert (profile.recall, record(store)["iterations"]) == (1, 0)
    assert record(store)["exact"] in caplog.text
    Oracle(SERIES, WINDOW).check(profile.distance, profile.index, rows=range(0, profile.rows, 50))


def test_trees_that_stall_give_way(store, caplog, monkeypatch):
    # As if the series were long enough for trees to be worth a try.
    monkeypatch.setattr("dmp.graphs.shapes.tiling.Tiling.pairs", 10**9)
    noise = np.random.default_rng(0).normal(size=5000)
    profile = join(store, noise)
    assert "trees reach a recall of" in caplog.text
    assert record(store)["history"][-2]["cost"] < 0.45 * 10**9
    Oracle(noise, WINDOW).check(profile.distance, profile.index, rows=range(0, profile.rows, 50))


def test_a_limit_that_comes_before_the_exact_join_is_kept(store):
    join(store, recall=0.99, seconds=1e-6)
    assert record(store)["exact"] is None


@pytest.mark.parametrize("stored", [False, True])
def test_a_snapshot_is_valid_and_a_cancelled_run_resumes(store, monkeypatch, stored):
    reached, opened, extend = Event(), Event(), phases.Iterations.extend

    def gated(self, t, *rest):
        if t >= 2:
            reached.set()
            assert opened.wait(60)
        return extend(self, t, *rest)

    monkeypatch.setattr(phases.Iterations, "extend", gated)
    engine = dmp.Trees(iterations=4, pipeline=1)
    job = dmp.submit(SERIES, WINDOW, engine=engine, store=store if stored else None)
    wait_until(reached.is_set)
    snapshot = job.snapshot()
    assert not snapshot.complete
    assert snapshot.recall == job.progress.recall < 1
    Oracle(SERIES, WINDOW).check(snapshot.distance, snapshot.index, rows=range(0, 4900, 50), exact=False)
    job._executor.cancel()
    opened.set()
    with pytest.raises(CancelledError):
        job.result()
    if stored:
        assert dmp.open(store, partial=True).recall == snapshot.recall
        assert_same_bits(dmp.resume(store), dmp.join(SERIES, WINDOW, engine=engine))


@pytest.mark.parametrize("further", [{"iterations": 2, "pipeline": 1}, {"recall": 1}])
def test_a_kill_between_any_two_writes_of_going_on_loses_nothing(tmp_path, monkeypatch, further):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", -1)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    monkeypatch.setattr("dmp.api.request.tile_side", lambda *_: 150)
    series = SERIES[:350]
    first, expected = join(None, series, iterations=1, pipeline=1), join(None, series, **further)
    for changes in count():
        store = tmp_path / str(changes)
        join(store, series, iterations=1, pipeline=1)
        with monkeypatch.context() as patch:
            seen = die_after(patch, changes)
            with suppress(dmp.StoreError):
                join(store, series, **further)
        assert (dmp.open(store, partial=True).distance <= first.distance).all()
        assert_same_bits(join(store, series, **further), expected)
        if next(seen) <= changes:
            break
    assert changes > 10


def fail(*_):
    raise OSError("Killed.")


def test_a_run_killed_just_before_completing_goes_on_to_a_further_limit(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("dmp.engines.destinations.store.InStore.complete", fail)
        with pytest.raises(OSError, match="Killed"):
            join(store, iterations=1, pipeline=1)
    assert_same_bits(join(store, iterations=3, pipeline=1), join(iterations=3, pipeline=1))


def test_a_run_killed_before_its_first_look_repeats(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(recall, "exact_rows", fail)
        with pytest.raises(OSError, match="Killed"):
            join(store, iterations=2, pipeline=1)
    assert_same_bits(dmp.resume(store), join(iterations=2, pipeline=1))


def test_the_sample_for_a_high_target_keeps_to_the_other_limits(store):
    join(store, recall=0.9999, seconds=1e-6)
    assert record(store)["sample"] == recall.sample_size(0.99)


def test_diagonals_that_tie_for_ever_cost_no_more_for_each_row_of_a_longer_series(tmp_path, monkeypatch):
    monkeypatch.setattr("dmp.engines.trees.spans.MIN_SPANS", 1)
    first, second, costs = SERIES[:50], SERIES[:50] + 0.1 * SERIES[50:100], []
    for points in (2000, 8000):
        store, engine = tmp_path / str(points), dmp.Trees(iterations=2, pipeline=1)
        dmp.join(np.resize(first, points), 16, against=np.resize(second, points), engine=engine, store=store)
        before, after = (look["cost"] for look in record(store)["history"])
        costs.append((after - before) / points)
    assert costs[1] < 1.5 * costs[0]


def test_a_search_that_cannot_fit_is_refused_before_it_starts(store):
    endless = np.broadcast_to(0.0, 10**11)
    assert dmp.plan(endless, WINDOW, engine=dmp.Trees(), store=store).search_bytes > 32 * 10**11
    with pytest.raises(dmp.InputError, match=r"Trees need about .* use a cluster"):
        join(store, endless)
    assert not store.exists()


def test_the_command_line_names_the_engine(tmp_path, store, capsys):
    np.save(tmp_path / "walk.npy", SERIES)
    command = ["join", str(tmp_path / "walk.npy"), "--window", "64", "--out", str(store), "--json"]
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--engine", "trees", "--iterations", "2", "--seed", "3"])
    assert json.loads(capsys.readouterr().out)["recall"] == record(store)["estimate"]
    assert record(store)["engine"]["seed"] == 3
    for flags in (["--engine", "exact", "--recall", "0.9"], ["--recall", "0.9", "--precision", "fp32"]):
        with pytest.raises(SystemExit, match="2"):
            main([*command, *flags])
        assert f"{flags[2]} belongs to --engine" in capsys.readouterr().err
