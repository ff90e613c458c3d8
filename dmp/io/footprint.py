"""What a lazy array reads from, found by pickling it to nowhere and watching what goes by."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped]
import numpy as np

from dmp.io.arrays import DaskArray, FileArray, is_a

# A portable series is sent with every task that stages a block of it.
MAX_PORTABLE_BYTES = 2**20


class Footprint(NamedTuple):
    """The paths that an array reads, and whether a worker that is sent the array could read them."""

    paths: frozenset[str]
    portable: bool


def footprint(subject: object) -> Footprint:
    seen = _Inspector()
    pickled = False
    # Users' objects refuse to be pickled with errors of any type; they are then read by the client.
    with suppress(Exception):
        seen.walk(subject)
        pickled = True
    portable = pickled and seen.lazy and not seen.tied and seen.size <= MAX_PORTABLE_BYTES
    return Footprint(frozenset(seen.paths), portable)


class _Inspector:
    """The file that an array is pickled to, and the hook that sees each object on the way."""

    def __init__(self) -> None:
        self.paths: set[str] = set()
        self.size = 0
        self.lazy = False
        self.tied = False  # To this process: by a future, a store in memory or a relative path.

    def walk(self, subject: object) -> None:
        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            persistent_id = staticmethod(self._visit)

        Pickler(self).dump(subject)

    def write(self, data: bytes) -> None:
        self.size += len(data)

    def _visit(self, value: Any) -> int | None:
        """Note one object. The pickler looks inside it only if this returns None."""
        if isinstance(value, np.ndarray):
            self._visit_array(value)
        elif is_a(value, "zarr.storage", "StorePath"):
            self._visit_zarr(value.store, value.path)
        elif is_a(value, "dmp.store.folder", "Folder"):
            self.lazy = True
            self.paths.add(value.location)
            self.tied |= value.location.startswith("memory://")
        elif is_a(value, "distributed", "Future"):
            self.tied = True
        elif isinstance(value, FileArray):
            self.lazy = True
            self.tied |= value.path.startswith("memory://")
        else:
            self.lazy |= isinstance(value, DaskArray) or is_a(value, "xarray.backends", "CachingFileManager")
            return None
        return 0

    def _visit_array(self, array: Any) -> None:
        self.size += array.nbytes
        while array is not None:
            if isinstance(array, np.memmap) and array.filename:
                self.paths.add(str(array.filename))
            array = getattr(array, "base", None)

    def _visit_zarr(self, store: Any, path: str) -> None:
        self.lazy = True
        if is_a(store, "zarr.storage", "LocalStore"):
            self.paths.add(str(Path(store.root, path).absolute()))
            self.tied |= not store.root.is_absolute()
        elif is_a(store, "zarr.storage", "FsspecStore"):
            url = store.fs.unstrip_protocol(f"{store.path}/{path}".rstrip("/"))
            self.paths.add(url.removeprefix("file://"))
            self.tied |= url.startswith("memory://")
        else:
            self.tied = True
