import math
import warnings

import numpy as np
import pandas as pd
import pytest

import dmp
from dmp.analysis import comparison
from dmp.kernels.cpu import by_member
from tests.hostile import hostile
from tests.oracle import Oracle
from tests.support import walk


def nearest(a, b, window, **rules):
    """For each window of one member, its distance to the other."""
    if min(len(a), len(b)) < window:
        return np.full(max(len(a) - window + 1, 0), np.inf)
    oracle = Oracle(a, window, against=b, **rules)
    return np.array([oracle.row(row)[:, -1].min() for row in range(len(a) - window + 1)])


def mpdist(a, b, window, fraction=0.05, **rules):
    pooled = np.sort(np.r_[nearest(a, b, window, **rules), nearest(b, a, window, **rules)])
    pooled = pooled[np.isfinite(pooled)]
    return pooled[min(math.ceil(fraction * (len(a) + len(b))), len(pooled) - 1)] if len(pooled) else np.inf


@pytest.mark.filterwarnings("ignore::dmp.DataWarning")
@pytest.mark.parametrize("seed", range(24))
def test_distances_and_radii_are_those_of_brute_force(seed, monkeypatch):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(comparison, "GROUP_MEMBERS", int(random.choice([1, 3, 64])))
    monkeypatch.setattr(by_member, "LONGEST_RUN", int(random.choice([1, 512])))
    window, dimensions = int(random.choice([3, 8, 21])), 2 if seed % 6 == 5 else None
    rules = {"normalize": seed % 6 != 4, "flat": "missing" if seed % 4 == 3 else "match"}
    lengths = [window + 40, *random.integers(window - 1, 130, 4)]
    members = [hostile(random, max(length, 8), dimensions) for length in lengths]
    fraction = float(random.choice([0, 0.05, 0.3, 1]))
    found = dmp.compare(members, window, fraction=fraction, **rules)
    expected = np.array(
        [[0 if a is b else mpdist(a, b, window, fraction, **rules) for b in members] for a in members]
    )
    slack = 2 * window * 1e-9 * rules["normalize"] * (1e5 if dimensions else 1)
    np.testing.assert_allclose(found.distances**2, expected**2, rtol=1e-8, atol=slack)

    radii = []
    for a in members:
        reach = np.ma.masked_invalid([nearest(a, b, window, **rules) for b in members if b is not a])
        varies = [(a[row : row + window] != a[row]).any() for row in range(reach.shape[1])]
        radii += list(reach.max(axis=0)[varies].compressed()) if varies else []
    assert [each.radius**2 for each in found.consensus(1)] == pytest.approx(
        np.sort(radii)[:1] ** 2, rel=1e-8, abs=slack
    )


def test_consensus_motifs_are_the_planted_shapes(client):
    random, shapes = np.random.default_rng(0), [np.sin(np.arange(40) ** 2 / k) * 9 for k in (60, 130)]
    members, places = {}, {}
    for name in "abcdef":
        members[name], places[name] = random.normal(size=500), random.integers(0, 200, 2) + np.array([0, 250])
        for shape, place, noise in zip(shapes, places[name], (0.1, 0.4), strict=True):
            members[name][place : place + 40] = shape + random.normal(0, noise, 40)
    found = dmp.compare(members, 40, client=client)
    assert found.distances.loc["b", "e"] == pytest.approx(dmp.mpdist(members["b"], members["e"], 40))
    for rank, motif in enumerate(found.consensus(2)):
        rows = {motif.member: motif.row} | {match.neighbor_member: match.neighbor for match in motif.matches}
        assert {name: row - found.members[name].start for name, row in rows.items()} == {
            name: places[name][rank] for name in members
        }
        assert motif.radius == max(match.distance for match in motif.matches)


@pytest.mark.parametrize("fault", [slice(None), slice(200, 230)])
def test_the_odd_member_is_named_with_its_windows(fault):
    random = np.random.default_rng(1)
    turns = np.arange(400) / 6 + random.uniform(0, 6, (80, 1))
    values = np.sin(turns) * random.uniform(1, 5, (80, 1)) + random.normal(0, 0.1, (80, 400))
    values[57, fault] = np.sign(np.sin(2 * turns[57, fault]))
    table = pd.DataFrame({"machine": np.repeat(np.arange(80), 400), "x": values.ravel()})
    odd, other = dmp.compare(table, 40, by="machine").outliers(2)
    assert (odd.member, odd.windows[0].member) == (57, 57)
    assert odd.score > 1.5 * other.score
    assert (fault.start or 0) - 40 < odd.windows[0].row - 57 * 400 < (fault.stop or 400)
    assert odd.windows[0].distance == pytest.approx(
        max(dmp.join(values[57], 40, against=dict(enumerate(np.delete(values, 57, 0)))).distance)
    )


@pytest.mark.parametrize(
    ("collection", "keywords", "message"),
    [
        (walk(100), {}, "two members or more"),
        ([walk(50)] * 2, {"fraction": 2}, "fraction must be"),
        ([walk(50)] * 2, {"history": 9}, "takes no history"),
        ([walk(8)] * 10_001, {}, "takes 10,000"),
    ],
)
def test_refusals(collection, keywords, message):
    with pytest.raises(dmp.InputError, match=message):
        dmp.compare(collection, 8, **keywords)


def behaviours(lengths):
    random, t = np.random.default_rng(0), np.arange(sum(lengths))
    shapes = [np.sin(t / 5), t % 23 / 11.0, np.sin(t / 5), np.sign(np.sin(t / 3))]
    return np.choose(np.repeat(range(len(lengths)), lengths), shapes) + random.normal(0, 0.05, len(t))


def test_snippets_cover_each_behaviour_by_its_share():
    found = dmp.snippets(behaviours([2000, 3000, 3000, 2030]), 100, time=("2025-01-01", "1s"))
    assert sorted(each.stretches for each in found) == [
        ((0, 2000), (5000, 8000)),
        ((2000, 5000),),
        ((8000, 10030),),
    ]
    for each in found:
        assert any(start <= each.row < stop for start, stop in each.stretches)
        assert each.share == sum(stop - start for start, stop in each.stretches) / 10030
        assert each.time == pd.Timestamp("2025-01-01") + pd.Timedelta(each.row, "s")


def test_snippets_are_the_greedy_cover_of_brute_force(monkeypatch):
    monkeypatch.setattr(comparison, "GROUP_MEMBERS", 4)
    series = walk(300)
    series[130] = np.nan
    pieces = np.split(series, 15)
    distances = np.array(
        [
            [mpdist(a, b, 10) * (a is not b) if np.isfinite(mpdist(a, b, 10)) else np.inf for b in pieces]
            for a in pieces
        ]
    )
    known, chosen = np.isfinite(distances).any(axis=0), []
    for _ in range(3):
        chosen.append(min(range(15), key=lambda at: distances[[*chosen, at]][:, known].min(axis=0).sum()))
    assert [each.row for each in dmp.snippets(series, 20)] == [20 * at for at in chosen]


def test_snippets_of_a_long_series_come_from_some_of_its_pieces(monkeypatch):
    monkeypatch.setattr("dmp.api.snippets.CANDIDATE_GROUPS", 2)
    found = dmp.snippets(behaviours([15_000, 15_000]), 100, 2)
    assert sorted(each.stretches for each in found) == [((0, 15_000),), ((15_000, 30_000),)]


def test_a_duration_is_refused_for_members_at_different_rates():
    fleet = {
        step: pd.Series(walk(300), pd.date_range("2025", periods=300, freq=step)) for step in ("1min", "5min")
    }
    with warnings.catch_warnings(action="ignore"), pytest.raises(dmp.InputError, match="'5min' of 5min"):
        dmp.compare(fleet, "1h")


def test_snippets_take_the_options_of_a_text(tmp_path):
    np.savetxt(tmp_path / "walk.txt", walk(300))
    assert dmp.snippets(tmp_path / "walk.txt", 20, read={"skiprows": 5}) == dmp.snippets(walk(300)[5:], 20)
