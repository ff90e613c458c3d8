import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dmp
from dmp.analysis.rank import kth_smallest
from tests.oracle import Oracle
from tests.support import walk


def brute_force(a, b, window, fraction=0.05, **keywords):
    nearest = [
        oracle.row(row)[:, -1].min()
        for oracle in (Oracle(a, window, against=b, **keywords), Oracle(b, window, against=a, **keywords))
        for row in range(len(oracle.a) - window + 1)
    ]
    finite = sorted(distance for distance in nearest if distance < np.inf)
    return finite[min(math.ceil(fraction * (len(a) + len(b))), len(finite) - 1)]


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.lists(st.floats(0) | st.floats(1, 1 + 1e-14), max_size=8), max_size=4), st.integers(0, 20))
def test_a_rank_is_found_by_blocks(blocks, k):
    finite = sorted(value for block in blocks for value in block if value < np.inf) or [np.inf]
    assert kth_smallest(lambda: (np.array(block) for block in blocks), k) == finite[min(k, len(finite) - 1)]


def test_flat_series():
    assert dmp.mpdist(np.arange(30), np.zeros(30), 8) == math.sqrt(8)
    assert dmp.mpdist(np.zeros(30), np.ones(30), 8) == 0


@pytest.mark.parametrize(
    "keywords", [{}, {"fraction": 0}, {"fraction": 1}, {"fraction": 0.4, "flat": "missing"}]
)
def test_it_is_brute_force_either_way_round(keywords):
    a, b = walk(150), walk(260, seed=1)
    a[40], b[100:130] = np.nan, 2
    assert dmp.mpdist(a, b, 12, **keywords) == dmp.mpdist(b, a, 12, **keywords)
    assert dmp.mpdist(a, b, 12, **keywords) == pytest.approx(brute_force(a, b, 12, **keywords), rel=1e-12)


def test_tables_with_a_duration_and_a_store(store):
    times = pd.date_range("2024", periods=200, freq="min")
    table, other = pd.DataFrame(walk(200, 3), times, ["a", "b", "c"]), walk(90, 2, seed=1)
    expected = brute_force(table[["a", "c"]], other, 15)
    assert dmp.mpdist(table, other, "15min", columns=["a", "c"], store=store) == pytest.approx(expected)
    assert (dmp.open(store / "ab").rows, dmp.open(store / "ba").rows) == (186, 76)


def test_a_series_with_no_match_is_infinitely_far():
    with pytest.warns(dmp.DataWarning, match="No window has a match"):
        assert dmp.mpdist(walk(30), np.full(30, np.nan), 8) == np.inf


@pytest.mark.parametrize("fraction", [-0.1, 5, np.nan, "1", True])
def test_a_bad_fraction_is_refused(fraction):
    with pytest.raises(dmp.InputError, match="fraction must"):
        dmp.mpdist(walk(30), walk(30), 8, fraction=fraction)
