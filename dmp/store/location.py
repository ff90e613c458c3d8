"""From a user's path or URL to the kind of folder that serves it."""

import os
from contextlib import suppress
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

from dmp.errors import InputError, StoreError
from dmp.store.folder import Folder
from dmp.store.local import LocalFolder
from dmp.store.remote import RemoteFolder, S3Folder


def folder_at(store: object) -> Folder:
    if not isinstance(store, str | os.PathLike) or not os.fspath(store):
        raise InputError(f"The store must be a path or a URL, not {store!r}.")
    location = os.fspath(store)
    if "://" in location:
        try:
            filesystem, path = fsspec.url_to_fs(location)
        except (ImportError, ValueError) as error:
            raise StoreError(f"Cannot reach {location}: {error}.") from error
        if not isinstance(filesystem, LocalFileSystem):
            return (S3Folder if "s3" in filesystem.protocol else RemoteFolder)(location.rstrip("/"))
        location = path
    # Workers have working directories of their own. Unlike pathlib, this leaves ~draft.zarr alone.
    return LocalFolder(os.path.realpath(os.path.expanduser(location)))  # noqa: PTH111


def contains(folder: Folder, location: str) -> bool:
    """Whether a path or URL is the folder or lies inside it."""
    other = folder_at(location)
    if isinstance(folder, LocalFolder) != isinstance(other, LocalFolder):
        return False
    if not isinstance(folder, LocalFolder):
        return _one_spelling(other).startswith(_one_spelling(folder))
    # Names cannot tell, where a disk ignores their case or is mounted twice.
    root, path = Path(folder.location), Path(other.location)
    return path.is_relative_to(root) or any(_is_same(above, root) for above in (path, *path.parents))


def _is_same(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other) and one.stat().st_ino != 0  # Some mounts number no files.
    return False


def _one_spelling(folder: Folder) -> str:
    filesystem, path = fsspec.url_to_fs(folder.location)
    return f"{filesystem.unstrip_protocol(path)}/"
