"""Walks in plain distance. They go as those of `walks` do, and their key is the squared distance itself.

d²[i+1, j+1] = d²[i, j] - (a[i] - b[j])² + (a[i+m] - b[j+m])²
"""

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Floats
from dmp.kernels.simd import any_below, at, at_least, fma, fnma, full, lanes, load, store
from dmp.kernels.tolerances import KEY_ERROR
from dmp.kernels.trees.lists import worst
from dmp.kernels.trees.walks import BAND, CONTENTION, LEG, Seeds, Start, WalkRows, WalkRules, offer, start_of
from dmp.kernels.vectors import Vector

# Rounding is in proportion to the largest key that a walk has passed. This far below, keys are summed anew.
MIN_KEY_SHARE = 1e-4


def walk(rows: WalkRows, series: Block, rules: WalkRules, seeds: Seeds) -> tuple[int, int]:
    """Improve the rows' lists from a `whole_series` of partners, and count the walks and their steps."""
    return _walk_all(rows, series, rules, seeds, np.empty(BAND))


@kernel
def _walk_all(rows: WalkRows, series: Block, rules: WalkRules, seeds: Seeds, keys: Floats) -> tuple[int, int]:
    walks = steps = 0
    for seed in range(len(seeds.row)):
        is_new, (i, lag, side) = start_of(rows, series, rules, seeds, seed)
        while is_new:
            band = _direct(rows.span.values, series.values, rules.window, i, i + lag)
            down, edge, edge_row = _walk(rows, series, rules, band, (i, lag, side), 1, keys)
            up, upper_edge, upper_row = _walk(rows, series, rules, band, (i, lag, side), -1, keys)
            walks, steps = walks + 1, steps + down + up
            side, i = (edge, edge_row) if edge else (upper_edge, upper_row)
            if not side:
                break
            lag += side * BAND
    return walks, steps


@inlined
def _direct(own: Floats, partners: Floats, window: int, i: int, j: int) -> Vector:
    band = full(partners, 0, lanes(BAND))
    for t in range(window):
        apart = load(partners, j + t, band) - at(own, i + t)
        band = fma(apart, apart, band)
    return band


@inlined
def _walk(
    rows: WalkRows, series: Block, rules: WalkRules, band: Vector, start: Start, direction: int, keys: Floats
) -> tuple[int, int, int]:
    """Returns the steps taken, and an edge of the band (-1, 1, or 0 for none) that gained, with its row."""
    (seed_row, lag, side), own, partners, window = start, rows.span.values, series.values, rules.window
    last = min(len(rows.terms), len(series.valid) - lag) - 1 if direction > 0 else max(0, 1 - BAND - lag)
    i, goal, last_gain, edge, edge_row = seed_row, seed_row + direction * rules.reach, seed_row, 0, 0
    # Where the point that leaves a window lies in it, and the one that enters.
    leaves, enters = (0, window) if direction > 0 else (window - 1, -1)
    peak = band
    while True:
        if any_below(band, peak * MIN_KEY_SHARE):
            band = peak = _direct(own, partners, window, i, i + lag)
        limit = worst(rows.lists, i)
        if any_below(band, limit * (1 - KEY_ERROR)) and at(rows.span.varying, i):
            store(keys, 0, band)
            gain = limit * KEY_ERROR if limit < np.inf else 0.0
            lane = offer(rows, i, i + lag, series.valid, rules, keys, gain)
            last_gain = i if lane >= 0 else last_gain
            if lane >= 0 and limit < np.inf:
                goal = i + direction * rules.reach
                if (lane == 0 and side <= 0) or (lane == BAND - 1 and side >= 0):
                    edge, edge_row = (1 if lane else -1), i
        if (last - i) * direction <= 0:
            break
        if i == goal:
            # A row that has just taken a copy has a key of 0, which nothing is below.
            contends = last_gain == i or any_below(band, worst(rows.lists, i) * CONTENTION)
            if not contends or abs(i - last_gain) >= window:
                break
            goal += direction * LEG
        leaving = load(partners, i + lag + leaves, band) - at(own, i + leaves)
        entering = load(partners, i + lag + enters, band) - at(own, i + enters)
        band = fma(entering, entering, fnma(leaving, leaving, band))
        peak = at_least(peak, band)
        i += direction
    return abs(i - seed_row), edge, edge_row
