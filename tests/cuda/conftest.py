import os

import pytest

from dmp.kernels.cuda import Gpu
from tests.cuda import nvrtc, shim


def _require(available, what):
    if not available:
        (pytest.fail if os.environ.get("DMP_REQUIRE_TOOLCHAINS") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def host_compiler():
    _require(shim.AVAILABLE, "g++ on x86-64 Linux")


@pytest.fixture(scope="session")
def cuda_compiler():
    _require(nvrtc.AVAILABLE, "NVRTC, from the `nvrtc` extra")


@pytest.fixture(scope="session")
def device(host_compiler):
    return Gpu(shim.Shim())
