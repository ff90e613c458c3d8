import sys
import traceback

import dask
import pytest

from dmp.engines import gpus
from dmp.engines.exact import groups
from dmp.kernels import cuda
from tests.cuda import shim
from tests.shim_card import Spy
from tests.support import wait_until


@pytest.fixture
def no_card(monkeypatch):
    """This process has no CuPy, whatever the machine has."""
    monkeypatch.setitem(sys.modules, "cupy", None)
    gpus._open.cache_clear()
    yield
    gpus._open.cache_clear()


@pytest.fixture
def local(no_card, monkeypatch):
    """This process has two cards, and a spy."""
    spy = Spy().install(monkeypatch.setattr)
    spy.cards = {}
    monkeypatch.setattr(cuda, "device_count", lambda: 2)
    monkeypatch.setattr(cuda.backend, "CupyBackend", lambda card: spy.cards.setdefault(card, shim.Shim()))
    with dask.config.set(num_workers=3):
        yield spy
    spy.held.clear()
    # A held task outlives its job, and the next test's spy would count the rest of its tiles.
    wait_until(lambda: not _runs_a_group())


def _runs_a_group():
    stacks = map(traceback.walk_stack, sys._current_frames().values())
    return any(frame.f_code is groups.join_group.__code__ for stack in stacks for frame, _ in stack)
