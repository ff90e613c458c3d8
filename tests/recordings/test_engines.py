"""Masks, gaps, fills and collections in every engine, against brute force."""

import json
from itertools import pairwise

import numpy as np
import pytest

import dmp
from dmp.kernels import cpu
from dmp.kernels.block import Block
from dmp.kernels.members import parts_of
from dmp.kernels.rules import Rules
from tests.analysis import naive
from tests.gpu_workers.conftest import local, no_card  # noqa: F401
from tests.gpu_workers.support import needs_shim
from tests.oracle import Oracle
from tests.recordings.cases import recording, walks, zone_rules
from tests.support import assert_same_bits, walk
from tests.trees.conftest import persistent, small  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore::dmp.DataWarning")


@pytest.mark.parametrize("seed", range(40))
def test_the_exact_engine(seed, store):
    random = np.random.default_rng(seed)
    case = recording(random, dimensions=2 if seed % 5 == 4 else None, members=seed % 4 > 0)
    rules = zone_rules(random, case) | {"neighbors": 1 + seed % 2, "normalize": seed % 7 > 0}
    engine = dmp.Exact(tile=int(random.choice([130, 2000])))
    where = {"store": store} if seed % 3 == 0 else {}
    profile = dmp.join(case.frame, case.window, sides=True, engine=engine, **case.keywords, **rules, **where)
    oracle, rows = case.oracle(**rules), range(seed % 2, profile.rows, 2)
    oracle.check(profile.distance, profile.index, rows=rows)
    oracle.check(profile.left_distance, profile.left_index, side="left", rows=rows[::4])


@pytest.mark.parametrize("rules", [{"across": True}, {"history": 30}, {"exclusion": 25}])
def test_short_members_take_a_few_passes(rules):
    lengths = np.random.default_rng(0).integers(12, 24, 150)
    series, member = walk(lengths.sum()), np.repeat(np.arange(150), lengths)
    block = Block.of(0, series[:, None], 8)._replace(member=member[:-7])
    assert len(list(parts_of(block, block, Rules(8, **{"exclusion": 2} | rules)))) <= 5
    profile = dmp.join(dict(enumerate(np.split(series, lengths.cumsum()[:-1]))), 8, neighbors=2, **rules)
    Oracle(series, 8, lengths=lengths, neighbors=2, **rules).check(profile.distance, profile.index)


@needs_shim
@pytest.mark.parametrize("seed", range(6))
def test_a_gpu(seed, local):  # noqa: F811
    random = np.random.default_rng(100 + seed)
    case = recording(random, members=True, series=walks)
    rules = [{"across": True}, {"history": 40}, {"exclusion": 50}][seed % 3]
    profile = dmp.join(
        case.frame, case.window, device="gpu", engine=dmp.Exact(tile=400), **case.keywords, **rules
    )
    assert set(local.counts) == {"gpu"}
    case.oracle(**rules).check(profile.distance, profile.index, rows=range(0, profile.rows, 2))


@pytest.mark.usefixtures("small", "persistent")
@pytest.mark.parametrize("seed", range(12))
def test_trees(seed):
    random = np.random.default_rng(seed)
    case = recording(random, members=seed % 4 > 0, series=walks)
    rules = [{}, {"across": True}, {"exclusion": 60}, {"across": True, "normalize": False}][seed % 4]
    rough = dmp.join(case.frame, case.window, engine=dmp.Trees(iterations=1), **case.keywords, **rules)
    case.oracle(**rules).check(rough.distance, rough.index, exact=False)
    exact = dmp.join(case.frame, case.window, **case.keywords, **rules)
    np.testing.assert_allclose(*([found.distance for found in each.discords(4)] for each in (rough, exact)))
    close = dmp.join(case.frame, case.window, engine=dmp.Trees(iterations=12), **case.keywords, **rules)
    assert np.isclose(close.distance, exact.distance).mean() > 0.9


@pytest.mark.parametrize("seed", range(16))
def test_a_stream_that_is_reopened(seed, store):
    random = np.random.default_rng(seed)
    case = recording(random, dimensions=2 if seed % 4 == 3 else None)
    rules, keywords, flags = zone_rules(random, case), dict(case.keywords), None
    if isinstance(keywords.get("mask"), np.ndarray):
        flags = keywords.pop("mask")
    points = len(case.frame)
    gaps = np.flatnonzero(case.frame["x0"].isna()) + 1
    cuts = np.unique([0, 3, *random.integers(3, points, 4), *gaps[gaps > 3][:4], points])
    for start, stop in pairwise(cuts):
        start = max(start - 2, 0)  # As after a kill, some points come twice.
        with dmp.Stream(case.window, store=store, **keywords, **rules) as stream:
            mask = None if flags is None else flags[start:stop]
            assert stream.append(case.frame[start:stop], start=start, mask=mask).points == stop
    profile = dmp.open(store)
    assert points - case.keywords["fill"] <= profile.rows + case.window - 1 <= points
    whole = case._replace(
        values=case.values[: profile.rows + case.window - 1], invalid=case.invalid[: profile.rows]
    )
    whole.oracle(**rules).check(profile.distance, profile.index, rows=range(0, profile.rows, 2))


@pytest.mark.parametrize("seed", range(4))
def test_a_stream_against_a_reference(seed, store, client):
    random = np.random.default_rng(seed)
    shape = (2,) if seed % 2 else ()
    series, reference = walk(400, *shape, seed=seed), walk(150, *shape, seed=9)
    rules = {"against": reference, "neighbors": 1 + seed // 2, "normalize": seed != 1}
    options = {"store": store, "engine": dmp.Exact(tile=64), "client": client if seed == 3 else None}
    cuts = [0, 1, 2, 30, 31, int(random.integers(200, 300)), 400]
    for start, stop in pairwise(cuts):
        with dmp.Stream(12, **rules, **options) as stream:
            update = stream.append(series[start:stop])
    profile = dmp.open(store)
    Oracle(series, 12, **rules).check(profile.distance, profile.index)
    np.testing.assert_array_equal(update.distance, profile.distance[update.rows.start :])
    assert update.discord == profile.discords(1)[0]
    assert json.loads((store / "zarr.json").read_text())["attributes"]["dmp"]["format"] == 2
    with pytest.raises(dmp.StoreError, match="against another series"):
        dmp.Stream(12, **rules | {"against": reference + 1}, store=store)
    with pytest.raises(dmp.StoreError, match="against="):
        dmp.Stream(12, store=store)


@pytest.mark.parametrize("seed", range(12))
def test_search_and_motifs(seed):
    random = np.random.default_rng(seed)
    case = recording(random, members=seed % 3 > 0, series=walks)
    separation = int(random.choice([case.window, 70]))
    member = np.repeat(np.arange(len(case.lengths or [0])), case.lengths or len(case.values))
    apart = np.arange(len(member)) + member * separation

    query = walk(case.window, seed=seed)
    distances = Oracle(query, case.window, against=case.values).row(0)[:, 0]
    distances[case.oracle().invalid[:, 0]] = np.inf
    spaced = np.full(apart[-1] + 1, np.inf)
    spaced[apart[: len(distances)]] = distances
    found = dmp.search(query, case.frame, 8, separation=separation, **case.keywords)
    assert [apart[match.row] for match in found] == naive.greedy(spaced, 8, separation)
    assert [match.member for match in found] == [case.lengths and f"u{member[match.row]}" for match in found]

    rules = {"across": True} if seed % 3 == 2 else {}
    oracle = case.oracle(exclusion=separation - 1, **rules)
    pairs = np.array([oracle.row(row)[:, 0] for row in range(len(distances))])
    for motif in dmp.join(case.frame, case.window, **case.keywords, **rules).motifs(5, separation=separation):
        assert motif.distance == pytest.approx(pairs.min(), abs=1e-6) == pairs[motif.row, motif.neighbor]
        for row in (motif.row, motif.neighbor):
            near = abs(apart[: len(pairs)] - apart[row]) < separation
            pairs[near] = pairs[:, near] = np.inf


def test_a_collection_resumes_on_a_cluster(store, client, monkeypatch):
    case = recording(np.random.default_rng(3), members=True, series=walks)
    job = {"series": case.frame, "window": case.window, "across": True, "engine": dmp.Exact(tile=30)}
    job |= case.keywords | {"gaps": "break"}
    expected, join_tile = dmp.join(**job), cpu.join_tile

    def failing(rows, *rest):
        assert rows.start < 150, "stopped"
        return join_tile(rows, *rest)

    monkeypatch.setattr(cpu, "join_tile", failing)
    with pytest.raises(AssertionError, match="stopped"):
        dmp.join(**job, store=store)
    resumed = dmp.resume(store, client=client)
    assert_same_bits(resumed, expected)
    assert resumed.members == expected.members
    assert_same_bits(dmp.join(**job, client=client), expected)
