"""A store at a path."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from zarr.storage import LocalStore, StorePath

from dmp.errors import StoreError
from dmp.store.folder import WORK, WRITERS, Folder, lease_key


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
