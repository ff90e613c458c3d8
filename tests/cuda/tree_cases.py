"""The oracle suite of the tree kernels. The tests run it on the shim, and benchmarks/gpu.py on a GPU.

A case is plain arrays, so that a process under a sanitizer can run it and compile nothing else.
"""

from typing import NamedTuple

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.cuda import trees
from dmp.kernels.cuda.trees.walks import BAND, MIN_STRIP
from dmp.kernels.partial import Partial
from dmp.kernels.rules import Rules
from dmp.kernels.trees.extension import extend
from dmp.kernels.trees.leaves import Landmarks
from dmp.kernels.trees.lists import NeighborLists
from dmp.kernels.trees.settings import TreeSettings
from dmp.kernels.trees.span import Span
from dmp.kernels.trees.walks import Seeds, WalkRows, WalkRules
from dmp.kernels.trees.zone import Zone
from tests.cuda.cases import CASES, edited, noise, walk
from tests.cuda.joins import block_of, rules_of
from tests.oracle import Oracle


class LeafCase(NamedTuple):
    name: str
    points: Landmarks
    leaves: list
    exclusion: int | None
    count: int

    def run(self, gpu):
        return trees.search_leaves(gpu, self[1], self[2], Zone.of(Rules(3, self.exclusion)), self[4])

    def check(self, candidates):
        """Features are small whole numbers, so scores are exact, and many of them tie."""
        row, features, threshold = self.points
        expected = np.full((len(row), self.count), -1)
        for queries, targets in self.leaves:
            for point in queries:
                scores = features[targets].astype(np.float64) @ features[point]
                apart = self.exclusion is None or abs(row[targets] - row[point]) > self.exclusion
                ranked = np.argsort(-scores, kind="stable")
                best = ranked[((scores > threshold[point]) & apart)[ranked]][: self.count]
                expected[point, : len(best)] = row[targets[best]]
        np.testing.assert_array_equal(candidates, expected)


def leaf_case(name, width, sizes, exclusion, count):
    """`sizes` has the points that ask and, in an AB-join, that answer, in each leaf."""
    random, total = np.random.default_rng(width), np.sum(sizes)
    features = random.integers(-2, 3, (total, width)).astype(np.float32)
    thresholds = random.choice(np.float32([-1000, 0, 12, 25, np.inf]), total)
    groups = np.split(random.permutation(total), np.cumsum(sizes)[:-1])
    leaves = zip(groups[::2], groups[1::2], strict=True) if exclusion is None else [(g, g) for g in groups]
    return LeafCase(
        name, Landmarks(2**32 + 3 * np.arange(total), features, thresholds), list(leaves), exclusion, count
    )


def leaf_cases():
    yield leaf_case("leaves", 32, [200, 64, 1, 65], 30, 8)
    yield leaf_case("leaves with few features", 5, [70, 3], 0, 100)
    yield leaf_case("leaves against", 48, [(70, 130), (0, 9), (9, 0), (1, 1)], None, 8)
    yield leaf_case("leaves with many features", 64, [130], 9, 1)


class WalkCase(NamedTuple):
    """If it `is_whole`, the seeds reach every pair, and so must give the exact profile."""

    name: str
    series: np.ndarray
    keywords: dict
    rows: WalkRows
    partners: Block
    rules: WalkRules
    seeds: Seeds
    is_whole: bool = False

    def run(self, gpu, job=None):
        """The lists, and the counts of walks and steps."""
        rows = self.rows._replace(lists=NeighborLists._make(array.copy() for array in self.rows.lists))
        return rows.lists, trees.walk(gpu, job or object(), rows, self.partners, self.rules, self.seeds)

    def true_keys(self):
        """Shaped (row, partner), and inf where a walk may not offer the pair."""
        window = self.rules.window
        oracle = Oracle(self.series, window, **self.keywords | {"flat": "missing"})
        rows = self.rows.span.first + np.arange(len(self.rows.terms))
        return np.array([oracle.row(row)[:, 0] for row in rows]) ** 2 / (2 * window)

    def check(self, result):
        ((key, partner), _), true = result, self.true_keys()
        filled, in_order = partner >= 0, np.sort(partner)
        got = np.where(filled, np.take_along_axis(true, partner, axis=1), np.inf)
        np.testing.assert_allclose(key[filled], got[filled], rtol=0, atol=1e-10, err_msg="spoilt keys")
        assert (np.diff(key) >= 0).all(), "keys do not ascend"
        assert (key <= self.rows.lists.key).all(), "a list got worse"
        assert ((np.diff(in_order) > 0) | (in_order[:, 1:] < 0)).all(), "a partner is repeated"
        if self.is_whole:
            nearest = np.sort(true)[:, : key.shape[1]]
            np.testing.assert_allclose(got[:, : true.shape[1]], nearest, rtol=0, atol=1e-9)


def walk_case(name, series, window, seeds, *, rows=None, best=None, **keywords):
    """With what `extend` gives its walk, for these rows and their `best` so far."""
    rules, own = rules_of(window, **keywords), block_of(series, window, keywords.get("invalid"))
    partners = (
        own if rules.self_join else block_of(keywords["against"], window, keywords.get("against_invalid"))
    )
    rows, none, given = rows or range(len(series) - window + 1), np.empty(0, np.int64), []

    def record(rows, *others):
        given.extend([rows._replace(lists=NeighborLists._make(map(np.copy, rows.lists))), *others])
        return 0, 0

    best = best or Partial.empty(len(rows), 1, rules.neighbors)
    settings, seeds = TreeSettings(rules, none, none, none), Seeds._make(np.array(seeds, np.int64))
    extend(Span.of(own.part(rows), rules), best, partners, seeds, settings, 0, record)
    return WalkCase(name, series, keywords, *given)


def whole_case(name, series, window, rows=None, **keywords):
    """A seed in the middle of the rows for each band, and a reach that takes it to both ends."""
    rows = rows or range(min(len(series) - window + 1, 2 * MIN_STRIP))
    columns = np.arange(-len(rows), len(keywords.get("against", series)) + len(rows) + BAND, BAND)
    seeds = np.full_like(columns, rows[len(rows) // 2]), columns
    case = walk_case(name, series, window, seeds, rows=rows, **keywords)
    return case._replace(rules=case.rules._replace(reach=len(rows), known=-1), is_whole=True)


def scattered_case(name, series, window, count, **keywords):
    """Random seeds, whose walks meet each other and the ends of strips."""
    rows, columns = (len(each) - window + 1 for each in (series, keywords.get("against", series)))
    random = np.random.default_rng(count)
    seeds = np.sort(random.integers(0, rows, count)), random.integers(0, columns, count)
    return walk_case(name, series, window, seeds, **keywords)


def walk_cases():
    """The hard series of the tiles come first. Their rows are cut short, to spare the shim."""
    for case in CASES:
        series = np.array(case.series, np.float64)
        is_plain = series.ndim == 1 and "history" not in case.keywords
        if is_plain and len(series) <= 420 and case.keywords.get("normalize", True):
            yield whole_case(case.name, series, case.window, **case.keywords)
    hidden = edited(noise(200), (np.s_[59:62], [np.nan, 1e12, np.nan]))
    yield whole_case("a spike between gaps", hidden, 8)
    # With room for every partner, no bad offer is hidden by a better one.
    yield whole_case("every key of flats", edited(noise(70), (np.s_[25:50], 0.3)), 8, neighbors=63)
    yield whole_case("every key of gaps", edited(noise(70), (20, np.nan), (45, np.inf)), 8, neighbors=63)
    yield whole_case("a steep ramp", noise(200) + 1e5 * np.arange(200), 3)
    yield whole_case("a later span", walk(400), 16, range(250, 385), neighbors=2)
    flats = edited(walk(700), (np.s_[100:170], 2), (400, np.nan), (500, 1e12))
    yield scattered_case("scattered", flats, 24, 60, neighbors=3)
    yield scattered_case("scattered against", flats, 64, 50, against=walk(1500, seed=1))
