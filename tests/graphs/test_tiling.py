import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dmp.graphs.shapes.tiling import Tile, Tiling

sizes, lags = st.integers(1, 40), st.integers(0, 45)
self_joins = st.builds(
    lambda rows, *rest: Tiling(rows, rows, *rest), sizes, st.integers(2, 45), lags, st.none() | lags
)
ab_joins = st.builds(Tiling, sizes, sizes, st.integers(3, 45))


def counted(tiling):
    lag = np.arange(tiling.columns) - np.arange(tiling.rows)[:, None]
    if tiling.exclusion is None:
        return np.ones(lag.shape, bool)
    return (lag > tiling.exclusion) & (lag <= (np.inf if tiling.history is None else tiling.history))


@settings(deadline=None)
@given(self_joins | ab_joins)
def test_closed_forms_agree_with_counting(tiling):
    tiles, pairs = list(tiling.tiles_from(0)), counted(tiling)
    inside = [pairs[np.ix_(tiling.rows_of(row), tiling.columns_of(column))].sum() for row, column in tiles]
    assert len(set(tiles)) == len(tiles) == tiling.count
    assert [tiling.pairs_in(tile) for tile in tiles] == inside
    assert sum(inside) == pairs.sum() == tiling.pairs
    for position in range(len(tiles) + 1):
        assert list(tiling.tiles_from(position)) == tiles[position:]
        assert tiling.pairs_before(position) == sum(inside[:position])
        needed = [block for tile in tiles[position:] for block in tiling.blocks_of(tile)]
        assert tiling.blocks_finished(position) == min(needed, default=tiling.blocks)


def test_a_history_has_only_the_tiles_of_its_band():
    tiling = Tiling(1000, 1000, 100, exclusion=5, history=100)
    assert {column - row for row, column in tiling.tiles_from(0)} == {0, 1}
    assert Tiling(1000, 1000, 100, exclusion=5, history=101).count == 10 + 9 + 8


def test_any_position_of_a_vast_tiling_is_reached_at_once():
    tiling = Tiling(10**15, 10**15, 1000, exclusion=0)
    assert list(tiling.tiles_from(tiling.count - 1)) == [Tile(10**12 - 1, 10**12 - 1)]
    assert tiling.pairs == 10**15 * (10**15 - 1) // 2
