"""Each window's distance to the nearest in every member of a collection, from one pass over the pairs.

    cov[i+1, j+1] = cov[i, j] + df[i]·dg[j] + dg[i]·df[j]

A member is too short for a best pair so far to rule others out, so every pair is evaluated, and no index is
kept. Each lane holds another *run* of rows, and all lanes meet the same columns. A maximum over rows or over
columns is then one of whole registers, and nothing crosses lanes.

A run ends before a window that is so much quieter than those before it that their rounding would show.
"""

import math
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from dmp.kernels.block import Block
from dmp.kernels.cpu.metrics import CovarianceTerms
from dmp.kernels.cpu.tile import join_tile
from dmp.kernels.jit import inlined, kernel
from dmp.kernels.region import for_both
from dmp.kernels.rules import Floats, Integers, Reals, Rules
from dmp.kernels.simd import at, at_least, fma, load, raised_to_parts, spread, store
from dmp.kernels.tolerances import PROMISE, STEP_ERROR
from dmp.kernels.vectors import REGISTER_BYTES, Vector, aligned_zeros
from dmp.kernels.windows import MARGIN, describe

# The covariances of DIAGONALS diagonals, each in REGISTERS registers, take half of the CPU's.
REGISTERS = 2
DIAGONALS = 4 if REGISTER_BYTES == 32 else 8
ALL_REGISTERS = DIAGONALS * REGISTERS
LANES = REGISTERS * REGISTER_BYTES // 8
# The terms of longer runs would outgrow the second-level cache.
LONGEST_RUN = 512
# Between members of more rows, a join's screens are quicker than evaluating every pair.
MAX_DENSE_ROWS = 2**15
# Under this share of the promise a key is rounding, and its windows are copies.
_COPY = 0.01 * PROMISE


def nearest_by_member(rows: Block, columns: Block, rules: Rules) -> tuple[Floats, Floats]:
    """For the rows and for the columns, the distance to each member opposite, shaped (member, window).

    Both blocks hold whole members. A distance is over all dimensions. To a window's own member it is inf.
    """
    own, other = (_numbers(block) for block in (rows, columns))
    is_dense = min(np.bincount(numbers).max() for numbers in (own, other)) <= MAX_DENSE_ROWS
    if rules.normalize and rows.values.shape[1] == 1 and is_dense:
        found = _dense(rows, columns, rules)
    else:
        first = _by_joins(rows, columns, rules)
        found = first, first if rows is columns else _by_joins(columns, rows, rules)
    if rows is columns:
        found[0][own, np.arange(len(own))] = np.inf
    return found


def _numbers(block: Block) -> Integers:
    assert block.member is not None
    numbers: Integers = block.member - block.member[0]
    return numbers


def _by_joins(rows: Block, columns: Block, rules: Rules) -> Floats:
    rules, numbers = replace(rules, exclusion=None, across=False), _numbers(columns)
    found = np.full((numbers[-1] + 1, len(rows.valid)), np.inf)
    for number in np.unique(numbers).tolist():
        partners = columns.rows[slice(*numbers.searchsorted([number, number + 1]))]
        for top in range(0, len(rows.valid), MAX_DENSE_ROWS):
            own, nearest = rows.part(rows.rows[top:][:MAX_DENSE_ROWS]), found[number, top:][:MAX_DENSE_ROWS]
            for left in range(0, len(partners), MAX_DENSE_ROWS):
                partial = join_tile(own, columns.part(partners[left:][:MAX_DENSE_ROWS]), rules)[0]
                np.minimum(nearest, partial.distance[:, -1, 0], out=nearest)
    return found


class _Runs(NamedTuple):
    """A block's terms, and the first place, the length and the member of each of its runs."""

    terms: CovarianceTerms
    start: Integers
    length: Integers
    member: Integers

    @classmethod
    def of(cls, block: Block, rules: Rules) -> Self:
        terms, numbers = CovarianceTerms.of(describe(block, rules), rules.window), _numbers(block)
        start, length = np.empty((2, len(numbers)), np.int64)
        count = _cut(terms, len(numbers), max(LONGEST_RUN, 4 * rules.window), start, length)
        return cls(terms, start[:count], length[:count], numbers[start[:count] - MARGIN])


@kernel
def _cut(terms: CovarianceTerms, rows: int, longest: int, start: Integers, length: Integers) -> int:
    count, loudness, is_open = 0, 0.0, False
    for p in range(MARGIN, MARGIN + rows):
        if not at(terms.inverse, p) > 0:
            is_open = False
            continue
        is_exact = loudness * at(terms.inverse, p) ** 2 * STEP_ERROR < PROMISE
        if not (is_open and is_exact and length[count - 1] < longest):
            start[count], length[count], count, loudness, is_open = p, 0, count + 1, 0.0, True
        length[count - 1] += 1
        loudness += at(terms.weight, p) ** 2
    return count


class _Lanes(NamedTuple):
    """The terms of up to `LANES` runs, shaped (step, lane), and scratch arrays for one run of columns."""

    start: Integers
    length: Integers
    member: Integers
    points: Reals
    mean: Reals
    residue: Reals
    inverse: Reals
    df: Reals
    dg: Reals
    row_best: Reals
    column_best: Reals
    column_terms: Reals
    first: Reals

    @classmethod
    def of(cls, runs: _Runs, chosen: Integers, window: int, columns: int) -> Self:
        start, length, terms = np.resize(runs.start[chosen], LANES), runs.length[chosen], runs.terms
        steps = np.arange(length.max() + window)[:, None]

        def gathered(array: Reals) -> Reals:
            table = aligned_zeros(steps.size * LANES, np.float64)
            array.take(start + steps, mode="clip", out=table.reshape(-1, LANES))
            return table

        tables = [gathered(each) for each in (*terms[:3], terms.inverse, terms.df, terms.dg)]
        tables[3].reshape(-1, LANES)[steps >= np.resize(length, LANES)] = np.nan
        width = columns + 2 * DIAGONALS
        sizes = steps.size * LANES, width * LANES, 3 * width, DIAGONALS * LANES
        return cls(
            start, length, runs.member[chosen], *tables, *(aligned_zeros(size, np.float64) for size in sizes)
        )


def _dense(rows: Block, columns: Block, rules: Rules) -> tuple[Floats, Floats]:
    own, other = for_both(lambda block: _Runs.of(block, rules), rows, columns)
    by_row = np.full((_numbers(columns)[-1] + 1, len(rows.valid)), -np.inf)
    by_column = by_row if rows is columns else np.full((_numbers(rows)[-1] + 1, len(columns.valid)), -np.inf)
    # Runs of like length share the lanes, since all go on until the longest ends.
    order, widest = np.argsort(-own.length, kind="stable"), int(other.length.max(initial=0))
    for first in range(0, len(order), LANES):
        lanes = _Lanes.of(own, order[first : first + LANES], rules.window, widest)
        skipped = other.member.searchsorted(lanes.member.min(), "right") if rows is columns else 0
        _sweep(lanes, other, int(skipped), rules.window, by_row, by_column)
    distances = _distances(by_row, own.terms, other.terms, _numbers(columns), rules)
    if rows is columns:
        return distances, distances
    return distances, _distances(by_column, other.terms, own.terms, _numbers(rows), rules)


def _distances(
    best: Floats, own: CovarianceTerms, other: CovarianceTerms, numbers: Integers, rules: Rules
) -> Floats:
    """From correlations, in place. Flat windows are in no run, since their distances are known."""
    keys = np.subtract(1, best, out=best)
    keys[keys < _COPY] = 0
    distances = np.sqrt(np.multiply(keys, 2 * rules.window, out=keys), out=keys)
    inverse, partners = own.inverse[0, MARGIN:][: best.shape[1]], other.inverse[0, MARGIN:][: len(numbers)]
    apart, has_flat = math.sqrt(rules.window), np.unique(numbers[partners == 0])
    distances[np.ix_(np.unique(numbers[partners > 0]), inverse == 0)] = apart
    distances[has_flat] = np.minimum(
        distances[has_flat], np.select([inverse == 0, inverse > 0], [0, apart], np.inf)
    )
    return distances


@kernel
def _sweep(
    lanes: _Lanes, columns: _Runs, first_run: int, window: int, by_row: Floats, by_column: Floats
) -> None:
    steps, terms, width = lanes.length[0], columns.terms, len(lanes.column_terms) // 3
    for run in range(first_run, len(columns.start)):
        start, count = columns.start[run], columns.length[run]
        # Beside the run a step changes nothing, and a pair counts for nothing.
        for j in range(-DIAGONALS, count + DIAGONALS):
            inside, place = 0 <= j < count, j + DIAGONALS
            lanes.column_terms[place] = at(terms.df, start + j) if inside else 0
            lanes.column_terms[width + place] = at(terms.dg, start + j) if inside else 0
            lanes.column_terms[2 * width + place] = at(terms.inverse, start + j) if inside else np.nan
        lanes.row_best[: steps * LANES] = -np.inf
        lanes.column_best[: (count + 2 * DIAGONALS) * LANES] = -np.inf
        for lag in range((1 - steps) // DIAGONALS * DIAGONALS, count, DIAGONALS):
            for each in range(DIAGONALS):
                i, j = min(max(-lag - each, 0), steps - 1), min(max(lag + each, 0), count - 1)
                store(lanes.first, each * LANES, _direct(lanes, terms, i, start + j, window))
            _walk(lanes, lag, max(1 - DIAGONALS - lag, 0), min(steps, count - lag), width)
        for lane in range(len(lanes.length)):
            own = by_row[columns.member[run], lanes.start[lane] - MARGIN :]
            for i in range(lanes.length[lane]):
                own[i] = max(
                    own[i], at(lanes.row_best, i * LANES + lane) * at(lanes.inverse, i * LANES + lane)
                )
            other = by_column[lanes.member[lane], start - MARGIN :]
            for j in range(count):
                best = at(lanes.column_best, (j + DIAGONALS) * LANES + lane)
                other[j] = max(other[j], best * at(terms.inverse, start + j))


@inlined
def _direct(lanes: _Lanes, columns: CovarianceTerms, i: int, j: int, window: int) -> Vector:
    mean, level = load(lanes.mean, i * LANES, REGISTERS), at(columns.mean, j)
    sums = load(lanes.residue, i * LANES, REGISTERS) * (-window * at(columns.residue, j))
    for t in range(window):
        sums = fma(
            load(lanes.points, (i + t) * LANES, REGISTERS) - mean, at(columns.values, j + t) - level, sums
        )
    return sums


@inlined
def _walk(lanes: _Lanes, lag: int, start: int, stop: int, width: int) -> None:
    """The hot loop. A row's best lacks its own inverse, and a column's likewise."""
    covariance, terms = load(lanes.first, 0, ALL_REGISTERS), lanes.column_terms
    for i in range(start, stop):
        row, j = i * LANES, i + lag + DIAGONALS
        for_row = covariance * spread(terms, 2 * width + j, DIAGONALS, REGISTERS)
        store(lanes.row_best, row, raised_to_parts(load(lanes.row_best, row, REGISTERS), for_row))
        for_columns = covariance * load(lanes.inverse, row, REGISTERS)
        store(
            lanes.column_best,
            j * LANES,
            at_least(load(lanes.column_best, j * LANES, ALL_REGISTERS), for_columns),
        )
        covariance = fma(spread(terms, j, DIAGONALS, REGISTERS), load(lanes.dg, row, REGISTERS), covariance)
        covariance = fma(
            spread(terms, width + j, DIAGONALS, REGISTERS), load(lanes.df, row, REGISTERS), covariance
        )
