"""The CPU kernels against brute force, tile by tile, with no Dask in between."""

import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dmp.kernels.cpu import join_tile, single
from dmp.kernels.partial import merge
from dmp.kernels.rules import Rules
from tests.cuda.joins import block_of
from tests.hostile import SHAPES, cleared, hostile
from tests.oracle import Oracle

EXAMPLES = int(os.environ.get("DMP_EXAMPLES", 150))
seeded = settings(max_examples=EXAMPLES, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 2**32)


def check(series, rules, against=None, rows=None, invalid=None, against_invalid=None):
    """Join in one tile, and check both of its partials."""
    options = {name: value for name, value in vars(rules).items() if name != "precision"}
    oracle = Oracle(series, against=against, invalid=invalid, against_invalid=against_invalid, **options)
    a, exact = block_of(series, rules.window, invalid), rules.precision == "fp64"
    b = a if against is None else block_of(against, rules.window, against_invalid)
    later, earlier = join_tile(a, b, rules)
    if against is not None:
        assert earlier is None
        oracle.check(*later, rows=rows, exact=exact)
        return
    oracle.check(*merge(later, earlier), rows=rows, exact=exact)
    oracle.check(*earlier.nearest(1), rows=rows, side="left", exact=exact)


def check_at_random(rng, longest, dimensions=None, ab_share=0.3, **fixed):
    """Draw a series and rules. One seed drives it all, which varies more than drawing each part would."""
    window = int(rng.choice([3, 4, 8, 17, 33, 64, 130]))
    points, other = rng.integers(window, longest, 2)
    rules = Rules(
        window,
        exclusion=int(rng.choice([0, 1, window // 4, 70])),
        history=rng.choice([None, None, 5, 100]),
        neighbors=int(rng.choice([1, 1, 2, 7])),
        flat=rng.choice(["match", "match", "missing"]),
        include=tuple(rng.permutation(dimensions or 0)[: rng.choice([0, 0, 1, 3])].tolist()),
        worst_first=bool(dimensions and rng.random() < 0.3),
        **fixed,
    )
    both = hostile(rng, points + other, dimensions)
    rows = rng.permutation(points - window + 1)[:40]
    is_self_join, invalid = rng.random() >= ab_share, [None, None]
    if rng.random() < 0.5:
        invalid = [cleared(rng, length - window + 1, dimensions) for length in (points, other)]
    if is_self_join:
        check(both[:points], rules, None, rows, invalid[0])
    else:
        check(both[:points], replace(rules, exclusion=None, history=None), both[points:], rows, *invalid)


@pytest.mark.parametrize("normalize", [True, False])
@seeded
@given(seeds)
def test_one_dimension(normalize, seed):
    check_at_random(np.random.default_rng(seed), 1500, normalize=normalize)


def check_with_overlaps(seed, **options):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"MIN_OVERLAP_WINDOW": 8, "MIN_OVERLAP_SIDE": 0, "OVERLAP_BUDGET": np.inf}.items():
            patch.setattr(single, name, value)
        check_at_random(np.random.default_rng(seed), 1500, **options)


@seeded
@given(seeds)
def test_overlaps_rule_out_nothing_that_matters(seed):
    check_with_overlaps(seed)


@pytest.mark.parametrize("normalize", [True, False])
@seeded
@given(seeds)
def test_several_dimensions(normalize, seed):
    rng = np.random.default_rng(seed)
    check_at_random(rng, 300, int(rng.choice([2, 3, 8, 9, 19])), normalize=normalize)


@pytest.mark.parametrize("normalize", [True, False])
@settings(seeded, max_examples=EXAMPLES // 3)
@given(seeds)
def test_fp32_reports_true_distances_on_any_data(normalize, seed):
    rng = np.random.default_rng(seed)
    check_at_random(rng, 300, rng.choice([None, 2, 9]), normalize=normalize, precision="fp32")


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_long_enough_for_several_sets_of_strips(shape, normalize):
    rng = np.random.default_rng(0)
    check(SHAPES[shape](rng, 9000), Rules(64, 16, normalize=normalize), rows=rng.integers(0, 8937, 25))


@pytest.mark.parametrize("dimensions", [None, 2])
def test_a_window_long_enough_to_cancel_the_quick_moments(dimensions):
    rng = np.random.default_rng(0)
    series = rng.normal(size=(4000, dimensions or 1))
    series[1999] = 1e6
    check(series, Rules(2000, 100), rows=rng.integers(0, 2001, 5))


@pytest.mark.parametrize("dimensions", [65, 256, 300])
def test_very_many_dimensions(dimensions):
    series = np.random.default_rng(0).normal(size=(120, dimensions)).cumsum(axis=0)
    check(series, Rules(10, 3), rows=range(0, 111, 10))


@pytest.mark.parametrize("dimensions", [1, 3])
def test_the_most_neighbours(dimensions):
    series = np.random.default_rng(0).normal(size=(400, dimensions))
    check(series, Rules(10, 3, neighbors=128), rows=range(0, 391, 13))


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("dimensions", [1, 5])
def test_fp32_nearly_always_finds_the_nearest(dimensions, normalize):
    block = block_of(np.random.default_rng(0).normal(size=(3000, dimensions)).cumsum(axis=0), 64)
    rules = Rules(64, 16, normalize=normalize, precision="fp32")
    found, oracle = merge(*join_tile(block, block, rules)), Oracle(block.values, 64, normalize=normalize)
    rows = np.arange(0, 2937, 15)
    nearest = np.array([oracle.row(row).min(axis=0) for row in rows])
    assert np.mean(found.distance[rows, :, 0] <= nearest * (1 + 1e-4)) > 0.995
