import fcntl
import gc
import logging
import os
import re
from io import StringIO
from pathlib import Path
from threading import Event

import pytest
from numba.core.dispatcher import Dispatcher

# At Dask's own intervals, the idle workers of a test run take a quarter of two cores.
os.environ |= {
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "5s",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "2s",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}


# These files take longest, so they start first, and no process is left with one at the end.
LONGEST = tuple(
    f"tests/{name}.py"
    for name in (
        "cuda/test_oracle",
        "kernels/test_widths",
        "cuda/test_compile",
        "deploy/test_neighbors",
        "faults/test_trials",
    )
)
# All tests here are `slow`: they compile more kernels, or wait for processes, services and a browser.
SLOW = re.compile(
    r"""tests/(
        (benchmarks|cuda|dashboard|deploy|exact|faults|gpu_workers|stream|trees)/
        | kernels/test_(jit|tiles|valid_windows|widths)
        | store/test_(faults|file_systems|forks|growth|released)
        | test_(clusters|jobs|platforms)
        | analysis/test_(compare|examples|motifs|verify) | cli/test_(findings|process) | findings/test_monitor
        | io/test_limits | manual/test_code | plot/test_(drawn|explorer|live|pages) | recordings/test_engines
    )""",
    re.VERBOSE,
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(LONGEST))
    for item in items:
        if SLOW.match(item.nodeid):
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("exhaustive") and not os.environ.get("DMP_EXHAUSTIVE"):
            item.add_marker(pytest.mark.skip(reason="DMP_EXHAUSTIVE is not set"))
    gc.freeze()  # Or every full collection walks all that has been imported.


@pytest.fixture(scope="session", autouse=True)
def _compile_once(tmp_path_factory):
    """A test process that needs the kernel which another is compiling waits, and then finds it cached."""
    shared, compile_now = tmp_path_factory.getbasetemp().parent, Dispatcher.compile

    def compile_in_turn(dispatcher, signature):
        if not dispatcher.stats.cache_path:
            return compile_now(dispatcher, signature)
        with (shared / f"{dispatcher.py_func.__qualname__}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return compile_now(dispatcher, signature)

    with pytest.MonkeyPatch.context() as patch:
        if "PYTEST_XDIST_WORKER" in os.environ:
            patch.setattr(Dispatcher, "compile", compile_in_turn)
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real series, which are too large for the repository."""
    if "DMP_DATA" not in os.environ:
        pytest.skip("DMP_DATA does not name a folder of real series")
    return Path(os.environ["DMP_DATA"])


@pytest.fixture(scope="session")
def client():
    """Two worker processes. It is not the default client, so a test must pass it to use it."""
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def store(tmp_path):
    return tmp_path / "profile.zarr"


@pytest.fixture
def logged():
    """Gives dmp's log so far as text. Unlike `caplog`, it is spared by a cluster's `silence_logs`."""
    handler = logging.StreamHandler(StringIO())
    logging.getLogger("dmp").addHandler(handler)
    yield handler.stream.getvalue
    logging.getLogger("dmp").removeHandler(handler)


@pytest.fixture
def gate(monkeypatch):
    """Hold a job on two threads part-way: tiles from row 120 on wait until the event is set."""
    import dask

    from dmp.kernels import cpu

    opened, join_tile = Event(), cpu.join_tile

    def gated(rows, *rest):
        assert rows.start < 120 or opened.wait(60)
        return join_tile(rows, *rest)

    monkeypatch.setattr(cpu, "join_tile", gated)
    with dask.config.set(num_workers=2):
        yield opened
    opened.set()
