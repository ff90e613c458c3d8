"""`motifs`, `discords` and `pairs` as users call them: on real series, on workers, and with bad input."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dmp
from dmp.api import discords, question
from dmp.api.request import request
from dmp.engines.destinations.store import InStore
from dmp.engines.exact.ceilings import first_pass, suits_ceilings
from dmp.graphs.shapes.rectangles import Rectangle
from dmp.kernels.block import Block
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Rules
from dmp.kernels.trees import costs
from dmp.kernels.trees.first_pass import FirstPass
from tests.oracle import Oracle
from tests.support import assert_same_bits, walk

CALLS = {
    "motifs": dmp.motifs,
    "discords": dmp.discords,
    "pairs": lambda series, window, **keywords: dmp.pairs(series, window, 1.0, **keywords),
}


def test_two_workers_find_the_motifs_that_attimo_published(data, client):
    published = json.loads((data / "expected/attimo_baselines.json").read_text())["GAP"]
    found = dmp.motifs(np.load(data / "long/household_power_2m.npy")[:400_000], 600, 3, client=client)
    assert [(each.row, each.neighbor) for each in found] == [tuple(each[:2]) for each in published[:3]]
    assert [each.distance for each in found] == pytest.approx([each[2] for each in published[:3]], rel=1e-6)


def test_workers_give_the_discords_and_pairs_of_the_profile(client):
    series = walk(70_000)
    series[60_000:60_300] = series[5000:5300] + np.random.default_rng(1).normal(0, 0.01, 300)
    profile = dmp.join(series, 256)
    assert dmp.discords(series, 256, 3, client=client) == profile.discords(3)
    (motif,), found = profile.motifs(1), dmp.pairs(series, 256, 0.5, client=client)
    assert found.to_numpy().tolist() == [[motif.row, motif.neighbor, motif.distance]]


def test_ceilings_give_the_same_bits_after_a_resumption(pruned, store, monkeypatch):
    series, engine = walk(2400).round(), dmp.Exact(tile=401)
    expected = dmp.join(series, 50, engine=engine)

    def commit_once(self, position, merged, commit=InStore.commit):
        if self.position:
            raise OSError("stopped")
        commit(self, position, merged)

    with monkeypatch.context() as patch:
        patch.setattr("dmp.engines.exact.engine.tiles_per_thread", lambda _: 2)
        patch.setattr(InStore, "commit", commit_once)
        with pytest.raises((OSError, dmp.StoreError)):
            dmp.join(series, 50, engine=engine, store=store)
    assert not dmp.open(store, partial=True).complete
    assert_same_bits(dmp.resume(store), expected)


def test_several_dimensions_times_and_a_history_take_the_exact_join():
    table = pd.DataFrame(walk(400, 2), pd.date_range("2025", periods=400, freq="h"), ["a", "b"])
    profile, keywords = (
        dmp.join(table, "1d", columns="all", history="4d"),
        {"columns": "all", "history": "4d"},
    )
    assert dmp.motifs(table, "1d", 3, **keywords) == profile.motifs(3)
    found = dmp.discords(table, "1d", 2, dimensions=1, separation="2d", **keywords)
    assert found == profile.discords(2, dimensions=1, separation="2d")
    assert (found[0].window, found[0].time) == (24, table.index[found[0].row])
    assert pickle.loads(pickle.dumps(found)) == list(found)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("window", "keywords", "message"),
    [
        (2, {}, "at least 3"),
        (301, {}, "longer than"),
        ([], {}, "window"),
        (20, {"store": "a.zarr"}, "takes no store"),
        (20, {"separation": 0}, "separation"),
        (20, {"dimensions": 2}, "dimensions"),
        (20, {"progress": "yes"}, "progress"),
        (range(3, 10**12), {}, "window"),
    ],
)
def test_bad_input_is_refused(name, window, keywords, message):
    with pytest.raises(dmp.InputError, match=message):
        CALLS[name](walk(300), window, **keywords)


def test_nothing_to_find():
    assert dmp.motifs(walk(300), [20, 30], 0) == dmp.discords(walk(300), [20, 30], 0) == []
    assert dmp.motifs(np.ones(300), 20) == dmp.motifs(walk(30), 20) == []
    assert dmp.pairs(walk(300), 20, 0).dtypes.to_dict() == {"row": "i8", "neighbor": "i8", "distance": "f8"}


def test_pairs_go_to_a_new_parquet_file(tmp_path):
    series, out = walk(500), tmp_path / "pairs.parquet"
    assert dmp.pairs(series, 20, 2.0, out=out) is None
    written = pd.read_parquet(out).sort_values(["row", "neighbor"], ignore_index=True)
    assert len(written) > 10
    pd.testing.assert_frame_equal(written, dmp.pairs(series, 20, 2.0))
    for path, message in ((out, "exists"), (tmp_path / "pairs.csv", "parquet")):
        with pytest.raises(dmp.InputError, match=message):
            dmp.pairs(series, 20, 2.0, out=path)
    assert list(tmp_path.iterdir()) == [out]


def test_pairs_that_outgrow_memory_are_sent_to_a_file(monkeypatch):
    monkeypatch.setitem(dmp.pairs.__globals__, "free_memory", lambda: 1000)
    with pytest.raises(dmp.InputError, match="out="):
        dmp.pairs(walk(500), 20, 3.0)


def test_one_bar_names_each_step(pruned, capsys):
    dmp.motifs(walk(1500), 50, progress=True)
    assert capsys.readouterr().err.count("Searching") == 1


def test_a_scan_draws_a_line_of_its_map_for_each_window():
    series = walk(400)
    scan = dmp.scan(series, [10, 20, 40])
    (image,) = scan.plot(2).select_one({"name": "pan"}).data_source.data["image"]
    np.testing.assert_allclose(
        np.nanmax(image, axis=1), [each.distance.max() / m**0.5 for m, each in scan.items()]
    )


@pytest.mark.parametrize("exclusion", [None, 0, 3, 40])
def test_a_rectangle_counts_its_pairs_and_its_parts_have_them_all(exclusion):
    for rows, columns in np.sort(
        np.random.default_rng(0).integers(0, 30, (50, 2, 2)) + np.arange(2) * 30
    ).tolist():
        whole = Rectangle(range(*rows), range(*columns))
        counted = sum(exclusion is None or j - i > exclusion for i in whole.rows for j in whole.columns)
        assert whole.pairs(exclusion) == sum(part.pairs(exclusion) for part in whole.parts()) == counted


def test_only_the_filled_places_of_a_partial_are_sent():
    partial = Partial.empty(10_000, 1, 2)
    partial.distance[7, 0, 0], partial.neighbor[7, 0, 0] = 1.5, 99
    sent = pickle.dumps(partial)
    assert len(sent) < 1000
    np.testing.assert_equal(tuple(pickle.loads(sent)), tuple(partial))


def test_a_first_pass_is_made_only_where_it_is_a_small_share():
    def join(points, against=None, **keywords):
        second = against and np.broadcast_to(0.0, against)
        return request(np.broadcast_to(0.0, points), 100, against=second, **keywords).join

    for long in (join(10**7), join(10**7, neighbors=16), join(10**6, 10**7)):
        assert suits_ceilings(long)
    for short in (join(10**5), join(1000, 10**7), join(10**7, history=1000)):
        assert not suits_ceilings(short)
    for whole in (join(10**7), join(10**7, neighbors=16)):
        assert not suits_ceilings(replace(whole, known=10**7 - 1000))


@pytest.mark.parametrize("normalize", [True, False])
def test_a_focused_first_pass_walks_less_and_bounds_the_farthest_rows_as_well(normalize, monkeypatch):
    series, steps, farthest = walk(30_000), [], []
    block, rules = Block.of(0, series[:, None], 200), Rules(200, 50, normalize=normalize)
    exact = dmp.join(series, 200, exclusion=50, normalize=normalize).distance
    monkeypatch.setattr(costs, "walks", lambda _, count, __: steps.append(count) or 0.0)
    for focus in (1.0, 0.15):
        search = FirstPass(block, block, rules, focus)
        search.iterate(), search.iterate()
        bounds = search.found.distance[:, 0, 0]
        assert (bounds >= exact * (1 - 1e-9)).all()
        farthest.append(np.quantile(bounds, 0.99))
    assert sum(steps[2:]) < 0.7 * sum(steps[:2])
    assert farthest[1] < 1.05 * farthest[0]


@pytest.mark.parametrize(("scans", "focuses"), [(10**6, [0.15]), (0, [0.15, 1.0])])
def test_a_trial_that_runs_out_of_scans_gives_way_to_a_whole_first_pass(scans, focuses, pruned, monkeypatch):
    series, seen = walk(450), []
    expected = dmp.join(series, 30).discords(3)
    monkeypatch.setattr(discords, "TRIAL_SCANS", scans)
    monkeypatch.setattr(discords, "TRIAL_SCANS_EACH", 0)
    monkeypatch.setattr(question.Question, "exactly", None)
    monkeypatch.setattr(
        question, "first_pass", lambda *task: seen.append(task[-1].focus) or first_pass(*task)
    )
    assert dmp.discords(series, 30, 3) == expected
    assert seen == focuses


@pytest.mark.parametrize("scale", [1e-60, 1.0, 1e60])
def test_ceilings_keep_every_neighbour_at_scales_outside_float32(scale, pruned):
    series = scale * walk(1300)
    profile = dmp.join(series, 50, normalize=False, engine=dmp.Exact(tile=401))
    Oracle(series, 50, normalize=False).check(profile.distance, profile.index)
