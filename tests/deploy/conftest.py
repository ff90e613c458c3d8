"""A real Slurm and a real S3 server, each on 127.0.0.1 and private to these tests."""

import gc
import os
import shutil
import socket
import subprocess
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.deploy.support import DEPLOY, queued, require
from tests.support import wait_until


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
def s3(tmp_path_factory):
    """The file system of a MinIO with one bucket, `data`. The environment names it, and nothing else."""
    require(shutil.which("minio"), "MinIO")
    import s3fs

    folder = tmp_path_factory.mktemp("minio")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    key, secret = "dmp-tests", "dmp-tests-secret"
    settings = {"ROOT_USER": key, "ROOT_PASSWORD": secret, "BROWSER": "off", "UPDATE": "off"}
    command = [
        shutil.which("minio"),
        "server",
        "--quiet",
        "--address",
        address,
        "--certs-dir",
        "certs",
        "data",
    ]
    environment = {"HOME": str(folder)} | {f"MINIO_{name}": value for name, value in settings.items()}
    with (
        subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            for name in [name for name in os.environ if name.startswith("AWS_")]:
                patch.delenv(name)
            for name, value in {
                "AWS_ACCESS_KEY_ID": key,
                "AWS_SECRET_ACCESS_KEY": secret,
                "AWS_ENDPOINT_URL": f"http://{address}",
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
                "AWS_CONFIG_FILE": os.devnull,
                "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
                "no_proxy": "127.0.0.1",
            }.items():
                patch.setenv(name, value)
            wait_until(lambda: _answers(f"http://{address}/minio/health/cluster"))
            s3fs.S3FileSystem.clear_instance_cache()
            filesystem = s3fs.S3FileSystem(use_listings_cache=False)
            filesystem.mkdir("data")
            yield filesystem
        finally:
            s3fs.S3FileSystem.clear_instance_cache()
            server.kill()
            with warnings.catch_warnings(action="ignore", category=ResourceWarning):
                gc.collect()


def _answers(url):
    with suppress(OSError), build_opener(ProxyHandler({})).open(url, timeout=10):
        return True
    return False
