"""Motifs are greedy over all admissible pairs, whichever of them the profile holds."""

import json
import os
import tracemalloc
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pytest
from bokeh.models import Plot

import dmp
from dmp.analysis import mdl, rejoin
from dmp.cli import main
from tests.analysis.naive import Pairs
from tests.hostile import hostile
from tests.oracle import Oracle
from tests.support import walk

pytestmark = pytest.mark.filterwarnings("ignore::dmp.DataWarning")

SEEDS = 1500 if os.environ.get("DMP_EXHAUSTIVE") else 45
# Small values make a short series take the paths of a long one.
SIZES = {
    "dmp.analysis.joined.BLOCK_VALUES": [16, 2**20],
    "dmp.analysis.greedy.MIN_CANDIDATES": [1, 2**12],
    "dmp.analysis.greedy.MAX_CANDIDATES": [3, 40, 2**18],
    "dmp.analysis.motifs.FIRST_CANDIDATES": [2, 2**10],
    "dmp.analysis.pairs.FIRST_ROUND": [1, 8, 2**8],
    "dmp.kernels.sliding.STRETCH_VALUES": [1, 2**16],
    "dmp.analysis.scanner.KEPT_VALUES": [1, 2**19],
    "dmp.analysis.rejoin.MAX_MEMORY_BYTES": [1, 2**26],
    "dmp.analysis.pairs.SCAN_SHARE": [0, 0.5, 1e9],
    "dmp.analysis.pairs.FIRST_SHARE": [0, 2, 1e9],
    "dmp.analysis.pairs.LATER_SHARE": [0, 1.5, 1e9],
}


def pick(random, options):
    return options[random.integers(len(options))]


def any_sizes(random):
    stack = ExitStack()
    for name, options in SIZES.items():
        stack.enter_context(patch(name, pick(random, options)))
    side = pick(random, [70, 2**15])
    stack.enter_context(patch("dmp.api.reading.tile_side", lambda *_: side))
    return stack


def plain(random, points, dimensions):
    """Smooth, rough or rich in exact ties, with gaps and stuck stretches."""
    columns = []
    for _ in range(dimensions or 1):
        shapes = [
            random.normal(size=points),
            random.normal(size=points).cumsum(),
            random.normal(size=points).cumsum().cumsum(),
            random.integers(3, size=points).astype(float),
            np.resize(random.integers(9, size=random.integers(2, 90)), points).astype(float),
            np.arange(points) % pick(random, [37, points]) * 1.0,
        ]
        column = pick(random, shapes)
        for filler in (np.nan, 1.0):
            start = random.integers(2 * points)
            column[start : start + random.integers(1, 40)] = filler
        columns.append(column)
    return np.column_stack(columns) if dimensions else columns[0]


def any_join(random, make):
    """The series, the window and the keywords of a join, and then those of `motifs`."""
    dimensions, window = pick(random, [None, None, 3]), pick(random, [4, 9, 20])
    keywords = {"normalize": pick(random, [True, True, False]), "flat": pick(random, ["match", "missing"])}
    keywords["neighbors"] = pick(random, [1, 1, 3])
    if random.random() < 0.3:
        keywords["against"] = make(random, pick(random, [40, 560]), dimensions)
    else:
        keywords |= {"history": pick(random, [None, None, 50]), "exclusion": pick(random, [None, 0, 30])}
    asked = {
        "separation": pick(random, [None, None, 1, 3, 45]),
        "max_distance": pick(random, [None, None, 1.3]),
    }
    if dimensions:
        keywords |= {"include": pick(random, [(), (), (1,), (2, 0)]), "worst_first": random.random() < 0.3}
    size = int(random.integers(1, 4)) if dimensions else 1
    return make(random, pick(random, [120, 560]), dimensions), window, keywords, asked, size


def pairs_of(found):
    return [(motif.row, motif.neighbor) for motif in found]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_they_are_the_greedy_choice_among_all_pairs(seed):
    random = np.random.default_rng(seed)
    series, window, keywords, asked, size = any_join(random, plain)
    count = pick(random, [1, 5, 40])
    with any_sizes(random):
        found = dmp.join(series, window, **keywords).motifs(count, dimensions=size, **asked)
    every = Pairs(series, window, size=size, **asked, **keywords)
    true = [every.distances[pair] for pair in pairs_of(found)]
    assert pairs_of(found) == every.greedy(count)
    assert [motif.distance for motif in found] == pytest.approx(true, abs=1e-9)


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_on_hostile_series_each_is_the_nearest_left(seed):
    random = np.random.default_rng(seed)
    series, window, keywords, asked, size = any_join(random, hostile)
    asked["max_distance"] = None
    with any_sizes(random):
        found = dmp.join(series, window, **keywords).motifs(8, dimensions=size, **asked)
    every, oracle = Pairs(series, window, size=size, **asked, **keywords), Oracle(series, window, **keywords)
    for motif in found:
        assert motif.distance == pytest.approx(every.distances[motif.row, motif.neighbor], rel=1e-9, abs=1e-9)
        assert motif.distance <= oracle.allowed(every.distances.min())
        every.take(motif.row, motif.neighbor)
    assert len(found) == 8 or every.distances.min() == np.inf


def test_a_heartbeat_whose_neighbour_overlaps_it(data, store, capsys):
    file = data / "files/ecg-heartbeat-av.txt"
    (motif,) = dmp.join(file, 300, store=store).motifs(1)
    assert (motif.row, motif.neighbor, round(motif.distance, 3)) == (1, 385, 1.957)
    with pytest.raises(SystemExit):
        main(["show", str(store), "--json"])
    printed = json.loads(capsys.readouterr().out)["motifs"][0]
    assert (printed["row"], printed["neighbor"]) == (1, 385)


def test_a_flat_window_is_nobody_s_partner():
    series = np.random.default_rng(0).normal(size=900)
    series[300:450] = 0
    profile = dmp.join(series, 120)
    assert np.median(profile.distance) == np.sqrt(120)
    assert pairs_of(profile.motifs()) == Pairs(series, 120).greedy(10)


@pytest.mark.parametrize("seed", range(SEEDS // 5))
def test_the_subspace_is_that_whose_true_best_pair_is_the_shortest_to_describe(seed):
    random = np.random.default_rng(seed)
    series, include = walk(150, 4, seed=seed).cumsum(axis=0), pick(random, [(), (), (2,)])
    series[20 : pick(random, [20, 60]), 1] = 0
    oracle, saved = Oracle(series, 24), {}
    for size in range(1, 5):
        ((row, neighbor),) = Pairs(series, 24, size=size, include=include).greedy(1)
        apart = oracle.by_dimension(row)[neighbor]
        ranked = [*include, *(k for k in apart.argsort() if k not in include)]
        if telling := [k for k in ranked[:size] if apart[k]]:
            windows = (series[at : at + 24, telling] for at in (row, neighbor))
            saved[size] = mdl.bits_saved(*windows, normalize=True)
    with any_sizes(random):
        found = dmp.join(series, 24, include=include).motifs(2)
    assert pairs_of(found) == Pairs(series, 24, size=max(saved, key=saved.get), include=include).greedy(2)


def test_a_plot_marks_a_motif_on_the_profile_of_its_own_subspace():
    profile = dmp.join(walk(300, 3, seed=1).cumsum(axis=0).cumsum(axis=0), 60, exclusion=0)
    (motif,) = profile.motifs(1)
    assert abs(profile.distance[motif.row] - motif.distance).argmin() + 1 != len(motif.dimensions)
    titles = [each.title.text.text for each in profile.plot(1, panels="profile").select({"type": Plot})]
    assert f"Distance, in {len(motif.dimensions)} of 3 dimensions" in titles


def test_trees_and_a_stream_that_dropped_rows_use_stored_neighbours():
    series = walk(6000).cumsum()
    with dmp.Stream(100, history=400) as stream:
        stream.append(series)
        profiles = stream.profile, dmp.join(series, 100, engine=dmp.Trees(iterations=1))
    for profile in profiles:
        found = profile.motifs(100)
        assert found
        assert [profile.index[motif.row] for motif in found] == [motif.neighbor for motif in found]


def test_a_stream_s_whole_profile_is_searched():
    series = walk(400).cumsum()
    with dmp.Stream(50) as stream:
        stream.append(series)
        assert pairs_of(stream.profile.motifs()) == Pairs(series, 50).greedy(10)


TIME = np.arange(30_000)
SMOOTH = {
    "walk": walk(len(TIME)),
    "ramp": TIME * 1.0,
    "parabola": TIME**2.0,
    "slow sine": np.sin(TIME / 9000),
    "copies": np.resize(walk(7000), len(TIME)),
    "ever noisier": np.sin(TIME / 8) + np.random.default_rng(0).normal(size=len(TIME)) * TIME / len(TIME),
    "three parabolas": np.column_stack([(TIME[:9000] + shift) ** 2.0 for shift in (0, 500, 1000)]),
}


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("shape", SMOOTH)
def test_a_smooth_series_costs_about_one_more_join_at_most(counted, shape, normalize):
    profile = dmp.join(SMOOTH[shape], 64, normalize=normalize)
    with counted(profile) as cost:
        assert len(profile.motifs()) == 10
    assert cost() < 1.5


@pytest.mark.parametrize(("name", "window"), [("mitbih_100_mlii", 256), ("seismic_kw1", 100)])
def test_a_recording_costs_little(counted, data, name, window):
    profile = dmp.join(np.load(data / f"long/{name}.npy")[:60_000], window)
    with counted(profile) as cost:
        assert len(profile.motifs()) == 10
    assert cost() < 0.1


def test_a_stored_profile_is_joined_again_without_being_held(store):
    series = np.arange(1_500_000) ** 2.0
    dmp.join(series, 8, history=16, normalize=False, store=store)
    with patch("dmp.analysis.joined.BLOCK_VALUES", 2**15), patch.object(rejoin, "MAX_MEMORY_BYTES", 2**20):
        dmp.join(series[:5000], 8, history=16, normalize=False).motifs(
            2
        )  # The compiler's memory is not counted.
        with patch("dmp.api.reading.tile_side", lambda *_: 2**12):
            tracemalloc.start()
            found = dmp.open(store).motifs(2)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
    assert pairs_of(found) == [(0, 8), (16, 24)]
    assert peak < 16 * len(series)


def test_a_long_join_is_announced():
    profile = dmp.join(np.arange(3000) ** 2.0, 64, normalize=False)
    with patch.object(rejoin, "LONG_WORK", 0), pytest.warns(dmp.DataWarning, match="are joined again"):
        profile.motifs(1)
