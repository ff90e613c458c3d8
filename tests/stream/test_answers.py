"""After any appends, the profile is that of the whole series."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import dmp
from dmp.engines.stream import append, buffer, tiles
from dmp.graphs.shapes.stream import Extension
from tests.hostile import hostile
from tests.oracle import Oracle
from tests.stream.checks import assert_is_batch, assert_leads, cut, same
from tests.support import values_held, wait_until, walk

pytestmark = pytest.mark.filterwarnings("ignore::dmp.DataWarning")


@pytest.fixture
def cramped(monkeypatch):
    """Memory is moved, and the short path begun again, every few points."""
    for module in (append, buffer):
        monkeypatch.setattr(module, "MIN_ROOM", 8)


def streamed(segments, window, **keywords):
    stream = dmp.Stream(window, **keywords)
    return stream, [stream.append(segment) for segment in segments]


@pytest.mark.parametrize("seed", range(60))
def test_hostile_series_cut_anywhere_under_any_rules(seed, request):
    rng = np.random.default_rng(seed)
    dimensions, window = rng.choice([None, None, None, 1, 3, 10]), int(rng.choice([3, 8, 21, 40]))
    series = hostile(rng, 200 if dimensions else 500, dimensions)
    keywords = {
        "exclusion": rng.choice([None, None, 0, 30]),
        "neighbors": int(rng.choice([1, 1, 3])),
        "normalize": bool(rng.random() < 0.7),
        "flat": str(rng.choice(["match", "match", "missing"])),
    }
    if dimensions in (3, 10):
        keywords |= {"include": [2, 0][: rng.integers(3)], "worst_first": bool(rng.random() < 0.3)}
    if seed % 2:
        request.getfixturevalue("cramped")
    sides, engine = bool(rng.random() < 0.5), dmp.Exact(tile=90)
    stream, updates = streamed(
        cut(series, rng, [1, 2, 7, 33, 120]), window, sides=sides, engine=engine, **keywords
    )
    assert stream.points == len(series)
    assert_is_batch(stream.profile, series, window, sides=sides, **keywords)
    assert_leads(updates[-1], stream.profile)
    assert [row for update in updates for row in update.rows] == list(range(stream.profile.rows))
    alerts = (np.concatenate([getattr(u, name) for u in updates]) for name in ("left_distance", "left_index"))
    Oracle(series, window, **keywords).check(*alerts, side="left")


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("dimensions", [None, 2])
def test_the_short_path_keeps_the_promise_through_one_hostile_stretch_after_another(normalize, dimensions):
    rng = np.random.default_rng(7)
    shape = (150, dimensions) if dimensions else 150
    extremes = [rng.normal(size=shape) * scale for scale in (1e100, 1e-100, 1e100, 1e-100)]
    series = np.concatenate([*(hostile(rng, 200, dimensions) for _ in range(5)), *extremes])
    stream, _ = streamed(cut(series, rng, [1, 16, 100]), 12, normalize=normalize, sides=True)
    assert_is_batch(stream.profile, series, 12, normalize=normalize, sides=True)


def test_diagonals_that_are_carried_for_very_long_stay_exact(monkeypatch):
    """Rivals differ by about the promise, on an offset, and nothing ever begins the short path again."""
    for module in (append, buffer):
        monkeypatch.setattr(module, "MIN_ROOM", 2**20)
    rng = np.random.default_rng(0)
    series = 1e6 + np.arange(500_000) % 7 + 1e-4 * rng.normal(size=500_000)
    series[::50_000] = 1e9
    stream, _ = streamed(np.split(series, 500), 16, history=200)
    tail = series[-1000:]
    distance, index = stream.profile.distance[-985:], stream.profile.index[-985:] - 499_000
    Oracle(tail, 16, history=200).check(distance, index, rows=range(785, 985))


@pytest.mark.usefixtures("cramped")
@pytest.mark.parametrize("history", [0, 3, 17, 64, 150])
def test_history_bounds_the_look_back_and_indices_stay_absolute(history, store):
    rng = np.random.default_rng(history)
    series, keywords = hostile(rng, 700), {"history": history, "sides": True}
    segments = list(cut(series, rng, [1, 9, 30, 110]))
    kept, updates = streamed(segments, 10, engine=dmp.Exact(tile=32), store=store, **keywords)
    assert_is_batch(kept.profile, series, 10, **keywords)
    assert_leads(updates[-1], kept.profile)
    assert same(dmp.open(store), kept.profile)
    dropped, later = streamed(segments, 10, engine=dmp.Exact(tile=32), **keywords)
    first = kept.profile.rows - history
    assert np.array_equal(dropped.profile.index[first:], kept.profile.index[first:])
    assert (dropped.profile.index[:first] == -1).all()
    assert (later[-1].motif, later[-1].discord) == (updates[-1].motif, updates[-1].discord)


def test_with_history_memory_does_not_grow():
    stream, segments = dmp.Stream(8, history=50, engine=dmp.Exact(tile=1024)), np.split(walk(200_000), 200)
    stream.append(segments.pop())
    tracemalloc.start()
    try:
        peaks = []
        for part in (segments[:20], segments[20:]):
            for segment in part:
                stream.append(segment)
            peaks.append(tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()
    # Less than the points alone would take. The threads of other tests' clusters are traced too.
    assert peaks[1] - peaks[0] < 7 * 180_000


def test_float32_points_one_at_a_time():
    series = walk(300).astype(np.float32)
    stream, updates = streamed(series, 12)
    assert_is_batch(stream.profile, series, 12)
    assert (updates[-1].distance, updates[-1].index) == (
        stream.profile.distance[-1],
        stream.profile.index[-1],
    )


def test_raw_distance_through_a_flat_stretch():
    series = 1e6 + walk(400)
    series[100:220] = series[100]
    stream, _ = streamed(np.split(series, 80), 16, normalize=False)
    assert_is_batch(stream.profile, series, 16, normalize=False)
    assert (stream.profile.distance[100:205] == 0).all()


def test_a_nan_as_the_last_point_of_a_segment():
    series = walk(200)
    series[99] = np.nan
    stream, _ = streamed(np.split(series, 2), 10)
    assert np.flatnonzero(stream.profile.index < 0).tolist() == list(range(90, 100))
    assert_is_batch(stream.profile, series, 10)


def test_the_profile_is_empty_until_a_window_fills():
    series, stream = walk(60), dmp.Stream(10)
    for segment in ([], series[:4], series[4:9]):
        update = stream.append(segment)
        assert (update.rows, update.motif, update.discord) == (range(0), None, None)
        assert stream.profile.distance.shape == update.left_distance.shape == (0,)
        assert stream.profile.motifs(1) == []
    assert stream.append(series[9]).rows == range(1)
    stream.append(series[10:])
    assert_is_batch(stream.profile, series, 10)


@pytest.mark.parametrize("tile", [None, 16])
def test_a_smooth_series_cut_anywhere_has_no_neighbour_inside_the_zone(tile):
    series = walk(120).cumsum().cumsum()
    for junction in range(1, 120, 5):
        profile = streamed(np.split(series, [junction]), 20, engine=dmp.Exact(tile=tile))[0].profile
        assert (abs(profile.index - np.arange(profile.rows)) > 5).all()
        assert_is_batch(profile, series, 20)


def test_a_lower_precision_reports_true_distances():
    series = walk(1500)
    profile = streamed(np.split(series, [1200]), 16, precision="fp32")[0].profile
    assert profile.parameters["precision"] == "fp32"
    Oracle(series, 16).check(profile.distance, profile.index, exact=False)


def test_every_update_has_the_top_motif_and_discord_with_their_labels():
    times = pd.date_range("2024-03-30", periods=700, freq="5min", tz="Europe/Berlin")
    frame = pd.DataFrame(walk(700, 2), times, ["flow", "heat"])
    frame.iloc[300:350] = 1.0
    stream = dmp.Stream("1h")
    for start in range(0, 700, 50):
        update = stream.append(frame.iloc[start : start + 50])
        assert_leads(update, stream.profile)
        assert list(update.time) == list(times[update.rows.start : update.rows.stop])
    assert update.motif.time == times[update.motif.row]


def test_a_profile_is_not_changed_by_later_appends():
    stream, _ = streamed([walk(100)], 8)
    profile = stream.profile
    stream.append(walk(100))
    assert_is_batch(profile, walk(100), 8)


@pytest.mark.parametrize(("owner", "step"), [(append, "merge"), (append.TopPairs, "update")])
def test_an_interrupted_append_changes_nothing(monkeypatch, owner, step):
    def interrupt(*_):
        patch.undo()
        raise KeyboardInterrupt

    series = walk(300)
    stream, _ = streamed([series[:200]], 8)
    with monkeypatch.context() as patch:
        patch.setattr(owner, step, interrupt)
        with pytest.raises(KeyboardInterrupt):
            stream.append(series[:50])
    assert stream.points == 200
    assert_leads(stream.append(series[200:]), stream.profile)
    assert_is_batch(stream.profile, series, 8)


@pytest.mark.parametrize("seed", range(20))
def test_an_extension_has_each_new_pair_once(seed):
    rng = np.random.default_rng(seed)
    known, side, exclusion = (int(rng.integers(low, high)) for low, high in ((0, 40), (1, 12), (0, 5)))
    rows, history = known + int(rng.integers(1, 30)), rng.choice([None, 0, 7, 20])
    tiling = Extension(rows, rows, side, exclusion, history, known)

    def counted(pairs):
        return sorted((i, j) for i, j in pairs if exclusion < j - i <= (rows if history is None else history))

    every = list(tiling.tiles_from(0))
    pairs = counted(
        (i, j) for row, column in every for i in tiling.rows_of(row) for j in tiling.rows_of(column)
    )
    assert pairs == counted((i, j) for i in range(rows) for j in range(known, rows))
    assert (tiling.count, tiling.pairs, sum(map(tiling.pairs_in, every))) == (
        len(every),
        len(pairs),
        len(pairs),
    )


def test_long_segments_are_tiles_on_the_cluster_where_the_history_stays(client, monkeypatch):
    def shared():
        return max(client.run(values_held).values())

    sent, with_ceiling = [], tiles._with_ceiling
    monkeypatch.setattr(
        tiles, "_with_ceiling", lambda held, rows: sent.append(rows) or with_ceiling(held, rows)
    )
    series = walk(700)
    with dmp.Stream(9, client=client, engine=dmp.Exact(tile=100), history=300) as stream:
        stream.append(series[:165])
        sent.clear()
        for segment in np.split(series[165:660], 3):
            stream.append(segment)
        assert sent.count(range(100)) == sent.count(range(200, 300)) == 1
        wait_until(lambda: 1 <= shared() <= 3)
        count = len(sent)
        stream.append(series[660:])
        assert len(sent) == count
        assert_is_batch(stream.profile, series, 9, history=300, rows=range(392, 692))
    wait_until(lambda: not shared())
