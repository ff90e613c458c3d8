"""Every two options work together, through a store and across tile borders."""

from itertools import combinations

import pytest

import dmp
from tests.oracle import Oracle
from tests.support import walk

OPTIONS = {
    "against": None,
    "exclusion": 0,
    "history": 30,
    "neighbors": 3,
    "sides": True,
    "normalize": False,
    "flat": "missing",
    "precision": "fp32",
    "include": [2],
    "worst_first": True,
}
REFUSED = [{"against", name} for name in ("exclusion", "history", "sides")]
CASES = [
    (pair, shape)
    for pair in combinations(OPTIONS, 2)
    for shape in [(), (3,)]
    if set(pair) not in REFUSED and (shape or not {"include", "worst_first"} & set(pair))
]


@pytest.mark.parametrize(
    ("pair", "shape"), CASES, ids=[f"{'+'.join(pair)}{list(shape)}" for pair, shape in CASES]
)
def test_two_options_together(pair, shape, tmp_path):
    series, options = walk(70, *shape), {name: OPTIONS[name] for name in pair}
    if "against" in options:
        options["against"] = walk(50, *shape, seed=1)
    sides, precision = options.pop("sides", False), options.pop("precision", "fp64")
    engine, store = dmp.Exact(precision=precision, tile=25), f"memory://{tmp_path}"
    dmp.join(series, 8, **options, sides=sides, engine=engine, store=store)
    profile, oracle, exact = dmp.resume(store), Oracle(series, 8, **options), precision == "fp64"
    assert profile.distance.shape == (63, *shape, *([3] if "neighbors" in options else []))
    oracle.check(profile.distance, profile.index, exact=exact)
    if sides:
        assert profile.left_index.shape == (63, *shape)
        oracle.check(profile.left_distance, profile.left_index, side="left", exact=exact)
        oracle.check(profile.right_distance, profile.right_index, side="right", exact=exact)
