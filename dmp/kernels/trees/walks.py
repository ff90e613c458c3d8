"""Walks: a proposed pair, extended exactly along its diagonal and those beside it.

A walk carries a band of neighbouring diagonals down and then up from its seed, by SCAMP's recurrence

    cov[i+1, j+1] = cov[i, j] + df[i]·dg[j] + dg[i]·df[j]

Seeds point anywhere in the partner series, so its windows' terms are not stored but carried along too: with
one window on both sides, the recurrence gives the variance. A worker then needs only the bare series.
"""

from typing import NamedTuple

import numpy as np

from dmp.kernels.jit import inlined, kernel
from dmp.kernels.rules import Floats, Integers
from dmp.kernels.simd import (
    any_below,
    at,
    at_least,
    first_lane,
    fma,
    fnma,
    full,
    lanes,
    lanes_below,
    load,
    sqrt,
    store,
    where_below,
)
from dmp.kernels.trees.lists import TOLERANCE, UNFILLED, Lists, holds, insert, worst
from dmp.kernels.trees.operations import divide, prefetch
from dmp.kernels.vectors import Vector

BAND = 8
# A walk goes on, a leg at a time, while one of its keys is within this factor of the row's.
# The diagonals of a periodic series contend for ever, so it also ends a window past its last use.
CONTENTION, LEG = 1.1, 8
# Rounding is in proportion to the largest variance that a walk has passed. This far below it, keys are lost.
TRUST = 1e-5
# A row's terms: 1 / norm (NaN if flat or missing), df, dg / 2, and c·|c| for the correlation c to beat.
INVERSE, DF, DG, BAR = range(4)
TERMS = 4


class Rows(NamedTuple):
    """A span of rows that begins at row `first`. Its arrays begin there too."""

    first: int
    values: Floats
    mean: Floats
    residue: Floats
    terms: Floats
    lists: Lists


class Course(NamedTuple):
    """A walk goes `reach` rows past its last gain. Seeds within `known` of a row's partner are passed over.

    `exclusion` is -1 in an AB-join.
    """

    window: int
    columns: int
    exclusion: int
    reach: int
    known: int


class Seeds(NamedTuple):
    row: Integers
    column: Integers


class _Band(NamedTuple):
    """The partners' windows, measured from `level`. `twice` is twice their means; the last two are sums."""

    level: Vector
    twice: Vector
    variance: Vector
    covariance: Vector


def walk(rows: Rows, partners: Floats, course: Course, seeds: Seeds) -> tuple[int, int]:
    """Improve the rows' lists, and count the walks and their steps. NaN must lie around `partners`."""
    return _walk_all(rows, partners, course, seeds, np.empty(BAND))


@kernel
def _walk_all(rows: Rows, partners: Floats, course: Course, seeds: Seeds, keys: Floats) -> tuple[int, int]:
    walks = steps = 0
    for seed in range(len(seeds.row)):
        i, column = seeds.row[seed] - rows.first, seeds.column[seed]
        for t in range(0, min(course.window, 256), 8):
            prefetch(partners, seeds.column[min(seed + 1, len(seeds.row) - 1)] + t)
        if holds(rows.lists.partner, i, column, course.known):
            continue
        gap, side = column - i - BAND // 2 + column % 2, 0
        while True:
            band = _direct(rows, partners, course.window, i, i + gap)
            down, edge, edge_row = _walk(rows, partners, course, band, i, gap, 1, side, keys)
            up, upper_edge, upper_row = _walk(rows, partners, course, band, i, gap, -1, side, keys)
            walks, steps = walks + 1, steps + down + up
            side, i = (edge, edge_row) if edge else (upper_edge, upper_row)
            if not side:
                break
            gap += side * BAND
    return walks, steps


@inlined
def _direct(rows: Rows, partners: Floats, window: int, i: int, j: int) -> _Band:
    level, mean = load(partners, j, lanes(BAND)), at(rows.mean, i)
    sums = squares = dots = full(partners, 0, level)
    # A lane's first point is its level, and adds nothing.
    for t in range(1, window):
        rise = load(partners, j + t, level) - level
        sums, squares = sums + rise, fma(rise, rise, squares)
        dots = fma(rise, at(rows.values, i + t) - mean, dots)
    variance = fnma(sums, sums * (1 / window), squares)
    return _Band(level, sums * (2 / window), variance, fnma(sums, at(rows.residue, i), dots))


@inlined
def _walk(
    rows: Rows,
    partners: Floats,
    course: Course,
    band: _Band,
    seed_row: int,
    gap: int,
    way: int,
    side: int,
    keys: Floats,
) -> tuple[int, int, int]:
    """Returns the steps taken, and an edge of the band (-1, 1, or 0 for none) that gained, with its row."""
    level, twice, variance, covariance = band
    window, terms, back, share = course.window, rows.terms, min(way, 0), 1 / course.window
    last = min(len(terms), course.columns - gap) - 1 if way > 0 else max(0, 1 - BAND - gap)
    i, goal, gave, edge, edge_row = seed_row, seed_row + way * course.reach, seed_row, 0, 0
    peak, least_inverse = variance, at(terms, TERMS * i + INVERSE)
    while True:
        inverse = at(terms, TERMS * i + INVERSE)
        scaled = covariance * inverse
        if any_below(variance * at(terms, TERMS * i + BAR), scaled * scaled):
            if inverse * np.sqrt(TRUST) > least_inverse:
                break
            store(keys, 0, where_below(peak * TRUST, variance, 1 - divide(scaled, sqrt(variance)), np.inf))
            was_filled, lane = worst(rows.lists, i) < UNFILLED, _settle(rows, i, i + gap, course, keys)
            gave = i if lane >= 0 else gave
            if lane >= 0 and was_filled:
                goal = i + way * course.reach
                if (lane == 0 and side <= 0) or (lane == BAND - 1 and side >= 0):
                    edge, edge_row = (1 if lane else -1), i
        if (last - i) * way <= 0:
            break
        if i == goal:
            near = 1 - worst(rows.lists, i) * CONTENTION
            contends = near > 0 and any_below(variance * near**2, scaled * at_least(scaled, 0))
            if not contends or abs(i - gave) >= window:
                break
            goal += way * LEG
        leaving = load(partners, i + gap + back, level) - level
        entering = load(partners, i + gap + back + window, level) - level
        rise = entering - leaving if way > 0 else leaving - entering
        dg = fnma(rise, share, entering + leaving - twice)
        twice, variance = fma(rise, 2 * share, twice), fma(rise, dg, variance)
        covariance = fma(rise, at(terms, TERMS * (i + back) + DG), covariance)
        covariance = fma(dg, way * at(terms, TERMS * (i + back) + DF), covariance)
        peak, least_inverse = at_least(peak, variance), inverse if inverse < least_inverse else least_inverse
        i += way
    return abs(i - seed_row), edge, edge_row


@inlined
def _settle(rows: Rows, i: int, j: int, course: Course, keys: Floats) -> int:
    """Offer a row the band's keys. Returns the lane of the best that it took, or -1."""
    lists, taken = rows.lists, -1
    passed = lanes_below(load(keys, 0, lanes(BAND)), worst(lists, i) - TOLERANCE)
    while passed:
        lane = first_lane(passed)
        passed &= passed - 1
        key, column = at(keys, lane), j + lane
        is_apart = abs(column - i - rows.first) > course.exclusion
        if key < worst(lists, i) and is_apart and not holds(lists.partner, i, column, 0):
            insert(lists, i, key, column)
            rows.terms[i, BAR] = bar_for(worst(lists, i))
            taken = lane if taken < 0 or key < at(keys, taken) else taken
    return taken


@inlined
def bar_for(key: float) -> float:
    correlation = 1 - key + TOLERANCE
    return correlation * abs(correlation)
