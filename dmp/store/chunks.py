"""The root arrays. Zarr encodes and decodes their chunks in memory; a `Folder` moves the bytes.

So every write is synced and fenced, and a missing chunk is an error where Zarr would read fill values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import zarr
from zarr.abc.buffer import Buffer
from zarr.buffer import cpu
from zarr.codecs import Crc32cCodec
from zarr.storage import MemoryStore, StorePath

from dmp.errors import StoreError
from dmp.store.folder import Folder
from dmp.store.header import METADATA
from dmp.store.layout import Array, Layout, Spec


@dataclass(frozen=True)
class ZarrArrays:
    folder: Folder
    layout: Layout

    def create(self) -> None:
        for name, spec in self.layout.specs.items():
            self.folder.put(f"{name}/{METADATA}", _metadata(spec)[1])

    def read(self, names: Sequence[str], start: int, stop: int) -> list[Array]:
        return [self._read(name, start, stop) for name in names]

    def write(self, name: str, start: int, values: Array) -> None:
        """Write whole chunks, so that a repeated task writes the same bytes."""
        spec = self.layout.specs[name]
        chunks: dict[str, Buffer] = {}
        _array_over(chunks, spec)[start : start + len(values)] = values.reshape(-1, *spec.shape[1:])
        for key, chunk in chunks.items():
            self.folder.put(f"{name}/{key}", chunk.to_bytes())

    def _read(self, name: str, start: int, stop: int) -> Array:
        spec = self.layout.specs[name]
        values = np.empty((stop - start, *spec.shape[1:]), spec.dtype)
        for number in range(start // spec.chunk, -(-stop // spec.chunk)):
            low, high = max(start, number * spec.chunk), min(stop, (number + 1) * spec.chunk)
            values[low - start : high - start] = self._read_in_chunk(name, number, slice(low, high))
        return values

    def _read_in_chunk(self, name: str, number: int, part: slice) -> Any:
        spec = self.layout.specs[name]
        key = f"c/{number}" + "/0" * (len(spec.shape) - 1)
        content = self.folder.get(f"{name}/{key}")
        if content is None:
            raise StoreError(f"The chunk {name}/{key} of the store {self.folder} is missing.")
        try:
            return _array_over({key: cpu.Buffer.from_bytes(content)}, spec)[part]
        except ValueError as error:
            raise StoreError(f"The chunk {name}/{key} of the store {self.folder} is damaged.") from error


def _array_over(chunks: dict[str, Buffer], spec: Spec) -> "zarr.Array[Any]":
    path = StorePath(MemoryStore(chunks))
    return zarr.Array(zarr.AsyncArray(_metadata(spec)[0], path, config={"write_empty_chunks": True}))


@lru_cache(maxsize=64)
def _metadata(spec: Spec) -> tuple[Any, bytes]:
    """An array's metadata, parsed and as it is stored."""
    files: dict[str, Buffer] = {}
    array = zarr.create_array(
        MemoryStore(files),
        shape=spec.shape,
        chunks=(spec.chunk, *spec.shape[1:]),
        dtype=spec.dtype,
        fill_value=spec.filled(1).flat[0],
        compressors=Crc32cCodec(),
        dimension_names=spec.axes,
        zarr_format=3,
    )
    return array.metadata, files[METADATA].to_bytes()
