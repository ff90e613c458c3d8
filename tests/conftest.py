import os
from pathlib import Path
from threading import Event

import pytest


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
