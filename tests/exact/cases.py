"""Random hostile recordings, with the keywords of dmp and those of the oracle."""

from typing import NamedTuple

import numpy as np

from tests.hostile import hostile


class Case(NamedTuple):
    given: object
    keywords: dict
    series: np.ndarray
    rules: dict
    window: int


def case(seed, points=420, dimensions=None):
    rng = np.random.default_rng(seed)
    window, both = int(rng.choice([16, 33, 50])), hostile(rng, 2 * points, dimensions)
    if seed % 2:  # Most of the hostile stretches tie or have no near pair, which is not all that must hold.
        both = rng.normal(size=both.shape).cumsum(axis=0) + rng.choice([0, 1e9])
        both[rng.integers(0, 2 * points, 2)] = np.nan
    given = series = both[:points]
    keywords = {"normalize": bool(rng.random() < 0.65), "flat": str(rng.choice(["match", "missing"]))}
    rules, kind = {}, rng.choice(["self", "self", "against", "members", "across", "mask"])
    if kind == "against":
        keywords["against"] = both[points:]
    else:
        keywords["exclusion"] = int(rng.choice([0, window // 4, 2 * window]))
    if kind in ("members", "across"):
        ends = np.sort(rng.choice(np.arange(60, points - 60, 60), 2, replace=False))
        given, keywords["across"] = dict(enumerate(np.split(series, ends))), bool(kind == "across")
        rules["lengths"] = [len(each) for each in given.values()]
    rules |= keywords
    if kind == "mask":
        keywords["mask"] = bad = np.repeat(rng.random(points // 10) < 0.06, 10)
        series = series.copy()
        series[bad] = np.nan
    return Case(given, keywords, series, rules, window)
