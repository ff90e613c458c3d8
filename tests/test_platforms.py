"""Other platforms than Linux on x86-64, as far as they can be simulated here."""

import os
import subprocess
import sys
from unittest import mock

import h5py
import pytest

import dmp
from tests.oracle import Oracle
from tests.support import walk

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="there is nothing to simulate")


def python(*arguments, **options):
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_joins_need_nothing_that_only_linux_has(tmp_path, pytestconfig):
    (folder := tmp_path / "files").mkdir()
    python("-X", "warn_default_encoding", "-m", "tests.not_linux", folder, cwd=pytestconfig.rootpath)
    assert not folder.exists()


def test_a_cpu_whose_features_llvm_cannot_list_gets_the_narrowest_vectors():
    script = """
from unittest import mock
with mock.patch("llvmlite.binding.get_host_cpu_features", side_effect=RuntimeError):
    from dmp.kernels.vectors import REGISTER_BYTES
print(REGISTER_BYTES)
"""
    environment = {name: value for name, value in os.environ.items() if name != "DMP_REGISTER_BYTES"}
    assert python("-c", script, env=environment) == "16\n"


@pytest.mark.parametrize("name", ["C:/plant.h5\\pump\\flow", "file:///C:/plant.h5/pump/flow"])
def test_a_part_of_a_file_is_found_by_a_windows_path(tmp_path, monkeypatch, name):
    """The drive is a folder in the working directory."""
    (tmp_path / "C:").mkdir()
    with h5py.File(tmp_path / "C:/plant.h5", "w") as file:
        file["pump/flow"], file["pump/heat"] = walk(60), walk(60, seed=1)
    monkeypatch.chdir(tmp_path)
    windows = mock.Mock(wraps=os, sep="\\", PathLike=os.PathLike)
    for module in ("dmp.io.paths", "dmp.io.formats", "fsspec.implementations.local"):
        monkeypatch.setattr(f"{module}.os", windows)
    profile = dmp.join(name, 8)
    Oracle(walk(60), 8).check(profile.distance, profile.index)
