"""NumPy's .npy files, which any process reads a range at a time."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from dmp.concurrency import NPY_HEADER_LOCK
from dmp.errors import InputError
from dmp.io.arrays import FileArray
from dmp.io.formats import File, Source
from dmp.io.paths import is_url, open_bytes
from dmp.io.tables import file_of_array


@dataclass(frozen=True)
class NpyFile(FileArray):
    """A local file. It is mapped anew for each slice, so that the pages read do not stay resident."""

    def __getitem__(self, points: slice) -> Any:
        with NPY_HEADER_LOCK:
            mapped = np.load(self.path, mmap_mode="r")
        return mapped[points]


@dataclass(frozen=True)
class RemoteNpyFile(FileArray):
    """A file at a URL, which is read by ranges of bytes. The values start at `offset`."""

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


def open_file(file: File) -> Source:
    try:
        return file_of_array(_remote(file.path) if is_url(file.path) else _local(file.path))
    except ValueError as error:
        raise InputError(f"{file.path} is not a whole .npy file of numbers.") from error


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
