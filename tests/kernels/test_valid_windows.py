"""A window that its block calls invalid is missing in every engine, though its points are finite.

Each engine gets its blocks from `Join.block`, so that is where these tests clear windows.
The kernels of tiles have their own such cases, in test_tiles.py and tests/cuda/.
"""

import numpy as np
import pytest

import dmp
from dmp.kernels.block import Block
from dmp.kernels.rules import Rules
from dmp.kernels.trees.landmarks import LandmarkFilter
from dmp.kernels.trees.proposals import sampled_features
from dmp.kernels.trees.settings import TreeSettings
from dmp.model.join import Join
from tests.cuda.joins import block_of
from tests.hostile import cleared, hostile
from tests.oracle import Oracle
from tests.stream.checks import cut
from tests.support import walk
from tests.trees.conftest import persistent, small  # noqa: F401
from tests.trees.test_tree_answers import true_recall

pytestmark = pytest.mark.filterwarnings("ignore::dmp.DataWarning")


@pytest.fixture
def clear(monkeypatch):
    """Takes flags of the invalid windows of each input, and returns them as the oracle's keywords."""
    invalid, read = {}, Join.block

    def block(join, arrays, name, rows):
        block = read(join, arrays, name, rows)
        return block._replace(valid=block.valid & ~invalid[name][rows.start : rows.stop])

    def clear(series, against=None):
        invalid.update(series=series, against=against)
        return {"invalid": series, "against_invalid": against}

    monkeypatch.setattr(Join, "block", block)
    return clear


@pytest.mark.parametrize("seed", range(20))
def test_a_block_is_valid_where_its_points_are_finite(seed):
    rng = np.random.default_rng(seed)
    points, window = hostile(rng, 150, 6), int(rng.choice([3, 20, 150]))
    block, windows = Block.of(7, points, window), [points[at : at + window] for at in range(151 - window)]
    np.testing.assert_array_equal(block.valid, [np.isfinite(each).all(axis=0) for each in windows])
    np.testing.assert_array_equal(block.flat(), block.valid & [(w == w[0]).all(axis=0) for w in windows])
    last = block.part(range(157 - window, 158 - window))
    np.testing.assert_equal(last[:3], (157 - window, windows[-1], block.valid[-1:]))


def with_flats(series):
    series[100:160], series[-90:-50] = 3.0, 3.0
    return series


@pytest.mark.parametrize("dimensions", [None, 3])
@pytest.mark.parametrize("seed", range(4))
def test_the_exact_join(clear, seed, dimensions):
    rng = np.random.default_rng(seed)
    series, against = with_flats(hostile(rng, 400, dimensions)), None
    flags = [cleared(rng, 385, dimensions)]
    if seed % 2:
        against = series[80:].copy()
        flags.append(cleared(rng, 305, dimensions))
    oracle = Oracle(series, 16, against=against, neighbors=2, **clear(*flags))
    profile = dmp.join(series, 16, against=against, neighbors=2, engine=dmp.Exact(tile=90))
    oracle.check(profile.distance, profile.index)


@pytest.mark.parametrize("seed", range(24))
def test_a_stream_in_short_and_long_segments(clear, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    dimensions, window = [None, None, 3][seed % 3], int(rng.choice([3, 8, 21]))
    series = with_flats(hostile(rng, 400, dimensions))
    keywords = {"neighbors": int(rng.choice([1, 3])), "normalize": bool(rng.random() < 0.7)}
    oracle = Oracle(series, window, **keywords, **clear(cleared(rng, 401 - window, dimensions)))
    if seed % 2:  # The short path then begins again from its history every few points.
        monkeypatch.setattr("dmp.engines.stream.append.MIN_ROOM", 8)
    stream = dmp.Stream(window, sides=True, engine=dmp.Exact(tile=90), **keywords)
    for segment in cut(series, rng, [1, 2, 7, 33, 120]):
        stream.append(segment)
    profile = stream.profile
    oracle.check(profile.distance, profile.index)
    oracle.check(profile.left_distance, profile.left_index, side="left")
    oracle.check(profile.right_distance, profile.right_index, side="right")


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize("seed", range(16))
def test_any_iteration_of_trees_and_its_recall(clear, seed):
    rng = np.random.default_rng(seed)
    series, window = with_flats(hostile(rng, 700)), int(rng.choice([4, 9, 32]))
    keywords, flags = {"neighbors": int(rng.choice([1, 3]))}, [cleared(rng, 701 - window)]
    if seed % 2:  # Each row has a copy, which may be invalid.
        keywords["against"] = series.copy()
        flags.append(cleared(rng, 701 - window))
    oracle = Oracle(series, window, **keywords, **clear(*flags))
    profile = dmp.join(series, window, engine=dmp.Trees(iterations=1 + seed % 3, seed=seed), **keywords)
    oracle.check(profile.distance, profile.index, exact=False)
    assert profile.recall == pytest.approx(true_recall(profile, oracle, range(profile.rows)), abs=0.06)


@pytest.mark.usefixtures("small", "persistent")
@pytest.mark.parametrize("hidden", ["copies", "spikes", "seams"])
def test_trees_reach_their_target_beside_invalid_windows(clear, hidden):
    series, invalid = walk(6000), np.zeros((5937, 1), bool)
    if hidden == "copies":
        series[3000:], invalid[3200:5700] = series[:3000], True
    for point in range(300, 5900, 300) if hidden != "copies" else ():
        series[point : point + 1 if hidden == "spikes" else None] += 1e9
        invalid[point - 63 : point + (hidden == "spikes")] = True
    oracle = Oracle(series, 64, **clear(invalid))
    profile = dmp.join(series, 64, engine=dmp.Trees(recall=0.97, iterations=60))
    rows = np.flatnonzero(~invalid)[::11]
    oracle.check(profile.distance, profile.index, rows=range(0, 5937, 13), exact=False)
    assert profile.recall > 0.97
    assert true_recall(profile, oracle, rows) > 0.94


def test_the_top_of_a_tree_is_grown_on_valid_landmarks():
    """The invalid half is a pure cosine, whose features lie almost wholly at its own frequency."""
    series, nothing = np.r_[walk(2000), np.cos(np.arange(2000) * np.pi * 12 / 64)], np.empty(0, np.int64)
    settings, rng = TreeSettings(Rules(64, 16), np.arange(1, 32), nothing, nothing), np.random.default_rng(0)
    marking = LandmarkFilter.drawn(rng, 64, settings.spacing)
    for invalid, is_seen in [(None, True), (np.s_[1937:], False)]:
        sample = sampled_features([block_of(series, 64, invalid)], 400, settings, marking, rng)
        assert len(sample) > 150
        assert (np.square(sample[:, 10:13]).sum(axis=1) > 0.7).any() == is_seen
