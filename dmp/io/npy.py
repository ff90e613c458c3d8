"""NumPy's own files."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from dmp.concurrency import NPY_HEADER_LOCK
from dmp.errors import InputError
from dmp.io.arrays import FileArray
from dmp.io.columns import Column, Matrix, Table, table_of
from dmp.io.locations import is_url, open_bytes


@dataclass(frozen=True)
class NpyFile(FileArray):
    """Mapped anew for each slice, so that the pages read do not stay resident."""

    def __getitem__(self, points: slice) -> Any:
        with NPY_HEADER_LOCK:
            mapped = np.load(self.path, mmap_mode="r")
        return mapped[points]


@dataclass(frozen=True)
class RemoteNpyFile(FileArray):
    """Read by ranges of bytes. The values start at `offset`."""

    offset: int
    by_column: bool

    def __getitem__(self, points: slice) -> Any:
        rows, width = range(self.shape[0])[points], prod(self.shape[1:])
        if self.by_column:
            runs = [(column * self.shape[0] + rows.start, len(rows)) for column in range(width)]
        else:
            runs = [(rows.start * width, len(rows) * width)]
        content = bytearray()
        with open_bytes(self.path) as file:
            for first, count in runs:
                file.seek(self.offset + first * self.dtype.itemsize)
                content += file.read(count * self.dtype.itemsize)
        shape = (len(rows), *self.shape[1:])
        return np.frombuffer(content, self.dtype).reshape(shape, order="F" if self.by_column else "C")


def open_npy(path: str) -> Matrix | Table:
    try:
        array = _remote(path) if is_url(path) else _local(path)
    except ValueError as error:
        raise InputError(f"{path} is not a whole .npy file of numbers.") from error
    return table_of(array) if array.dtype.names else Matrix(array)


def open_npz(path: str) -> Matrix | Table:
    try:
        with open_bytes(path) as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = {name: np.asarray(array) for name, array in archive.items()}
    except ValueError as error:
        raise InputError(f"{path} is not a whole .npz file of numbers.") from error
    arrays = {name: array for name, array in arrays.items() if array.ndim}
    if [array.ndim for array in arrays.values()] == [2]:
        return Matrix(arrays.popitem()[1])
    return Table([Column(array) for array in arrays.values()], tuple(arrays), from_file=True)


def _local(path: str) -> FileArray:
    with NPY_HEADER_LOCK:
        mapped = np.lib.format.open_memmap(path, mode="r")
    return NpyFile(path, mapped.shape, mapped.dtype)


def _remote(path: str) -> FileArray:
    with open_bytes(path) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, by_column, dtype = np.lib.format.read_array_header_2_0(file)
        offset = file.tell()
        if dtype.hasobject or file.seek(0, 2) < offset + prod(shape) * dtype.itemsize:
            raise ValueError("The array is pickled or cut short.")
    return RemoteNpyFile(path, shape, dtype, offset, by_column)
