"""A real Slurm and a real S3 server, each on 127.0.0.1 and private to these tests, and stand-ins."""

import gc
import os
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import pytest

from benchmarks.s3 import private_s3
from tests.deploy.support import DEPLOY, Site, processes_in, queued, require
from tests.support import wait_until


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Gives stand-ins for a batch system, with short pauses. Each test must leave no job and no process."""
    from dmp.cluster.batch import fleet, queue

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(fleet, "PAUSE_SECONDS", (0, 0.1))
    monkeypatch.setattr(fleet, "WAIT_SECONDS", 200)
    monkeypatch.setattr(queue, "LATE_SECONDS", 0)
    yield lambda kind: Site(kind, tmp_path)
    wait_until(lambda: not processes_in(tmp_path), 200)
    assert not list((tmp_path / "queue").iterdir())


@pytest.fixture(scope="module")
def slurm_daemons():
    require(shutil.which("slurmctld", path=f"{os.environ['PATH']}:/usr/sbin"), "Slurm")
    # pytest's own folders are too deep for the path of a socket.
    with tempfile.TemporaryDirectory() as parent, pytest.MonkeyPatch.context() as patch:
        folder = Path(parent, "slurm")
        printed = subprocess.check_output([DEPLOY / "one-node-slurm", "start", folder], text=True)
        try:
            patch.setenv(*printed.strip().removeprefix("export ").split("="))
            yield folder
        finally:
            subprocess.run([DEPLOY / "one-node-slurm", "stop", folder], check=True)
        assert not folder.exists()


@pytest.fixture
def slurm(slurm_daemons, tmp_path, monkeypatch):
    """Each test must leave no batch job behind."""
    monkeypatch.chdir(tmp_path)
    yield slurm_daemons
    assert not queued()


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    """Every request to S3 passes through it, on its way to a MinIO with one bucket, `data`."""
    require(shutil.which("minio"), "MinIO")
    with private_s3(tmp_path_factory.mktemp("minio")) as gateway:
        yield gateway
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        gc.collect()


@pytest.fixture
def s3(gateway):
    import s3fs

    return s3fs.S3FileSystem(use_listings_cache=False)
