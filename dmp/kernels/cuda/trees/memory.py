"""Copies to and from a GPU, and work that takes less at a time when the GPU is full."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dmp.kernels.cuda.backend import CudaStream, DeviceBuffer
from dmp.kernels.cuda.context import GpuContext

T = TypeVar("T")

# Of one upload, and so of the pinned memory that a long series takes on its way.
COPY_BYTES = 2**26


def send(stream: CudaStream, array: NDArray[Any]) -> DeviceBuffer:
    """A copy on the device, which is there on return."""
    data, buffer = np.ascontiguousarray(array).reshape(-1).view(np.uint8), stream.allocate(array.nbytes)
    for offset in range(0, len(data), COPY_BYTES):
        stream.upload(data[offset : offset + COPY_BYTES], buffer, offset)
        stream.synchronize()
    return buffer


def fetch(stream: CudaStream, buffer: DeviceBuffer, count: int, kind: DTypeLike) -> NDArray[Any]:
    """A copy on the host, once the work that is queued is done."""
    pinned = stream.download(buffer, count * np.dtype(kind).itemsize)
    stream.synchronize()
    return pinned.view(kind).copy()


def addresses(buffers: dict[str, DeviceBuffer]) -> dict[str, int]:
    return {name: buffer.ptr for name, buffer in buffers.items()}


def until_it_fits(gpu: GpuContext, work: Callable[[CudaStream, int], T], items: int, least: str) -> T:
    """With the GPU to itself, call `work` with the number of times that it must halve its `items`.

    Each time that memory runs out, the GPU empties its cache, and `work` begins again.
    `least` names what it needs even for one item at a time.
    """
    with gpu.exclusive():
        stream = gpu.streams[0]
        for halvings in (0, *range(items.bit_length() + 1)):
            try:
                return work(stream, halvings)
            except MemoryError:
                stream.synchronize()  # The buffers of queued work live as long as the error.
            gpu.make_room()
    raise MemoryError(f"The GPU has too little free memory for {least}: stop what else is using it.")
