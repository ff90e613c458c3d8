"""From a user's path or URL to the kind of folder that serves it."""

import os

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
    return _one_spelling(folder_at(location)).startswith(_one_spelling(folder))


def _one_spelling(folder: Folder) -> str:
    filesystem, path = fsspec.url_to_fs(folder.location)
    return f"{filesystem.unstrip_protocol(path)}/"
