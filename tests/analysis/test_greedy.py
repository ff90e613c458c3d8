from dataclasses import replace
from unittest.mock import Mock, patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from dmp.analysis import Joined, discords, motifs
from dmp.errors import InputError
from dmp.kernels.rules import Rules

WINDOW = 3


def made_up(rows, seed, self_join=True, levels=6):
    """Any snapshot at all, rich in ties, missing rows and flat rows."""
    random = np.random.default_rng(seed)
    series = random.integers(2, size=(rows + WINDOW - 1, 1)).astype(float)
    distance = random.choice([*range(levels), np.inf], (rows, 1))
    flat = np.ptp(sliding_window_view(series, WINDOW, axis=0), axis=2) == 0
    neighbor = random.integers(rows, size=(rows, 1))
    flat |= flat[neighbor[:, 0]]
    distance[flat] = random.choice([0, np.sqrt(WINDOW), np.inf], flat.sum())
    neighbor[np.isinf(distance)] = -1

    def points(start, stop):
        return series[start:stop]

    def profile(start, stop):
        return distance[start:stop], neighbor[start:stop]

    against = None if self_join else points
    return Joined(Rules(WINDOW, 0 if self_join else None), rows, 1, profile, points, against, complete=False)


def naive(joined, count, separation, farthest=False, max_distance=np.inf):
    distance, neighbor = (part[:, 0] for part in joined.profile(0, joined.rows))
    found, taken = [], []
    for row in sorted(range(joined.rows), key=lambda row: -distance[row] if farthest else distance[row]):
        if (
            np.isinf(distance[row])
            or distance[row] > max_distance
            or not np.ptp(joined.series(row, row + WINDOW))
            or not (farthest or np.ptp(joined.series(neighbor[row], neighbor[row] + WINDOW)))
        ):
            continue
        windows = (
            [("a", row)]
            if farthest
            else [("a", row), ("a" if joined.against is None else "b", neighbor[row])]
        )
        every = taken + windows
        if all(s != t or abs(i - j) >= separation for n, (s, i) in enumerate(every) for t, j in every[:n]):
            found.append((row, neighbor[row], distance[row]))
            taken = every
    return found[:count]


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    joined=st.builds(made_up, st.integers(1, 60), st.integers(0, 999), st.booleans()),
    count=st.integers(0, 20),
    separation=st.integers(1, 8),
    max_distance=st.sampled_from([0, 2, np.inf]),
    block=st.sampled_from([1, 8, 64]),
    candidates=st.sampled_from([1, 3, 100]),
    batch=st.sampled_from([1, 4, 100]),
)
def test_the_choice_among_stored_neighbours_is_naive_greedy_whatever_the_blocks(
    joined, count, separation, max_distance, block, candidates, batch
):
    with (
        patch("dmp.analysis.joined.BLOCK_VALUES", block),
        patch("dmp.analysis.greedy.MAX_CANDIDATES", candidates),
        patch("dmp.analysis.greedy.BATCH", batch),
        patch("dmp.analysis.pairs.FIRST_ROUND", batch),
    ):
        nearest = motifs(joined, count, separation=separation, max_distance=max_distance)
        farthest = discords(joined, count, separation=separation)
    assert [found[:3] for found in nearest] == naive(joined, count, separation, max_distance=max_distance)
    assert [found[:3] for found in farthest] == naive(joined, count, separation, farthest=True)


@pytest.mark.parametrize("find", [motifs, discords])
def test_a_long_profile_is_read_once_a_block_at_a_time(find):
    joined = made_up(2**21 + 5, seed=0, levels=1000)
    profile = Mock(side_effect=joined.profile)
    assert len(find(replace(joined, profile=profile), 10)) == 10
    assert [call.args for call in profile.mock_calls] == [(0, 2**20), (2**20, 2**21), (2**21, 2**21 + 5)]


def test_three_motifs_asked_of_noise_with_two_planted(brute_force):
    series = np.random.default_rng(1).normal(size=500)
    series[300:330], series[420:450] = series[20:50], 3 * series[150:180] + 1e-3 * series[60:90]
    joined = brute_force(series, 30)
    assert [found[:2] for found in motifs(joined, 3, max_distance=1)] == [(20, 300), (150, 420)]
    windows = sorted(window for found in motifs(joined, 3) for window in found[:2])
    assert len(windows) == 6
    assert np.diff(windows).min() >= 30


@pytest.mark.parametrize(
    "arguments",
    [
        {"count": -1},
        {"count": 1.5},
        {"count": True},
        {"separation": 0},
        {"dimensions": 0},
        {"dimensions": 2},
        {"max_distance": np.nan},
        {"max_distance": "1"},
    ],
)
def test_bad_arguments_are_refused_by_name(arguments):
    with pytest.raises(InputError, match=f"{next(iter(arguments))} must be"):
        motifs(made_up(10, seed=0), **{"count": 1} | arguments)
