"""The merge is what makes retries, resumes and any order of tiles safe."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dmp.kernels.partial import Partial, merge

# Few distinct distances, so that ties are common.
DISTANCE_OF = {index: float(index * 7 % 4) for index in range(12)}
candidates = st.sets(st.sampled_from(list(DISTANCE_OF)))


def nearest_of(indices, count):
    best = (sorted((DISTANCE_OF[index], index) for index in indices) + [(np.inf, -1)] * count)[:count]
    return Partial(*(np.array(column).reshape(1, 1, count) for column in zip(*best, strict=True)))


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(candidates, min_size=1, max_size=4), st.integers(1, 5), st.randoms())
def test_any_order_with_any_repeats_gives_the_nearest_of_the_union(sets, count, random):
    partials = [nearest_of(indices, count) for indices in sets * 2]
    random.shuffle(partials)
    cut = random.randrange(1, len(partials))
    merged = merge(merge(*partials[:cut]), merge(*partials[cut:]))
    np.testing.assert_array_equal(merged, nearest_of(set().union(*sets), count))


def test_a_pair_that_two_machines_rounded_differently_is_still_one_neighbour():
    ours = Partial(np.array([[[1.0, 2.0]]]), np.array([[[5, 6]]]))
    theirs = Partial(np.nextafter(ours.distance, 9), ours.neighbor)
    np.testing.assert_array_equal(merge(theirs, ours), ours)
