import numpy as np
import pytest

from dmp.analysis import discords, motifs, subspace
from dmp.analysis.mdl import bits_saved
from dmp.errors import DataWarning, InputError

WINDOW, FIRST, SECOND = 40, 30, 170
PLANTED, CONSTANT = [1, 4, 6], [0, 5]


def planted(constant=False, seed=0):
    """Eight dimensions of noise, three of which repeat a window."""
    random = np.random.default_rng(seed)
    series = random.normal(size=(260, 8))
    copy = series[FIRST : FIRST + WINDOW, PLANTED] + 0.02 * random.normal(size=(WINDOW, 3))
    series[SECOND : SECOND + WINDOW, PLANTED] = copy
    if constant:
        series[:, CONSTANT] = [0, 7]
    return series


@pytest.mark.parametrize(
    "keywords", [{}, {"flat": "missing"}, {"normalize": False}, {"include": (4,)}], ids=str
)
@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("seed", [0, 1])
def test_description_length_finds_the_planted_dimensions(brute_force, keywords, constant, seed):
    joined = brute_force(planted(constant, seed), WINDOW, **keywords)
    (motif,) = motifs(joined, 1)
    assert (motif.row, motif.neighbor, sorted(motif.dimensions)) == (FIRST, SECOND, PLANTED)
    assert [motif] == motifs(joined, 1, dimensions=5 if constant and "flat" not in keywords else 3)


def test_included_dimensions_are_never_left_out(brute_force):
    (motif,) = motifs(brute_force(planted(), WINDOW, include=(1, 2)), 1)
    assert motif.dimensions[:2] == (1, 2)


def test_an_ab_join_reads_the_neighbour_from_the_other_series(brute_force):
    series = planted()
    (motif,) = motifs(brute_force(series[:100], WINDOW, against=series[100:]), 1)
    assert (motif.row, motif.neighbor, sorted(motif.dimensions)) == (FIRST, SECOND - 100, PLANTED)


def test_bits_saved_by_hand():
    ramp = np.arange(16.0)[:, None]
    assert bits_saved(ramp, 5 * ramp + 1e9, normalize=True) == 16 * 8 - 8
    # Against its mirror image, each of the 16 values differs in its own way.
    assert bits_saved(ramp, -ramp, normalize=True) == 16 * (8 - 4) - 16 * 8


@pytest.mark.parametrize("constant", [False, True])
def test_worst_first_takes_motifs_over_every_dimension(brute_force, constant):
    series = planted(constant)
    ascending, descending = (brute_force(series, WINDOW, worst_first=order) for order in (False, True))
    (expected,), (motif,) = motifs(ascending, 1, dimensions=8), motifs(descending, 1)
    assert {motif.row, motif.neighbor} == {expected.row, expected.neighbor}
    assert motif.dimensions == expected.dimensions[::-1]
    assert len(motif.dimensions) == (6 if constant else 8)


def test_worst_first_finds_an_anomaly_in_one_dimension_beside_constant_ones(brute_force):
    series = np.sin(np.arange(300)[:, None] / 3 + np.arange(6))
    series[:, CONSTANT] = 1
    series[200:205, 3] += 2
    (discord,) = discords(brute_force(series, 20, worst_first=True), 1, dimensions=1)
    assert 180 < discord.row < 205
    assert discord.dimensions == (3,)


def test_discords_leave_out_a_dimension_that_is_missing_throughout(brute_force):
    series = planted()
    series[:, 7] = np.nan
    assert discords(brute_force(series, WINDOW), 2) == discords(brute_force(series[:, :7], WINDOW), 2)


def test_a_subspace_of_constant_dimensions_has_no_motifs(brute_force):
    joined = brute_force(planted(constant=True), WINDOW)
    with pytest.warns(DataWarning, match="ask for more dimensions"):
        assert motifs(joined, 1, dimensions=2) == []
    assert motifs(joined, 1, dimensions=3)[0].dimensions[0] in PLANTED


@pytest.mark.parametrize(
    "keywords", [{}, {"worst_first": True}, {"include": (2,)}, {"include": (0, 1)}], ids=str
)
def test_no_row_is_returned_that_is_flat_throughout_its_subspace(brute_force, keywords):
    random = np.random.default_rng(2)
    series = random.normal(size=(120, 3)) * (random.random((120, 3)) < 0.15)
    joined = brute_force(series, 6, **keywords)
    for size in (1, 2, 3):
        found = motifs(joined, 9, dimensions=size) + discords(joined, 9, dimensions=size)
        assert len(found) > 3
        for row, *_ in found:
            dimensions = range(3) if "worst_first" in keywords else subspace(joined, row, size - 1)
            assert np.ptp(series[row : row + 6, dimensions], axis=0).any()


def test_a_subspace_gives_the_distance_of_its_column(brute_force):
    series = planted()
    series[0, 0] = np.nan
    joined = brute_force(series, WINDOW, normalize=False)
    distance, neighbor = joined.profile(0, joined.rows)
    for k in range(8):
        a, b = joined.windows(FIRST, neighbor[FIRST, k])
        assert np.linalg.norm(a - b, axis=0)[list(subspace(joined, FIRST, k))].mean() == pytest.approx(
            distance[FIRST, k]
        )
    assert subspace(joined, 0, 7) == ()
    with pytest.raises(InputError, match="k must be a whole number from 0 to 7"):
        subspace(joined, 0, 8)
