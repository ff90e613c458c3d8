"""The exact join's kernels for NVIDIA GPUs. Importing this needs no CuPy."""

from dmp.kernels.cuda.backend import NoDeviceError, device_count
from dmp.kernels.cuda.gpu import Gpu
from dmp.kernels.cuda.variant import refusal

__all__ = ["Gpu", "NoDeviceError", "device_count", "refusal"]
