"""The tree kernels on a GPU with little memory, which changes no result."""

import numpy as np
import pytest

from dmp.kernels.cuda.context import GpuContext
from dmp.kernels.cuda.trees import memory
from tests.cuda.cases import walk
from tests.cuda.shim import Shim
from tests.cuda.tree_cases import leaf_case, scattered_case
from tests.support import wait_until

pytestmark = pytest.mark.usefixtures("host_compiler")

# Its points, and a flag for each window.
SERIES_BYTES = 8 * 20_000 + 19_969


@pytest.fixture(scope="module")
def case():
    return scattered_case("", walk(400), 32, 100, against=walk(20_000, seed=1), neighbors=2)


@pytest.fixture(scope="module")
def roomy(case):
    shim = Shim()
    return case.run(GpuContext(shim)), shim.launches["walk"]


def test_the_series_is_sent_once_in_pieces_and_kept_within_the_budget(case, roomy, monkeypatch):
    monkeypatch.setattr(memory, "COPY_BYTES", 30_000)
    gpu = GpuContext(shim := Shim(), budget=SERIES_BYTES * 3 // 2)
    np.testing.assert_equal(case.run(gpu, "job"), roomy[0])
    assert (shim.used, shim.pinned_peak) == (SERIES_BYTES, 30_000)
    unread = case._replace(partners=case.partners._replace(valid=~case.partners.valid))
    np.testing.assert_equal(unread.run(gpu, "job"), roomy[0])
    (_, partner), _ = unread.run(gpu, "another job")
    assert (partner < 0).all()
    assert shim.used == SERIES_BYTES
    assert shim.peak < 2 * SERIES_BYTES


def test_a_series_beyond_the_budget_is_not_kept(case, roomy):
    gpu = GpuContext(shim := Shim(), budget=SERIES_BYTES - 1)
    np.testing.assert_equal(case.run(gpu), roomy[0])
    assert shim.used == 0


@pytest.mark.parametrize("limits", [{"memory": 40_000}, {"memory": 100_000}, {"pinned": 15_000}], ids=str)
def test_a_full_card_takes_fewer_seeds_at_a_time(case, roomy, limits):
    shim = Shim(**limits)
    np.testing.assert_equal(case.run(GpuContext(shim, budget=2**30)), roomy[0])
    assert shim.launches["walk"] > roomy[1]


def test_memory_may_run_out_after_lists_have_changed(case, roomy, monkeypatch):
    def fail_once():
        if shim.launches["walk"] == 1:
            monkeypatch.undo()
            raise MemoryError

    monkeypatch.setattr(shim := Shim(), "need_reserve", fail_once)
    np.testing.assert_equal(case.run(GpuContext(shim)), roomy[0])
    assert shim.launches["walk"] == roomy[1] + 1


def test_a_full_card_takes_fewer_leaves_at_a_time():
    case, shim = leaf_case("", 32, [100] * 7, 30, 8), Shim(memory=60_000)
    case.check(case.run(GpuContext(shim)))
    assert shim.launches["search_leaves"] > 1


def test_what_cannot_fit_is_named(case):
    gpu = GpuContext(Shim(memory=10_000))
    with pytest.raises(MemoryError, match="too little free memory for a span of 369 rows"):
        case.run(gpu)
    with pytest.raises(MemoryError, match="too little free memory for one leaf"):
        leaf_case("", 32, [100], 30, 8).run(gpu)


def test_an_idle_card_gives_the_series_back(case):
    gpu = GpuContext(shim := Shim(), idle_seconds=0.01)
    case.run(gpu)
    assert shim.peak > SERIES_BYTES
    wait_until(lambda: shim.pooled == 0)
