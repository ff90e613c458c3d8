"""What the tests of placement share. Their "GPUs" are the shim, which runs the CUDA source on the host."""

from contextlib import contextmanager

import pytest
from distributed import Client, Scheduler, SpecCluster

import dmp
from tests.cuda import shim
from tests.oracle import Oracle
from tests.support import walk

needs_shim = pytest.mark.skipif(not shim.AVAILABLE, reason="the shim needs g++ on x86-64 Linux")

SERIES = walk(300)
JOB = {"series": SERIES, "window": 8, "engine": dmp.Exact(tile=40)}
TILES = 36
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
GPU = {"resources": {"GPU": 1}}


def check(profile, **options):
    Oracle(SERIES, 8, **options).check(profile.distance, profile.index)


def spec(cls, **options):
    return {"cls": cls, "options": {"nthreads": 1, **LOOPBACK, **options}}


@contextmanager
def cluster_of(workers):
    scheduler = {"cls": Scheduler, "options": {**LOOPBACK, "dashboard": False}}
    with (
        SpecCluster(workers, scheduler, silence_logs=60) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def rescale(client, **workers):
    """Add workers to a cluster, or with None remove them."""
    cluster = client.cluster
    cluster.worker_spec = {name: spec for name, spec in (cluster.worker_spec | workers).items() if spec}
    cluster.scale(len(cluster.worker_spec))
    cluster.sync(cluster._correct_state)
