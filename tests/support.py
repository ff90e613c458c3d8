"""What the tests of jobs and stores share."""

import time
from pathlib import Path

import numpy as np


def walk(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).cumsum(axis=0)


def assert_same_bits(profile, expected):
    ours, theirs = profile.to_xarray(), expected.to_xarray()
    assert set(ours) == set(theirs)
    for name in theirs:
        assert ours[name].to_numpy().tobytes() == theirs[name].to_numpy().tobytes(), name


def contents(folder):
    """Every file and folder, to show that none was harmed."""
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def values_held(dask_worker):
    """Run it on a worker, to count the values of dmp's jobs in its memory."""
    from dmp.graphs.plugins import shared

    return len(shared._fetched.get(dask_worker, ()))
