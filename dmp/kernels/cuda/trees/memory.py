"""Copies to and from a card, and work that takes less at a time when the card is full."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dmp.kernels.cuda.backend import Buffer, Stream
from dmp.kernels.cuda.card import Card

T = TypeVar("T")

# Of one upload, and so of the pinned memory that a long series takes on its way.
COPY_BYTES = 2**26


def send(stream: Stream, array: NDArray[Any]) -> Buffer:
    """A copy on the device, which is there on return."""
    data, buffer = np.ascontiguousarray(array).reshape(-1).view(np.uint8), stream.allocate(array.nbytes)
    for offset in range(0, len(data), COPY_BYTES):
        stream.upload(data[offset : offset + COPY_BYTES], buffer, offset)
        stream.synchronize()
    return buffer


def fetch(stream: Stream, buffer: Buffer, count: int, kind: DTypeLike) -> NDArray[Any]:
    """A copy on the host, once the work that is queued is done."""
    pinned = stream.download(buffer, count * np.dtype(kind).itemsize)
    stream.synchronize()
    return pinned.view(kind).copy()


def addresses(buffers: dict[str, Buffer]) -> dict[str, int]:
    return {name: buffer.ptr for name, buffer in buffers.items()}


def until_it_fits(card: Card, work: Callable[[Stream, int], T], items: int, least: str) -> T:
    """In a turn on the card, call `work` with the number of times that it must halve its `items`.

    Each time that memory runs out, the card drops what it keeps, and `work` begins again.
    `least` names what it needs even for one item at a time.
    """
    with card.turn():
        stream = card.streams[0]
        for halvings in (0, *range(items.bit_length() + 1)):
            try:
                return work(stream, halvings)
            except MemoryError:
                stream.synchronize()  # The buffers of queued work live as long as the error.
            card.make_room()
    raise MemoryError(f"The GPU has too little free memory for {least}: stop what else is using it.")
