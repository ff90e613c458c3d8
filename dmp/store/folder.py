"""The bytes under a store's path or URL. Writes are atomic, durable, and stop when the lease is lost."""

import errno
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self
from uuid import uuid4

import fsspec
from fsspec.implementations.local import LocalFileSystem
from zarr.storage import LocalStore, StorePath

from dmp.errors import InputError, StoreError

WORK = "dmp_work"
WRITERS = f"{WORK}/writers"


def lease_key(writer: str) -> str:
    return f"{WRITERS}/{writer}/lease"


def folder_at(store: object) -> "Folder":
    if not isinstance(store, str | os.PathLike) or not os.fspath(store):
        raise InputError(f"The store must be a path or a URL, not {store!r}.")
    location = os.fspath(store)
    if "://" in location:
        try:
            filesystem, path = fsspec.url_to_fs(location)
        except (ImportError, ValueError) as error:
            raise StoreError(f"Cannot reach {location}: {error}.") from error
        if not isinstance(filesystem, LocalFileSystem):
            from dmp.store.remote import RemoteFolder, S3Folder

            return (S3Folder if "s3" in filesystem.protocol else RemoteFolder)(location.rstrip("/"))
        location = path
    # Workers have working directories of their own. Unlike pathlib, this leaves ~draft.zarr alone.
    return LocalFolder(os.path.realpath(os.path.expanduser(location)))  # noqa: PTH111


@dataclass(frozen=True)
class Folder(ABC):
    """Anyone may read. Only a folder that names a `writer` may write, and only while its lease stands."""

    location: str
    writer: str = ""
    _faults: ClassVar[type[Exception]] = OSError

    def __str__(self) -> str:
        return self.location

    def for_new_writer(self) -> Self:
        return replace(self, writer=uuid4().hex[:16])

    def get(self, key: str) -> bytes | None:
        with self._reporting("read"), suppress(FileNotFoundError):
            return self._get(key)
        return None

    def names(self, key: str = "") -> list[str]:
        """What lies directly under `key`."""
        with self._reporting("read"), suppress(FileNotFoundError):
            return self._names(key)
        return []

    def put(self, key: str, content: bytes) -> None:
        with self._fenced():
            self._put(key, content)

    def delete(self, key: str) -> None:
        """Remove a file or a tree, if it is there."""
        with self._fenced():
            self._delete(key)

    def enter(self, lease: bytes) -> None:
        """Write this writer's first lease."""
        with self._reporting("write to"):
            self._enter(lease)

    def holds_lease(self) -> bool:
        return self.get(lease_key(self.writer)) is not None

    def contains(self, location: str) -> bool:
        """Whether a path or URL is this folder or lies inside it."""
        return _one_spelling(folder_at(location)).startswith(_one_spelling(self))

    @abstractmethod
    def as_zarr(self) -> StorePath:
        """This folder as Zarr would name it."""

    @abstractmethod
    def leave(self) -> None:
        """Give up the lease, as far as that is possible."""

    @abstractmethod
    def check_room(self, size: int) -> None:
        """Refuse a store that could not grow to `size` bytes."""

    @abstractmethod
    def _get(self, key: str) -> bytes: ...

    @abstractmethod
    def _names(self, key: str) -> list[str]: ...

    @abstractmethod
    def _put(self, key: str, content: bytes) -> None: ...

    @abstractmethod
    def _delete(self, key: str) -> None: ...

    @abstractmethod
    def _enter(self, lease: bytes) -> None: ...

    @contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except self._faults as error:
            cause = (getattr(error, "strerror", None) or "").lower() or str(error).rstrip(".")
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                cause += "; make room, and run the job again to resume it"
            raise StoreError(f"Cannot {verb} the store {self}: {cause}.") from error

    @contextmanager
    def _fenced(self) -> Iterator[None]:
        with self._reporting("write to"):
            try:
                yield
            except FileNotFoundError:
                if self.holds_lease():
                    raise
                raise StoreError(f"The store {self} was removed, or taken over by another writer.") from None


class LocalFolder(Folder):
    """Every change is a rename out of or into the writer's own directory.

    Whoever takes the store over removes that directory, so the file system itself refuses late writes.
    """

    def as_zarr(self) -> StorePath:
        return StorePath(LocalStore(self.location, read_only=True))

    def leave(self) -> None:
        with suppress(OSError):
            # A rename stops the tasks still writing, which could otherwise outrun the removal.
            shutil.rmtree(self._own.rename(self._own.with_suffix(".left")))
        with suppress(OSError):
            self._path(WRITERS).rmdir()
            self._path(WORK).rmdir()

    def check_room(self, size: int) -> None:
        root = self._path("")
        with self._reporting("write to"):
            free = shutil.disk_usage(next(path for path in (root, *root.parents) if path.exists())).free
            if free < size:
                size -= sum(path.stat().st_size for path in root.rglob("*") if path.is_file())
        if free < size:
            raise StoreError(
                f"The store {self} needs {size / 1e6:,.1f} MB more, "
                f"but its disk has only {free / 1e6:,.1f} MB of space."
            )

    @property
    def _own(self) -> Path:
        return self._path(lease_key(self.writer)).parent

    def _path(self, key: str) -> Path:
        return Path(self.location, key)

    def _get(self, key: str) -> bytes:
        return self._path(key).read_bytes()

    def _names(self, key: str) -> list[str]:
        if not key and self._path(key).is_file():
            raise StoreError(f"{self} is a file, not a dmp store.")
        return [path.name for path in self._path(key).iterdir()]

    def _put(self, key: str, content: bytes) -> None:
        temporary, target = self._own / uuid4().hex, self._path(key)
        try:
            with temporary.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            _make_directory(target.parent)
            temporary.replace(target)
        except OSError:
            temporary.unlink(missing_ok=True)  # On a full disk, it holds the last of the room.
            raise
        _sync_directory(target.parent)

    def _delete(self, key: str) -> None:
        target = self._path(key)
        if os.path.lexists(target):
            removed = target.rename(self._own / uuid4().hex)
            if removed.is_dir() and not removed.is_symlink():
                shutil.rmtree(removed)
            else:
                removed.unlink()

    def _enter(self, lease: bytes) -> None:
        _make_directory(self._path(WORK))
        self._own.mkdir(parents=True)
        self.put(lease_key(self.writer), lease)


def _one_spelling(folder: Folder) -> str:
    filesystem, path = fsspec.url_to_fs(folder.location)
    return f"{filesystem.unstrip_protocol(path)}/"


def _make_directory(path: Path) -> None:
    if not path.is_dir():
        _make_directory(path.parent)
        path.mkdir(exist_ok=True)
        _sync_directory(path.parent)


def _sync_directory(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
