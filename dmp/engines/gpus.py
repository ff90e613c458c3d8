"""The GPUs of this process, which all its jobs share."""

from functools import cache
from threading import Lock

from dmp.kernels import cuda

# A GPU is released after so long with no tile. That needs no word from a client, which may have died.
IDLE_SECONDS = 2.0

_opening = Lock()


def why_no_gpu(count: int = 1) -> str | None:
    """What keeps this process from using its first `count`, if anything does."""
    try:
        for ordinal in range(count):
            device_of(ordinal)
    except cuda.NoDeviceError as error:
        return str(error)
    return None


def device_of(ordinal: int) -> cuda.Gpu:
    with _opening:
        return _open(ordinal)


@cache
def _open(ordinal: int) -> cuda.Gpu:
    return cuda.Gpu(cuda.backend.CupyBackend(ordinal), proves=True, idle_seconds=IDLE_SECONDS)
