"""The GPUs of this process, which all its jobs share."""

from functools import cache
from threading import Lock

from dmp.kernels import cuda

# A card is released after so long with no tile. That needs no word from a client, which may have died.
IDLE_SECONDS = 2.0

_opening = Lock()


def why_no_gpu(cards: int = 1) -> str | None:
    """What keeps this process from using its first `cards`, if anything does."""
    try:
        for card in range(cards):
            device_of(card)
    except cuda.NoDeviceError as error:
        return str(error)
    return None


def device_of(card: int) -> cuda.Gpu:
    with _opening:
        return _open(card)


@cache
def _open(card: int) -> cuda.Gpu:
    return cuda.Gpu(cuda.backend.CupyBackend(card), idle_seconds=IDLE_SECONDS)
