"""The screened kernel and the bound on cores: their answers, when they are chosen, and what they save."""

import os

import numpy as np
import pytest

from benchmarks.cuda.settling import settled
from dmp.kernels.cuda import Gpu, cores
from dmp.kernels.cuda.variant import LaunchShape, Variant
from dmp.kernels.tolerances import within_limit
from tests.cuda.cases import check_bound_on_cores, edited, noise, walk
from tests.cuda.joins import block_of, join, rules_of
from tests.cuda.shim import Shim
from tests.hostile import hostile
from tests.kernels import test_tiles as suite
from tests.oracle import Oracle

pytestmark = pytest.mark.usefixtures("host_compiler")

EXAMPLES = int(os.environ.get("DMP_EXAMPLES", 25))


def test_hostile_series_under_random_rules(monkeypatch):
    device = Gpu(Shim(), screens=True)
    monkeypatch.setattr(suite, "join_tile", lambda *tile: device.join_tiles([tile[:2]], tile[2], object())[0])
    for seed in range(EXAMPLES):
        suite.check_at_random(np.random.default_rng(seed), 1500)


@pytest.mark.parametrize("slack", ["1.05f", "0.0f"])
def test_a_bound_is_never_under_its_covariance(slack):
    """Every leg is settled and no bound is tightened. Without the slack, the count shows that it can fail."""
    shim = Shim(
        edit=(
            *("isfinite(slack) ? 0 :", "false ? 0 :"),
            *("bounds.value[p] = tight;", "shim_counter += isfinite(slack) && bounds.value[p] < tight;"),
            *("ROUNDING = 1.05f", f"ROUNDING = {slack}"),
        )
    )
    counter = shim.counter(Variant.of(rules_of(8), 1, LaunchShape()).with_screen().source())
    for seed in range(EXAMPLES if slack == "1.05f" else 3):
        rng = np.random.default_rng(seed)
        join(Gpu(shim, screens=True), hostile(rng, 700), int(rng.choice([3, 5, 17, 64, 300])))
    assert (counter.value == 0) == (slack == "1.05f")


@pytest.mark.parametrize(
    ("ratio", "series", "is_screened"),
    [
        (64, walk(900), True),
        (64, np.zeros(900), True),
        (2, walk(900), False),
        (64, np.arange(900) + 1e-2 * noise(900), False),
        (64, edited(walk(900), (np.s_[500:], 1e-30 * noise(400))), False),
    ],
    ids=["slow fp64", "flat", "fast fp64", "rivals that fp32 cannot tell apart", "norms past its range"],
)
def test_the_screen_is_chosen_by_the_card_and_the_series(ratio, series, is_screened):
    shim = Shim(fp64_ratio=ratio)
    Oracle(series, 32).check(*join(Gpu(shim), series, 32), rows=range(0, 860, 11))
    assert [("#define SCREENED 1" in source) for source in shim.sources] == [is_screened]


def test_known_thresholds_leave_little_to_settle():
    cold, *_, known = settled(side=2**11, window=32)
    assert known < cold / 2


@pytest.mark.parametrize("screens", [False, True])
def test_the_bound_on_cores_keeps_every_pair_under_the_ceiling(screens, monkeypatch):
    monkeypatch.setattr(cores, "PANEL", 70)
    monkeypatch.setattr(cores, "SAMPLED", 20)
    device = Gpu(shim := Shim(seed=screens), screens=screens, prunes=True)
    for seed in range(screens, EXAMPLES, 2):
        check_bound_on_cores(device, seed)
    assert shim.launches["multiply"]
    assert not shim.launches["walk"]


@pytest.mark.parametrize(("limit", "is_walked"), [(1.0, False), (30.0, True)])
def test_a_tile_is_walked_only_if_the_bound_would_leave_much(limit, is_walked, monkeypatch):
    monkeypatch.setattr(cores, "MIN_PAIRS", 0)
    series, rules, shim = walk(3000), rules_of(500), Shim()
    series[2000:2500] = series[100:600]
    block = within_limit(block_of(series, 500), limit, rules)
    ((found, _),) = Gpu(shim).join_tiles([(block, block)], rules, "job")
    assert (found.neighbor[100, 0, 0], found.distance[100, 0, 0]) == (2000, 0)
    assert bool(shim.launches["walk"]) == is_walked
