"""Recordings with gaps, masks and members, and what those mean, worked out a point at a time."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from tests.hostile import hostile
from tests.oracle import Oracle, as_columns

START = pd.Timestamp("2025-03-01")


class Case(NamedTuple):
    """`frame` is what a user has. `values` and `invalid` are the series that it stands for."""

    frame: pd.DataFrame
    window: int
    keywords: dict
    values: np.ndarray
    invalid: np.ndarray
    lengths: list | None

    def oracle(self, **rules):
        return Oracle(self.values, self.window, invalid=self.invalid, lengths=self.lengths, **rules)


def filled(values, longest, bad, breaks):
    values = as_columns(values).copy()
    values[bad] = np.nan
    for column in values.T:
        known = np.flatnonzero(np.isfinite(column))
        for before, after in pairwise(known):
            inside = slice(before + 1, after + 1)
            if after - before - 1 <= longest and not (bad[inside] | breaks[inside]).any():
                share = np.arange(1, after - before) / (after - before)
                column[before + 1 : after] = column[before] + (column[after] - column[before]) * share
    return values


def recording(random, *, dimensions=None, members=False, series=None):
    window = int(random.choice([4, 9, 20]))
    count = int(random.choice([2, 5, 40])) if members else 1
    lengths = random.integers(1, 700 // count + window, count) + (np.arange(count) < 2) * (window + 30)
    points = int(lengths.sum())
    values = as_columns((series or hostile)(random, points, dimensions))
    values[random.random(values.shape) < random.choice([0, 0.03])] = np.nan
    steps = np.where(random.random(points) < 0.02, random.choice([2, 3, 30], points), 1)
    steps[:2] = 1
    frame = pd.DataFrame(values, START + pd.to_timedelta(steps.cumsum(), "min")).add_prefix("x")
    keywords = {
        "gaps": random.choice(["ignore", "break", "5min"]).item(),
        "fill": int(random.choice([0, 1, 3])),
    }
    keywords["columns"] = list(frame) if dimensions else "x0"
    breaks = steps > {"ignore": np.inf, "break": 1, "5min": 5}[keywords["gaps"]]
    bad, (first, last) = np.zeros(points, bool), np.sort(random.choice(points, 2, replace=False))
    if kind := random.integers(4):
        last = min(last, first + 25)
        bad[first:last] = True
        keywords["mask"] = [bad.copy(), [(first, last)], [(frame.index[first], str(frame.index[last]))]][
            kind - 1
        ]
    seams = np.isin(np.arange(points), lengths.cumsum())
    if members:
        frame["unit"], keywords["by"] = np.repeat([f"u{at}" for at in range(count)], lengths), "unit"
    invalid = np.array([breaks[row + 1 : row + window].any() for row in range(points - window + 1)])
    values = filled(values, keywords["fill"], bad, breaks | seams)
    return Case(frame, window, keywords, values, invalid, lengths.tolist() if members else None)


def walks(random, points, dimensions=None):
    return random.normal(size=(points, dimensions or 1)).cumsum(axis=0)


def zone_rules(random, case):
    """The keywords that hold only within a member."""
    kinds = [
        {},
        {"exclusion": int(random.choice([0, case.window, 100]))},
        {"history": int(random.choice([8, 90]))},
    ]
    return [*kinds, {"across": True}, {"across": True}][random.integers(5 if case.lengths else 3)]
