"""A store at a path, on a local disk or a mounted file system.

Whoever takes a store over removes the old writer's directory, and that stops the old writer's late changes:

    a group's own file   is drafted in that directory, and renamed out of it
    a file or a tree     is deleted by a rename into it
    any other file       note in that directory ─▶ draft beside the target ─▶ look at the note ─▶ rename

Chunks go the last way, since Lustre can lock the whole file system for a rename across directories.
The successor deletes each note and then the draft that it names, so a draft that passed the look is gone too.
"""

import errno
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self, TypeVar
from urllib.parse import quote, unquote
from uuid import uuid4

from dmp.errors import StoreError
from dmp.store.folder import Folder, if_there
from dmp.store.names import DRAFT, LEFT, WORK, WRITERS, is_clutter, is_disposable, lease_key

T = TypeVar("T")

# Windows and SMB refuse to replace or move a file that anybody has open, and to open one as it is replaced.
IN_USE = (errno.EACCES, errno.EBUSY)
# A change outwaits a reader or a virus scanner. A read or a clean-up outwaits only a rename or a short read.
CHANGE_SECONDS, BRIEF_SECONDS = 20.0, 0.25
# What fsync gives on mounts that have none, as some of SMB have none for directories.
NO_FSYNC = (errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EBADF)


class LocalFolder(Folder):
    """The files of a store at a path."""

    def leave(self) -> None:
        with suppress(OSError):
            # A rename stops the tasks still writing, which could otherwise outrun the removal.
            self._erase(_rename(self._own, self._own.with_suffix(LEFT)))
        with suppress(OSError):
            _remove_if_empty(self._path(WRITERS))
            _remove_if_empty(self._path(WORK))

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
        return _patiently(self._path(key).read_bytes, BRIEF_SECONDS)

    def _names(self, key: str) -> list[str]:
        if not key and self._path(key).is_file():
            raise StoreError(f"{self} is a file, not a dmp store.")
        return [path.name for path in self._path(key).iterdir()]

    def _put(self, key: str, content: bytes) -> None:
        target, parent = self._path(key), key.rpartition("/")[0]
        if parent in ("", WORK) or target.parent == self._own:
            # These are few, and the points of commit are among them. Zarr would warn of a draft in a group.
            _write(self._own / uuid4().hex, content, target, may_rename=lambda: None)
        else:
            draft = f"{parent}/.{uuid4().hex[:16]}{DRAFT}"
            note = self._own / quote(draft, safe="")
            note.touch(exist_ok=False)
            try:
                _make_directory(target.parent)
                # NFS asks its server when a file is opened, but may answer a stat from its cache.
                _write(self._path(draft), content, target, may_rename=lambda: note.open("rb").close())
            finally:
                with suppress(OSError):
                    note.unlink()
        _sync_directory(target.parent)

    def _delete(self, key: str) -> None:
        inside = list(self._files_in(key))
        for part in [key] if all(map(is_disposable, inside)) else filter(is_disposable, inside):
            self._move_out(self._path(part))

    def _discard(self, keys: Sequence[str]) -> None:
        self._get(lease_key(self.writer))
        for key in keys:
            try:
                _patiently(partial(self._path(key).unlink, missing_ok=True), BRIEF_SECONDS)
            except OSError as error:
                if error.errno not in IN_USE:  # One that stays open is not worth the job, and goes later.
                    raise

    def _enter(self, lease: bytes) -> Self:
        _make_directory(self._path(WORK))
        self._own.mkdir(parents=True)
        self.put(lease_key(self.writer), lease)
        return self

    def _files_in(self, key: str) -> Iterator[str]:
        for directory, _, names in os.walk(self._path(key)) if not self._path(key).is_symlink() else ():
            inner = Path(directory).relative_to(self.location).as_posix()
            yield from (f"{inner}/{name}" for name in names)

    def _move_out(self, target: Path) -> None:
        if not os.path.lexists(target):
            return
        try:
            removed = _rename(target, self._own / uuid4().hex)
        except FileNotFoundError:
            if os.path.lexists(target):  # Then it is the writer's directory that has gone.
                raise
        else:
            self._erase(removed)

    def _erase(self, removed: Path) -> None:
        """What has been moved out of the way. A file that is still open can wait for a later writer."""
        if removed.is_symlink() or not removed.is_dir():
            with suppress(OSError):
                removed.unlink()
            return
        with if_there():  # Another writer may be clearing it too.
            for note in list(removed.rglob(f"*%2F*{DRAFT}")):
                for path in (note, self._path(unquote(note.name))):
                    with if_there():
                        _patiently(path.unlink, CHANGE_SECONDS)
        shutil.rmtree(removed, ignore_errors=True)


def _write(draft: Path, content: bytes, target: Path, may_rename: Callable[[], None]) -> None:
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            _sync(file.fileno())
        may_rename()
        _rename(draft, target)
    except BaseException:
        with suppress(OSError):
            draft.unlink()  # On a full disk, it holds the last of the room.
        raise


def _rename(source: Path, target: Path) -> Path:
    try:
        return _patiently(lambda: source.replace(target), CHANGE_SECONDS)
    except OSError as error:
        if error.errno in IN_USE:
            error.strerror = f"{error.strerror}; if another program has one of its files open, close that"
        raise


def _patiently(action: Callable[[], T], seconds: float) -> T:
    """Try again while the file may be in use."""
    pause = 0.001
    while True:
        try:
            return action()
        except OSError as error:
            if error.errno not in IN_USE or seconds <= 0:
                raise
        time.sleep(pause)
        seconds, pause = seconds - pause, min(2 * pause, 0.1)


def _remove_if_empty(directory: Path) -> None:
    inside = list(directory.iterdir())
    if all(is_clutter(path.name) for path in inside):
        for path in inside:
            (path.rmdir if path.is_dir() else path.unlink)()
        directory.rmdir()


def _make_directory(path: Path) -> None:
    if not path.is_dir() and path != path.parent:  # On Windows, even the root may be missing.
        _make_directory(path.parent)
        path.mkdir(exist_ok=True)
        _sync_directory(path.parent)


def _sync_directory(path: Path) -> None:
    # Windows opens no directory, and a store's parent need not be readable.
    with suppress(PermissionError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _sync(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in NO_FSYNC:
            raise
