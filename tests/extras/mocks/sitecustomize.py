"""Gives every Python that has this folder on its path two GPUs in NVML, and the shim as each one's card."""

import os
from importlib import import_module
from types import SimpleNamespace

import pynvml


def _unsupported(*_):
    raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)


def _index(handle):
    return handle[0]


vars(pynvml).update(
    nvmlInit=lambda: None,
    nvmlDeviceGetCount=lambda: 2,
    nvmlSystemGetDriverVersion=lambda: "580.0",
    nvmlDeviceGetHandleByIndex=lambda index: (index,),
    nvmlDeviceGetIndex=_index,
    nvmlDeviceGetName=lambda _: "Mock",
    nvmlDeviceGetUUID=lambda handle: f"GPU-{_index(handle)}",
    nvmlDeviceGetMemoryInfo=lambda _: SimpleNamespace(total=2**33, used=0, free=2**33),
    nvmlDeviceGetUtilizationRates=lambda _: SimpleNamespace(gpu=0),
    nvmlDeviceGetComputeRunningProcesses=lambda _: [],
    nvmlDeviceGetComputeRunningProcesses_v2=lambda _: [],
    nvmlDeviceGetMigMode=_unsupported,
    nvmlDeviceGetCpuAffinity=lambda _, words: [
        sum(1 << core for core in os.sched_getaffinity(0) if core < 64)
    ],
)
# dask-cuda's own switch for tests: a worker starts though it cannot make a CUDA context.
os.environ["DASK_CUDA_TEST_SINGLE_GPU"] = "1"
import_module("tests.shim_card").dask_setup(None)
