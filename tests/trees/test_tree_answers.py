"""Trees keep the answers contract, and find the true neighbours of nearly every row."""

import numpy as np
import pytest

import dmp
from dmp.engines.trees.phases import Iterations
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Rules
from dmp.kernels.trees import costs
from dmp.kernels.trees.landmarks import LandmarkFilter
from dmp.kernels.trees.sample import nearest_in
from dmp.kernels.trees.settings import SpanSummary, TreeSettings
from dmp.kernels.trees.span import Span, whole_series
from dmp.kernels.trees.splits import SplitNode, descend, leaves_of
from dmp.kernels.trees.zone import Zone
from tests.cuda.joins import block_of
from tests.hostile import cleared, hostile
from tests.oracle import Oracle
from tests.support import walk

pytestmark = pytest.mark.filterwarnings("ignore::dmp.DataWarning")


def true_recall(profile, oracle, rows):
    count = oracle.neighbors
    nearest = np.array([np.sort(np.append(oracle.row(row), [np.inf] * count))[:count] for row in rows])
    return (profile.distance[rows].reshape(nearest.shape) <= oracle.allowed(nearest)).all(axis=1).mean()


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize("seed", range(60))
def test_any_iteration_of_any_series_is_a_valid_profile(seed):
    random = np.random.default_rng(seed)
    window = int(random.choice([3, 4, 9, 32, 75]))
    series = hostile(random, window + int(random.choice([0, 5, 60, 700])))
    keywords = {"neighbors": int(random.choice([1, 1, 3])), "flat": str(random.choice(["match", "missing"]))}
    keywords["normalize"] = seed < 40
    if seed % 3 == 0:
        keywords["against"] = hostile(random, window + int(random.choice([0, 5, 900])))
    elif seed % 3 == 1:
        keywords["exclusion"] = int(random.choice([0, 1, 300]))
    engine = dmp.Trees(iterations=int(random.integers(1, 4)), forest=1 + seed % 2, seed=seed)
    profile = dmp.join(series, window, engine=engine, **keywords)
    oracle = Oracle(series, window, **keywords)
    oracle.check(profile.distance, profile.index, exact=False)
    assert profile.recall == pytest.approx(true_recall(profile, oracle, range(profile.rows)), abs=0.06)


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize("against", [None, walk(3100, seed=1)])
def test_spans_of_several_pieces_and_exchanges_of_several_stages_find_as_much(monkeypatch, against):
    monkeypatch.setattr("dmp.api.request.tile_side", lambda *_: 70)
    monkeypatch.setattr("dmp.engines.trees.spans.MAX_PIECE", 140)
    monkeypatch.setattr("dmp.engines.trees.spans.MAX_SPANS", 12)
    profile = dmp.join(walk(4000), 32, against=against, engine=dmp.Trees(iterations=10))
    oracle, rows = Oracle(walk(4000), 32, against=against), range(0, profile.rows, 9)
    oracle.check(profile.distance, profile.index, rows=rows, exact=False)
    assert true_recall(profile, oracle, rows) > 0.9


def with_gaps(series):
    series[1000:1003], series[3000:3400] = np.nan, 7.0
    return series


def beats(points):
    phase = np.cumsum(np.random.default_rng(1).normal(1, 0.1, points)) / 50
    return np.exp(-((phase % 1 - 0.5) ** 2) * 200) + np.random.default_rng(2).normal(0, 0.01, points)


@pytest.mark.usefixtures("small", "persistent")
@pytest.mark.parametrize(
    ("series", "keywords"),
    [
        pytest.param(walk(6000), {}, id="walk"),
        pytest.param(walk(6000) + 1e9, {}, id="shifted"),
        pytest.param(walk(6000) * 1e-100, {}, id="tiny"),
        pytest.param(walk(6000) * 1e100, {}, id="huge"),
        pytest.param(walk(6000).cumsum().cumsum(), {}, id="smooth"),
        pytest.param(beats(6000), {}, id="beats"),
        pytest.param(beats(6000) + 100 * (np.arange(6000) // 700 % 3), {}, id="levels"),
        pytest.param(np.r_[walk(3000) * 1e6, walk(3000, seed=1) * 1e-3], {}, id="loud then quiet"),
        pytest.param(np.tile(walk(37), 160), {}, id="duplicates"),
        pytest.param(with_gaps(walk(6000)), {}, id="gaps"),
        pytest.param(walk(6000), {"neighbors": 4}, id="neighbors"),
        pytest.param(walk(2500), {"against": walk(7000, seed=1)}, id="against"),
    ],
)
@pytest.mark.parametrize("normalize", [True, False])
def test_the_target_is_reached_by_trees_alone(series, keywords, normalize):
    keywords = keywords | {"normalize": normalize}
    profile = dmp.join(series, 64, engine=dmp.Trees(recall=0.97, iterations=60), **keywords)
    assert profile.recall > 0.97
    assert true_recall(profile, Oracle(series, 64, **keywords), range(0, profile.rows, 19)) > 0.96


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize("normalize", [True, False])
def test_discords_are_those_of_the_exact_profile(normalize):
    series, engines = walk(6000) if normalize else np.diff(walk(6000)), (dmp.Trees(iterations=1), None)
    rough, exact = (dmp.join(series, 64, normalize=normalize, engine=engine) for engine in engines)
    assert set(rough.distance.argsort()[-20:]) != set(exact.distance.argsort()[-20:])
    ours, theirs = ([(found.row, found.neighbor) for found in each.discords(8)] for each in (rough, exact))
    assert ours == theirs


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("by_scans", [False, True])
def test_the_sample_finds_the_true_neighbours(seed, by_scans, monkeypatch):
    random = np.random.default_rng(seed)
    keywords = {
        "neighbors": 1 + seed % 3,
        "normalize": seed < 12,
        "flat": "missing" if seed < 16 else "match",
    }
    rules = Rules(int(random.choice([5, 48, 150])), 10, **keywords)
    points, count = hostile(random, 1200), 1200 - rules.window + 1
    invalid = cleared(random, count) if seed % 2 else None
    series = whole_series([block_of(points, rules.window, invalid)], 1200, rules)
    rows, found = np.arange(0, count, 23), Partial.empty(count, 1, rules.neighbors)
    nearest = Partial.empty(len(rows), 1, rules.neighbors)
    monkeypatch.setattr(costs, "SCANNED", 0.0 if by_scans else 1e12)
    for part in (range(400), range(400, count)):  # The second starts from what the first found.
        nearest, _ = nearest_in(series.part(part), series, rows, nearest, rules, Zone.of(rules))
    found.distance[rows], found.neighbor[rows] = nearest
    oracle = Oracle(points, rules.window, exclusion=10, invalid=invalid, **keywords)
    oracle.check(*found, rows=rows)


@pytest.mark.parametrize("seed", range(6))
def test_a_copy_has_its_landmarks_at_the_same_places(seed):
    series = walk(4400, seed=seed)
    series[2211:4211] = 3 * series[:2000] + 50
    marks = LandmarkFilter.drawn(np.random.default_rng(seed), 128, 8).landmarks(series, np.full(4200, True))
    inside = marks[(marks > 50) & (marks < 1800)]
    assert 1750 / 20 < len(inside) < 1750 / 4
    assert np.isin(inside + 2211, marks).mean() > 0.95


def test_duplicates_do_not_unbalance_a_tree():
    random = np.random.default_rng(0)
    points = random.normal(size=(12_000, 32)).astype(np.float32)
    points[:11_000] = points[0]
    assert {len(leaf) for leaf in leaves_of(points, 500, random)} <= {499, 500, 501}
    top = SplitNode.grown(points[::8].copy(), np.arange(1500), 5, random)
    assert np.bincount(descend(top, points, random)) == pytest.approx([2400] * 5, rel=0.25)


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize(
    ("series", "against"),
    [
        pytest.param(walk(12_000), None, id="walk"),
        pytest.param(np.tile(walk(37), 320), None, id="duplicates"),
        pytest.param(np.r_[walk(6000), np.full(3000, np.inf), np.zeros(3000)], None, id="half unusable"),
        pytest.param(walk(64), beats(12_000), id="one row"),
        pytest.param(walk(4000), beats(8000), id="two kinds"),
    ],
)
def test_the_top_of_a_tree_gives_equal_subtrees(monkeypatch, series, against):
    sizes, search = [], Iterations.search

    def counted(self, t, subtree, mail):
        sizes.append(len(mail.address))
        return search(self, t, subtree, mail)

    monkeypatch.setattr(Iterations, "search", counted)
    dmp.join(series, 64, against=against, engine=dmp.Trees(iterations=1))
    assert len(sizes) >= 3
    assert sizes == pytest.approx([np.mean(sizes)] * len(sizes), rel=0.4)


@pytest.mark.parametrize("seed", range(8))
def test_varied_features_keep_the_strongest_and_reach_the_weaker(seed):
    rules, series = Rules(200, 50), block_of(walk(5000) + np.random.default_rng(0).normal(0, 3, 5000), 200)
    settings = TreeSettings.of([SpanSummary.of(Span.of(series, rules), rules)], rules)
    fixed, varied = (
        settings.frequencies.tolist(),
        settings.varied(np.random.default_rng(seed)).frequencies.tolist(),
    )
    assert varied[:16] == fixed[:16]
    assert len(set(varied)) == len(fixed)
    assert set(varied) - set(fixed)
    assert 0 not in varied


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"history": 50}, "history"),
        ({"sides": True}, "sides"),
        ({"series": walk(200, 3)}, "3 dimensions"),
    ],
)
def test_what_trees_cannot_do_is_refused_by_name(keywords, named, store):
    with pytest.raises(dmp.InputError, match=f"tree engine does not support.*{named}"):
        dmp.join(**{"series": walk(200), "window": 10, "engine": dmp.Trees(), "store": store} | keywords)
    assert not store.exists()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("recall", [0, 99, -0.5, np.nan, True, "0.9"]),
        ("seconds", [0, np.inf, "1min"]),
        ("iterations", [0, 2.5]),
        ("pipeline", [0, 17]),
        ("forest", [0, 10**6]),
        ("seed", [-1, None]),
    ],
)
def test_a_bad_option_is_refused_by_name(name, values):
    for value in values:
        with pytest.raises(dmp.InputError, match=name):
            dmp.Trees(**{name: value})
