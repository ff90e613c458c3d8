"""Tiles on an NVIDIA GPU. Importing this needs no CuPy."""

from dmp.kernels.cuda.backend import NoDeviceError, device_count
from dmp.kernels.cuda.device import Device
from dmp.kernels.cuda.variant import refusal

__all__ = ["Device", "NoDeviceError", "device_count", "refusal"]
