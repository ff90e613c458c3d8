"""`motifs`, `discords` and `pairs` against brute force, on hostile series that take a long one's paths."""

import itertools
import math
import os

import numpy as np
import pytest
from scipy.ndimage import minimum_filter

import dmp
from dmp.analysis import near_pairs
from dmp.api import discords
from dmp.kernels.cpu import pruning
from tests.exact.cases import case
from tests.oracle import Oracle
from tests.support import walk

pytestmark = pytest.mark.filterwarnings("ignore::dmp.DataWarning")

SEEDS = range(int(os.environ.get("DMP_EXAMPLES", 20)))


class Matrix:
    """Every distance at one window, and where the rows lie once members are set far apart."""

    def __init__(self, series, window, rules):
        self.oracle, self.window = Oracle(series, window, **rules), window
        self.distances = np.array([self.oracle.row(row)[:, -1] for row in range(len(series) - window + 1)])
        self.down = np.arange(len(self.distances)) + 1000 * self.oracle.member
        self.across = self.down if self.oracle.self_join else np.arange(self.distances.shape[1])

    def flat(self, points):
        windows = np.lib.stride_tricks.sliding_window_view(points, self.window, axis=0)
        flat = (windows == windows[..., :1]).all(axis=-1) & np.isfinite(windows[..., 0])
        return flat.all(axis=1)

    def admissible(self, separation):
        distances = self.distances.copy()
        distances[self.flat(self.oracle.a)] = distances[:, self.flat(self.oracle.b)] = np.inf
        if self.oracle.self_join:
            distances[self.across - self.down[:, None] < (separation or self.window)] = np.inf
        return distances

    def beside(self, places, place, window, separation):
        """Which of these windows one of another length rules out."""
        return (places > place - (separation or self.window)) & (places < place + (separation or window))


def assert_greedy_motifs(found, matrices, count, separation, limit=np.inf):
    """Each is the nearest of those that the earlier ones leave."""
    left = {window: matrix.admissible(separation) for window, matrix in matrices.items()}
    for match in found:
        own, true = matrices[match.window], left[match.window][match.row, match.neighbor]
        assert match.distance == pytest.approx(true, rel=1e-10, abs=1e-10 * own.oracle.normalize)
        for window, matrix in matrices.items():
            least = left[window].min(where=left[window] <= limit, initial=np.inf)
            assert true / math.sqrt(match.window) <= matrix.oracle.allowed(least) * (1 + 1e-11) / math.sqrt(
                window
            )
        for window, matrix in matrices.items():
            rows = matrix.beside(matrix.down, own.down[match.row], match.window, separation)
            columns = matrix.beside(matrix.across, own.across[match.neighbor], match.window, separation)
            if own.oracle.self_join:
                rows = columns = rows | columns
            left[window][rows] = left[window][:, columns] = np.inf
    assert len(found) == count or not any(((each <= limit) & (each < np.inf)).any() for each in left.values())


def assert_greedy_discords(found, matrices, count, separation):
    left = {}
    for window, matrix in matrices.items():
        nearest = matrix.distances.min(axis=1)
        left[window] = np.where((nearest < np.inf) & ~matrix.flat(matrix.oracle.a), nearest, -1)
    for match in found:
        own, nearest = matrices[match.window], left[match.window][match.row]
        true = own.distances[match.row, match.neighbor]
        assert match.distance == pytest.approx(true, rel=1e-10, abs=1e-10 * own.oracle.normalize)
        assert 0 <= nearest <= true <= own.oracle.allowed(nearest) * (1 + 1e-11)
        for window, matrix in matrices.items():
            best = own.oracle.allowed(nearest) * (1 + 1e-11) / math.sqrt(match.window)
            assert left[window].max() / math.sqrt(window) <= best
            left[window][matrix.beside(matrix.down, own.down[match.row], match.window, separation)] = -1
    assert len(found) == count or all(each.max() < 0 for each in left.values())


def local_minima(matrix, limit, separation):
    """Those that must be listed, and those that may be, where rounding leaves it open."""
    distances, side = matrix.admissible(separation), separation or matrix.window
    places = [np.cumsum(np.minimum(np.diff(each, prepend=0), side)) for each in (matrix.down, matrix.across)]
    spread = np.full([each[-1] + 1 for each in places], np.inf)
    spread[np.ix_(*places)] = distances
    beside = minimum_filter(spread, 2 * side - 1, mode="constant", cval=np.inf)[np.ix_(*places)]
    doubt = 2e-9 if matrix.oracle.normalize else 1e-11 * np.where(distances < np.inf, distances, 0)
    must = (distances <= limit - doubt) & (distances == beside)
    may = (distances <= limit + doubt) & (distances <= beside + doubt)
    return [set(map(tuple, np.argwhere(each).tolist())) for each in (must, may)]


@pytest.mark.parametrize("seed", SEEDS)
def test_motifs_and_discords_at_one_window_or_several(seed, pruned, monkeypatch):
    given, keywords, series, rules, window = case(seed)
    windows = [window, window + 3, window + 9][: 1 if seed % 3 else 3]
    separation, count = [None, None, 5, 70][seed // 2 % 4], [1, 3, 20][seed // 3 % 3]
    matrices = {each: Matrix(series, each, rules) for each in windows}
    if seed % 5 == 4:
        monkeypatch.setattr(pruning, "MOST_SPENT", 3)  # Some tiles are given up half-way.
    keywords["separation"] = separation
    assert_greedy_motifs(dmp.motifs(given, windows, count, **keywords), matrices, count, separation)
    for focus in (discords.LEAST_FOCUS, 1.0)[: 2 if len(windows) == 1 else 1]:  # With a trial, and with none.
        monkeypatch.setattr(discords, "LEAST_FOCUS", focus)
        assert_greedy_discords(dmp.discords(given, windows, count, **keywords), matrices, count, separation)


@pytest.mark.parametrize("seed", SEEDS)
def test_pairs(seed, pruned, monkeypatch):
    given, keywords, series, rules, window = case(seed, 300, 2 if seed % 10 == 9 else None)
    matrix, separation = Matrix(series, window, rules), [None, 1, 7, 70][seed // 2 % 4]
    near = np.sort(matrix.admissible(separation), axis=None)
    limit = float(np.nan_to_num(near[[5, 300, 3000][seed % 3]], posinf=1.0)) * 1.001
    if seed % 5 < 2:
        monkeypatch.setattr(near_pairs, "MOST_PAIRS", 200)
        monkeypatch.setattr(near_pairs, "LIST_PLACES", 4000)
    found = dmp.pairs(given, window, limit, separation=separation, **keywords)
    listed, (must, may) = (
        list(zip(found.row, found.neighbor, strict=True)),
        local_minima(matrix, limit, separation),
    )
    assert listed == sorted(set(listed))
    assert must <= set(listed) <= may
    true = matrix.distances[found.row, found.neighbor]
    np.testing.assert_allclose(found.distance, true, rtol=1e-10, atol=1e-10 * keywords["normalize"])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_join_that_starts_from_ceilings(seed, pruned):
    given, keywords, series, rules, window = case(seed, 1000)
    neighbors = 9 if seed % 3 == 2 else 1
    profile = dmp.join(given, window, neighbors=neighbors, engine=dmp.Exact(tile=8 * window + 1), **keywords)
    rows = range(0, profile.rows, 3)
    Oracle(series, window, neighbors=neighbors, **rules).check(profile.distance, profile.index, rows=rows)


def test_the_bound_is_what_these_tests_run(pruned):
    series = walk(1500)
    for call in (
        lambda: dmp.motifs(series, 50),
        lambda: dmp.pairs(series, 50, 2.0),
        lambda: dmp.join(series, 50, engine=dmp.Exact(tile=500)),
    ):
        pruned.clear()
        call()
        assert pruned


@pytest.mark.parametrize("normalize", [True, False])
def test_ties_go_to_the_least_row_and_neighbour(normalize, pruned):
    series = walk(1200).round()
    for start in (900, 300, 600):
        series[start : start + 100] = series[50:150]
    found = dmp.motifs(series, 50, 3, normalize=normalize)
    expected = dmp.join(series, 50, normalize=normalize).motifs(3)
    assert found == expected
    left = Matrix(series, 50, {"normalize": normalize}).admissible(None)
    assert (found[0].row, found[0].neighbor) == tuple(np.argwhere(left < 1e-9)[0])
    repeats = dmp.pairs(series, 50, 0, normalize=normalize)
    starts = set(itertools.combinations((50, 300, 600, 900), 2))
    assert {(row + n, neighbor + n) for row, neighbor in starts for n in range(51)} <= set(
        zip(repeats.row, repeats.neighbor, strict=True)
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_scan_has_them_too(seed):
    given, keywords, series, rules, window = case(seed, 300)
    matrices = {each: Matrix(series, each, rules) for each in (window, window + 8)}
    scan, limit = dmp.scan(given, matrices, **keywords), [np.inf, 3.0][seed // 3]
    assert_greedy_motifs(scan.motifs(4, max_distance=limit), matrices, 4, None, limit)
    assert_greedy_discords(scan.discords(4), matrices, 4, None)


@pytest.mark.parametrize("level", [0.0, 7.0, 5e-324])
@pytest.mark.parametrize("by_cores", [False, True])
def test_a_ceiling_of_zero_lets_copies_in(level, by_cores, pruned, monkeypatch):
    monkeypatch.setattr(pruning, "MIN_PAIRS", 0 if by_cores else math.inf)
    series = np.append(walk(802), np.full(1700, level))
    profile = dmp.join(series, 50, normalize=False, engine=dmp.Exact(tile=401))
    Oracle(series, 50, normalize=False).check(profile.distance, profile.index, rows=range(0, 2453, 7))


def test_a_copy_is_listed_beside_one_that_is_all_but_as_near(pruned):
    pattern = walk(50, seed=1)
    series = np.concatenate([3 * pattern + 1, walk(300), pattern, 0.7 * pattern, walk(300, seed=2), pattern])
    assert [350, 750, 0] in dmp.pairs(series, 50, 0).to_numpy().tolist()
