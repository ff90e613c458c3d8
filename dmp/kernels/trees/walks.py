"""Walks: a proposed pair, extended exactly along its diagonal and those beside it.

A walk carries a band of neighbouring diagonals down and then up from its seed, by SCAMP's recurrence

    cov[i+1, j+1] = cov[i, j] + df[i]·dg[j] + dg[i]·df[j]

Seeds point anywhere in the partner series, so its windows' terms are not stored but carried along too: with
one window on both sides, the recurrence gives the variance. A worker then needs only the bare series.
"""

from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.recurrence import step_terms
from dmp.kernels.rules import Flags, Floats, Integers
from dmp.kernels.simd import (
    any_below,
    at,
    at_least,
    at_most,
    first_lane,
    fma,
    fnma,
    full,
    lanes,
    lanes_below,
    least,
    load,
    prefetch,
    sqrt,
    store,
    where_below,
)
from dmp.kernels.tolerances import KEY_ERROR
from dmp.kernels.trees.lists import UNFILLED, NeighborLists, holds, insert, worst
from dmp.kernels.trees.span import Span
from dmp.kernels.trees.zone import Zone, admits
from dmp.kernels.vectors import Vector

BAND = 8
# A walk goes on, a leg at a time, while one of its keys is within this factor of the row's.
# The diagonals of a periodic series contend for ever, so it also ends a window past its last use.
CONTENTION, LEG = 1.1, 8
# Rounding is in proportion to the largest variance that a walk has passed. This far below it, keys are lost.
MIN_VARIANCE_SHARE = 1e-5
# A row's terms: 1 / norm (NaN if flat or missing), df, dg / 2, and c·|c| for the correlation c to beat.
INVERSE, DF, DG, THRESHOLD = range(4)
TERMS = 4
# A walk's first row, its band's lowest lag, and the side to which the band has moved.
Start = tuple[int, int, int]


class WalkRows(NamedTuple):
    """A span's rows, with the `terms` of each and the `lists` that walks improve."""

    span: Span
    terms: Floats
    lists: NeighborLists

    @classmethod
    def of(cls, span: Span, lists: NeighborLists, window: int) -> Self:
        rows = cls(span, np.empty((len(span.varying), TERMS)), lists)
        _fill_terms(rows, window)
        return rows


class WalkRules(NamedTuple):
    """Walks go `reach` rows past their last gain, and not from a seed within `known` of a row's partner.

    A key under `enough` is entered as 0, so that its row takes no more. Only CPUs heed that.
    """

    window: int
    zone: Zone
    reach: int
    known: int
    enough: float = 0.0


class Seeds(NamedTuple):
    """Proposed pairs, from which walks start."""

    row: Integers
    column: Integers

    def take(self, which: Flags | Integers | slice) -> "Seeds":
        return Seeds(self.row[which], self.column[which])

    def by_row(self) -> "Seeds":
        return self.take(np.argsort(self.row, kind="stable"))


class _Band(NamedTuple):
    """A walk's partner windows, less `level`. `twice` is twice their means, and the last two are sums."""

    level: Vector
    twice: Vector
    variance: Vector
    covariance: Vector


@kernel
def _fill_terms(rows: WalkRows, window: int) -> None:
    span, terms, lists = rows
    for i in range(len(terms)):
        df, dg = step_terms(span.values, span.mean, span.residue, i, window)
        terms[i, INVERSE] = 1 / span.norm[i] if span.varying[i] else np.nan
        terms[i, DF], terms[i, DG], terms[i, THRESHOLD] = df, dg / 2, _threshold(worst(lists, i))


def walk(rows: WalkRows, series: Block, rules: WalkRules, seeds: Seeds) -> tuple[int, int]:
    """Improve the rows' lists from a `whole_series` of partners, and count the walks and their steps."""
    return _walk_all(rows, series, rules, seeds, np.empty(BAND))


@kernel
def _walk_all(rows: WalkRows, series: Block, rules: WalkRules, seeds: Seeds, keys: Floats) -> tuple[int, int]:
    walks = steps = 0
    for seed in range(len(seeds.row)):
        is_new, (i, lag, side) = start_of(rows, series, rules, seeds, seed)
        while is_new:
            band = _direct(rows, series.values, rules.window, i, i + lag)
            down, edge, edge_row = _walk(rows, series, rules, band, (i, lag, side), 1, keys)
            up, upper_edge, upper_row = _walk(rows, series, rules, band, (i, lag, side), -1, keys)
            walks, steps = walks + 1, steps + down + up
            side, i = (edge, edge_row) if edge else (upper_edge, upper_row)
            if not side:
                break
            lag += side * BAND
    return walks, steps


@inlined
def start_of(rows: WalkRows, series: Block, rules: WalkRules, seeds: Seeds, seed: int) -> tuple[bool, Start]:
    """Whether a seed is worth a walk, and where that begins. The next seed's points are fetched meanwhile."""
    i, column = seeds.row[seed] - rows.span.first, seeds.column[seed]
    for t in range(0, min(rules.window, 256), 8):
        prefetch(series.values, seeds.column[min(seed + 1, len(seeds.row) - 1)] + t)
    is_new = worst(rows.lists, i) >= rules.enough and not holds(rows.lists.partner, i, column, rules.known)
    return is_new, (i, column - i - BAND // 2 + column % 2, 0)


@inlined
def _direct(rows: WalkRows, partners: Floats, window: int, i: int, j: int) -> _Band:
    level, mean = load(partners, j, lanes(BAND)), at(rows.span.mean, i)
    sums = squares = dots = full(partners, 0, level)
    # A lane's first point is its level, and adds nothing.
    for t in range(1, window):
        rise = load(partners, j + t, level) - level
        sums, squares = sums + rise, fma(rise, rise, squares)
        dots = fma(rise, at(rows.span.values, i + t) - mean, dots)
    variance = fnma(sums, sums * (1 / window), squares)
    return _Band(level, sums * (2 / window), variance, fnma(sums, at(rows.span.residue, i), dots))


@inlined
def _walk(
    rows: WalkRows, series: Block, rules: WalkRules, band: _Band, start: Start, direction: int, keys: Floats
) -> tuple[int, int, int]:
    """Returns the steps taken, and an edge of the band (-1, 1, or 0 for none) that gained, with its row."""
    (level, twice, variance, covariance), (seed_row, lag, side), partners = band, start, series.values
    window, terms, back, share = rules.window, rows.terms, min(direction, 0), 1 / rules.window
    last = min(len(terms), len(series.valid) - lag) - 1 if direction > 0 else max(0, 1 - BAND - lag)
    i, goal, last_gain, edge, edge_row = seed_row, seed_row + direction * rules.reach, seed_row, 0, 0
    peak, least_inverse, filled = variance, at(terms, TERMS * i + INVERSE), -1
    while True:
        inverse = at(terms, TERMS * i + INVERSE)
        scaled = covariance * inverse
        if any_below(variance * at(terms, TERMS * i + THRESHOLD), scaled * scaled):
            if inverse * np.sqrt(MIN_VARIANCE_SHARE) > least_inverse:
                break
            least_variance = peak * MIN_VARIANCE_SHARE
            store(keys, 0, where_below(least_variance, variance, 1 - scaled / sqrt(variance), np.inf))
            was_filled = worst(rows.lists, i) < UNFILLED
            lane = offer(rows, i, i + lag, series.valid, rules, keys, KEY_ERROR)
            terms[i, THRESHOLD] = _threshold(worst(rows.lists, i))
            last_gain = i if lane >= 0 else last_gain
            filled = i if lane >= 0 and not was_filled else filled
            is_near_enough = worst(rows.lists, i) < rules.enough
            if lane >= 0 and (was_filled or is_near_enough):
                goal = i + direction * rules.reach
                if not is_near_enough and ((lane == 0 and side <= 0) or (lane == BAND - 1 and side >= 0)):
                    edge, edge_row = (1 if lane else -1), i
        if (last - i) * direction <= 0:
            break
        if i == goal:
            near = 1 - worst(rows.lists, i) * CONTENTION
            contends = near > 0 and any_below(variance * near**2, scaled * at_least(scaled, 0))
            # A row's first partner always contends. With a focus, the next empty rows are left to others.
            if not contends or (rules.enough and filled == i) or abs(i - last_gain) >= window:
                break
            goal += direction * LEG
        leaving = load(partners, i + lag + back, level) - level
        entering = load(partners, i + lag + back + window, level) - level
        rise = entering - leaving if direction > 0 else leaving - entering
        dg = fnma(rise, share, entering + leaving - twice)
        twice, variance = fma(rise, 2 * share, twice), fma(rise, dg, variance)
        covariance = fma(rise, at(terms, TERMS * (i + back) + DG), covariance)
        covariance = fma(dg, direction * at(terms, TERMS * (i + back) + DF), covariance)
        peak, least_inverse = at_least(peak, variance), inverse if inverse < least_inverse else least_inverse
        i += direction
    return abs(i - seed_row), edge, edge_row


@inlined
def offer(rows: WalkRows, i: int, j: int, valid: Flags, rules: WalkRules, keys: Floats, gain: float) -> int:
    """Offer a row the band's keys that `gain` so much. Returns the lane of the best that it took, or -1."""
    lists, taken, left = rows.lists, -1, at_most(load(keys, 0, lanes(BAND)), np.inf)
    # The best first, since it mostly leaves the others nothing to gain.
    while any_below(left, worst(lists, i) - gain):
        key = least(left)
        lane = first_lane(~lanes_below(key, left))
        column = j + lane
        counts = at(valid, column) and admits(rules.zone, i + rows.span.first, column)
        if counts and not holds(lists.partner, i, column, 0):
            insert(lists, i, 0.0 if rules.enough and key < rules.enough else key, column)
            taken = lane if taken < 0 else taken
            if lists.key.shape[1] == 1:
                break
        keys[lane] = np.inf
        left = at_most(load(keys, 0, lanes(BAND)), np.inf)
    return taken


@inlined
def _threshold(key: float) -> float:
    correlation = 1 - key + KEY_ERROR
    return correlation * abs(correlation)
