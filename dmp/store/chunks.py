"""The root arrays. Zarr writes their metadata; a chunk is its little-endian values and then their CRC32C.

Chunks go through a `Folder` and not through Zarr, which syncs nothing, reads a missing chunk as fill
values, and takes several times as long.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import zarr
from zarr.abc.buffer import Buffer
from zarr.codecs import BytesCodec, Crc32cCodec
from zarr.storage import MemoryStore

from dmp.model.layout import TIME_OF, Array, Layout, Spec
from dmp.store.checked import DamageError, damaged, put_checked, require_checked
from dmp.store.folder import Folder
from dmp.store.names import METADATA

# What in an array's metadata decides how Zarr reads its values. The first two change as a stream grows.
EXTENT_KEYS = ("shape", "chunk_grid")
ENCODING_KEYS = ("zarr_format", "node_type", "data_type", "chunk_key_encoding", "codecs")


@dataclass(frozen=True)
class ZarrArrays:
    """The arrays that Zarr sees in a store, read and written a chunk at a time."""

    folder: Folder
    layout: Layout

    def create(self) -> None:
        for name in self.layout.specs:
            self.describe(name)

    def describe(self, name: str) -> None:
        self.folder.put(f"{name}/{METADATA}", json.dumps(self._metadata(name), indent=2).encode())

    def is_described(self, name: str, keys: Sequence[str] = EXTENT_KEYS + ENCODING_KEYS) -> bool:
        """Whether Zarr sees the array as the layout has it. Users' attributes make no difference."""
        wanted = self._metadata(name)
        try:
            found = json.loads(self.folder.get(f"{name}/{METADATA}") or b"")
            return all(found[key] == wanted[key] for key in keys)
        except (ValueError, KeyError, TypeError):
            return False

    def has_other_length(self, name: str) -> bool:
        """Whether the array has one chunk, of a length that suits it as it was before it grew, or after."""
        spec = self.layout.specs[name]
        with suppress(DamageError):
            if 0 < spec.shape[0] <= spec.chunk:
                return len(self._read_chunk(self._key(name, 0), spec, spec.shape[0])) != spec.chunk
        return False

    def restore(self, name: str) -> None:
        """Describe an array whose chunks are there already."""
        spec = self.layout.specs[name]
        if self.has_other_length(name):
            self.write(name, 0, *self.read([name], 0, spec.shape[0]))
        self.describe(name)

    def read(self, names: Sequence[str], start: int, stop: int) -> list[Array]:
        return [self._read(name, start, stop) for name in names]

    def write(self, name: str, start: int, values: Array) -> None:
        """Write the whole of the chunk that begins at `start`, so that a repeated task does no harm."""
        spec = self.layout.specs[name]
        chunk = spec.filled(spec.chunk).astype(_stored_dtype(spec), copy=False)
        chunk[: len(values)] = values.reshape(-1, *spec.shape[1:])
        put_checked(self.folder, self._key(name, start // spec.chunk), chunk.view(np.uint8).data)

    def delete(self, name: str, start: int) -> None:
        self.folder.delete(self._key(name, start // self.layout.specs[name].chunk))

    def _read(self, name: str, start: int, stop: int) -> Array:
        spec = self.layout.specs[name]
        values = np.empty((stop - start, *spec.shape[1:]), spec.dtype)
        for first in range(start - start % spec.chunk, stop, spec.chunk) if start < stop else ():
            low, high = max(start, first), min(stop, first + spec.chunk)
            chunk = self._read_chunk(self._key(name, first // spec.chunk), spec, high - first)
            values[low - start : high - start] = chunk[low - first : high - first]
        return values

    def _read_chunk(self, key: str, spec: Spec, needed: int) -> Array:
        content = require_checked(self.folder, key)
        length, rest = divmod(len(content), spec.chunk_bytes // spec.chunk)
        # An array's only chunk is lengthened when a join grows, and may be found at either length.
        if rest or length < needed or (length != spec.chunk and spec.shape[0] > spec.chunk):
            raise damaged(self.folder, key)
        return np.frombuffer(content, _stored_dtype(spec)).reshape(length, *spec.shape[1:])

    def _metadata(self, name: str) -> dict[str, Any]:
        spec, attributes = self.layout.specs[name], self.layout.labels.get(name, {})
        if TIME_OF.get(name) in self.layout.inputs:
            attributes = attributes | {"coordinates": TIME_OF[name]}  # By the CF conventions, for xarray.
        template = dict(json.loads(_template(spec._replace(shape=(0, *spec.shape[1:])))))
        return template | {"shape": list(spec.shape), "attributes": attributes}

    def _key(self, name: str, number: int) -> str:
        return f"{name}/c/{number}" + "/0" * (len(self.layout.specs[name].shape) - 1)


def _stored_dtype(spec: Spec) -> np.dtype[np.generic]:
    return np.dtype(spec.dtype).newbyteorder("<")


@lru_cache
def _template(spec: Spec) -> bytes:
    """Zarr takes milliseconds over this, which a stream would pay for each array of each append."""
    files: dict[str, Buffer] = {}
    zarr.create_array(
        MemoryStore(files),
        shape=spec.shape,
        chunks=(spec.chunk, *spec.shape[1:]),
        dtype=spec.dtype,
        fill_value=spec.filled(1).flat[0],
        filters=None,
        serializer=BytesCodec(endian="little"),
        compressors=Crc32cCodec(),
        dimension_names=spec.axes,
        zarr_format=3,
    )
    return files[METADATA].to_bytes()
