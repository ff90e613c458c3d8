"""What the tests of streams share."""

import numpy as np

from tests.oracle import Oracle


def assert_is_batch(profile, series, window, *, sides=False, rows=None, **keywords):
    oracle = Oracle(series, window, **keywords)
    oracle.check(profile.distance, profile.index, rows=rows)
    if sides:
        oracle.check(profile.left_distance, profile.left_index, side="left", rows=rows)
        oracle.check(profile.right_distance, profile.right_index, side="right", rows=rows)


def assert_leads(update, profile):
    """The update's motif is the nearest of the stored pairs, and its discord that of the whole profile."""
    size = update.left_distance.shape[1] if update.left_distance.ndim == 2 else 1
    joined, window = profile._joined(), profile.window
    distance, neighbor = (part[:, -1] for part in joined.profile(0, profile.rows))
    rows = np.flatnonzero((distance < np.inf) & (abs(neighbor - np.arange(profile.rows)) >= window))
    pairs = (
        (distance[row], row, neighbor[row])
        for row in rows[distance[rows].argsort(kind="stable")].tolist()
        if ((points := joined.series(row, row + window)) != points[0]).any()
    )
    motif = update.motif
    assert (motif and (motif.distance, motif.row, motif.neighbor)) == next(pairs, None)
    assert [update.discord] == (profile.discords(1, dimensions=size) or [None])


def cut(series, rng, sizes):
    """Consecutive segments, each of one of these sizes."""
    start = 0
    while start < len(series):
        stop = start + int(rng.choice(sizes))
        yield series[start:stop]
        start = stop


def same(profile, other):
    return np.array_equal(profile.distance, other.distance) and np.array_equal(profile.index, other.index)
