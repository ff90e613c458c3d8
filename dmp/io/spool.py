"""An array that is written once, a chunk at a time, and then read by slices."""

import mmap
import weakref
from math import prod
from tempfile import SpooledTemporaryFile, gettempdir
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dmp.errors import InputError

# A longer array moves to a temporary file, which has no name and so cannot outlive the process.
MEMORY_BYTES = 2**22


class Spool:
    """A growing array of 8-byte values, in a temporary file. Integers become floats if floats join them."""

    def __init__(self, shape: tuple[int, ...] = (0,), dtype: DTypeLike = np.int64) -> None:
        """It starts empty, or else with a `shape` that `write` is to fill."""
        self.shape, self.dtype = shape, np.dtype(dtype)
        self._file = SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        self._lock = Lock()
        weakref.finalize(self, self._file.close)
        if prod(shape) * self.dtype.itemsize > MEMORY_BYTES:
            self._file.rollover()

    def append(self, chunk: NDArray[Any]) -> None:
        points = self.shape[0]
        dtype = np.result_type(self.dtype, chunk.dtype) if points else chunk.dtype
        if dtype != self.dtype:
            for start in range(0, points, 2**20):
                self.write(start, self[start : start + 2**20].astype(dtype))
        self.shape, self.dtype = (points + len(chunk), *chunk.shape[1:]), dtype
        self.write(points, chunk.astype(dtype, copy=False))

    def __getitem__(self, points: slice) -> NDArray[Any]:
        rows = range(self.shape[0])[points]
        block = np.empty((len(rows), *self.shape[1:]), self.dtype)
        start = rows.start * block[:1].nbytes
        if self.shape[0] * block[:1].nbytes <= MEMORY_BYTES:
            with self._lock:
                self._file.seek(start)
                self._file.readinto(_bytes(block))
            return block
        # Mapped, since forked children share the file's position, and move it as they read or exit.
        before = start % mmap.ALLOCATIONGRANULARITY
        with (
            mmap.mmap(
                self._file.fileno(), before + block.nbytes, access=mmap.ACCESS_READ, offset=start - before
            ) as mapped,
            memoryview(mapped) as view,
        ):
            _bytes(block)[:] = view[before:]
        return block

    def write(self, start: int, block: NDArray[Any]) -> None:
        try:
            self._file.seek(start * block[:1].nbytes)
            self._file.write(_bytes(np.ascontiguousarray(block)))
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep the series in {gettempdir()}: {error.strerror}; set TMPDIR to another folder."
            ) from error


def _bytes(block: NDArray[Any]) -> memoryview:
    return block.reshape(-1).view(np.uint8).data
