"""A tile's bits follow from its arguments: not from the order of threads, pruning, or what memory held."""

import numpy as np
import pytest

from dmp.kernels.cuda import Gpu
from tests.cuda.cases import edited, noise, walk
from tests.cuda.joins import gathered, join, rules_of, tiles_of
from tests.cuda.shim import Shim

pytestmark = pytest.mark.usefixtures("host_compiler")

# Edits that leave every pair open.
NO_THRESHOLDS = ("lists.words ? __ldcg(lists.last() + entry) : 0", "lists.words ? EMPTY : 0")
NO_SUBSPACE_THRESHOLDS = ("<= max(row, column.part[n])", "<= EMPTY >> 32")


def near_ties(length, *dimensions):
    """Repeats that are exact, then apart by less than rounding, and then by about as much as each type's."""
    blur = np.repeat([0, 1e-9, 1e-5, 1e-3, 1e-1], length // 5)
    return edited((np.arange(length) % 7 + blur * noise(*dimensions, length)).T, (length // 2, 1e8))


@pytest.mark.parametrize(
    ("series", "keywords", "unpruned"),
    [
        *(
            (near_ties(1500), {"precision": precision}, NO_THRESHOLDS)
            for precision in ("fp64", "fp32", "mixed")
        ),
        (near_ties(1500), {"normalize": False}, NO_THRESHOLDS),
        (near_ties(600, 3), {}, NO_SUBSPACE_THRESHOLDS),
    ],
    ids=["fp64", "fp32", "mixed", "raw", "3d"],
)
@pytest.mark.parametrize("neighbors", [1, 3])
def test_near_ties_go_the_same_way_in_any_order(series, keywords, unpruned, neighbors):
    shims = [Shim(edit=unpruned), Shim(seed=0), Shim(seed=1, fill=0), Shim(seed=6, fill=0x3F)]
    first, *others = (join(Gpu(shim), series, 10, neighbors=neighbors, **keywords) for shim in shims)
    for other in others:
        np.testing.assert_array_equal(other.neighbor, first.neighbor)
        np.testing.assert_array_equal(other.distance, first.distance)


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("dimensions", [1, 3])
def test_a_window_and_its_copy_are_at_exactly_zero(device, dimensions, normalize):
    series = walk(300, dimensions) + 1e6
    series[203:260] = series[10:67]
    profile = join(device, series, 30, tile=131, normalize=normalize)
    assert (profile.distance[10:38] == 0).all()
    assert (np.arange(203, 231) == profile.neighbor[10:38].T).all()


@pytest.mark.parametrize("keywords", [{}, {"precision": "fp32"}, {"normalize": False}], ids=str)
def test_exact_repeats_go_to_the_first(device, keywords):
    profile = join(device, np.tile(noise(7), 200), 10, **keywords)
    assert (profile.neighbor[7:, 0, 0] == np.arange(7, 1391) % 7).all()


@pytest.mark.parametrize("neighbors", [1, 3])
def test_the_screen_changes_no_bit_of_what_settling_every_pair_gives(neighbors):
    every_pair = Shim(edit=("isfinite(slack) ? 0 :", "false ? 0 :"))
    shims = [every_pair, Shim(seed=0), Shim(seed=1, fill=0)]
    for series in (near_ties(1000), edited(walk(1200) + 1e7, (600, 1e12))):
        first, *others = (join(Gpu(shim, screens=True), series, 10, neighbors=neighbors) for shim in shims)
        for other in others:
            np.testing.assert_array_equal(other, first)


@pytest.mark.parametrize(
    ("screens", "keywords"),
    [(True, {}), (True, {"neighbors": 3}), (False, {}), (False, {"normalize": False, "neighbors": 2})],
    ids=str,
)
def test_carried_thresholds_leave_pairs_out_and_change_no_bit_of_the_merge(screens, keywords):
    tiles = tiles_of(np.concatenate([near_ties(500), walk(500), np.zeros(30), walk(300)]), 10, 300)
    rules, device = rules_of(10, **keywords), Gpu(Shim(seed=1), screens=screens)
    alone = device.join_tiles(tiles, rules, object())
    for order in (tiles, tiles[::-1]):
        carried = device.join_tiles(order, rules, object(), carries=True)
        np.testing.assert_array_equal(gathered(order, carried), gathered(tiles, alone))
        filled = [sum((rows.neighbor >= 0).sum() for rows, _ in each) for each in (carried, alone)]
        assert filled[0] < 0.9 * filled[1]
